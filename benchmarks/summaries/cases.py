"""The benchmark's videos and scripts, made from subjects.toml."""

import random
import subprocess
import tomllib
from dataclasses import dataclass
from itertools import accumulate, cycle
from pathlib import Path

from sdmvsum_data.records import Span

SUBJECTS = tomllib.loads(Path(__file__).with_name("subjects.toml").read_text())
HALVES = {"tuning": ("tuning_a", "tuning_b", "tuning_c"), "held_out": ("held_out",)}
SCRIPT_LENGTHS = {"film": (10, 1, 2, 1, 3), "six": (1, 4, 2, 1, 3), "four": (4, 1, 2), "three": (1, 3, 2)}
# A subject that a video's excerpt shows for less than this is neither present nor absent.
LEAST_PRESENT_SECONDS = 1.0


@dataclass(frozen=True)
class Part:
    clip: str
    start: float
    end: float
    offset: float  # where it begins in the joined video

    def placed(self, spans: list[Span]) -> list[Span]:
        """Spans of the clip as spans of the joined video."""
        inside = [(max(start, self.start), min(end, self.end)) for start, end in spans]
        shift = self.offset - self.start
        return [(start + shift, end + shift) for start, end in inside if start < end]


@dataclass(frozen=True)
class Case:
    subject_set: str
    video: str
    budget: str
    sentences: dict[str, list[Span]]  # an absent subject has no spans


def parts_of(subject_set: str, video: str) -> list[Part]:
    parts = SUBJECTS[subject_set]["videos"][video]["parts"]
    offsets = accumulate((end - start for _, start, end in parts), initial=0)
    return [Part(*part, offset) for part, offset in zip(parts, offsets, strict=False)]


def make_video(subject_set: str, video: str, media: Path, work: Path) -> Path:
    parts, out = parts_of(subject_set, video), work / f"{subject_set}_{video}.mp4"
    if len(parts) == 1:
        return media / SUBJECTS["clips"][parts[0].clip]
    if not out.exists():
        inputs, filters = [], []
        for index, part in enumerate(parts):
            length = part.end - part.start
            inputs += ["-ss", str(part.start), "-i", str(media / SUBJECTS["clips"][part.clip])]
            filters.append(
                f"[{index}:v]fps=25,trim=0:{length},scale=640:360:force_original_aspect_ratio=decrease,"
                f"pad=640:360:-1:-1,setsar=1[v{index}];"
                f"[{index}:a]aresample=48000,aformat=channel_layouts=stereo,apad,atrim=0:{length}[a{index}];"
            )
        streams = "".join(f"[v{index}][a{index}]" for index in range(len(parts)))
        graph = f"{''.join(filters)}{streams}concat=n={len(parts)}:v=1:a=1"
        command = ["ffmpeg", "-v", "error", *inputs, "-filter_complex", graph, "-preset", "veryfast", out]
        subprocess.run(command, check=True)
    return out


def cases_of(subject_set: str) -> list[Case]:
    """Each video's present sentences, dealt into scripts that also get up to two absent ones.

    The absent sentences that are left make two scripts that should match nothing.
    """
    labels, cases, rng = SUBJECTS[subject_set], [], random.Random(0)
    for video, facts in labels["videos"].items():
        present = {}
        for part in parts_of(subject_set, video):
            for text, spans in (
                labels["seen"].get(part.clip, {}) | labels["heard"].get(part.clip, {})
            ).items():
                if sum(end - start for start, end in part.placed(spans)) >= LEAST_PRESENT_SECONDS:
                    present[text] = part.placed(spans)
        waiting, absent = rng.sample(list(present), len(present)), rng.sample(labels["absent"], 20)
        scripts = []
        for length in cycle(SCRIPT_LENGTHS[video.partition("_")[0]]):
            if not waiting:
                break
            script, waiting = waiting[:length], waiting[length:]
            for _ in range(len(scripts) % 3):
                script.insert(rng.randrange(len(script) + 1), absent.pop())
            scripts.append(script)
        scripts += [absent[:1], absent[1:]]
        budget = facts.get("budget", "15%")
        cases += [
            Case(subject_set, video, budget, {text: present.get(text, []) for text in script})
            for script in scripts
        ]
    return cases
