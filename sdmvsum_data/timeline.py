"""Between spans of time and rows. Row k stands for [k, k + 1)."""

import math
from collections.abc import Sequence

import numpy as np

from sdmvsum_data.records import Array, Span

# Typed decimals such as 0.1 to 0.6 must count as half a second.
_ROUNDING = 1e-9


def _overlaps(start: float, end: float, length: int) -> tuple[Array, Array]:
    rows = np.arange(max(0, math.floor(start)), min(length, math.ceil(end)))
    return rows, np.minimum(rows + 1, end) - np.maximum(rows, start)


def rows_of(spans: Sequence[Span], length: int) -> Array:
    """[length] of bool: the seconds that the spans cover at least half of. Overlaps count once."""
    covered, reached = np.zeros(length), 0.0
    for start, end in sorted(spans):
        if end > reached:
            rows, seconds = _overlaps(max(start, reached), end, length)
            covered[rows] += seconds
            reached = end
    return covered >= 0.5 - _ROUNDING


def spans_of(chosen: Array) -> list[tuple[int, int]]:
    """The [start, end) runs of a mask of rows."""
    edges = np.flatnonzero(np.diff(np.asarray(chosen, bool), prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def align(timestamps: Array, embeddings: Array, length: int) -> Array:
    """[length, D]: for each row the text that overlaps it most (the earlier on a tie), or zeros."""
    aligned, most = np.zeros((length, embeddings.shape[1]), np.float32), np.zeros(length)
    for (start, end), embedding in zip(timestamps.tolist(), embeddings, strict=True):
        rows, seconds = _overlaps(start, end, length)
        better = seconds > most[rows] + _ROUNDING
        aligned[rows[better]], most[rows[better]] = embedding, seconds[better]
    return aligned
