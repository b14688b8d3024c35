"""Writing chosen spans of a video as one MP4."""

import heapq
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, Colorspace, ColorTrc

from sdmvsum_data.files import whole_file
from sdmvsum_data.media.audio import AudioRequest, sound_blocks
from sdmvsum_data.media.frames import frames_at
from sdmvsum_data.records import Probe, Span

SOUND_RATE = 48_000
FADE_SAMPLES = 240  # 5 ms at each cut, against clicks
SLOWEST_FPS, FASTEST_FPS = 10, 60


def write_cut(path: Path, probe: Probe, spans: Sequence[Span], out: Path) -> None:
    """H.264 and AAC. Picture and sound are each placed by the summary's own clock, so they cannot drift."""
    rate = np.clip(probe.num_frames / probe.duration_seconds, SLOWEST_FPS, FASTEST_FPS)
    fps = Fraction(rate).limit_denominator(1001)
    size = (probe.width + probe.width % 2, probe.height + probe.height % 2)
    options = {"movflags": "faststart"}
    with (
        whole_file(out) as temporary,
        av.open(f"file:{temporary}", "w", "mp4", container_options=options) as file,
    ):
        video = file.add_stream("libx264", fps, {"preset": "veryfast", "crf": "20"})
        video.width, video.height = size
        video.codec_context.colorspace = Colorspace.ITU709
        video.codec_context.color_primaries = ColorPrimaries.BT709
        video.codec_context.color_trc = ColorTrc.BT709
        audio = file.add_stream("aac", SOUND_RATE, layout="stereo") if probe.has_audio else None
        sound = _sound(path, probe, spans) if audio else iter(())
        for frame in heapq.merge(_pictures(path, spans, fps, size), sound, key=lambda frame: frame.time or 0):
            if isinstance(frame, av.VideoFrame):
                file.mux(video.encode(frame))
            elif audio:
                file.mux(audio.encode(frame))
        file.mux(video.encode(None))
        if audio:
            file.mux(audio.encode(None))


def _pictures(
    path: Path, spans: Sequence[Span], fps: Fraction, size: tuple[int, int]
) -> Iterator[av.VideoFrame | av.AudioFrame]:
    starts, ends = np.array(spans, float).T
    edges = np.append(0, np.cumsum(ends - starts))
    # The middle of each frame, so that rounding never picks a neighbour or crosses a cut.
    clock = (np.arange(max(1, round(edges[-1] * fps))) + 0.5) / float(fps)
    span = np.minimum(np.searchsorted(edges, clock, side="right"), len(spans)) - 1
    for index, (display, shown) in enumerate(frames_at(path, starts[span] + clock - edges[span], threads=0)):
        frame = av.VideoFrame.from_ndarray(display.picture(shown, size), "rgb24")
        frame = frame.reformat(format="yuv420p", dst_colorspace=Colorspace.ITU709)
        frame.pts, frame.time_base = index, 1 / fps
        yield frame


def _sound(path: Path, probe: Probe, spans: Sequence[Span]) -> Iterator[av.VideoFrame | av.AudioFrame]:
    blocks = sound_blocks(AudioRequest(path, probe.origin_seconds, spans[-1][1]), SOUND_RATE, "stereo")
    silence = np.zeros((2, SOUND_RATE), np.float32)
    block, block_start, written = silence[:, :0], 0, 0
    for start, end in (np.array(spans) * SOUND_RATE).round().astype(int).tolist():
        position = start
        while position < end:
            while block_start + block.shape[1] <= position:
                block_start += block.shape[1]
                block = next(blocks, silence)
            samples = block[:, position - block_start : end - block_start]
            index = position + np.arange(samples.shape[1])
            fade = np.minimum(np.minimum(index - start, end - index) / FADE_SAMPLES, 1)
            frame = av.AudioFrame.from_ndarray((samples * fade).astype(np.float32), "fltp", "stereo")
            frame.sample_rate, frame.pts, frame.time_base = SOUND_RATE, written, Fraction(1, SOUND_RATE)
            yield frame
            position, written = position + len(index), written + len(index)
