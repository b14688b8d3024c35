"""Choosing a summary's segments from a record. Nothing here opens the video or loads a model."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sdmvsum_data.dataset.schema import Record
from sdmvsum_data.errors import UsageError
from sdmvsum_data.media.container import ROUNDING_SECONDS
from sdmvsum_data.records import Array, Span
from sdmvsum_data.timeline import rows_of
from sdmvsum_model.scoring.base import Scorer
from sdmvsum_model.scoring.similarity import SimilarityScorer
from sdmvsum_model.summarize.cut_points import CutPoints, rough_cut_points, within
from sdmvsum_model.summarize.matching import EmbeddedScript, Matches, black_rows, find_matches
from sdmvsum_model.summarize.segments import joined, share_budget

NETWORK_WEIGHT = 0.7  # of a network's scores against the match, in ranking the frames that match
BLACK_VALUE = -3.0  # a black second counts as three unrelated ones
# A brief match is best lengthened within its own shot, so the seconds beside it count as less unrelated.
BESIDE_SECONDS, BESIDE_VALUE = 1.0, -0.2
SPEECH_MARGIN_SECONDS = 0.3  # the pause around a matching spoken sentence belongs to it
# Only each sentence's best seconds, this many budgets' worth, are searched for exact cut points.
SEARCHED_BUDGETS = 2


@dataclass(frozen=True)
class SentenceChoice:
    text: str
    matched: bool
    segments: list[Span]  # none if it matched nothing, or if the budget had no room for it


@dataclass(frozen=True)
class Summary:
    segments: list[Span]
    scores: list[float]  # one for each second
    scorer: str
    sentences: list[SentenceChoice]
    note: str | None = None  # why the checkpoint was not used
    subtitles: str | None = None  # the file that `summarize` wrote


def choose(
    record: Record,
    script: EmbeddedScript | None,
    scorer: Scorer,
    budget: str = "15%",
    find_cuts: Callable[[Array], CutPoints] | None = None,
) -> Summary:
    """The segments that follow the script, or without one those that score highest. There may be none.

    `find_cuts` is given a mask of the rows that may be chosen; see `ExactCuts`. Without it, cuts follow
    the record's shots and sentences, and are right only to the second.
    """
    assert record.details
    seconds, note = budget_seconds(budget, record.details.duration_seconds), None
    if script and scorer.is_blind(script.embeddings):
        note = (
            f"With a one-sentence script, {scorer.name} gives the same scores whatever the video shows. "
            "Scoring by similarity instead. Write two or more different sentences to use the checkpoint."
        )
        scorer = SimilarityScorer()
    if script:
        scores, matches = _scores(record, script.embeddings, scorer), find_matches(record, script)
        if not isinstance(scorer, SimilarityScorer):
            matches = _ranked_by_network(matches, record, script, scorer, scores)
    else:
        [scores] = scorer.score(record)
        matches = Matches(_ranks(scores)[None], np.zeros((1, 0)))
    chosen: list[list[Span]] = [[] for _ in matches.seen]
    if matches.matched.any():
        seen = np.where(black_rows(record), BLACK_VALUE, matches.seen)
        heard = _heard_spans(record, matches.heard)
        points = find_cuts(_searched(seen, heard, seconds)) if find_cuts else rough_cut_points(record.details)
        chosen = share_budget(_values(seen, heard, points), points, seconds)
    texts = script.sentences if script else ()
    sentences = [
        SentenceChoice(*fields) for fields in zip(texts, matches.matched.tolist(), chosen, strict=False)
    ]
    return Summary(
        joined([span for own in chosen for span in own]), scores.tolist(), scorer.name, sentences, note
    )


def budget_seconds(budget: str, duration_seconds: float) -> float:
    """A share such as "15%" or a length such as "30s". It is never less than one second."""
    parts = re.fullmatch(r"(\d*\.?\d+)\s*(%|s)", budget.strip())
    if not parts or not float(parts[1]) or (parts[2] == "%" and float(parts[1]) > 100):
        raise UsageError(f"--budget takes a share such as 15% or a length such as 30s, but got {budget!r}.")
    seconds = float(parts[1]) * (duration_seconds / 100 if parts[2] == "%" else 1)
    return min(max(seconds, 1), duration_seconds)


def _scores(record: Record, embeddings: Array, scorer: Scorer) -> Array:
    [scores] = scorer.score(replace(record, arrays={**record.arrays, "script_embeddings": embeddings}))
    return np.asarray(scores)


def _ranks(scores: Array) -> Array:
    """Each score's share of the scores that it equals or beats, so above 0 and up to 1."""
    return np.searchsorted(np.sort(scores), scores, side="right") / len(scores)


