"""Choosing a torch device."""

import os
import re

import torch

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
