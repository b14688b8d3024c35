"""Where models run and in what precision."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers.utils import logging

from sdmvsum_data.errors import UsageError
from sdmvsum_data.machine import devices
from sdmvsum_data.pretrained.device import has_bfloat16, pick_device
from sdmvsum_data.pretrained.heap import keep_freed_memory
from sdmvsum_data.records import Array
from sdmvsum_data.settings import Settings

logging.disable_progress_bar()


@dataclass(frozen=True)
class Compute:
    device: torch.device
    exact: bool  # float32 throughout

    @classmethod
    def of(cls, settings: Settings) -> "Compute":
        device = pick_device(devices(settings.device)[0])
        exact = settings.precision == "float32"
        if device.type == "cuda":
            torch.cuda.set_device(device)
            torch.backends.cudnn.allow_tf32 = not exact  # Convolutions would round their inputs to 10 bits.
        else:
            keep_freed_memory()
        return cls(device, exact)

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def dtype(self) -> torch.dtype:
        if self.exact:
            return torch.float32
        if has_bfloat16(self.device):
            return torch.bfloat16
        return torch.float16 if self.on_gpu else torch.float32

    @property
    def encoder_dtype(self) -> torch.dtype:
        """Encoders never overflow float16, and its three more bits keep embeddings closer to float32."""
        return torch.float16 if self.on_gpu and not self.exact else self.dtype

    def stacked(self, pictures: Sequence[Array]) -> torch.Tensor:
        """On the device. A GPU reads pinned memory directly, which spares a copy."""
        batch = torch.empty(len(pictures), *pictures[0].shape, dtype=torch.uint8, pin_memory=self.on_gpu)
        np.stack(pictures, out=batch.numpy())
        return batch.to(self.device, non_blocking=True)

    def batch_size(self, setting: int, *, cpu: int, gpu: int) -> int:
        return setting or (gpu if self.on_gpu else cpu)


def load_pretrained(architecture: Any, folder: Path, dtype: torch.dtype, device: object = "cpu") -> Any:
    placement = {} if str(device) == "cpu" else {"device_map": str(device)}
    # On a GPU, transformers would otherwise download kernels from the hub and run them.
    model, report = architecture.from_pretrained(
        folder, dtype=dtype, output_loading_info=True, use_kernels=False, **placement
    )
    # transformers fills missing weights at random. wav2vec2's mask vector serves only its training.
    if missing := sorted(key for key in report["missing_keys"] if "masked_spec_embed" not in key):
        raise UsageError(f"{folder} lacks {len(missing)} of the model's weights, such as {missing[0]}.")
    return model.eval().requires_grad_(False)
