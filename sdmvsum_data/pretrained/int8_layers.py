"""Linear layers that multiply in int8 through torch's oneDNN, which takes half the time of float32 on AVX2.

Weights and activations get a scale for each row, so nothing is calibrated. Both are first rotated alike,
which leaves their product as it is and spreads the few large activations that would use up the range.
"""

import math
import weakref
from collections.abc import Callable
from functools import cache

import torch
from scipy.linalg import hadamard

BLOCK = 32  # values that are rotated together. More are slower, and hardly more exact.


@cache
def rotation(width: int) -> torch.Tensor:
    """An orthogonal matrix whose size divides `width`."""
    block = math.gcd(BLOCK, width)
    return torch.tensor(hadamard(block) / math.sqrt(block), dtype=torch.float32)


def quantize_layers(module: torch.nn.Module) -> None:
    rounding = _Rounding()
    for name, child in module.named_children():
        if isinstance(child, torch.nn.Linear) and child.in_features % 2 == 0:
            setattr(module, name, Int8Linear(child, rounding))
        else:
            quantize_layers(child)


class _Rounding:
    """Activations as uint8 rows and their scales. Query, key and value share one, as they do their input."""

    def __init__(self) -> None:
        self._input: Callable[[], torch.Tensor | None] = lambda: None
        self._rounded: list[torch.Tensor] = []

    def __call__(self, values: torch.Tensor) -> list[torch.Tensor]:
        if self._input() is not values:
            rows = _rotated(values)
            scales = rows.amax(dim=1, keepdim=True).maximum(-rows.amin(dim=1, keepdim=True)) / 127 + 1e-12
            # The cast cuts off the fraction, so adding a half rounds.
            rounded = [torch.addcmul(torch.tensor(128.5), rows, 1 / scales, out=rows).to(torch.uint8), scales]
            # The result is freed together with its input.
            self._input, self._rounded = weakref.ref(values, lambda _: rounded.clear()), rounded
        return self._rounded


class Int8Linear(torch.nn.Module):
    def __init__(self, layer: torch.nn.Linear, rounding: _Rounding | None = None) -> None:
        super().__init__()
        self._round = rounding or _Rounding()
        weights = _rotated(layer.weight.detach())
        reach = weights.abs().amax(dim=1)
        if _sums_saturate():
            # Two neighbouring products are then added in 16 bits, so their weights must fit 8 bits together.
            reach = reach.maximum((weights[:, ::2] + weights[:, 1::2]).abs_().amax(dim=1))
        self._scales = reach / 127 + 1e-12
        rounded = weights.div_(self._scales[:, None]).round_().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(rounded, None)
        self._bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias.detach()

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        rounded, scales = self._round(values)
        products = _multiply(rounded, self._packed, self._scales)
        return torch.addcmul(self._bias, products, scales, out=products).view(*values.shape[:-1], -1)


def _rotated(values: torch.Tensor) -> torch.Tensor:
    matrix = rotation(values.shape[-1])
    return (values.reshape(-1, len(matrix)) @ matrix).view(-1, values.shape[-1])


def _multiply(rows: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """`rows` are uint8, in which 128 stands for 0."""
    zeros = torch.zeros(len(scales), dtype=torch.long)
    products: torch.Tensor = torch.ops.onednn.qlinear_pointwise(
        rows, 1.0, 128, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], ""
    )
    return products


@cache
def _sums_saturate() -> bool:
    """They do without VNNI. Trying it also notices where ONEDNN_MAX_CPU_ISA hides VNNI."""
    packed = torch.ops.onednn.qlinear_prepack(torch.full((64, 64), 127, dtype=torch.int8), None)
    products = _multiply(torch.full((64, 64), 255, dtype=torch.uint8), packed, torch.ones(64))
    return bool((products != 64 * 127 * 127).any())
