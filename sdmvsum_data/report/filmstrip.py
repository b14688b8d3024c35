"""A video's pictures for its page, stacked in one JPEG."""

from collections.abc import Iterable
from pathlib import Path

from PIL import Image, ImageOps

from sdmvsum_data.records import Array

TILE_WIDTH, TILE_HEIGHT = 160, 90


def write_tiles(path: Path, frames: Iterable[Array]) -> None:
    tiles = [ImageOps.pad(Image.fromarray(frame), (TILE_WIDTH, TILE_HEIGHT)) for frame in frames]
    sheet = Image.new("RGB", (TILE_WIDTH, TILE_HEIGHT * len(tiles)))
    for position, tile in enumerate(tiles):
        sheet.paste(tile, (0, position * TILE_HEIGHT))
    sheet.save(path, "JPEG", quality=80)
