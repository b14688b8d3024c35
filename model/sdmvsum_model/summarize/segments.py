"""Sharing a budget of seconds among sentences, as segments between cut points."""

from dataclasses import dataclass

import numpy as np

from sdmvsum_data.records import Array, Span
from sdmvsum_model.summarize.cut_points import CutPoints

SHORTEST_SECONDS = 2.0  # a shorter segment is a flash
LONGEST_SECONDS = 30.0  # at one step. Segments that touch are joined.
SHORTEST_GAP_SECONDS = 1.0  # a shorter jump between two segments looks like a glitch
BUDGET_STEP_SECONDS = 0.1

# A sentence's first segment is worth the logarithm of its matching seconds, which favours equal shares,
# plus the value of its best moment, less its unrelated seconds and the costs of its cuts.
BEST_MOMENT_WEIGHT = 8.0
MOMENT_SECONDS = 1.5  # a moment that is shown for less counts for less
UNRELATED_SECOND_COST = 1.0
SHARING_COST = 1.0  # of giving a sentence a segment that another sentence has already chosen
# Further segments are optional, so they must be cut cleanly.
MOST_CUT_COST = 1.5
# Where places far apart match about as well, the encoder cannot tell which is meant. So before a segment
# grows, the runners-up are shown briefly.
RUNNERS_UP, RUNNER_UP_SECONDS, RUNNER_UP_DISTANCE_SECONDS, LEAST_RUNNER_UP_VALUE = 2, 3, 3, 0.2
# What is added after that must be nearly all on the subject.
LEAST_MEAN_VALUE, MOST_UNRELATED_SHARE = 0.55, 0.1


@dataclass(frozen=True)
class _Options:
    """The segments that one sentence could take. Each field has one entry per segment."""

    first: Array  # indices of cut points
    last: Array
    seconds: Array
    matching: Array  # seconds, weighted by their values
    unrelated: Array  # seconds
    best: Array  # the value of its best moment
    worth: Array  # as the sentence's first segment


def share_budget(values: Array, points: CutPoints, budget: float) -> list[list[Span]]:
    """Each sentence's segments, in order of time. Together they last at most `budget` seconds.

    `values` is [sentences, P - 1], for the stretches between the cut points: up to 1 where a sentence's
    subject is, and -1 or less where it is not.
    """
    budget += 1e-6
    # With a budget below the shortest segment, cut points are too sparse to use all of it.
    shortest = SHORTEST_SECONDS if budget >= 1.25 * SHORTEST_SECONDS else budget / 2
    options = [_options(own, points, shortest, min(budget, LONGEST_SECONDS)) for own in values]
    cut = _Cut(points, len(values))
    allowances = _allowances(options, budget)
    # The sentence with the least footage picks first, since the others have somewhere else to go.
    for sentence in np.argsort(np.maximum(values, 0) @ np.diff(points.times), kind="stable"):
        allowances[sentence] = 0
        _take_first(cut, sentence, options[sentence], budget - cut.seconds - allowances.sum())
    growing = [sentence for sentence, own in enumerate(cut.chosen) if own]
    for _ in range(RUNNERS_UP):
        for sentence in sorted(growing, key=cut.seconds_of):
            _take_runner_up(cut, sentence, options[sentence], min(budget - cut.seconds, RUNNER_UP_SECONDS))
    while growing:
        sentence, left = min(growing, key=cut.seconds_of), budget - cut.seconds
        limits = (min(left, max(left / len(growing), 2 * shortest)), left)
        if not any(_take_more(cut, sentence, options[sentence], shortest, limit) for limit in limits):
            growing.remove(sentence)
    times = points.times.tolist()
    return [joined([(times[first], times[last]) for first, last in own]) for own in cut.chosen]


