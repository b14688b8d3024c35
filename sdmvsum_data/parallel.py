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

K = TypeVar("K")
T = TypeVar("T")
CHUNK = 128  # videos: about half a second of work
MOST_PROCESSES = 16

_work: Callable[[Any], Any]  # set in each forked process


def for_each(
    title: str, work: Callable[[K], T], ids: Sequence[K], *, may_fork: bool = True, shards: bool = False
) -> Iterator[T]:
    """For videos or shards, the results in order, with a progress bar.

    Forked processes share `work`, so it need not pickle.
    """
    chunk = 1 if shards else CHUNK
    processes = min(cores(), MOST_PROCESSES, len(ids) // chunk) if may_fork else 1
    with ExitStack() as stack:
        results: Iterator[T] = map(work, ids)
        if processes > 1:
            pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _start, (work,))
            stack.callback(pool.shutdown, cancel_futures=True)
            results = pool.map(_run, ids, chunksize=chunk)  # forks now, before the bar has a thread
        with progress_bar(title, len(ids), "shards" if shards else "videos") as advance:
            for result in results:
                yield result
                advance()


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Only the parent handles Ctrl-C.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(key: object) -> Any:
    return _work(key)
