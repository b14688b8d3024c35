"""How many of a script sentence's words a spoken sentence repeats.

CLIP and SigLIP were trained to compare texts with pictures, not with each other, and miss many paraphrases
that keep the telling words.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from sdmvsum_data.records import Array

COMMON_IN = 3  # A word in this many of the ordinary sentences, such as "the" or "says", tells nothing.
FEWEST_WORDS = 2  # A single shared word counts as no more than half.
STEM_LETTERS = 6


def shared_words(sentences: Sequence[str], spoken: Sequence[str], ordinary: Sequence[str]) -> Array:
    """[sentences, spoken]: the share of each sentence's telling words that is spoken."""
    counts = Counter(word for text in ordinary for word in _words(text))
    said = [set(map(_stem, _words(text))) for text in spoken]
    shares = np.zeros((len(sentences), len(spoken)))
    for row, sentence in zip(shares, sentences, strict=True):
        telling = {_stem(word) for word in _words(sentence) if counts[word] < COMMON_IN and len(word) > 2}
        row[:] = [len(telling & stems) / max(len(telling), FEWEST_WORDS) for stems in said]
    return shares


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _stem(word: str) -> str:
    """Rough, and for English: "faces" and "facing" both give "fac"."""
    return re.sub(r"(ing|ed|es|s|e|y)$", "", word)[:STEM_LETTERS]
