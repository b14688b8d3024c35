"""CLIP and SigLIP: frames and sentences into one space. Embeddings are not normalised."""

import shutil
import string
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoImageProcessor, AutoModel, AutoTokenizer

from sdmvsum_data.errors import UsageError
from sdmvsum_data.pretrained import openvino_graphs, runtime
from sdmvsum_data.pretrained.compute import Compute, load_pretrained
from sdmvsum_data.pretrained.int8_layers import quantize_layers
from sdmvsum_data.pretrained.sentence_encoder import SentenceEncoder, TokenLayout
from sdmvsum_data.records import Array, PinnedModel

# Embeddings must keep a cosine of 0.999 to float32's, and int8 in every layer leaves no margin. So an
# image tower is listed only once that has been measured for it. This one keeps 0.9996.
FIRST_INT8_LAYER = {"google/siglip-base-patch16-224": 6}


class _ImageTower(torch.nn.Module):
    def __init__(self, folder: Path, dtype: torch.dtype, normalise: runtime.Forward) -> None:
        super().__init__()
        self.model, self.normalise = load_pretrained(AutoModel, folder, dtype), normalise
        del self.model.text_model

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        pixels = self.normalise(pictures).to(self.model.dtype)
        return self.model.get_image_features(pixel_values=pixels).pooler_output  # type: ignore[no-any-return]


class _TextTower(torch.nn.Module):
    def __init__(self, folder: Path, dtype: torch.dtype) -> None:
        super().__init__()
        self.model = load_pretrained(AutoModel, folder, dtype)
        del self.model.vision_model

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        # No mask: CLIP looks only backwards, and SigLIP was trained to see its padding.
        return self.model.get_text_features(input_ids=tokens).pooler_output  # type: ignore[no-any-return]


class FrameEncoder:
    """Takes pictures that the decoders have already brought to `size`, by `crop` and `resample`."""

    def __init__(self, model: PinnedModel, folder: Path, compute: Compute) -> None:
        processor = AutoImageProcessor.from_pretrained(folder)
        self.crop = bool(processor.size.get("shortest_edge"))
        size = processor.crop_size if self.crop else processor.size
        self.size: tuple[int, int] = (size["width"], size["height"])
        self.resample = int(processor.resample)
        if self.crop and set(self.size) != {processor.size["shortest_edge"]}:
            raise UsageError(f"{model.name} crops to another size than it scales to, which is not supported.")
        self._compute, normalise = compute, runtime.normaliser(processor, compute)
        example = torch.zeros(2, self.size[1], self.size[0], 3, dtype=torch.uint8)

        def load(dtype: torch.dtype) -> _ImageTower:
            tower = _ImageTower(folder, dtype, normalise)
            if model.name in FIRST_INT8_LAYER and runtime.has_int8_layers(compute):
                quantize_layers(tower.model.vision_model.encoder.layers[FIRST_INT8_LAYER[model.name] :])
            return tower

        self._forward = runtime.encoder(model, "image", load, [example], compute)

    def __call__(self, pictures: Sequence[Array]) -> list[Array]:
        return list(self._forward(self._compute.stacked(pictures)).cpu().numpy())


class TextEncoder(SentenceEncoder):
    def __init__(self, model: PinnedModel, folder: Path, compute: Compute) -> None:
        tokenizer, layout = _tokenizer(folder)
        example = torch.ones(2, layout.length, dtype=torch.long)
        forward = runtime.encoder(model, "text", lambda dtype: _TextTower(folder, dtype), [example], compute)
        super().__init__(
            lambda sentence: tokenizer(sentence, add_special_tokens=False).input_ids,
            layout,
            lambda rows: forward(torch.from_numpy(rows)).cpu().numpy(),
        )


def save_text_tower(folder: Path, target: Path) -> TokenLayout:
    """With its tokenizer, for `quick_encoder`."""
    tokenizer, layout = _tokenizer(folder)
    if tokenizer.is_fast:
        tokenizer.backend_tokenizer.save(str(target / "tokenizer.json"))
    else:
        shutil.copyfile(folder / "tokenizer.json", target / "tokenizer.json")
    example = torch.ones(2, layout.length, dtype=torch.long)
    openvino_graphs.save(_TextTower(folder, torch.float32), [example], target)
    return layout


def _tokenizer(folder: Path) -> tuple[Any, TokenLayout]:
    tokenizer = AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
    *opening, closing = tokenizer("").input_ids
    length = AutoConfig.from_pretrained(folder).text_config.max_position_embeddings
    plain = tokenizer("ab").input_ids
    ignored = "".join(mark for mark in string.punctuation if tokenizer(f"a{mark}b").input_ids == plain)
    return tokenizer, TokenLayout(
        length=length,
        opening=tuple(opening),
        closing=closing,
        padding=tokenizer.pad_token_id,
        ignored=ignored,
    )
