"""Packing prompts into few passes of the language model, without what an earlier prompt began with too.

On a CPU, short prompts alone leave the matrix products waiting for the weights. All prompts begin with the
same words, and a video's summaries often with the same frames.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from sdmvsum_data.records import Array

PACKED_TOKENS = 2048  # in one pass, unless a single prompt is longer

Inputs = dict[str, Any]


@dataclass(frozen=True)
class Prompt:
    length: int
    max_tokens: int
    # Gives the model's inputs and the next token's position. Called late, since visual features are large.
    # Inputs can be packed if they have `inputs_embeds`, and then all must be [1, length, ...].
    inputs: Callable[[], tuple[Inputs, int]]


class Part(NamedTuple):
    """One prompt in a pass. Its first `shared` tokens are those of the prompt `donor`, and are left out."""

    prompt: int
    next_position: int
    shared: int = 0
    donor: int = 0


def passes(prompts: Sequence[Prompt]) -> Iterator[tuple[Inputs, list[Part]]]:
    waiting: list[tuple[Inputs, Part]] = []
    earlier: dict[int, Array] = {}  # a hash of each token's embedding
    for index, prompt in enumerate(prompts):
        inputs, position = prompt.inputs()
        if "inputs_embeds" not in inputs:
            yield inputs, [Part(index, position)]
            del inputs
            continue
        hashes = np.array([hash(row.tobytes()) for row in inputs["inputs_embeds"][0].float().cpu().numpy()])
        # The last token is always read, since its state gives the first word.
        lengths = ((_common_length(hashes[:-1], other), donor) for donor, other in earlier.items())
        shared, donor = max(lengths, default=(0, 0))
        earlier[index] = hashes
        if waiting and sum(_length(own) for own, _ in waiting) + prompt.length - shared > PACKED_TOKENS:
            yield _packed(waiting)
            waiting = []
        waiting.append(
            ({key: x[:, shared:] for key, x in inputs.items()}, Part(index, position, shared, donor))
        )
    if waiting:
        yield _packed(waiting)


def _common_length(first: Array, second: Array) -> int:
    length = min(len(first), len(second))
    return int(np.append(first[:length] == second[:length], False).argmin())


def _length(inputs: Inputs) -> int:
    return int(inputs["inputs_embeds"].shape[1])


def _packed(waiting: list[tuple[Inputs, Part]]) -> tuple[Inputs, list[Part]]:
    inputs, parts = zip(*waiting, strict=True)
    return {key: torch.cat([own[key] for own in inputs], dim=1) for key in inputs[0]}, list(parts)
