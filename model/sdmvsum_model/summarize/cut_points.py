"""Where a video may be cut, and how much a cut at each place would disturb a viewer."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sdmvsum_data.dataset.schema import Details
from sdmvsum_data.records import Array, Span
from sdmvsum_data.sentences import is_finished

# Costs. In segments.py, a cost of 0.7 is worth as much as a segment that is twice as long.
INSIDE_SHOT = 0.15
NEAR_SPEECH = 0.4  # falls to 0 over BREATH_SECONDS
FLASH = 2.0  # the segment would begin or end with a sliver of another shot
INSIDE_SENTENCE = 3.0
INSIDE_WORD = 50.0  # It is still allowed, for songs and crowds that never pause.
# The clearances inside speech, and the share of that cost which each pays. A deep dip in the sound is
# nearly always between two words. A shallow one may be the closure of a "k" or "t".
WORD_SHARES = (-1, -0.8, -0.6, -0.4, -0.3), (0.7, 0.5, 0.2, 0.12, 0.02)

BREATH_SECONDS = 0.25
SLIVER_SECONDS = 0.8
# Whisper's times and those of subtitles are about this far off. A pause this near to a sentence's edge
# is the pause beside the sentence.
SENTENCE_EDGE_SECONDS = 0.15
HESITATION_SECONDS = 1.5  # after a longer pause, an unfinished sentence does not go on
SPACING_SECONDS = 0.5  # only the best point in each such stretch is kept, beside the shot changes


@dataclass(frozen=True)
class CutPoints:
    times: Array  # [P], ascending
    start_costs: Array  # [P], of beginning a segment there
    end_costs: Array
    shot_changes: Array  # times


def cut_points(details: Details, times: Array, shot_changes: Array, clearance: Array) -> CutPoints:
    """The best of the candidate `times`, which include 0, the video's end and the shot changes.

    `clearance` is each time's distance in seconds from speech. Inside speech it lies between -1 and 0,
    and is nearer to 0 the quieter that moment is.
    """
    costs = np.where(
        clearance > 0,
        NEAR_SPEECH * np.clip(1 - clearance / BREATH_SECONDS, 0, 1),
        INSIDE_WORD * np.interp(clearance, *WORD_SHARES),
    )
    costs += INSIDE_SENTENCE * within(times, [*_spoken_sentences(details), *details.dropped_speech])
    edges = np.union1d(shot_changes, [0, details.duration_seconds])
    at_change = np.isin(times, edges)
    costs += INSIDE_SHOT * ~at_change
    costs[(times == 0) | (times == details.duration_seconds)] = 0

    padded = np.concatenate([[-np.inf], edges, [np.inf]])
    to_next = padded[np.searchsorted(padded, times, side="right")] - times
    from_last = times - padded[np.searchsorted(padded, times) - 1]
    start_costs = costs + FLASH * (to_next < SLIVER_SECONDS)
    end_costs = costs + FLASH * (from_last < SLIVER_SECONDS)

    kept, stretches = at_change.copy(), times // SPACING_SECONDS
    for own_costs in (start_costs, end_costs):
        order = np.lexsort((own_costs, stretches))
        kept[order[np.unique(stretches[order], return_index=True)[1]]] = True
    return CutPoints(times[kept], start_costs[kept], end_costs[kept], shot_changes)


def _spoken_sentences(details: Details) -> list[Span]:
    """Each sentence less its edges, and the pause after one that breaks off, as in "We make room for..."."""
    spans = [(s.start + SENTENCE_EDGE_SECONDS, s.end - SENTENCE_EDGE_SECONDS) for s in details.transcript]
    for sentence, following in pairwise(details.transcript):
        breaks_off = sentence.text.endswith(("...", "…")) or not is_finished(sentence.text)
        goes_on = breaks_off or following.text[:1].islower()
        if goes_on and following.start - sentence.end < HESITATION_SECONDS:
            spans.append((sentence.end - SENTENCE_EDGE_SECONDS, following.start + SENTENCE_EDGE_SECONDS))
    return spans


def rough_cut_points(details: Details) -> CutPoints:
    """From the record alone: its shots, which are known to the second, and its sentences' times."""
    end = details.duration_seconds
    shot_changes = np.array([row for row in details.shots if 0 < row < end], float)
    spoken = [(sentence.start, sentence.end) for sentence in details.transcript]
    times = np.unique(np.concatenate([np.arange(0, end, SPACING_SECONDS), np.ravel(spoken), [end]]))
    times = times[times <= end]
    return cut_points(details, times, shot_changes, np.where(within(times, spoken), 0, BREATH_SECONDS))


def within(times: Array, spans: Sequence[Span]) -> Array:
    """Which of the ascending times lie strictly inside a span."""
    inside = np.zeros(len(times), bool)
    for start, end in spans:
        inside[np.searchsorted(times, start, side="right") : np.searchsorted(times, end)] = True
    return inside
