"""The cache: stage results on disk, one file each, named by the key of what they were made from."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from sdmvsum_data.files import digest, write_whole
from sdmvsum_data.records import Array


@dataclass(frozen=True)
class Result:
    facts: Any = None  # anything that JSON holds
    arrays: dict[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class Stored:
    """A result whose arrays stay on disk until they are needed."""

    path: Path
    digest: str
    facts: Any
    unwritten: dict[str, Array] | None = None  # the arrays, in a dry run

    def arrays(self) -> dict[str, Array]:
        if self.unwritten is not None:
            return self.unwritten
        # Another worker may have stored the same work since, with other rounding. That result is as good,
        # so the arrays are compared with the digest in their own file.
        try:
            with safetensors.safe_open(self.path, "numpy") as file:
                arrays, stored_digest = file.get_tensors(), file.metadata()["digest"]
        except (FileNotFoundError, safetensors.SafetensorError):
            arrays, stored_digest = {}, None
        if digest(self.facts, arrays) != stored_digest:
            self.path.unlink(missing_ok=True)
            raise ValueError(f"the cached result {self.path} is damaged or gone; the next run makes it again")
        return arrays  # type: ignore[no-any-return]


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, stage: str, key: str) -> Stored | None:
        path = self._path(stage, key)
        try:
            with safetensors.safe_open(path, "numpy") as file:
                header = file.metadata()
            return Stored(path, header["digest"], json.loads(header["facts"]))
        except (FileNotFoundError, safetensors.SafetensorError, ValueError, KeyError):
            return None

    def put(self, stage: str, key: str, result: Result) -> Stored:
        facts = json.loads(json.dumps(result.facts))
        arrays = {name: np.ascontiguousarray(array) for name, array in result.arrays.items()}
        return self._write(Stored(self._path(stage, key), digest(facts, arrays), facts), arrays)

    def files(self) -> Iterator[Path]:
        """Every result, and the temporary files of killed runs."""
        return self._folder.glob("*/??/*")

    def _write(self, stored: Stored, arrays: dict[str, Array]) -> Stored:
        header = {"digest": stored.digest, "facts": json.dumps(stored.facts)}
        write_whole(stored.path, safetensors.numpy.save(arrays, header))
        return stored

    def _path(self, stage: str, key: str) -> Path:
        return self._folder / f"{stage}/{key[:2]}/{key}.safetensors"


class ReadOnlyStore(Store):
    """Writes nothing, and notes which files were asked for."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.asked: set[str] = set()  # file names

    def get(self, stage: str, key: str) -> Stored | None:
        self.asked.add(self._path(stage, key).name)
        return super().get(stage, key)

    def _write(self, stored: Stored, arrays: dict[str, Array]) -> Stored:
        return Stored(stored.path, stored.digest, stored.facts, arrays)
