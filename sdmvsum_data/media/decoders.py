"""Decoder processes that work ahead of the models. A file that hangs or crashes one costs only itself."""

import os
import queue
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import Pipe
from typing import Any, Self, TypeVar

from sdmvsum_data.errors import VideoError
from sdmvsum_data.machine import cores
from sdmvsum_data.media.frames import FrameRequest, read_frames
from sdmvsum_data.records import Array
from sdmvsum_data.settings import DecodeSettings

Key = TypeVar("Key")
Request = TypeVar("Request")
Value = TypeVar("Value")

BYTES_AHEAD = 32 << 20  # for each video in flight
MOST_WORKERS = 16


class _Process:
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        # Not multiprocessing's spawn, which would run the caller's script again.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "sdmvsum_data.media.worker", str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
        )
        theirs.close()

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


class _Buffer:
    """One request's values on their way to the consumer, bounded in bytes."""

    def __init__(self) -> None:
        self.abandoned = False
        self._values: deque[Any] = deque()
        self._bytes = 0
        self._changed = threading.Condition()

    def put(self, value: Any) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._bytes < BYTES_AHEAD or self.abandoned)
            self._values.append(value)
            self._bytes += getattr(value, "nbytes", 0)
            self._changed.notify()

    def abandon(self) -> None:
        with self._changed:
            self.abandoned = True
            self._changed.notify()

    def __iter__(self) -> Iterator[Any]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._values)
                value = self._values.popleft()
                self._bytes -= getattr(value, "nbytes", 0)
                self._changed.notify()
            if value is None:
                return
            if isinstance(value, BaseException):
                raise value
            yield value


class Decoders:
    def __init__(self, settings: DecodeSettings) -> None:
        self.workers = settings.workers or min(cores(), MOST_WORKERS)
        self.processes: list[_Process] = []
        self._timeout = settings.timeout_seconds
        self._idle: queue.SimpleQueue[_Process] = queue.SimpleQueue()
        self._buffers: set[_Buffer] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for buffer in list(self._buffers):
            buffer.abandon()
        for process in self.processes:
            process.stop()

    def frames(self, requests: Iterable[tuple[Key, FrameRequest]]) -> Iterator[tuple[Key, Iterator[Array]]]:
        return self.stream(read_frames, requests)

    def stream(
        self,
        function: Callable[[Request, int], Iterator[Value]],
        requests: Iterable[tuple[Key, Request]],
    ) -> Iterator[tuple[Key, Iterator[Value]]]:
        """Run `function(request, threads)` for each request, and give each one's values in order.

        An iterator raises VideoError if its file fails. It is dropped when the next one is taken.
        """
        waiting = deque(requests)
        threads = max(1, self.workers // max(1, len(waiting)))
        flying: deque[tuple[Key, _Buffer]] = deque()
        pool = ThreadPoolExecutor(self.workers)
        try:
            while waiting or flying:
                # Twice the workers, so that short videos keep them busy behind a long one.
                while waiting and len(flying) < 2 * self.workers + 2:
                    key, request = waiting.popleft()
                    flying.append((key, buffer := _Buffer()))
                    self._buffers.add(buffer)
                    pool.submit(self._fill, buffer, (function, request, threads))
                yield flying[0][0], iter(flying[0][1])
                self._drop(flying.popleft()[1])
        finally:
            for _, buffer in flying:
                self._drop(buffer)
            pool.shutdown(wait=False, cancel_futures=True)

    def _drop(self, buffer: _Buffer) -> None:
        buffer.abandon()
        self._buffers.discard(buffer)

    def _fill(self, buffer: _Buffer, message: object) -> None:
        try:
            if not buffer.abandoned:
                self._relay(buffer, message)
            buffer.put(None)
        except BaseException as error:
            buffer.put(error)

    def _relay(self, buffer: _Buffer, message: object) -> None:
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            self.processes.append(worker := _Process())
        finished = False
        try:
            worker.connection.send(message)
            while not finished:
                if not worker.connection.poll(self._timeout):
                    raise VideoError(f"the decoder hung for {self._timeout:g} s (decode.timeout_seconds)")
                finished, value = worker.connection.recv()
                if finished and value:
                    raise VideoError(value)
                if buffer.abandoned:
                    return
                if value is not None:
                    buffer.put(value)
        except (EOFError, OSError):
            raise VideoError(f"the decoder crashed with status {worker.process.wait()}") from None
        finally:
            if finished:
                self._idle.put(worker)
            else:
                worker.stop()
                worker.connection.close()
