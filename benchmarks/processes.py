"""Timing a command as a user meets it: a fresh process, with its peak memory."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

OPEN_FILES = 1024


def python(*arguments: object, statuses: tuple[int, ...] = (0,)) -> str:
    """Seconds and peak megabytes, as a table cell. Memory is sampled, and counts all child processes."""

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))

    with tempfile.TemporaryFile() as log:
        started, peak = time.perf_counter(), 0
        line = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(line, stdout=log, stderr=log, preexec_fn=limit, cwd=Path(__file__).parents[1])
        while True:
            try:
                peak = max(
                    peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)])
                )
                status = process.wait(0.1)
                break
            except (psutil.TimeoutExpired, psutil.NoSuchProcess):
                continue
        if status not in statuses:
            log.seek(0)
            raise subprocess.SubprocessError(log.read().decode()[-3000:])
    return f"{time.perf_counter() - started:.1f} s, {peak / 1e6:,.0f} MB"


def sdmvsum(*arguments: object, **options: tuple[int, ...]) -> str:
    return python("-m", "sdmvsum_flows", *arguments, **options)
