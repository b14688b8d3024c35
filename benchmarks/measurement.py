"""Timing two ways of doing the same work, in turns."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class Measurement:
    peer_seconds: list[float]
    our_seconds: list[float]
    quality: str = ""
    quality_held: bool = False

    @property
    def ratio(self) -> float:
        return statistics.median(self.peer_seconds) / statistics.median(self.our_seconds)

    @property
    def spread(self) -> tuple[float, float]:
        """The ratio at its worst and best, over all pairs of runs."""
        return min(self.peer_seconds) / max(self.our_seconds), max(self.peer_seconds) / min(self.our_seconds)


def timed(work: Callable[[], Any], seconds: list[float]) -> Any:
    started = time.perf_counter()
    result = work()
    seconds.append(time.perf_counter() - started)
    return result


def side_by_side(
    peer: Callable[[], Any], ours: Callable[[], Any], repeats: int
) -> tuple[Measurement, Any, Any]:
    """The times, and each side's last result."""
    measurement = Measurement([], [])
    for _ in range(repeats):
        theirs, mine = timed(peer, measurement.peer_seconds), timed(ours, measurement.our_seconds)
    return measurement, theirs, mine
