"""Speech packed into Whisper's 30 s windows, and the way back from a window to the video's timeline."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from sdmvsum_data.media.audio import SAMPLE_RATE
from sdmvsum_data.records import Array, Cue, Span
from sdmvsum_data.sentences import LONGEST_PAUSE_SECONDS, UNSPACED, has_words, is_finished, sentence_starts

WINDOW_SECONDS = 30
LEVEL = 0.1  # root mean square: -20 dB
# Word times are this uncertain, so a sentence that reaches less far into a piece is not in it.
EDGE_SECONDS = 0.45
UNPUNCTUATED_PAUSE_SECONDS = 0.6


@dataclass(frozen=True, eq=False)
class Piece:
    """One stretch of speech."""

    start_seconds: float
    samples: Array
    sure: bool = True  # False: the VAD was unsure that this is speech, so Whisper has to confirm it

    @classmethod
    def levelled(cls, start_seconds: float, samples: Array, *, sure: bool = True) -> "Piece":
        """At a standard loudness, since Whisper skips a quiet speaker who shares a window with a loud one."""
        samples = samples - samples.mean()
        return cls(start_seconds, samples * (LEVEL / max(float(samples.std()), 1e-6)), sure)

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE

    @property
    def end_seconds(self) -> float:
        return self.start_seconds + self.seconds

    @property
    def span(self) -> Span:
        return round(self.start_seconds, 2), round(self.end_seconds, 2)


@dataclass(frozen=True)
class Window:
    """Pieces of one video, end to end."""

    pieces: Sequence[Piece]
    language: str | None = None  # None: to be detected

    @property
    def samples(self) -> Array:
        return np.concatenate([piece.samples for piece in self.pieces])

    @property
    def sure(self) -> bool:
        return all(piece.sure for piece in self.pieces)

    @cached_property
    def edges(self) -> Array:
        """Where each piece starts in the window, and where the last one ends."""
        return np.cumsum([0, *(piece.seconds for piece in self.pieces)])

    def sentences(self, text: str, times: Array, language: str) -> list[Cue]:
        """Split the window's text. `times` holds when each character starts in the window, and the end."""
        starts = sentence_starts(text, language)
        # Whisper sometimes writes a whole window without punctuation. Then only pauses show the sentences.
        longest = (
            LONGEST_PAUSE_SECONDS if len(starts) > 1 or is_finished(text) else UNPUNCTUATED_PAUSE_SECONDS
        )
        pauses = [
            index + 1
            for index, (piece, following) in enumerate(pairwise(self.pieces))
            if following.start_seconds - piece.end_seconds > longest
        ]
        cuts = np.maximum.accumulate(
            [0, *(_cut(text, times, starts, self.edges[p], language) for p in pauses)]
        )
        sentences = []
        for (first, last), (low, high) in zip(
            pairwise([*cuts, len(text)]), pairwise([0, *pauses, len(self.pieces)]), strict=True
        ):
            for start, end in pairwise([first, *(s for s in starts if first < s < last), last]):
                if has_words(part := text[start:end]):
                    # A pause is counted into the punctuation before it.
                    spoken = max(index for index, letter in enumerate(part) if letter.isalnum()) + 1
                    span = self._on_timeline(times[start], times[start + spoken], low, high)
                    sentences.append(Cue(start=span[0], end=span[1], text=part.strip()))
        return sentences

    def _on_timeline(self, start: float, end: float, low: int, high: int) -> tuple[float, float]:
        """A span of the window as video time, within the pieces from `low` up to `high`."""
        first = int(np.clip(np.searchsorted(self.edges, start + EDGE_SECONDS) - 1, low, high - 1))
        last = int(np.clip(np.searchsorted(self.edges, end - EDGE_SECONDS) - 1, first, high - 1))
        start = self.pieces[first].start_seconds + np.clip(
            start - self.edges[first], 0, max(0, self.pieces[first].seconds - 0.1)
        )
        end = self.pieces[last].start_seconds + np.clip(end - self.edges[last], 0, self.pieces[last].seconds)
        return round(float(start), 2), round(float(max(end, start + 0.1)), 2)


def _cut(text: str, times: Array, sentence_starts: Sequence[int], pause: float, language: str) -> int:
    """Where the text breaks at a pause: the nearest word, or a sentence's start if that is about as near."""
    places = {index: 0.0 for index in range(len(text)) if language in UNSPACED or text[index - 1].isspace()}
    places |= {index: 0.3 for index in places if text[:index].rstrip()[-1:] in ",;:，、"}
    places |= dict.fromkeys([0, *sentence_starts, len(text)], 0.8)
    return min(places, key=lambda index: abs(times[index] - pause) - places[index])


def pack(pieces: Iterable[Piece], language: str | None) -> Iterator[Window]:
    """Windows of up to 30 s. An unsure piece gets its own, so that Whisper's confidence is about it alone."""
    waiting: list[Piece] = []
    for piece in pieces:
        if not piece.sure:
            yield Window([piece], language)
            continue
        if waiting and sum(part.seconds for part in [*waiting, piece]) > WINDOW_SECONDS:
            yield Window(waiting, language)
            waiting = []
        waiting.append(piece)
    if waiting:
        yield Window(waiting, language)
