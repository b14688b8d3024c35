"""One stage at a time against its peer. Models are loaded and warm on both sides."""

import tempfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import av
import numpy as np
import torch

from benchmarks import peers
from benchmarks.measurement import Measurement, side_by_side
from sdmvsum_data.dataset.schema import Config
from sdmvsum_data.machine import cores
from sdmvsum_data.media.container import read_timeline, video_track
from sdmvsum_data.media.frames import FrameRequest, read_frames
from sdmvsum_data.pretrained import hub
from sdmvsum_data.pretrained.batching import Batcher
from sdmvsum_data.records import Video
from sdmvsum_data.stages.base import Context, WorkItem, open_context
from sdmvsum_data.stages.runner import run_stages
from sdmvsum_data.stages.speech import spoken
from sdmvsum_data.stages.store import Store


def every_row(path: Path, **options: object) -> FrameRequest:
    return FrameRequest(path, range(read_timeline(path).num_rows), **options)


def run(context: Context, videos: list[Video], *stages: str) -> list[WorkItem]:
    """The real stages, with an empty cache."""
    items = list(map(WorkItem, videos))
    with tempfile.TemporaryDirectory() as cache:
        run_stages(dict.fromkeys(items, ("probe", *stages)), context, Store(Path(cache)), lambda _: None)
    if failures := [item.failure for item in items if item.failure]:
        raise RuntimeError(failures)
    return items


def frames(videos: list[Path], config: Config, repeats: int) -> Measurement:
    from benchmarks.decoding import checksums

    # The longest first, on both sides, so that no core ends alone.
    videos = sorted(videos, key=lambda path: -path.stat().st_size)
    with open_context(config) as context, ThreadPoolExecutor(cores()) as pool:

        def theirs() -> list[int]:
            return list(pool.map(lambda path: len(peers.torchcodec_frames(path)), videos))

        def ours() -> list[list[int]]:
            return [list(sums) for _, sums in context.decoders.stream(checksums, ((v, v) for v in videos))]

        peers.torchcodec_frames(videos[-1]), ours()
        measurement, _, found = side_by_side(theirs, ours, repeats)
        expected = list(pool.map(lambda path: list(_full_decode(path)), videos))
    same = sum(a == b for pair in zip(found, expected, strict=True) for a, b in zip(*pair, strict=True))
    total = sum(map(len, expected))
    measurement.quality = f"{same} of {total} frames have the pixels of a full decode"
    measurement.quality_held = same == total
    return measurement


def _full_decode(path: Path) -> Iterator[int]:
    timeline, second, shown = read_timeline(path), 0, None
    with av.open(str(path)) as file:
        for frame in chain(file.decode(video_track(file)), [None]):
            time = frame.time - timeline.origin_seconds if frame else timeline.num_rows
            while shown and second < min(time - 5e-4, timeline.num_rows):
                yield zlib.crc32(np.ascontiguousarray(shown.to_ndarray(format="rgb24")))
                second += 1
            shown = frame


def embeddings(videos: list[Path], config: Config, repeats: int) -> Measurement:
    from sdmvsum_data.pretrained.encoder import FrameEncoder

    with open_context(config) as context:
        encoder, compute = context.load("encoder", FrameEncoder), context.compute
        peer = peers.Encoder(hub.fetch("encoder", config.models["encoder"]), torch.float32, compute)
        # A few frames of every video on a CPU; all of them, ten times over, on a GPU.
        small, expected = [], []
        for path in videos:
            rows = every_row(path).rows
            rows = rows if compute.on_gpu else rows[:: max(1, len(rows) // 4)][:4]
            sized = {"sizes": [encoder.size] * len(rows), "crop": encoder.crop, "resample": encoder.resample}
            small += read_frames(FrameRequest(path, rows, **sized))
            expected.append(peer.frames(np.stack(list(read_frames(FrameRequest(path, rows))))))
        ours = Batcher(encoder, compute.batch_size(0, cpu=8, gpu=256))
        cosines = torch.cosine_similarity(
            torch.tensor(np.stack(ours(small))), torch.tensor(np.concatenate(expected))
        )
        # Both are timed on pictures of the model's size. The peer's resizing would count against it.
        pictures = np.stack(small * (10 if compute.on_gpu else 1))
        if compute.on_gpu:  # where the first batch of each size is slow
            peer.frames(pictures), ours(list(pictures))
        measurement, *_ = side_by_side(lambda: peer.frames(pictures), lambda: ours(list(pictures)), repeats)
    measurement.quality = f"{len(pictures)} frames; least cosine to float32 {cosines.min():.5f}"
    measurement.quality_held = bool(cosines.min() >= 0.999)
    return measurement


def transcripts(videos: list[Path], speech: Path | None, config: Config, repeats: int) -> Measurement:
    """`speech` holds English recordings, each with a .txt of its words. They are joined into one video."""
    from sdmvsum_data.dataset.wer import word_error_rate
    from tests.videos import load_sound, with_sound

    with tempfile.TemporaryDirectory() as folder, open_context(config) as context:
        clips = sorted(path for path in speech.iterdir() if path.suffix != ".txt") if speech else []
        if clips:
            videos = [
                with_sound(Path(folder, "joined.mp4"), np.concatenate(list(map(load_sound, clips)))),
                *videos,
            ]
        peer = peers.FasterWhisper(config.models["speech"], context.compute)

        def ours(paths: list[Path]) -> list[str]:
            items = run(context, [Video(id=str(path), path=path) for path in paths], "audio_track", "speech")
            return [" ".join(sentence.text for sentence in spoken(item).sentences) for item in items]

        shortest = Path(__file__).parents[1] / "demo/videos/lab.mp4"
        peer(shortest), ours([shortest])
        measurement, theirs, mine = side_by_side(
            lambda: list(map(peer, videos)), lambda: ours(videos), repeats
        )
    if clips:
        reference = " ".join(path.with_suffix(".txt").read_text() for path in clips)
        peer_rate, rate = (word_error_rate(reference, texts[0]) for texts in (theirs, mine))
        measurement.quality = f"WER {rate:.3f}; the peer's {peer_rate:.3f}"
        measurement.quality_held = rate <= min(0.08, peer_rate + 0.01)
    else:
        measurement.quality = "not checked: give --speech"
    return measurement
