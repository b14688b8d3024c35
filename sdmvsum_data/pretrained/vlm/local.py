"""Describing clips with Qwen3-VL or SmolVLM2 through transformers, encoding each frame once."""

import hashlib
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.video_utils import VideoMetadata

from sdmvsum_data.pretrained import runtime
from sdmvsum_data.pretrained.batching import Batcher, run_batched
from sdmvsum_data.pretrained.compute import Compute, load_pretrained
from sdmvsum_data.pretrained.vlm import cpu_layers, generation
from sdmvsum_data.pretrained.vlm.clips import (
    Answer,
    Clip,
    Described,
    Framing,
    Key,
    PairFraming,
    SquareFraming,
)
from sdmvsum_data.pretrained.vlm.prefill import Prompt
from sdmvsum_data.records import Array, PinnedModel
from sdmvsum_data.settings import ScriptSettings

FEATURE_CACHE_TOKENS = 40_000  # of visual features: 1.3 GB for Qwen3-VL-8B
TOWER_TOKENS = 2048  # visual tokens in one pass of Qwen's vision tower, whose activations grow with them
CPU_KV_CACHE_BYTES = 2 << 30
GPU_RESERVE_BYTES = 3 << 30  # for cached features and one prompt's activations


class Vlm(ABC):
    framing: Framing
    frames_per_unit: int  # how many frames the vision tower takes together

    def __init__(self, folder: Path, settings: ScriptSettings, compute: Compute) -> None:
        self._compute, self.processor = compute, AutoProcessor.from_pretrained(folder)
        self.model = load_pretrained(AutoModelForImageTextToText, folder, compute.dtype, compute.device)
        self._stock = settings.generation == "transformers"
        if not self._stock:
            self.model.set_attn_implementation({"text_config": generation.ATTENTION})
            if runtime.has_int8_layers(compute):
                self._quicken_on_cpu()
        self.batch_size = compute.batch_size(settings.batch_size, cpu=48, gpu=64)
        self._kv_cache_bytes, self._feature_tokens = CPU_KV_CACHE_BYTES, FEATURE_CACHE_TOKENS
        if compute.on_gpu:
            spare = torch.cuda.mem_get_info()[0] - GPU_RESERVE_BYTES
            self._kv_cache_bytes = int(0.8 * spare)
            if spare < GPU_RESERVE_BYTES:  # a 24 GB card with an 8B model
                self._feature_tokens = settings.visual_tokens
        stops = np.atleast_1d(
            self.model.generation_config.eos_token_id or self.processor.tokenizer.eos_token_id
        )
        self._stop_tokens: list[int] = stops.tolist()
        self._feature_cache: OrderedDict[bytes, torch.Tensor] = OrderedDict()

    @abstractmethod
    def _placeholder(self, clip: Clip, metadata: VideoMetadata) -> str:
        """The text that stands for the video in the prompt."""

    @abstractmethod
    def _encode(self, units: Sequence[Sequence[Array]]) -> Sequence[torch.Tensor]:
        """Each unit's features, with its tokens on the second axis from the end."""

    @abstractmethod
    def _inputs(self, clip: Clip, tokens: torch.Tensor) -> tuple[dict[str, Any], int]:
        """The model's inputs, and the position of the first new token."""

    def _quicken_on_cpu(self) -> None:
        cpu_layers.quicken_decoding(self.model)

    def describe(self, videos: Iterable[tuple[Key, Iterable[Clip]]]) -> Described[Key]:
        return run_batched(videos, lambda: Batcher(self, self.batch_size))

    def __call__(self, clips: Sequence[Clip]) -> list[Answer]:
        if self._stock:
            return [self._answer(*self._generate_stock(clip)) for clip in clips]
        prompts = [self._prompt(clip) for clip in clips]
        described = {}
        for group in self._groups([prompt.length + prompt.max_tokens for prompt in prompts]):
            # Each group starts at the full size: long prompts that ran out of memory say nothing of
            # short ones.
            generate = partial(generation.generate, self.model, stop_tokens=self._stop_tokens)
            results = Batcher(generate, self.batch_size, self._free_features)(
                [prompts[index] for index in group]
            )
            for index, (tokens, finished) in zip(group, results, strict=True):
                described[index] = self._answer(tokens, finished)
        return [described[index] for index in range(len(clips))]

    def tokens(self, clip: Clip) -> list[int]:
        """The tokens that transformers' processor would give, without its work on the pixels."""
        text, metadata = self._request(clip)
        placeholders = [self._placeholder(clip, metadata)]
        [text], _ = self.processor.get_text_with_replacements([text], videos_replacements=placeholders)
        return list(self.processor.tokenizer(text).input_ids)

    def _request(self, clip: Clip) -> tuple[str, VideoMetadata]:
        content = [{"type": "video"}, {"type": "text", "text": clip.prompt}]
        text = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True, tokenize=False
        )
        return text, VideoMetadata(
            total_num_frames=clip.video_rows,
            fps=1.0,
            duration=clip.video_rows,
            frames_indices=list(clip.rows),
        )

    def _answer(self, tokens: list[int], finished: bool) -> Answer:
        return Answer(self.processor.tokenizer.decode(tokens, skip_special_tokens=True).strip(), finished)

    def _generate_stock(self, clip: Clip) -> tuple[list[int], bool]:
        """transformers' own processor and `generate`, for one clip."""
        clip = clip.paired() if self.frames_per_unit == 2 else clip
        text, metadata = self._request(clip)
        inputs = self.processor(
            text=[text],
            videos=[np.stack(clip.frames)],
            video_metadata=[metadata],
            do_sample_frames=False,
            do_resize=False,
            return_tensors="pt",
        ).to(self.model.device, self.model.dtype)
        [tokens] = self.model.generate(**inputs, do_sample=False, max_new_tokens=clip.max_tokens)
        new = tokens[inputs.input_ids.shape[1] :].tolist()
        finished = new[-1] in self._stop_tokens
        return new[: len(new) - finished], finished

    def _free_features(self) -> bool:
        """After running out of memory, keep features only while their own prompt is read."""
        had_any, self._feature_tokens = bool(self._feature_cache), 0
        self._feature_cache.clear()
        return had_any

    def _prompt(self, clip: Clip) -> Prompt:
        tokens = torch.tensor([self.tokens(clip)])

        def inputs() -> tuple[dict[str, Any], int]:
            made = self._inputs(clip, tokens)
            clip.on_read()
            return made

        return Prompt(tokens.shape[1], clip.max_tokens, inputs)

    def _groups(self, lengths: Sequence[int]) -> Iterator[list[int]]:
        """Groups of prompts of similar length whose KV cache fits in memory, each in its original order."""
        room = self._kv_cache_bytes // generation.bytes_per_token(self.model)
        waiting = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
        while waiting:
            count = max(1, room // lengths[waiting[0]])
            yield sorted(waiting[:count])
            waiting = waiting[count:]

    def _features(self, frames: Sequence[Array]) -> torch.Tensor:
        step = self.frames_per_unit
        units = [frames[first : first + step] for first in range(0, len(frames), step)]
        keys = [_digest(unit) for unit in units]
        unseen = {key: unit for key, unit in zip(keys, units, strict=True) if key not in self._feature_cache}
        if unseen:
            seen = self._encode(list(unseen.values()))
            self._feature_cache.update(zip(unseen, (features.clone() for features in seen), strict=True))
            del seen
        for key in keys:
            self._feature_cache.move_to_end(key)
        features = torch.cat([self._feature_cache[key] for key in keys], dim=-2)
        excess = sum(held.shape[-2] for held in self._feature_cache.values()) - self._feature_tokens
        while excess > 0:
            excess -= self._feature_cache.popitem(last=False)[1].shape[-2]
        return features


def _digest(frames: Sequence[Array]) -> bytes:
    state = hashlib.sha256(str(frames[0].shape).encode())
    for frame in frames:
        state.update(np.ascontiguousarray(frame).data)
    return state.digest()


class Qwen(Vlm):
    frames_per_unit = 2

    def __init__(self, model: PinnedModel, folder: Path, settings: ScriptSettings, compute: Compute) -> None:
        super().__init__(folder, settings, compute)
        self.framing = PairFraming(settings.visual_tokens)

    def _grid(self, clip: Clip) -> torch.Tensor:
        height, width, _ = clip.frames[0].shape
        patch = self.processor.video_processor.patch_size
        return torch.tensor([[(len(clip.rows) + 1) // 2, height // patch, width // patch]])

    def _placeholder(self, clip: Clip, metadata: VideoMetadata) -> str:
        video = {"video_grid_thw": self._grid(clip), "video_metadata": [metadata]}
        return str(self.processor.replace_video_token(video, 0))

    def _encode(self, units: Sequence[Sequence[Array]]) -> Sequence[torch.Tensor]:
        # Pairs do not attend to each other in the vision tower, so any pairs can pass as one video.
        height, width, _ = units[0][0].shape
        step = max(1, TOWER_TOKENS * PairFraming.SIDE**2 // (height * width))
        return [
            pair
            for first in range(0, len(units), step)
            for pair in self._encode_pairs(units[first : first + step])
        ]

    def _encode_pairs(self, units: Sequence[Sequence[Array]]) -> Sequence[torch.Tensor]:
        video = self._compute.stacked([frame for unit in units for frame in unit])
        patches = self.processor.video_processor(
            videos=[video.permute(0, 3, 1, 2)],
            input_data_format="channels_first",
            do_sample_frames=False,
            do_resize=False,
            cap_pixels_per_frame=False,
            return_tensors="pt",
        ).to(self.model.device)
        seen = self.model.get_video_features(patches.pixel_values_videos, patches.video_grid_thw)
        layers = [torch.cat(layer) for layer in (seen.pooler_output, *seen.deepstack_features)]
        return torch.stack(layers).chunk(len(units), dim=1)

    def _inputs(self, clip: Clip, tokens: torch.Tensor) -> tuple[dict[str, Any], int]:
        from transformers.models.qwen3_vl.modeling_qwen3_vl import BaseModelOutputWithDeepstackFeatures

        last, *deep = self._features(clip.paired().frames)
        video = BaseModelOutputWithDeepstackFeatures(
            last_hidden_state=last, pooler_output=[last], deepstack_features=[[layer] for layer in deep]
        )
        kinds = torch.tensor(self.processor.create_mm_token_type_ids(tokens.tolist()))
        positions, _ = self.model.model.get_rope_index(tokens, kinds, video_grid_thw=self._grid(clip))
        inputs = {
            "input_ids": tokens.to(self.model.device),
            "position_ids": positions.to(self.model.device),
            "mm_encoder_outputs": {"video": video},
        }
        return inputs, int(positions.max()) + 1


class _SmolTower(torch.nn.Module):
    def __init__(self, model: Any, normalise: runtime.Forward) -> None:
        super().__init__()
        self.vision, self.connector, self.normalise = (
            model.model.vision_model,
            model.model.connector,
            normalise,
        )

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        # Frames fill the square, so the tower's masks and position buckets have nothing to do.
        patches = self.vision.embeddings.patch_embedding(self.normalise(pictures).to(self.vision.dtype))
        hidden = patches.flatten(2).transpose(1, 2) + self.vision.embeddings.position_embedding.weight
        hidden = self.vision.encoder(inputs_embeds=hidden).last_hidden_state
        return self.connector(self.vision.post_layernorm(hidden))  # type: ignore[no-any-return]


class Smol(Vlm):
    frames_per_unit = 1

    def __init__(self, model: PinnedModel, folder: Path, settings: ScriptSettings, compute: Compute) -> None:
        super().__init__(folder, settings, compute)
        video = self.processor.video_processor
        side = self.model.config.vision_config.image_size
        most = min(video.num_frames or 64, settings.visual_tokens // self.processor.image_seq_len)
        self.framing = SquareFraming(side, most, int(video.resample))

        def load(dtype: torch.dtype) -> _SmolTower:
            whole = self.model
            if dtype == torch.float32 != whole.dtype:
                whole = load_pretrained(AutoModelForImageTextToText, folder, dtype)
            return _SmolTower(whole, runtime.normaliser(video, compute))

        example = torch.zeros(2, side, side, 3, dtype=torch.uint8)
        tower = runtime.encoder(model, "vision", load, [example], compute, int8=True)
        self._tower = Batcher[Array, torch.Tensor](
            lambda frames: list(tower(compute.stacked(frames))), 64 if compute.on_gpu else 1
        )

    def _quicken_on_cpu(self) -> None:
        cpu_layers.read_frames_in_int8(self.model)
        super()._quicken_on_cpu()

    def _placeholder(self, clip: Clip, metadata: VideoMetadata) -> str:
        return str(self.processor.replace_video_token({"video_metadata": [metadata]}, 0))

    def _encode(self, units: Sequence[Sequence[Array]]) -> Sequence[torch.Tensor]:
        return self._tower([frame for [frame] in units])

    def _inputs(self, clip: Clip, tokens: torch.Tensor) -> tuple[dict[str, Any], int]:
        features, tokens = self._features(clip.frames), tokens.to(self.model.device)
        embeddings, is_visual = (
            self.model.get_input_embeddings()(tokens),
            tokens == self.model.config.image_token_id,
        )
        embeddings[is_visual] = features.to(embeddings.dtype)
        positions = torch.arange(tokens.shape[1], device=tokens.device)[None]
        return {"inputs_embeds": embeddings, "position_ids": positions, "is_visual": is_visual}, tokens.shape[
            1
        ]


@dataclass(frozen=True)
class VlmLoader:
    """Equal for equal settings, so that scripts and captions share one loaded model."""

    settings: ScriptSettings

    def __call__(self, model: PinnedModel, folder: Path, compute: Compute) -> Vlm:
        return (Smol if model.kind == "smolvlm" else Qwen)(model, folder, self.settings, compute)
