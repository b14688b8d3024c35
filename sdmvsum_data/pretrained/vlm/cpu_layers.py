"""Quicker layers for a VLM's language model, on x86 CPUs that run it in float32."""

from copy import deepcopy
from typing import Any

import torch

from sdmvsum_data.pretrained.int8_layers import quantize_layers

FEW_ROWS = 128


class _FewRowsLinear(torch.nn.Module):
    """MKL multiplies a few rows, as in a step of decoding, up to twice as fast with the weights first."""

    def __init__(self, weight: torch.Tensor) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        rows = values.reshape(-1, values.shape[-1])
        products = (self.weight @ rows.T).T.contiguous() if len(rows) <= FEW_ROWS else rows @ self.weight.T
        return products.view(*values.shape[:-1], len(self.weight))


def quicken_decoding(model: Any) -> None:
    layers = {*model.get_decoder().modules(), model.lm_head}
    for name, layer in list(model.named_modules()):
        if layer in layers and isinstance(layer, torch.nn.Linear) and layer.bias is None:
            model.set_submodule(name, _FewRowsLinear(layer.weight))


class _VisualInt8Mlp(torch.nn.Module):
    def __init__(self, mlp: torch.nn.Module) -> None:
        super().__init__()
        self.exact, self.int8 = mlp, deepcopy(mlp)
        quantize_layers(self.int8)
        self.is_visual = torch.zeros(0, dtype=torch.bool)  # for each token of the prompt being read

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        if hidden.shape[1] == 1:
            return self.exact(hidden)  # type: ignore[no-any-return]
        result = torch.empty_like(hidden)
        for rows, mlp in ((self.is_visual, self.int8), (~self.is_visual, self.exact)):
            result[rows] = mlp(hidden[rows])
        return result


def read_frames_in_int8(model: Any) -> None:
    """Visual tokens, which are most of a prompt, pass the MLPs in int8.

    Their errors are small and average out. In int8, the few text tokens would change twice as many words.
    The model must then be given `is_visual`, a mask of the prompt's tokens.
    """
    layers = model.get_decoder().layers
    for layer in layers:
        layer.mlp = _VisualInt8Mlp(layer.mlp)
    mlps = [layer.mlp for layer in layers]

    def mark(_module: object, _arguments: object, options: dict[str, Any]) -> None:
        for mlp in mlps:
            mlp.is_visual = options["is_visual"]

    model.model.register_forward_pre_hook(mark, with_kwargs=True)
