"""Small generated videos whose picture encodes its own time."""

from fractions import Fraction

import av
import numpy as np

BITS = 16
RATE = 16_000


def clock_picture(number, size=(128, 64)):
    """The number as black and white bars, over a band that keeps the encoder busy."""
    width, height = size
    bits = (number >> (np.arange(width) * BITS // width)) & 1
    picture = np.broadcast_to((bits * 255).astype(np.uint8)[None, :, None], (height, width, 3)).copy()
    band = 127 + 100 * np.sin((np.arange(width) + number / 10) / 5)
    picture[height * 3 // 4 :] = band[None, :, None]
    return picture


def read_clock(picture):
    height, width, _ = picture.shape
    columns = ((np.arange(BITS) + 0.5) * width / BITS).astype(int)
    return sum(int(picture[height // 3, column, 1] > 127) << bit for bit, column in enumerate(columns))


def write_video(
    path,
    seconds=5,
    *,
    fps=10,
    times=None,
    picture=None,
    size=(128, 64),
    codec="libx264",
    options=None,
    container=None,
    container_options=None,
    offset=0,
    sound=(),
    sound_rate=RATE,
    sound_codec="aac",
    layout="mono",
    prepare=None,
    convert=None,
):
    """The picture at time t shows the number 100 t. `sound` is a list of (start, [channels, samples])."""
    tick = Fraction(1, 1000) if times else 1 / Fraction(fps)
    times = times or [index / fps for index in range(round(seconds * fps))]
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w", format=container, container_options=container_options or {}) as file:
        quick = {"preset": "veryfast"} if codec == "libx264" else {}
        video = file.add_stream(codec, rate=Fraction(fps), options={**quick, **(options or {})})
        video.width, video.height = size
        video.codec_context.time_base = tick
        if codec.startswith("mpeg"):
            video.bit_rate = 2_000_000
        if prepare:
            prepare(video)
        audio = file.add_stream(sound_codec, rate=sound_rate, layout=layout) if len(sound) else None
        for time in times:
            pixels = picture(time) if picture else clock_picture(round(time * 100), size)
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame = convert(frame) if convert else frame
            frame.pts, frame.time_base = round((time + offset) / tick), tick
            file.mux(video.encode(frame))
        file.mux(video.encode(None))
        for start, samples in sound:
            samples = np.atleast_2d(samples).astype(np.float32)
            for first in range(0, samples.shape[1], 1024):
                frame = av.AudioFrame.from_ndarray(samples[:, first : first + 1024].copy(), "fltp", layout)
                frame.sample_rate, frame.time_base = sound_rate, Fraction(1, sound_rate)
                frame.pts = round((start + offset) * sound_rate) + first
                file.mux(audio.encode(frame))
        if audio:
            file.mux(audio.encode(None))
    return path


def load_sound(path, rate=RATE):
    with av.open(str(path)) as file:
        resampler = av.AudioResampler("flt", "mono", rate)
        frames = [out for frame in [*file.decode(audio=0), None] for out in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def with_sound(path, samples, **options):
    """A still picture over the sound."""
    seconds = int(np.shape(samples)[-1] / options.get("sound_rate", RATE)) + 1
    return write_video(path, seconds, fps=1, sound=[(0, samples)], **options)
