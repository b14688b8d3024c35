"""Spreading the work on many videos over the cores."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from sdmvsum_data.console import progress_bar
from sdmvsum_data.machine import cores

T = TypeVar("T")
CHUNK = 128  # videos: about half a second of work
MOST_PROCESSES = 16

_work: Callable[[str], Any]  # set in each forked process


def for_each_video(
    title: str, work: Callable[[str], T], ids: Sequence[str], *, may_fork: bool = True
) -> Iterator[T]:
    """The results in order, with a progress bar. Forked processes share `work`, so it need not pickle."""
    processes = min(cores(), MOST_PROCESSES, len(ids) // CHUNK) if may_fork else 1
    with ExitStack() as stack:
        results: Iterator[T] = map(work, ids)
        if processes > 1:
            pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _start, (work,))
            stack.callback(pool.shutdown, cancel_futures=True)
            results = pool.map(_run, ids, chunksize=CHUNK)  # forks now, before the bar has a thread
        with progress_bar(title, len(ids), "videos") as advance:
            for result in results:
                yield result
                advance()


def _start(work: Callable[[str], Any]) -> None:
    global _work
    _work = work
    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Only the parent handles Ctrl-C.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(video_id: str) -> Any:
    return _work(video_id)
