"""One pass over a dataset, for all that the overview shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from sdmvsum_data.dataset.schema import Record
from sdmvsum_data.dataset.statistics import PAPER, Tally, sentences_per_script, split_words
from sdmvsum_data.parallel import for_each
from sdmvsum_data.report.fit import Backdrop
from sdmvsum_data.report.flags import Flag, flags_of
from sdmvsum_data.report.histogram import Histogram, histogram
from sdmvsum_data.report.source import ReportSource

EXCERPT_CHARACTERS = 160


class VideoRow(NamedTuple):
    """A video's line in the overview."""

    seconds: float
    summaries: int
    spoken: int
    languages: str
    excerpt: str
    flags: list[Flag]


class Counts(NamedTuple):
    """What one video adds to the survey."""

    tally: Tally
    script_words: list[int]
    script_sentences: list[int]
    listed: VideoRow

    @classmethod
    def of(cls, record: Record, backdrop: Backdrop, source: ReportSource) -> "Counts":
        tally, scripts = Tally.of(record), record.details.scripts if record.details else ()
        text = scripts[0].text if scripts else ""
        listed = VideoRow(
            seconds=round(tally.seconds, 1),
            summaries=tally.summaries,
            spoken=tally.transcript_sentences,
            languages=" ".join(tally.languages),
            excerpt=text[:EXCERPT_CHARACTERS] + "…" * (len(text) > EXCERPT_CHARACTERS),
            flags=flags_of(record, backdrop, source.folder, source.entries.get(record.id)),
        )
        words = [len(split_words(script.text)) for script in scripts]
        return cls(tally, words, sentences_per_script(record), listed)


@dataclass
class Survey:
    tally: Tally = field(default_factory=Tally)
    videos: dict[str, VideoRow] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    script_words: list[int] = field(default_factory=list)
    script_sentences: list[int] = field(default_factory=list)

    def add(self, video_id: str, counts: Counts | str) -> None:
        if isinstance(counts, str):
            self.unreadable[video_id] = counts
            return
        self.tally += counts.tally
        self.script_words += counts.script_words
        self.script_sentences += counts.script_sentences
        self.videos[video_id] = counts.listed

    def flags(self) -> list[Flag]:
        return sorted(
            (flag for v in self.videos.values() for flag in v.flags), key=lambda flag: -flag.severity
        )

    def histograms(self) -> list[Histogram]:
        spoken = [video.spoken for video in self.videos.values() if video.spoken]
        seconds = [video.seconds for video in self.videos.values()]
        charts: list[tuple[str, str, Sequence[float]]] = [
            ("Words per script", "scripts", self.script_words),
            ("Sentences per script", "scripts", self.script_sentences),
            ("Sentences per transcript", "videos", spoken),
            ("Duration in seconds", "videos", seconds),
        ]
        return [histogram(title, unit, values, PAPER.get(title)) for title, unit, values in charts if values]


def count_video(source: ReportSource, backdrop: Backdrop, video_id: str) -> Counts | str:
    """What the video adds to the survey, or why it cannot be read."""
    record = source.read(video_id)
    return record if isinstance(record, str) else Counts.of(record, backdrop, source)


def survey(source: ReportSource) -> Survey:
    result, ids = Survey(), source.dataset.ids
    count = partial(count_video, source, Backdrop(source.dataset))
    for video_id, counts in zip(ids, for_each("Looking for flags", count, ids), strict=True):
        result.add(video_id, counts)
    return result
