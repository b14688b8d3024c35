"""Timed sentences, each with its language: from Silero VAD and Whisper, or from the user's subtitles."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from sdmvsum_data.cues import sentences_of_cues
from sdmvsum_data.dataset.schema import Config
from sdmvsum_data.errors import VideoError
from sdmvsum_data.languages import written_language
from sdmvsum_data.pretrained.batching import Batcher, run_batched
from sdmvsum_data.records import Cue, Labels, Sentence, Span, Transcription
from sdmvsum_data.sentences import continues, joined
from sdmvsum_data.settings import Settings
from sdmvsum_data.stages.audio_track import has_same_track, sound_of
from sdmvsum_data.stages.base import Context, Earlier, Outcomes, Stage, WorkItem, outcomes_of
from sdmvsum_data.stages.store import Result

UNKNOWN_LANGUAGE = "und"
DETECTABLE_BYTES = 60  # a shorter subtitle sentence takes the language of the whole file


def _translates_too(config: Config) -> bool:
    """With one Whisper for both, a window's encoding serves its translation as well."""
    speech, translate = config.models.get("speech"), config.models.get("translate")
    return speech is not None and translate is not None and speech.revision == translate.revision


class SpeechStage(Stage):
    name, roles, settings = "speech", ("speech", "languages"), ("speech.beam_size",)
    version, needs, skipped_by, writes_text = 3, ("probe", "audio_track"), "transcripts", True

    def applies(self, labels: Labels, settings: Settings) -> bool:
        return labels.subtitles is None

    def recipe(self, config: Config, stages: Collection[str]) -> dict[str, Any]:
        # A video that is marked as English has no translation stage, and no translator can affect it.
        translates = "translation" in stages and _translates_too(config)
        return {**super().recipe(config, stages), "translate.model": translates}

    def restore(self, item: WorkItem, earlier: Earlier) -> Result | None:
        if earlier.labels.language != item.labels.language or not has_same_track(self, item, earlier):
            return None
        return _from_record(
            item, earlier, with_translations=bool(earlier.recipe[self.name].get("translate.model"))
        )

    def inputs(self, item: WorkItem) -> object:
        return [sound_of(item), item.labels.language]

    def compute(self, items: Sequence[WorkItem], context: Context) -> Outcomes:
        from sdmvsum_data.media.audio import SAMPLE_RATE
        from sdmvsum_data.pretrained.speech.language_splitter import LanguageSplitter
        from sdmvsum_data.pretrained.speech.transcriber import Transcriber
        from sdmvsum_data.pretrained.speech.vad import load_vad
        from sdmvsum_data.pretrained.speech.whisper import Whisper
        from sdmvsum_data.pretrained.speech.windows import Piece, Window, pack
        from sdmvsum_data.stages.sound import Sound, listen

        settings = context.settings.speech

        def windows(item: WorkItem, sound: Sound) -> Iterator[Window]:
            segments, language = load_vad().segments(sound.blocks()), item.labels.language
            if segments and language and not context.load("speech", Whisper).knows(language):
                raise VideoError(f"{settings.model} does not know the language {language!r}")
            pieces = (
                Piece.levelled(start / SAMPLE_RATE, sound[start:end], sure=sure)
                for start, end, sure in segments
            )
            for window in pack(pieces, language):
                context.reached(item, window.pieces[0].start_seconds)
                yield window

        def load() -> Batcher[Window, Transcription]:
            whisper, translates = context.load("speech", Whisper), _translates_too(context.config)
            splitter = LanguageSplitter(context.load("languages", Whisper, small=True))
            size = context.compute.batch_size(settings.batch_size, cpu=16, gpu=32)
            return Batcher(Transcriber(whisper, splitter, settings.beam_size, translates=translates), size)

        return outcomes_of(run_batched(listen(items, context, windows), load), _from_windows)


