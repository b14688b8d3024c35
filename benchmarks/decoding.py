"""What the decoder processes run for the frames row. Apart, so that they need not import torch."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sdmvsum_data.media.container import read_timeline
from sdmvsum_data.media.frames import FrameRequest, read_frames


def checksums(path: Path, threads: int) -> Iterator[int]:
    for picture in read_frames(FrameRequest(path, range(read_timeline(path).num_rows)), threads):
        yield zlib.crc32(np.ascontiguousarray(picture))
