"""From windows of speech to sentences: languages, second tries, and what is not to be believed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from sdmvsum_data.models.language_splitter import LanguageSplitter
from sdmvsum_data.models.whisper import Decoding, Whisper
from sdmvsum_data.records import Array, Sentence, Span
from sdmvsum_data.speech_windows import Piece, Window
from sdmvsum_data.text import has_words, split_sentences

DOUBTFUL_LOG_PROBABILITY, DOUBTFUL_LANGUAGE_PROBABILITY = -0.7, 0.5
# Whisper's own rule for a window without speech.
SILENT_LOG_PROBABILITY, SILENT_PROBABILITY = -1.0, 0.6
SKIPPED_SECONDS = 2.4
SURE_OF_LANGUAGE = 0.95  # below it, a thinned window is encoded in full
TRIES = 3


@dataclass
class Heard:
    sentences: list[Sentence] = field(default_factory=list)
    dropped: list[Span] = field(default_factory=list)  # where Whisper only looped


class Transcriber:
    def __init__(self, whisper: Whisper, split: LanguageSplitter, beams: int, *, translates: bool) -> None:
        self._whisper, self._split, self._beams, self._translates = whisper, split, beams, translates

    def __call__(self, windows: Sequence[Window]) -> list[Heard]:
        parts = [(index, part) for index, split in enumerate(self._split(windows)) for part in split]
        return self._gathered([Heard() for _ in windows], parts, TRIES)

    def _gathered(self, heard: list[Heard], parts: Sequence[tuple[int, Window]], tries: int) -> list[Heard]:
        """Add what each part holds to the window that it came from."""
        if parts:
            for (index, _), part in zip(parts, self._hear([part for _, part in parts], tries), strict=True):
                heard[index].sentences += part.sentences
                heard[index].dropped += part.dropped
        return heard

    def _hear(self, windows: Sequence[Window], tries: int) -> list[Heard]:
        """A window with a loop or with skipped speech is heard again in parts."""
        states = self._whisper.encode([window.samples for window in windows], thin=tries == TRIES)
        spoken = []
        for index, window in enumerate(windows):
            language, probability = self._language(window, states[index])
            if probability < SURE_OF_LANGUAGE and tries == TRIES and self._whisper.is_thinned(window.samples):
                [states[index]] = self._whisper.encode([window.samples])
                language, probability = self._language(window, states[index])
            spoken.append((language, probability))
        heard = [Heard() for _ in windows]
        again: list[tuple[int, Window]] = []
        decodings = self._whisper.decode(
            states, [language for language, _ in spoken], "transcribe", self._beams
        )
        for index, (window, decoding) in enumerate(zip(windows, decodings, strict=True)):
            language, probability = spoken[index]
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
        return self._gathered(heard, again, tries - 1)

    def _language(self, window: Window, states: Array) -> tuple[str, float]:
        return (window.language, 1) if window.language else self._whisper.languages(states).most_common(1)[0]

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
            [translation] = self._whisper.decode(states[None], [language], "translate", self._beams)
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


def _doubted(sentence: Sentence) -> Sentence:
    return sentence.model_copy(update={"doubtful": True})


def _paired(sentences: list[str], translation: Decoding) -> list[str] | None:
    """A window's translation by sentence, if it plainly has the same ones: as many, in like proportion."""
    parts = [translation.text.strip()] if len(sentences) == 1 else split_sentences(translation.text)
    if translation.looped or len(parts) != len(sentences) or not has_words(translation.text):
        return None
    ratios = np.array([len(part) / len(sentence) for part, sentence in zip(parts, sentences, strict=True)])
    return parts if ratios.max() < 1.5 * ratios.min() else None
