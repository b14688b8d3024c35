"""Where a network trains: its device, and the other processes of a `torchrun` or `accelerate launch`."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from sdmvsum_data.console import say
from sdmvsum_data.errors import UsageError
from sdmvsum_data.machine import cores
from sdmvsum_data.pretrained.device import pick_device

T = TypeVar("T")


def spare_workers(device: torch.device, *, loading_is_slow: bool = False) -> int:
    """How many loader processes are worth their cores. On a CPU they take them from the training itself."""
    most = int(loading_is_slow) if device.type == "cpu" else 4
    return max(0, min(most, cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1))


@contextmanager
def cores_left_for(workers: int) -> Iterator[None]:
    """torch's threads wait for each other, so one that shares its core with a loader holds up all."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, min(threads, cores() - workers)))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@dataclass(frozen=True)
class ProcessGroup:
    """The processes of one run. Rank 0 writes all files. With one process, nothing is communicated."""

    device: torch.device
    rank: int = 0
    size: int = 1

    def own_part(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.rank :: self.size]

    def say(self, message: str) -> None:
        if self.rank == 0:
            say(message)

    def all_gather(self, value: T) -> list[T]:
        values: list[Any] = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def barrier(self) -> None:
        self.all_gather(None)

    def on_rank_zero(self, work: Callable[[], T]) -> T:
        """Only rank 0 does the work. Every process gets its result, or raises its UsageError."""
        outcome: Any = None
        try:
            outcome = work() if self.rank == 0 else None
        except UsageError as error:
            outcome = error
        outcome = self.all_gather(outcome)[0]
        if isinstance(outcome, UsageError):
            raise outcome
        return outcome  # type: ignore[no-any-return]

    def all_reduce(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its sum over the processes."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(flat)
            for tensor, part in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(part.view_as(tensor))


@contextmanager
def join_processes(device_name: str) -> Iterator[ProcessGroup]:
    device = pick_device(device_name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup(device)
        return
    started_here = not distributed.is_initialized()
    if started_here:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield ProcessGroup(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        if started_here:
            distributed.destroy_process_group()
