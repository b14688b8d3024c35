"""The untrained scorer: how similar each second is to the script."""

from collections.abc import Mapping, Sequence

import numpy as np

from sdmvsum_data.dataset.schema import Record
from sdmvsum_data.records import Array
from sdmvsum_data.shots import unit_rows
from sdmvsum_model.scoring.base import Scorer

ROWS_AT_ONCE = 256


def smoothed(values: Array, frames: Array, seconds: float) -> Array:
    """`values` [N, K] averaged over time with a Gaussian of `seconds`, but not across shot changes.

    This is a bilateral filter: a row counts for less the more its frame (unit rows, [N, D]) differs.
    """
    # Half of the mean squared distance between two of the video's frames.
    usual_distance = max(float(frames.var(axis=0).sum()), 1e-6)
    rows, reach, parts = np.arange(len(frames)), round(3 * seconds), []
    for first in range(0, len(frames), ROWS_AT_ONCE):
        own = slice(first, first + ROWS_AT_ONCE)
        near = slice(max(0, first - reach), own.stop + reach)
        distances = np.maximum(2 - 2 * frames[own] @ frames[near].T, 0) * (rows[own, None] != rows[near])
        exponents = -0.5 * ((rows[own, None] - rows[near]) / seconds) ** 2 - distances / usual_distance
        # Smaller weights change nothing, and products with subnormal numbers are very slow.
        weights = np.exp(exponents.clip(min=-50), dtype=values.dtype)
        parts.append(weights @ values[near] / weights.sum(axis=1, keepdims=True))
    return np.concatenate(parts)


class SimilarityScorer(Scorer):
    """The script's similarity to each frame, in standard deviations, and a bonus for speech that matches.

    Each frame is first averaged with its neighbours, and most of its scene's average is taken off. So the
    moment at which something happens scores above the rest of the scene, which only shows the same room.

    Cosines between texts are far higher than those between text and images, so the two are never added
    as they are. The bonus is bounded, and silence counts the same as speech about something else.
    """

    name = "similarity"
    needs = frozenset({"video_embeddings", "script_embeddings", "aligned_transcripts"})
    optional = frozenset({"aligned_transcripts"})

    SPEECH_BONUS = 2.0  # standard deviations, for speech that repeats the script word for word
    UNRELATED_TEXTS = 0.7  # a guess at their cosine, which matters only where few sentences are spoken
    LEAST_SPREAD = 0.002  # keeps the noise of a still picture from being blown up
    # These three were chosen on the training and validation videos of Charades-STA.
    MOMENT_SECONDS, SCENE_SECONDS, SCENE_WEIGHT = 2, 30, 0.75

    def score_all(self, records: Sequence[Record]) -> list[Array]:
        logits = (self.logits(record.arrays, record.script_embeddings) for record in records)
        return [1 / (1 + np.exp(-own)) for own in logits]

    def logits(self, arrays: Mapping[str, Array], scripts: Sequence[Array]) -> Array:
        """[scripts, N], from a record's arrays."""
        frames = unit_rows(arrays["video_embeddings"])
        speech = unit_rows(arrays.get("aligned_transcripts", np.zeros_like(frames)))
        spoken = speech.any(axis=1)
        evidence = np.zeros((len(scripts), len(frames)))
        moments = smoothed(frames, frames, self.MOMENT_SECONDS)
        moments -= self.SCENE_WEIGHT * smoothed(frames, frames, self.SCENE_SECONDS)
        moments -= moments.mean(axis=0)
        for row, script in zip(evidence, map(unit_rows, scripts), strict=True):
            if len(script):
                seen = moments @ script.T
                # Dividing by the whole spread would lift a sentence that fits nothing as high as the rest.
                # Not dividing would let the sentence with the widest range take every second.
                spread = np.maximum(seen.std(axis=0), self.LEAST_SPREAD)
                seen = (seen * np.sqrt(spread.mean() / spread)).max(axis=1)
                row += (seen - seen.mean()) / max(seen.std(), self.LEAST_SPREAD)
                heard = (speech[spoken] @ script.T).max(axis=1)
                usual = min(0.99, float(np.median([*np.unique(heard.round(6)), self.UNRELATED_TEXTS])))
                row[spoken] += self.SPEECH_BONUS * np.clip((heard - usual) / (1 - usual), 0, 1)
        return evidence
