"""From a decoded frame to the picture that a player shows: RGB, upright, with square pixels."""

from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter
from PIL import Image

from sdmvsum_data.records import Array

Size = tuple[int, int]  # width, height
HIGH_DYNAMIC_RANGE = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)


class Display:
    """How one track's frames are shown."""

    def __init__(self, track: av.VideoStream, first: av.VideoFrame) -> None:
        self._track = track
        self._first_size = (first.width, first.height)
        self._aspect = track.sample_aspect_ratio
        self._reformatter = VideoReformatter()
        matrix = first.side_data.get("DISPLAYMATRIX")
        # The matrix takes the pixel (x, y) to (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._sideways = abs(b) > abs(a)
        flips = (c < 0, b < 0) if self._sideways else (a < 0, d < 0)
        turns = (Image.Transpose.TRANSPOSE, Image.Transpose.FLIP_LEFT_RIGHT, Image.Transpose.FLIP_TOP_BOTTOM)
        self._turns = [turn for turn, needed in zip(turns, (self._sideways, *flips), strict=True) if needed]

    def size(self, frame: av.VideoFrame) -> Size:
        same = (frame.width, frame.height) == self._first_size
        aspect = (self._aspect if same else self._track.codec_context.sample_aspect_ratio) or Fraction(1)
        width = max(1, round(frame.width * aspect))
        return (frame.height, width) if self._sideways else (width, frame.height)

    def picture(
        self,
        frame: av.VideoFrame,
        size: Size | None = None,
        *,
        crop: bool = False,
        resample: int = Image.Resampling.BICUBIC,
    ) -> Array:
        """uint8 [H, W, 3], stretched to `size`; with `crop`, scaled to cover it and cut to the middle."""
        shown = self.size(frame)
        size = size or shown
        if size == (frame.width, frame.height) == shown and not self._turns:
            return self._convert(frame, "rgb24").to_ndarray()
        # Pillow keeps four bytes a pixel, so it can use these in place.
        plane = self._convert(frame, "rgb0").planes[0]
        stored = (frame.width, frame.height)
        image = Image.frombuffer("RGBX", stored, plane, "raw", "RGBX", plane.line_size, 1)  # type: ignore[arg-type]
        for turn in self._turns:
            image = image.transpose(turn)
        box = _middle(image.size, shown, size) if crop else None
        pixels = image.resize(size, resample, box).tobytes("raw", "RGB")
        return np.frombuffer(pixels, np.uint8).reshape(size[1], size[0], 3)

    def _convert(self, frame: av.VideoFrame, layout: str) -> av.VideoFrame:
        tone_map = frame.color_trc in HIGH_DYNAMIC_RANGE
        return self._reformatter.reformat(
            frame,
            format=layout,
            dst_color_trc=ColorTrc.BT709 if tone_map else None,
            dst_color_primaries=ColorPrimaries.BT709 if tone_map else None,
            threads=1,
        )


def _middle(stored: Size, shown: Size, size: Size) -> tuple[float, float, float, float]:
    """The part of the stored picture that CLIP's resize and centre crop keep, with their rounding."""
    scale = max(Fraction(size[0], shown[0]), Fraction(size[1], shown[1]))
    edges = []
    for axis in (0, 1):
        scaled = int(shown[axis] * scale)
        margin = (scaled - size[axis]) // 2
        edges.append((margin * stored[axis] / scaled, (margin + size[axis]) * stored[axis] / scaled))
    return edges[0][0], edges[1][0], edges[0][1], edges[1][1]
