"""The names that one video goes by in file names, labels and split files."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")
_DOWNLOAD = re.compile(r"\[([^\[\]]+)\]$")  # yt-dlp's "Title [id]"
MOST_ID_CHARACTERS = 1000


class NameIndex(Generic[T]):
    """Finds a value by name, with or without ActivityNet's `v_`, or by the id in yt-dlp's `Title [id]`."""

    def __init__(self, pairs: Iterable[tuple[str, T]]) -> None:
        self._exact = dict(pairs)
        self._folded = {_folded(name): value for name, value in self._exact.items()}

    def find(self, names: Iterable[str]) -> T | None:
        for name in _forms(list(names)):
            found = self._exact.get(name, self._folded.get(_folded(name)))
            if found is not None:
                return found
        return None


def id_fault(video_id: str) -> str | None:
    """Why HDF5 cannot name a group so, if it cannot."""
    if "/" in video_id:
        return "HDF5 reads / as a path"
    if video_id in ("", "."):
        return "HDF5 has no such name"
    if re.search("[\0\ud800-\udfff]", video_id):
        return "it is not valid text"
    if len(video_id) > MOST_ID_CHARACTERS:
        return f"it has over {MOST_ID_CHARACTERS:,} characters"
    return None


def _forms(names: list[str]) -> Iterator[str]:
    yield from names
    names = names + [found[1] for found in map(_DOWNLOAD.search, names) if found]
    for name in names:
        yield from (name, f"v_{name}", name.removeprefix("v_"))


def _folded(name: str) -> str:
    # macOS stores accents decomposed, and copies of SumMe differ in spaces and underscores.
    return unicodedata.normalize("NFC", name).replace(" ", "_")
