"""Whole-file writes and digests. Every file that the project keeps is written through here."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from sdmvsum_data.records import Array


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` once the block has written it without error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield temporary
        with temporary.open("rb") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes) -> None:
    with whole_file(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)


def stat_of(path: Path) -> tuple[int, int] | None:
    """A file's size and modification time, or None if it cannot be reached."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_size, stat.st_mtime_ns


def digest(value: object, arrays: Mapping[str, Array] | None = None) -> str:
    """A digest of JSON-like data and of named arrays, with their shapes and types."""
    state = hashlib.sha256(json.dumps(value, sort_keys=True).encode())
    for name, array in sorted((arrays or {}).items()):
        state.update(f"{name}{array.shape}{array.dtype.str}".encode())
        state.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return state.hexdigest()[:32]