class SubtitlesStage(Stage):
    name, version, skipped_by, writes_text = "subtitles", 2, "transcripts", True

    def applies(self, labels: Labels, settings: Settings) -> bool:
        return labels.subtitles is not None

    def inputs(self, item: WorkItem) -> object:
        if edited := edited_transcript(item):
            return [edited.model_dump(), item.num_rows]
        return [item.labels.model_dump(include={"subtitles", "language"}), item.num_rows]

    def restore(self, item: WorkItem, earlier: Earlier) -> Result | None:
        before, now = ((labels.subtitles, labels.language) for labels in (earlier.labels, item.labels))
        same = before == now and not edited_transcript(item)
        return _from_record(item, earlier, with_translations=False) if same else None

    def compute(self, items: Sequence[WorkItem], context: Context) -> Outcomes:
        return outcomes_of(((item, item.labels.subtitles or ()) for item in items), _from_cues)


def edited_transcript(item: WorkItem) -> Transcription | None:
    return item.corrections.edited if item.corrections else None


def spoken(item: WorkItem) -> Transcription:
    """The video's sentences before the translation stage, and what was left out of them."""
    return Transcription(**item.results["speech" if item.labels.subtitles is None else "subtitles"].facts)


def _from_record(item: WorkItem, earlier: Earlier, *, with_translations: bool) -> Result:
    details = earlier.details
    sentences = (
        s if with_translations or s.language == "en" else s.model_copy(update={"english": None})
        for s in details.transcript
    )
    return _result(item, sentences, details.dropped_speech, details.rejected_speech)


def _from_windows(item: WorkItem, windows: list[Transcription]) -> Result:
    # An unsure sound has a window of its own, whose time can lie within another window's.
    found = sorted(
        ((s, n) for n, window in enumerate(windows) for s in window.sentences), key=lambda pair: pair[0].start
    )
    sentences: list[Sentence] = []
    last_window = None
    for sentence, window in found:
        # The edge of a window can fall inside a sentence.
        if sentences and window != last_window and _is_one_sentence(sentences[-1], sentence):
            sentences.append(_merged(sentences.pop(), sentence))
        else:
            sentences.append(sentence)
        last_window = window
    dropped = [span for window in windows for span in window.dropped]
    return _result(item, sentences, dropped, [span for window in windows for span in window.rejected])


def _is_one_sentence(first: Sentence, second: Sentence) -> bool:
    return first.language == second.language and continues(first, second)


def _merged(first: Sentence, second: Sentence) -> Sentence:
    text = joined(first.text, second.text, first.language)
    return Sentence(
        start=first.start,
        end=second.end,
        text=text,
        language=first.language,
        english=text if first.language == "en" else None,
        doubtful=first.doubtful or second.doubtful,
    )


def _from_cues(item: WorkItem, cues: Sequence[Cue]) -> Result:
    if edited := edited_transcript(item):
        # These are sentences already. Splitting them again would change those that the user left alone.
        return _result(item, edited.sentences, edited.dropped, edited.rejected)
    if cues and (last := max(cue.start for cue in cues)) > 1.1 * item.num_rows + 5:
        raise VideoError(f"its subtitles go on to {last:g} s, but the video has {item.num_rows} seconds")
    text = " ".join(cue.text for cue in cues)
    language = item.labels.language or (text and written_language(text)) or UNKNOWN_LANGUAGE
    sentences = []
    for cue in sentences_of_cues(cues, language):
        detectable = not item.labels.language and len(cue.text.encode()) >= DETECTABLE_BYTES
        own = (detectable and written_language(cue.text)) or language
        sentences.append(
            Sentence(**cue.model_dump(), language=own, english=cue.text if own == "en" else None)
        )
    return _result(item, sentences)


def _result(
    item: WorkItem, sentences: Iterable[Sentence], dropped: Iterable[Span] = (), rejected: Iterable[Span] = ()
) -> Result:
    end = float(item.num_rows)

    def within_video(spans: Iterable[Span]) -> list[Span]:
        return [(start, min(stop, end)) for start, stop in sorted(spans) if start < end]

    kept = [s.model_copy(update={"end": min(s.end, end)}) for s in sentences if s.start < end]
    whole = Transcription(sentences=kept, dropped=within_video(dropped), rejected=within_video(rejected))
    return Result(whole.model_dump())
