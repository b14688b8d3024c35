"""Batches that span videos, and that shrink when memory runs out."""

import gc
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from sdmvsum_data.errors import VideoError
from sdmvsum_data.pretrained.heap import return_freed_memory

Key = TypeVar("Key")
In = TypeVar("In")
Out = TypeVar("Out")
SUCCESSES_TO_GROW = 4


def release_memory() -> None:
    gc.collect()
    return_freed_memory()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def out_of_memory(error: BaseException) -> bool:
    # CTranslate2 and torch's CPU allocator raise plain RuntimeErrors.
    words = ("out of memory", "can't allocate memory", "alloc_failed")
    return isinstance(error, MemoryError) or any(word in str(error).lower() for word in words)


class Batcher(Generic[In, Out]):
    """Runs a function in batches. One that runs out of memory is halved, and the size later grows back.

    `free` is tried first. It releases what the caller can do without, and says whether there was any.
    """

    def __init__(
        self,
        run: Callable[[Sequence[In]], Sequence[Out]],
        size: int,
        free: Callable[[], bool] = lambda: False,
    ) -> None:
        self._run, self.size, self._full_size, self._free = run, size, size, free
        self._successes, self._patience = 0, SUCCESSES_TO_GROW

    def __call__(self, inputs: Sequence[In]) -> list[Out]:
        outputs: list[Out] = []
        freed = False  # Running the same batch fills the memory again, so freeing helps only once.
        while batch := inputs[len(outputs) : len(outputs) + self.size]:
            try:
                outputs.extend(self._run(batch))
                freed = False
                self._grow()
                continue
            except (RuntimeError, MemoryError) as error:
                if not out_of_memory(error):
                    raise
                freed = not freed and self._free()
                if len(batch) == 1 and not freed:
                    raise
            # Outside the handler, whose traceback still holds the tensors.
            self.size, self._successes = self.size if freed else len(batch) // 2, 0
            release_memory()
        return outputs

    def _grow(self) -> None:
        """Each new try waits twice as long, so a size that never fits wastes little time."""
        self._successes += 1
        if self.size < self._full_size and self._successes >= self._patience:
            self.size, self._successes = min(2 * self.size, self._full_size), 0
            self._patience = 2 * self._patience


@dataclass
class _Pending(Generic[Key, Out]):
    """A video whose inputs are on their way through the batches."""

    key: Key
    outputs: list[Out] = field(default_factory=list)
    waiting: int = 0  # inputs that have no output yet
    error: VideoError | None = None


def run_batched(
    videos: Iterable[tuple[Key, Iterable[In]]], load: Callable[[], Batcher[In, Out]]
) -> Iterator[tuple[Key, list[Out] | VideoError]]:
    """Run every video's inputs in shared batches, and give each video's outputs as soon as it has them all.

    Only one batch of inputs is held. `load` is called at the first input, so no input needs no model.
    """
    unfinished: deque[_Pending[Key, Out]] = deque()
    waiting: list[tuple[_Pending[Key, Out], In]] = []
    batcher = None

    def flush() -> None:
        if batcher and waiting:
            for (video, _), output in zip(waiting, batcher([value for _, value in waiting]), strict=True):
                video.outputs.append(output)
                video.waiting -= 1
            waiting.clear()

    def finished(reading: int) -> Iterator[tuple[Key, list[Out] | VideoError]]:
        while len(unfinished) > reading and not unfinished[0].waiting:
            video = unfinished.popleft()
            yield video.key, video.error or video.outputs

    for key, inputs in videos:
        unfinished.append(video := _Pending[Key, Out](key))
        try:
            for value in inputs:
                batcher = batcher or load()
                waiting.append((video, value))
                video.waiting += 1
                if len(waiting) >= batcher.size:
                    flush()
                    yield from finished(reading=1)
        except VideoError as error:
            video.error = error
        yield from finished(reading=0)
    flush()
    yield from finished(reading=0)