def _ranked_by_network(
    matches: Matches, record: Record, script: EmbeddedScript, scorer: Scorer, scores: Array
) -> Matches:
    """A network always has a favourite, so it only ranks the frames that were found to match."""
    seen = matches.seen.copy()
    for values, embedding in zip(seen, script.embeddings[:, None], strict=True):
        if (fits := values > 0).any():
            own = scores if scorer.is_blind(embedding) else _scores(record, embedding, scorer)
            values[fits] += NETWORK_WEIGHT * (_ranks(own[fits]) - values[fits])
            values[fits] /= values.max()
    return replace(matches, seen=seen)


def _heard_spans(record: Record, heard: Array) -> list[list[tuple[Span, float]]]:
    """For each sentence, the speech that matches it, with its value."""
    times = record.arrays.get("transcript_timestamps", np.zeros((0, 2)))
    spans = times + np.array([-1, 1]) * SPEECH_MARGIN_SECONDS
    return [[(tuple(spans[index]), own[index]) for index in np.flatnonzero(own > 0)] for own in heard]


def _searched(seen: Array, heard: list[list[tuple[Span, float]]], seconds: float) -> Array:
    rows = rows_of([span for own in heard for span, _ in own], seen.shape[1])
    for values in seen:
        best = np.argsort(-values, kind="stable")[: int(SEARCHED_BUDGETS * seconds) + 1]
        rows[best[values[best] > 0]] = True
    return rows


def _values(seen: Array, heard: list[list[tuple[Span, float]]], points: CutPoints) -> Array:
    """[sentences, P - 1]: the value of each stretch between two cut points.

    Row k is the frame at exactly k seconds, so a stretch takes the nearest row of its own shot.
    """
    middles = (points.times[:-1] + points.times[1:]) / 2
    rows = np.minimum(np.floor(middles).astype(int) + np.array([[0], [1]]), seen.shape[1] - 1)
    shots = np.searchsorted(points.shot_changes, middles, side="right")
    same_shot = np.searchsorted(points.shot_changes, rows + ROUNDING_SECONDS, side="right") == shots
    nearest = np.where(same_shot, np.abs(rows - middles), np.inf).argmin(axis=0)
    values = np.where(same_shot.any(axis=0), seen[:, np.choose(nearest, rows)], seen[:, rows].min(axis=1))
    for own, spans in zip(values, heard, strict=True):
        own[:] = np.where(_beside_a_match(own, middles, shots), np.maximum(own, BESIDE_VALUE), own)
        for span, value in spans:
            inside = within(middles, [span])
            own[inside] = np.maximum(own[inside], value)
    return values


def _beside_a_match(values: Array, times: Array, shots: Array) -> Array:
    """Which stretches, unless they are black, lie near a matching one of the same shot."""
    if not len(matching := np.flatnonzero(values > 0)):
        return np.zeros(len(values), bool)
    following = np.searchsorted(matching, np.arange(len(values)))
    nearest = matching[np.clip([following - 1, following], 0, len(matching) - 1)]
    is_near = (np.abs(times[nearest] - times) <= BESIDE_SECONDS) & (shots[nearest] == shots)
    return np.asarray(is_near.any(axis=0) & (values > BLACK_VALUE))
