"""Choosing a torch device, and keeping a GPU busy."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from sdmvsum_data.errors import UsageError


def pick_device(name: str) -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not re.fullmatch(r"auto|cuda(:\d+)?", name):
        raise UsageError(f"The device must be auto, cpu, cuda or cuda:N, but is {name!r}.")
    index = int(name.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))
    if index >= torch.cuda.device_count():
        raise UsageError(f"There is no device cuda:{index}: torch sees {torch.cuda.device_count()} GPUs.")
    return torch.device("cuda", index)


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return bool(torch.cpu._is_avx512_bf16_supported())


@contextmanager
def attention_for_any_length() -> Iterator[None]:
    """Leaves out cuDNN's attention, which builds a plan for each new shape."""
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        yield


def replayed(step: Callable[[], None]) -> Callable[[], None]:
    """Run a step once as it is, and then as a CUDA graph: launching small kernels takes longer than they do.

    The step must keep its shapes, update its tensors in place, and read no value back from the GPU.
    """
    graph, calls = torch.cuda.CUDAGraph(), 0

    def replay() -> None:
        nonlocal calls
        calls += 1
        if calls == 1:
            return step()
        if calls == 2:
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                step()
        return graph.replay()

    return replay
