"""From windows of speech to sentences: detecting languages, retrying failed windows, rejecting non-speech."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Final, NamedTuple

import numpy as np

from sdmvsum_data.pretrained.speech.confirmation import confirm_speech
from sdmvsum_data.pretrained.speech.language_splitter import LanguageSplitter
from sdmvsum_data.pretrained.speech.whisper import Decoding, Request, Whisper
from sdmvsum_data.pretrained.speech.windows import Piece, Window
from sdmvsum_data.records import Array, Sentence, Transcription
from sdmvsum_data.sentences import has_words, split_sentences

DOUBTFUL_LOG_PROBABILITY, DOUBTFUL_LANGUAGE_PROBABILITY = -0.7, 0.5
# Whisper's own rule for a window without speech.
SILENT_LOG_PROBABILITY, SILENT_PROBABILITY = -1.0, 0.6
SKIPPED_SECONDS = 2.4  # word times are exact enough to show that a longer piece was skipped
NEAR_SECONDS = 1.0  # a shorter piece was skipped if no sentence comes this near
SURE_OF_LANGUAGE = 0.95  # below it, a thinned window is encoded in full
EDGE_SHARE = 0.2  # of a piece, at each end. Words that were spoken beside it are often aligned there.
TRIES = 3
TASKS: Final = ("transcribe", "translate")


class _Encoded(NamedTuple):
    window: Window
    states: Array
    language: str
    probability: float  # of the language


class _Reading(NamedTuple):
    sentences: list[Sentence]
    skipped: list[Piece]  # without words
    smeared: list[Piece]  # also without, though the times of a sentence stretch over them


class Transcriber:
    def __init__(self, whisper: Whisper, split: LanguageSplitter, beams: int, *, translates: bool) -> None:
        self._whisper, self._split, self._beams, self._translates = whisper, split, beams, translates
        # By the window's identity, so that a window that Whisper has confirmed is not encoded again.
        self._unsure_states: dict[int, Array] = {}

    def __call__(self, windows: Sequence[Window]) -> list[Transcription]:
        results = [Transcription() for _ in windows]
        self._unsure_states = {}
        if unsure := {index: window for index, window in enumerate(windows) if not window.sure}:
            states = self._whisper.encode([window.samples for window in unsure.values()], thin=True)
            self._unsure_states = dict(zip(map(id, unsure.values()), states, strict=True))
            confirmed = confirm_speech(self._whisper, list(unsure.values()), states)
            for (index, window), is_speech in zip(unsure.items(), confirmed, strict=True):
                if not is_speech:
                    results[index].rejected.extend(piece.span for piece in window.pieces)
        splits = enumerate(self._split(windows))
        parts = [(index, part) for index, split in splits for part in split if not results[index].rejected]
        return self._gathered(results, parts, TRIES)

    def _gathered(
        self, results: list[Transcription], parts: Sequence[tuple[int, Window]], tries: int
    ) -> list[Transcription]:
        """Transcribe the parts, and add each one's result to that of the window that it came from."""
        if parts:
            found = self._transcribe([part for _, part in parts], tries)
            for (index, _), part in zip(parts, found, strict=True):
                results[index].sentences.extend(part.sentences)
                results[index].dropped.extend(part.dropped)
                results[index].rejected.extend(part.rejected)
        return results

    def _transcribe(self, windows: Sequence[Window], tries: int) -> list[Transcription]:
        """A window with a loop or with skipped speech is transcribed again in parts."""
        encoded = self._encode(windows, thin=tries == TRIES)
        # A window's translation is written in the same batch as its text.
        requests = {
            (index, task): Request(part.states, part.language, task)
            for task in TASKS
            for index, part in enumerate(encoded)
            if task == "transcribe" or (self._translates and part.language != "en")
        }
        written = dict(zip(requests, self._whisper.decode(list(requests.values()), self._beams), strict=True))
        read = self._whisper.map_on_workers(
            lambda index: self._read(
                encoded[index], written[index, "transcribe"], written.get((index, "translate"))
            ),
            range(len(windows)),
        )
        results = [Transcription(sentences=reading.sentences) for reading in read]
        again: list[tuple[int, Window]] = []
        alone: list[tuple[int, Window]] = []
        for index, (window, (_, skipped, smeared)) in enumerate(zip(windows, read, strict=True)):
            if not written[index, "transcribe"].looped:
                if tries > 1 and smeared and len(unheard := {*smeared, *skipped}) < len(window.pieces):
                    # The words that it did write have wrong times, so they are not kept either.
                    results[index].sentences.clear()
                    for side in (True, False):
                        pieces = [piece for piece in window.pieces if (piece in unheard) == side]
                        again.append((index, Window(pieces, window.language)))
                elif tries > 1 and 0 < len(skipped) < len(window.pieces):
                    if long := [piece for piece in skipped if piece.seconds > SKIPPED_SECONDS]:
                        again.append((index, Window(long, window.language)))
                    # Together they would be skipped again.
                    if short := [piece for piece in skipped if piece.seconds <= SKIPPED_SECONDS]:
                        language = window.language or self._own_language(short) or encoded[index].language
                        alone += [(index, Window([piece], language)) for piece in short]
                else:
                    results[index].rejected.extend(piece.span for piece in skipped)
            elif tries > 1 and (middle := len(window.pieces) // 2):
                halves = (window.pieces[:middle], window.pieces[middle:])
                again += [(index, Window(half, window.language)) for half in halves]
            else:
                results[index].dropped.extend(piece.span for piece in window.pieces)
        return self._gathered(self._gathered(results, alone, TRIES), again, tries - 1)

    def _own_language(self, pieces: Sequence[Piece]) -> str | None:
        """Whisper often skips speech in another language. Short pieces can show theirs only together."""
        if sum(piece.seconds for piece in pieces) <= SKIPPED_SECONDS:
            return None
        [joined] = self._encode([Window(pieces)], thin=True)
        return joined.language if joined.probability >= DOUBTFUL_LANGUAGE_PROBABILITY else None

    def _encode(self, windows: Sequence[Window], *, thin: bool) -> list[_Encoded]:
        def with_language(pair: tuple[Window, Array]) -> _Encoded:
            window, states = pair
            if window.language:
                return _Encoded(window, states, window.language, 1)
            return _Encoded(window, states, *self._whisper.languages(states).most_common(1)[0])

        known = self._unsure_states if thin else {}
        new = [window.samples for window in windows if id(window) not in known]
        computed = iter(self._whisper.encode(new, thin=thin) if new else ())
        states = [known[id(window)] if id(window) in known else next(computed) for window in windows]
        encoded = self._whisper.map_on_workers(with_language, zip(windows, states, strict=True))
        for index, part in enumerate(encoded):
            if thin and part.probability < SURE_OF_LANGUAGE and self._whisper.is_thinned(part.window.samples):
                [encoded[index]] = self._encode([part.window], thin=False)
        return encoded

    def _read(self, encoded: _Encoded, decoding: Decoding, translation: Decoding | None) -> _Reading:
        window, states, language, probability = encoded
        silent = decoding.no_speech > SILENT_PROBABILITY and decoding.log_probability < SILENT_LOG_PROBABILITY
        if silent or decoding.looped or not has_words(decoding.text):
            return _Reading([], list(window.pieces), [])
        times = self._whisper.character_times(states, decoding, language, window.edges[-1])
        cues = window.sentences(decoding.text, times, language)
        english: Sequence[str | None] = [cue.text if language == "en" else None for cue in cues]
        if translation:
            english = _paired([cue.text for cue in cues], translation) or english
        doubtful = (
            decoding.log_probability < DOUBTFUL_LOG_PROBABILITY or probability < DOUBTFUL_LANGUAGE_PROBABILITY
        )
        sentences = [
            Sentence(**cue.model_dump(), language=language, english=text, doubtful=doubtful)
            for cue, text in zip(cues, english, strict=True)
        ]

        def has_words_of(piece: Piece, start: float, end: float) -> bool:
            if piece.seconds > SKIPPED_SECONDS:
                return bool(((start + 0.5 < times) & (times < end - 0.5)).any())
            first, last = piece.start_seconds - NEAR_SECONDS, piece.end_seconds + NEAR_SECONDS
            return any(cue.start < last and first < cue.end for cue in cues)

        def is_smeared(piece: Piece, start: float, end: float) -> bool:
            edge, middle = EDGE_SHARE * piece.seconds, piece.start_seconds + piece.seconds / 2
            is_empty = (
                piece.seconds > SKIPPED_SECONDS and not ((start + edge < times) & (times < end - edge)).any()
            )
            return is_empty and any(cue.start < middle < cue.end for cue in cues)

        spans = list(zip(window.pieces, pairwise(window.edges), strict=True))
        skipped = [piece for piece, span in spans if not has_words_of(piece, *span)]
        return _Reading(sentences, skipped, [piece for piece, span in spans if is_smeared(piece, *span)])


def _paired(sentences: list[str], translation: Decoding) -> list[str] | None:
    """A window's translation split by sentence, if it has as many sentences, of proportional lengths."""
    parts = [translation.text.strip()] if len(sentences) == 1 else split_sentences(translation.text)
    if translation.looped or len(parts) != len(sentences) or not has_words(translation.text):
        return None
    ratios = np.array([len(part) / len(sentence) for part, sentence in zip(parts, sentences, strict=True)])
    return parts if ratios.max() < 1.5 * ratios.min() else None