def joined(spans: list[Span]) -> list[Span]:
    """The spans in order of time, with those that touch or overlap made one."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start <= result[-1][1]:
            start, end = result[-1][0], max(end, result.pop()[1])
        result.append((start, end))
    return result


class _Cut:
    """The segments chosen so far, as pairs of cut points."""

    def __init__(self, points: CutPoints, num_sentences: int) -> None:
        self.points = points
        self.chosen: list[list[tuple[int, int]]] = [[] for _ in range(num_sentences)]
        self._taken = np.zeros(len(points.times) - 1, bool)

    @property
    def seconds(self) -> float:
        return float(np.diff(self.points.times) @ self._taken)

    def seconds_of(self, sentence: int) -> float:
        return float(
            sum(self.points.times[last] - self.points.times[first] for first, last in self.chosen[sentence])
        )

    def take(self, sentence: int, options: _Options, index: int) -> None:
        first, last = int(options.first[index]), int(options.last[index])
        self.chosen[sentence].append((first, last))
        self._taken[first:last] = True

    def is_free(self, options: _Options) -> Array:
        """Which options overlap no chosen segment, and either touch one or keep clear of it."""
        times, before = self.points.times, np.append(0, np.cumsum(self._taken))
        ended = np.maximum.accumulate(np.append(-np.inf, np.where(self._taken, times[1:], -np.inf)))
        begins = np.minimum.accumulate(np.append(np.where(self._taken, times[:-1], np.inf), np.inf)[::-1])[
            ::-1
        ]
        gaps = np.stack([(times - ended)[options.first], (begins - times)[options.last]])
        clear = ((gaps == 0) | (gaps >= SHORTEST_GAP_SECONDS)).all(axis=0)
        return np.asarray(clear & (before[options.first] == before[options.last]))

    def cut_costs(self, options: _Options) -> Array:
        """[2, options], of the two ends. An end that touches a chosen segment is no cut."""
        start_costs = self.points.start_costs * ~np.append(False, self._taken)
        end_costs = self.points.end_costs * ~np.append(self._taken, False)
        return np.stack([start_costs[options.first], end_costs[options.last]])


def _options(values: Array, points: CutPoints, shortest: float, longest: float) -> _Options:
    times, lengths = points.times, np.diff(points.times)
    matching = np.append(0, np.cumsum(np.maximum(values, 0) * lengths))
    unrelated = np.append(0, np.cumsum(np.maximum(-values, 0) * lengths))
    reach = np.searchsorted(times, times + longest, side="right") - 1
    starts = np.flatnonzero(matching[reach] > matching)
    lasts = starts[:, None] + 1 + np.arange((reach - np.arange(len(times))).max())
    ends, moment = np.minimum(lasts, len(values)), min(MOMENT_SECONDS, shortest)
    row, column = np.nonzero((lasts <= reach[starts, None]) & (matching[ends] > matching[starts, None]))
    first, last = starts[row], lasts[row, column]
    # The mean value of the moment before each cut point, and then the best one inside each segment.
    moments = (matching - np.interp(times - moment, times, matching)) / moment
    is_inside = times[ends] - times[starts, None] >= moment - 1e-6
    best = np.maximum.accumulate(moments[ends] * is_inside, axis=1)[row, column]
    seconds, good, bad = (total[last] - total[first] for total in (times, matching, unrelated))
    worth = np.log(good + 0.1) + BEST_MOMENT_WEIGHT * best - UNRELATED_SECOND_COST * bad
    worth -= points.start_costs[first] + points.end_costs[last]
    worth[seconds < shortest - 1e-6] = -np.inf
    return _Options(first, last, seconds, good, bad, best, worth)


def _allowances(options: list[_Options], budget: float) -> Array:
    """The length of each sentence's first segment, by a multiple-choice knapsack.

    Shares are not simply equal, because one sentence may need longer than another to reach a pause.
    As many sentences as possible get time. One for which there is no room gets 0.
    """
    capacity = int(min(budget, len(options) * LONGEST_SECONDS) / BUDGET_STEP_SECONDS)
    room, total, picks = np.arange(capacity + 1), np.zeros(capacity + 1), []
    for own in options:
        steps = np.ceil(own.seconds / BUDGET_STEP_SECONDS - 1e-6).astype(int)
        worth = np.full(steps.max(initial=0) + 1, -np.inf)
        np.maximum.at(worth, steps, own.worth + 1000)  # any segment is far better than none
        worth[0] = 0
        left = room[:, None] - np.arange(len(worth))
        totals = np.where(left >= 0, total[np.maximum(left, 0)] + worth, -np.inf)
        total = totals.max(axis=1)
        picks.append(totals.argmax(axis=1))
    allowances = np.zeros(len(options))
    for sentence in reversed(range(len(options))):
        allowances[sentence] = picks[sentence][capacity] * BUDGET_STEP_SECONDS
        capacity -= picks[sentence][capacity]
    return allowances


def _take_first(cut: _Cut, sentence: int, options: _Options, limit: float) -> None:
    worth = np.where(cut.is_free(options) & (options.seconds <= limit), options.worth, -np.inf)
    for first, last in {segment for own in cut.chosen for segment in own}:
        same = (options.first == first) & (options.last == last)
        worth[same] = options.worth[same] - SHARING_COST
    if worth.max(initial=-np.inf) > -np.inf:
        cut.take(sentence, options, int(worth.argmax()))


def _take_runner_up(cut: _Cut, sentence: int, options: _Options, limit: float) -> None:
    times = cut.points.times
    usable = cut.is_free(options) & (options.seconds <= limit) & (options.best >= LEAST_RUNNER_UP_VALUE)
    usable &= (cut.cut_costs(options) < MOST_CUT_COST).all(axis=0)
    for first, last in cut.chosen[sentence]:
        distances = np.maximum(times[options.first] - times[last], times[first] - times[options.last])
        usable &= distances > RUNNER_UP_DISTANCE_SECONDS
    worth = np.where(usable, options.worth, -np.inf)
    if worth.max(initial=-np.inf) > -np.inf:
        cut.take(sentence, options, int(worth.argmax()))


def _take_more(cut: _Cut, sentence: int, options: _Options, shortest: float, limit: float) -> bool:
    """Add the best segment or extension of at most `limit` seconds, if there is a good one."""
    firsts, lasts = zip(*cut.chosen[sentence], strict=True)
    extends = np.isin(options.first, lasts) | np.isin(options.last, firsts)
    costs = cut.cut_costs(options)
    usable = cut.is_free(options) & (options.seconds <= limit) & (costs < MOST_CUT_COST).all(axis=0)
    usable &= extends | (options.seconds >= shortest)
    usable &= options.matching >= LEAST_MEAN_VALUE * options.seconds
    usable &= options.unrelated <= MOST_UNRELATED_SHARE * options.seconds
    # A cut's cost counts as that share of a shortest segment.
    gains = np.where(usable, options.matching - options.unrelated - shortest * costs.sum(axis=0), 0)
    if gains.max(initial=0) <= 0:
        return False
    cut.take(sentence, options, int(gains.argmax()))
    return True
