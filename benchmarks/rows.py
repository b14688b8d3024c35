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

from benchmarks import peers, workload
from benchmarks.measurement import Measurement, side_by_side
from sdmvsum_data.batching import Batcher, release_memory
from sdmvsum_data.build.shard import run_stages
from sdmvsum_data.dataset.schema import Config
from sdmvsum_data.machine import cores
from sdmvsum_data.media.container import read_timeline, video_track
from sdmvsum_data.media.frames import FrameRequest, read_frames
from sdmvsum_data.models import hub
from sdmvsum_data.models.compute import Compute
from sdmvsum_data.records import Labels, Video
from sdmvsum_data.stages.base import Context, Item, open_context
from sdmvsum_data.stages.speech import spoken
from sdmvsum_data.store import Store
from sdmvsum_data.timeline import spans_of


def every_row(path: Path, **options: object) -> FrameRequest:
    return FrameRequest(path, range(read_timeline(path).num_rows), **options)


def run(context: Context, videos: list[Video], *stages: str) -> list[Item]:
    """The real stages, with an empty cache."""
    items = list(map(Item, videos))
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
    from sdmvsum_data.models.encoder import FrameEncoder

    with open_context(config) as context:
        encoder, compute = context.load("encoder", FrameEncoder), context.compute
        peer = peers.Encoder(hub.fetch("encoder", config.models["encoder"]), torch.float32, compute)
        # A few frames of every video on a processor; all of them, ten times over, on a GPU.
        small, expected = [], []
        for path in videos:
            rows = every_row(path).rows
            rows = rows if compute.on_gpu else rows[:: max(1, len(rows) // 4)][:4]
            sized = {"sizes": [encoder.size] * len(rows), "crop": encoder.crop, "resample": encoder.resample}
            small += read_frames(FrameRequest(path, rows, **sized))
            expected.append(peer.frames(np.stack(list(read_frames(FrameRequest(path, rows))))))
        ours = Batcher(encoder, compute.batch_size(0, cpu=16, gpu=256))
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
            items = run(context, [Video(id=str(path), path=path) for path in paths], "speech")
            return [" ".join(sentence.text for sentence in spoken(item)[0]) for item in items]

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


def scripts(video: Path, config: Config, repeats: int) -> Measurement:
    from sdmvsum_data.models.vlm import VlmLoader

    settings, folder = config.settings.scripts, hub.fetch("scripts", config.models["scripts"])
    pictures = np.stack(list(read_frames(every_row(video))))
    chosen = workload.summaries(len(pictures), 10, seed=0)
    clips = [(pictures[rows], rows.nonzero()[0].tolist(), len(pictures)) for rows in chosen]
    labelled = Video(id="video", path=video, labels=Labels(summaries=[spans_of(rows) for rows in chosen]))
    with open_context(config) as context:
        peer = peers.Vlm(folder, context.compute.dtype, context.compute)
        vlm = context.load("scripts", VlmLoader(settings))

        def ours() -> list[str]:
            vlm._remembered.clear()  # or a repeat would encode no frame
            [item] = run(context, [labelled], "summaries", "scripts")
            return [text for text, _ in item.results["scripts"].facts]

        def theirs() -> list[str]:
            return [peer.describe([clip], settings.prompt, settings.max_tokens)[0] for clip in clips]

        peer.describe([(pictures[:2], [0, 1], 2)], settings.prompt, 2)
        vlm([_clip(vlm, video, [0, 1], len(pictures), settings.prompt, 4)])
        measurement, peer_texts, texts = side_by_side(theirs, ours, repeats)
    peer = vlm = None
    release_memory()
    same = _same_in_float32(video, config, [rows[:2] for _, rows, _ in clips[:3]], len(pictures))
    lengths = [round(np.mean(list(map(len, side)))) for side in (texts, peer_texts)]
    measurement.quality = (
        f"{same} of 3 texts equal in float32; {lengths[0]} letters a script, the peer {lengths[1]}"
    )
    measurement.quality_held = same == 3
    return measurement


def _clip(vlm, video: Path, rows: list[int], length: int, prompt: str, max_tokens: int):
    from sdmvsum_data.clips import Clip

    height, width, _ = next(read_frames(FrameRequest(video, [0]))).shape
    sizes = [vlm.framing.size((width, height), len(rows))] * len(rows)
    return Clip(list(read_frames(FrameRequest(video, rows, sizes=sizes))), rows, length, prompt, max_tokens)


def _same_in_float32(video: Path, config: Config, sets: list[list[int]], length: int) -> int:
    """How many of a batch's first 32 tokens equal the single call's, on the same pictures."""
    from sdmvsum_data.models.vlm import VlmLoader

    settings, model = config.settings.scripts, config.models["scripts"]
    exact, folder = Compute(Compute.of(config.settings).device, exact=True), hub.fetch("scripts", model)
    vlm = VlmLoader(settings)(model, folder, exact)
    clips = [_clip(vlm, video, rows, length, settings.prompt, 32) for rows in sets]
    texts = [description.text for description in vlm(clips)]
    del vlm
    release_memory()
    peer = peers.Vlm(folder, torch.float32, exact)
    singles = [
        peer.describe([(np.stack(c.frames), c.rows, length)], c.prompt, 32, do_resize=False)[0] for c in clips
    ]
    return sum(ours == theirs for ours, theirs in zip(texts, singles, strict=True))
