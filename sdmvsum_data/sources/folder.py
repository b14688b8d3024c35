"""Finding files in a folder tree, without the clutter that downloads and desktops leave."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sdmvsum_data.errors import UsageError

VIDEO_SUFFIXES = frozenset({
    ".3g2", ".3gp", ".asf", ".avi", ".divx", ".dv", ".f4v", ".flv", ".m2ts", ".m2v", ".m4v", ".mkv", ".mov",
    ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".qt", ".rm", ".rmvb", ".ts", ".vob", ".webm", ".wmv",
    ".y4m",
})  # fmt: skip
_CLUTTER_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found")
# What yt-dlp leaves while it merges streams: "Title [id].f137.mp4", "Title [id].temp.mp4".
_UNMERGED = re.compile(r"\]\.(f\d+|temp)$")


def files_under(folder: Path) -> Iterator[Path]:
    """Every file that is not hidden, in a fixed order. Linked folders are followed, once each."""
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in _CLUTTER_FOLDERS)
        yield from (Path(parent, name) for name in sorted(names) if name[0] != ".")


def videos_under(folder: Path) -> list[Path]:
    return [
        path
        for path in files_under(folder)
        if path.suffix.lower() in VIDEO_SUFFIXES and not _UNMERGED.search(path.stem)
    ]


def _refuse(error: OSError) -> None:
    raise UsageError(f"{error.filename} cannot be listed: {error.strerror}.")
