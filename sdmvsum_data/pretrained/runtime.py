"""Running an encoder: in OpenVINO on CPUs with bf16, where that is faster, and otherwise in torch."""

import platform
from collections.abc import Callable, Sequence
from typing import Any

import torch

from sdmvsum_data.pretrained import openvino_graphs
from sdmvsum_data.pretrained.compute import Compute
from sdmvsum_data.pretrained.device import attention_for_any_length
from sdmvsum_data.pretrained.gelu import replace_gelu
from sdmvsum_data.pretrained.hub import converted
from sdmvsum_data.pretrained.int8_layers import quantize_layers
from sdmvsum_data.records import PinnedModel

Forward = Callable[..., torch.Tensor]
Load = Callable[[torch.dtype], torch.nn.Module]


def has_fast_runtime(compute: Compute) -> bool:
    on_bf16_cpu = not compute.on_gpu and compute.dtype == torch.bfloat16
    return on_bf16_cpu and openvino_graphs.is_installed()


def has_int8_layers(compute: Compute) -> bool:
    """Whether torch can run an encoder's linear layers in int8: on x86, where it would use float32."""
    on_x86 = not compute.on_gpu and platform.machine() == "x86_64"
    return on_x86 and not compute.exact and compute.dtype == torch.float32


def encoder(
    model: PinnedModel,
    part: str,
    load: Load,
    examples: Sequence[torch.Tensor],
    compute: Compute,
    *,
    int8: bool = False,
) -> Forward:
    """A function from inputs shaped like `examples`, with any first axis, to float32 outputs.

    `int8` is for outputs that only another model reads. Embeddings could miss a cosine of 0.999 with it.
    """
    if not has_fast_runtime(compute):
        module = load(compute.encoder_dtype).to(compute.device)
        if has_int8_layers(compute):
            replace_gelu(module)
            if int8:
                quantize_layers(module)

        def forward(*inputs: torch.Tensor) -> torch.Tensor:
            with torch.inference_mode(), attention_for_any_length():
                return module(*(x.to(compute.device) for x in inputs)).float()  # type: ignore[no-any-return]

        return forward

    folder = converted(
        model,
        f"{part}{'-int8' * int8}-openvino-{openvino_graphs.version()}",
        lambda folder: openvino_graphs.save(load(torch.float32), examples, folder, int8=int8),
    )
    infer = openvino_graphs.load(folder, "bf16", torch.get_num_threads())
    return lambda *inputs: torch.from_numpy(infer(*(x.numpy() for x in inputs)))


def normaliser(processor: Any, compute: Compute) -> Forward:
    """Normalises uint8 [B, H, W, 3] as the image processor would, but on the device and inside the graph."""
    mean, deviation = (
        torch.tensor(values, device=compute.device).view(3, 1, 1) * 255
        for values in (processor.image_mean, processor.image_std)
    )
    return lambda pictures: (pictures.permute(0, 3, 1, 2).float() - mean) / deviation
