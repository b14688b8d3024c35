"""How well summaries follow their scripts: python -m benchmarks.summaries MEDIA --work FOLDER.

docs/summarizing.md explains the figures. FFmpeg's program joins the clips.
"""

import argparse
import json
import shlex
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from pathlib import Path

from benchmarks.summaries.cases import HALVES, Case, cases_of, make_video, parts_of
from benchmarks.summaries.figures import FIGURES, count, shown
from benchmarks.summaries.speech import speech_of
from sdmvsum_data.media.container import read_timeline
from sdmvsum_data.records import Labels
from sdmvsum_data.settings import parse_assignments
from sdmvsum_data.stages.base import open_context
from sdmvsum_model.scoring.similarity import SimilarityScorer
from sdmvsum_model.summarize.choosing import choose
from sdmvsum_model.summarize.exact_cuts import ExactCuts
from sdmvsum_model.summarize.inputs import configure, embed_script, record_of, summary_store


def chosen(video: Path, cases: list[Case], settings: list[str]) -> Iterator[dict]:
    """What `summarize` would choose, without encoding an MP4 for each script."""
    scorer = SimilarityScorer()
    with open_context(configure(scorer, parse_assignments(settings), Labels(), None)) as context:
        record, _ = record_of(video, Labels(), context, None)
        cuts = ExactCuts(video, record.details, summary_store())
        for case in cases:
            script = embed_script(list(case.sentences), context.config.models["encoder"])
            yield asdict(choose(record, script, scorer, case.budget, cuts))


def from_command(
    command: str, video: Path, cases: list[Case], settings: list[str], work: Path
) -> Iterator[dict]:
    for case in cases:
        options = [
            "--script",
            " ".join(case.sentences),
            "--budget",
            case.budget,
            "--out",
            work / "summary.mp4",
        ]
        line = [
            *shlex.split(command),
            "summarize",
            video,
            *options,
            "--json",
            *(f"--set={s}" for s in settings),
        ]
        result = subprocess.run(line, capture_output=True, text=True, check=False)
        if not result.stdout:
            raise SystemExit(result.stderr)
        yield json.loads(result.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.summaries", description=__doc__)
    parser.add_argument("media", type=Path, help="the folder with the clips that subjects.toml names")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the joined videos and results")
    parser.add_argument("--half", choices=HALVES, default="held_out")
    parser.add_argument("--set", action="append", default=["profile=small"], metavar="KEY=VALUE")
    parser.add_argument(
        "--command", help="run this sdmvsum command for each script, such as another release's"
    )
    arguments = parser.parse_args()
    half, media, work = arguments.half, arguments.media.resolve(), arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)

    totals, details = defaultdict(Counter), []
    every_case = [case for subject_set in HALVES[half] for case in cases_of(subject_set)]
    for (subject_set, name), group in groupby(every_case, lambda case: (case.subject_set, case.video)):
        video, cases = make_video(subject_set, name, media, work), list(group)
        speech = speech_of(parts_of(subject_set, name), media, work)
        duration = read_timeline(video).end_seconds
        if arguments.command:
            summaries = from_command(arguments.command, video, cases, arguments.set, work)
        else:
            summaries = chosen(video, cases, arguments.set)
        for case, summary in zip(cases, summaries, strict=True):
            counts = count(case, summary, *speech, duration)
            for column in ("All", "Film" if name == "film" else "Joins"):
                totals[column].update(counts)
            details.append({**asdict(case), "summary": {**summary, "scores": None}, "counts": counts})
    (work / f"{half}.json").write_text(json.dumps(details, indent=1))
    print(f"| {len(details)} scripts | {' | '.join(totals)} |\n|{'---|' * (1 + len(totals))}")
    for figure in FIGURES:
        print(f"| {figure} | {' | '.join(shown(counts, figure) for counts in totals.values())} |")


if __name__ == "__main__":
    main()
