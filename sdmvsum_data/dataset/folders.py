"""Folders of many small files that appear whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def whole_folder(path: Path, *, replace: bool = False) -> Iterator[Path]:
    """Yield a temporary folder, and move it to `path` once the block has filled it without error.

    Without `replace`, `path` must be new or empty.
    """
    path = path.resolve()
    # An empty folder is filled, not swapped: it may be a mount point, or where the user's shell stands.
    fill = path.is_dir() and not replace
    temporary = (path if fill else path.parent) / f".{uuid.uuid4().hex}.part"
    temporary.mkdir(parents=True)
    try:
        yield temporary
        if fill:
            for child in list(temporary.iterdir()):
                child.rename(path / child.name)
        else:
            if replace and path.exists():
                shutil.rmtree(path)
            temporary.rename(path)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def is_vacant(path: Path) -> bool:
    """Whether `path` is a new name, or a folder with nothing but hidden files."""
    return not path.exists() or (path.is_dir() and all(p.name.startswith(".") for p in path.iterdir()))
