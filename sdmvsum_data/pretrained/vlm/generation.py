"""Greedy generation for many long prompts at once.

transformers' `generate` pads prompts into one masked batch, and copies the whole KV cache at every step. Here
prompts are prefilled without padding, into a KV cache of fixed size, and decoding is batched.
The model's own layers run; only their attention function is ours.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface

from sdmvsum_data.pretrained.device import attention_for_any_length
from sdmvsum_data.pretrained.vlm.prefill import Prompt, passes

ATTENTION = "sdmvsum"
TOP_K = 4  # tokens whose logits are computed again in float32
BLOCK_COST = 500  # On a CPU, one more attention call costs as much as attending to this many keys.


class _KvCache:
    """The KV cache of a batch, with the longest prompt in the first row.

    Prompts end at the same column, so every step writes one column.
    """

    def __init__(self, model: Any, lengths: Sequence[int], new_tokens: int) -> None:
        layers, heads, width = _cache_shape(model)
        self.end = lengths[0]  # the columns before it are filled
        shape = (2, len(lengths), heads, self.end + new_tokens, width)
        self.layers = [torch.zeros(shape, dtype=model.dtype, device=model.device) for _ in range(layers)]
        self.starts = torch.tensor([self.end - length for length in lengths], device=model.device)
        self.lengths = lengths
        self.prefilling: list[tuple[int, int, int]] = []  # rows, each with its shared tokens and their row
        self.blocks: list[tuple[slice, slice, torch.Tensor | None]] = []  # rows, their columns, and a mask

    def keep(self, rows: torch.Tensor) -> None:
        self.starts = self.starts[rows]
        for layer, cache in enumerate(self.layers):
            self.layers[layer] = cache[:, rows]

    def store(self, layer: int, row: int, shared: int, donor: int, new: torch.Tensor) -> torch.Tensor:
        """Takes the keys and values of a prompt's own tokens, [2, heads, tokens, width], and gives all."""
        whole, donors = (
            self.layers[layer][:, r, :, self.end - self.lengths[r] : self.end] for r in (row, donor)
        )
        whole[:, :, :shared], whole[:, :, shared:] = donors[:, :, :shared].clone(), new
        return whole

    def advance(self) -> None:
        """Make room for one more token. Rows of similar length form a block, which skips its padding."""
        self.end += 1
        starts, firsts = self.starts.tolist(), [0]
        for row, start in enumerate(starts):
            spared = (start - starts[firsts[-1]]) * (len(starts) - row)
            if spared > BLOCK_COST and self.starts.is_cpu:
                firsts.append(row)
        self.blocks = []
        for first, last in pairwise([*firsts, len(starts)]):
            mask = None  # FlashAttention takes no mask, and prompts of one length need none.
            if starts[first] != starts[last - 1]:
                columns = torch.arange(starts[first], self.end, device=self.starts.device)
                mask = columns >= self.starts[first:last, None, None, None]
            self.blocks.append((slice(first, last), slice(starts[first], self.end), mask))


def _cache_shape(model: Any) -> tuple[int, int, int]:
    config = model.config.get_text_config()
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return config.num_hidden_layers, config.num_key_value_heads, width


