"""Signs of life from a decoder process, so that a large file on a slow disk is not taken for a hang."""

import time
from collections.abc import Callable

INTERVAL_SECONDS = 0.5
listeners: list[Callable[[], object]] = []
_due = 0.0


def beat() -> None:
    global _due
    if (now := time.monotonic()) > _due:
        _due = now + INTERVAL_SECONDS
        for listener in listeners:
            listener()
