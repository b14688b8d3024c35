"""Histograms with round bins, ready for a template to draw."""

import math
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

MOST_BINS = 24


class Bin(NamedTuple):
    label: str
    size: int
    height: float  # percent of the tallest


class Histogram(NamedTuple):
    title: str
    counted: str  # "scripts" or "videos"
    bins: list[Bin]
    ticks: list[tuple[float, str]]  # percent from the left, and the label
    median: float
    paper: float | None
    paper_left: float


def histogram(title: str, counted: str, values: Sequence[float], paper: float | None = None) -> Histogram:
    """The top hundredth shares the last bin, so that one three-hour video does not flatten the rest."""
    reach = max(float(np.percentile(values, 99, method="higher")), paper or 0)
    width = next(w for power in count() for step in (1, 2, 5) if (w := step * 10**power) * MOST_BINS > reach)
    number = math.floor(reach / width) + 1
    counts = np.bincount(np.minimum(np.asarray(values) // width, number - 1).astype(int), minlength=number)
    labels = [f"{k}" if width == 1 else f"{k * width} to under {(k + 1) * width}" for k in range(number)]
    if max(values) >= number * width:
        labels[-1] = f"{(number - 1) * width} and more"
    # Where a bin is one whole number, its tick stands under its middle.
    middle = 0.5 if width == 1 else 0
    return Histogram(
        title=title,
        counted=counted,
        bins=[Bin(label, int(n), 100 * n / counts.max()) for label, n in zip(labels, counts, strict=True)],
        ticks=[
            (100 * (k + middle) / number, f"{k * width:,}") for k in range(0, number, 5 if number > 10 else 2)
        ],
        median=float(np.median(values)),
        paper=paper,
        paper_left=100 * ((paper or 0) / width + middle) / number,
    )