def bytes_per_token(model: Any) -> int:
    layers, heads, width = _cache_shape(model)
    return int(2 * layers * heads * width * model.dtype.itemsize)


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    _mask: object,
    *,
    scaling: float,
    kv_cache: _KvCache,
    **_: object,
) -> tuple[torch.Tensor, None]:
    batch, heads, _length, width = query.shape
    if kv_cache.prefilling:
        sizes = [kv_cache.lengths[row] - shared for row, shared, _ in kv_cache.prefilling]
        pieces = zip(query.split(sizes, dim=2), torch.cat([key, value]).split(sizes, dim=2), strict=True)
        reads = []
        for (row, shared, donor), (asked, new) in zip(kv_cache.prefilling, pieces, strict=True):
            whole = kv_cache.store(module.layer_idx, row, shared, donor, new)
            key, value = whole.repeat_interleave(heads // whole.shape[1], dim=1).chunk(2)
            # The causal kernel takes as many queries as keys, and is quicker than one with a mask.
            asked = pad(asked, (0, 0, shared, 0)) if shared else asked
            read = scaled_dot_product_attention(asked, key, value, is_causal=True, scale=scaling)
            reads.append(read[:, :, shared:].transpose(1, 2))
        return torch.cat(reads, dim=1) if len(reads) > 1 else reads[0], None
    keys, values = kv_cache.layers[module.layer_idx]
    keys[:, :, kv_cache.end - 1], values[:, :, kv_cache.end - 1] = key[:, :, 0], value[:, :, 0]
    # Grouped-query heads are passed as several queries of one head, so the KV cache is read only once.
    query = query.reshape(batch, key.shape[1], -1, width)
    written = [
        scaled_dot_product_attention(
            query[rows], keys[rows, :, seen], values[rows, :, seen], mask, scale=scaling
        )
        for rows, seen, mask in kv_cache.blocks
    ]
    return torch.cat(written).reshape(batch, 1, heads, width), None


AttentionInterface.register(ATTENTION, _attend)


def likeliest(model: Any, hidden: torch.Tensor) -> torch.Tensor:
    """The greedy next token for each hidden state.

    bf16 often rounds the highest logits to the same value, so those are computed again in float32.
    """
    top = model.lm_head(hidden).topk(TOP_K).indices
    logits = (model.lm_head.weight[top].float() * hidden[..., None, :].float()).sum(dim=-1)
    return top.gather(-1, logits.argmax(dim=-1, keepdim=True))[..., 0]  # type: ignore[no-any-return]


@torch.inference_mode()
@attention_for_any_length()
def generate(
    model: Any, prompts: Sequence[Prompt], stop_tokens: Sequence[int]
) -> list[tuple[list[int], bool]]:
    """Each prompt's new tokens, and whether the model ended them itself."""
    most = max(prompt.max_tokens for prompt in prompts)
    order = sorted(range(len(prompts)), key=lambda index: -prompts[index].length)  # each row's prompt
    kv_cache = _KvCache(model, [prompts[index].length for index in order], most)
    tokens, positions = torch.zeros(2, len(prompts), 1, dtype=torch.long, device=model.device)
    for inputs, parts in passes(prompts):
        kv_cache.prefilling = [(order.index(p.prompt), p.shared, order.index(p.donor)) for p in parts]
        read = [row for row, *_ in kv_cache.prefilling]
        lasts = [end - 1 for end in accumulate(prompts[p.prompt].length - p.shared for p in parts)]
        tokens[read, 0] = likeliest(
            model, model.model(**inputs, use_cache=False, kv_cache=kv_cache)[0][0, lasts]
        )
        positions[read, 0] = torch.tensor([part.next_position for part in parts], device=model.device)
        del inputs
    kv_cache.prefilling = []

    stops = torch.tensor(list(stop_tokens), device=model.device)
    written = torch.zeros(len(prompts), most, dtype=torch.long, device=model.device)
    rows = torch.tensor(order, device=model.device)
    going = torch.ones_like(rows, dtype=torch.bool)
    for count in range(most):
        written[rows, count] = tokens[:, 0]
        going &= (tokens != stops).all(dim=1)
        if count == most - 1 or not going.any():
            break
        # Dropping finished rows copies the cache, so it waits until a fifth have finished.
        if going.sum() <= 0.8 * len(going):
            kv_cache.keep(going)
            rows, tokens, positions, going = rows[going], tokens[going], positions[going], going[going]
        kv_cache.advance()
        hidden = model.get_decoder()(
            input_ids=tokens, position_ids=positions, use_cache=False, kv_cache=kv_cache
        )
        tokens, positions = likeliest(model, hidden.last_hidden_state), positions + 1

    results = []
    for prompt, line in zip(prompts, written.tolist(), strict=True):
        line = line[: prompt.max_tokens]
        end = next((index for index, token in enumerate(line) if token in stop_tokens), None)
        results.append((line[:end], end is not None))
    return results
