"""From windows of speech to sentences: languages, second tries, and what is not to be believed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from sdmvsum_data.models.whisper import Decoding, Whisper
from sdmvsum_data.records import Array, Sentence, Span
from sdmvsum_data.speech_windows import Piece, Window
from sdmvsum_data.text import has_words, split_sentences

# A piece has a language of its own only if it is this long and Whisper is this sure.
OWN_LANGUAGE_SECONDS, OWN_LANGUAGE_PROBABILITY = 1.5, 0.7
DOUBTFUL_LOG_PROBABILITY, DOUBTFUL_LANGUAGE_PROBABILITY = -0.7, 0.5
# Whisper's own rule for a window without speech.
SILENT_LOG_PROBABILITY, SILENT_PROBABILITY = -1.0, 0.6
SKIPPED_SECONDS = 2.4
SECOND_TRY_BEAMS = 5


@dataclass
class Heard:
    sentences: list[Sentence] = field(default_factory=list)
    dropped: list[Span] = field(default_factory=list)  # where Whisper only looped


class Transcriber:
    def __init__(self, whisper: Whisper, beam_size: int, *, translates: bool) -> None:
        self._whisper, self._beam_size, self._translates = whisper, beam_size, translates

    def __call__(self, windows: Sequence[Window], tries: int = 3) -> list[Heard]:
        """A window with two languages, a loop or skipped speech comes back in parts, `tries` deep."""
        states = self._whisper.encode([window.samples for window in windows])
        heard = [Heard() for _ in windows]
        again: list[tuple[int, Window]] = []
        spoken: dict[int, tuple[str, float]] = {}
        for index, window in enumerate(windows):
            groups = self._by_language(window, states[index], may_split=tries > 1)
            if len(groups) > 1:
                again += [(index, Window(pieces)) for pieces, _ in groups.values()]
            else:
                [(language, (_, probability))] = groups.items()
                spoken[index] = (language, probability)

        languages = [language for language, _ in spoken.values()]
        decodings = self.decode(states[list(spoken)], languages, "transcribe")
        for (index, (language, probability)), decoding in zip(spoken.items(), decodings, strict=True):
            window = windows[index]
            if not decoding.looped:
                heard[index].sentences, skipped = self._read(window, states[index], decoding, language)
                if probability < DOUBTFUL_LANGUAGE_PROBABILITY:
                    heard[index].sentences = [_doubted(sentence) for sentence in heard[index].sentences]
                if tries > 1 and 0 < len(skipped) < len(window.pieces):
                    again.append((index, Window(skipped, window.language)))
            elif tries > 1 and (half := len(window.pieces) // 2):
                halves = (window.pieces[:half], window.pieces[half:])
                again += [(index, Window(pieces, window.language)) for pieces in halves]
            else:
                heard[index].dropped = [(piece.start_seconds, piece.end_seconds) for piece in window.pieces]

        if again:
            for (index, _), part in zip(again, self([window for _, window in again], tries - 1), strict=True):
                heard[index].sentences += part.sentences
                heard[index].dropped += part.dropped
        return heard

    def decode(self, states: Array, languages: Sequence[str], task: str) -> list[Decoding]:
        if not languages:
            return []
        decodings = self._whisper.decode(states, languages, task, self._beam_size)
        for index, decoding in enumerate(decodings):
            if decoding.looped and self._beam_size < SECOND_TRY_BEAMS:
                [decodings[index]] = self._whisper.decode(
                    states[index, None], [languages[index]], task, SECOND_TRY_BEAMS
                )
        return decodings

    def _by_language(
        self, window: Window, states: Array, *, may_split: bool
    ) -> dict[str, tuple[list[Piece], float]]:
        """The window's pieces and Whisper's confidence, by language."""
        if window.language:
            return {window.language: (list(window.pieces), 1.0)}
        overall: Counter[str] = Counter()
        sure = {}
        for index, (start, end) in enumerate(pairwise(window.edges)):
            probabilities = self._whisper.languages(states, start, end)
            overall.update({name: p * (end - start) / window.edges[-1] for name, p in probabilities.items()})
            best = max(probabilities, key=probabilities.__getitem__)
            if end - start >= OWN_LANGUAGE_SECONDS and probabilities[best] >= OWN_LANGUAGE_PROBABILITY:
                sure[index] = best
        if len(set(sure.values())) < 2 or not may_split:
            [(language, probability)] = overall.most_common(1)
            return {language: (list(window.pieces), probability)}
        groups: dict[str, tuple[list[Piece], float]] = {}
        for piece in window.pieces:
            nearest = min(sure, key=lambda index: _gap(piece, window.pieces[index]))
            groups.setdefault(sure[nearest], ([], OWN_LANGUAGE_PROBABILITY))[0].append(piece)
        return groups

    def _read(
        self, window: Window, states: Array, decoding: Decoding, language: str
    ) -> tuple[list[Sentence], list[Piece]]:
        """The window's sentences, and the long pieces that none of its words fell in."""
        silent = decoding.no_speech > SILENT_PROBABILITY and decoding.log_probability < SILENT_LOG_PROBABILITY
        if silent or not has_words(decoding.text):
            return [], []
        times = self._whisper.character_times(states, decoding, language, window.edges[-1])
        cues = window.sentences(decoding.text, times, language)
        english: Sequence[str | None] = [cue.text if language == "en" else None for cue in cues]
        if language != "en" and self._translates:
            [translation] = self._whisper.decode(states[None], [language], "translate", self._beam_size)
            english = _paired([cue.text for cue in cues], translation) or english
        doubtful = decoding.log_probability < DOUBTFUL_LOG_PROBABILITY
        sentences = [
            Sentence(**cue.model_dump(), language=language, english=text, doubtful=doubtful)
            for cue, text in zip(cues, english, strict=True)
        ]
        skipped = [
            piece
            for piece, (start, end) in zip(window.pieces, pairwise(window.edges), strict=True)
            if piece.seconds > SKIPPED_SECONDS and not ((start + 0.5 < times) & (times < end - 0.5)).any()
        ]
        return sentences, skipped


def _gap(first: Piece, second: Piece) -> float:
    return max(first.start_seconds - second.end_seconds, second.start_seconds - first.end_seconds)


def _doubted(sentence: Sentence) -> Sentence:
    return sentence.model_copy(update={"doubtful": True})


def _paired(sentences: list[str], translation: Decoding) -> list[str] | None:
    """A window's translation by sentence, if it plainly has the same ones: as many, in like proportion."""
    parts = [translation.text.strip()] if len(sentences) == 1 else split_sentences(translation.text)
    if translation.looped or len(parts) != len(sentences) or not has_words(translation.text):
        return None
    ratios = np.array([len(part) / len(sentence) for part, sentence in zip(parts, sentences, strict=True)])
    return parts if ratios.max() < 1.5 * ratios.min() else None
