"""The real `sdmvsum build` against both recipes, each a fresh process with its start-up and model loading."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import torch

from benchmarks import workload
from benchmarks.measurement import Measurement, timed
from sdmvsum_data.console import say
from sdmvsum_data.dataset.reader import Dataset
from sdmvsum_data.dataset.schema import Config
from sdmvsum_data.dataset.wer import word_error_rate

DEMO_VIDEO = Path(__file__).parents[1] / "demo/videos/lab.mp4"


def measure(
    videos: list[Path], config: Config, options: list[str], repeats: dict[str, int]
) -> dict[str, Measurement]:
    """`repeats` says how often to run "plain", "best" and "ours"."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config.json").write_text(config.model_dump_json())

        def run(kind: str) -> None:
            if kind == "ours":
                shutil.rmtree(folder / "ours", ignore_errors=True)
                line = [
                    "sdmvsum_flows",
                    "build",
                    folder / "manifest.jsonl",
                    "--out",
                    folder / "ours",
                    *options,
                ]
            else:
                line = [
                    "benchmarks.recipes",
                    kind,
                    folder / "manifest.jsonl",
                    folder / "config.json",
                    folder / kind,
                ]
            subprocess.run([sys.executable, "-m", *line], check=True)

        # Downloads and conversions happen once in a machine's life, and are not timed.
        (folder / "manifest.jsonl").write_text(f'{{"video": "{DEMO_VIDEO}", "summaries": [[[0, 1]]]}}')
        run("ours"), run("best")
        say(workload.write_manifest(videos, folder / "manifest.jsonl"))
        seconds = {kind: [] for kind in repeats}
        for turn in range(max(repeats.values())):
            for kind, count in repeats.items():
                if turn < count:
                    timed(lambda kind=kind: run(kind), seconds[kind])
                    say(f"{kind}: {seconds[kind][-1]:.1f} s")
        return {
            kind: Measurement(seconds[kind], seconds["ours"], *_quality(folder / "ours", folder / kind))
            for kind in ("plain", "best")
            if seconds[kind]
        }


def _quality(ours: Path, theirs: Path) -> tuple[str, bool]:
    """That both did the same work. The stages' own rows hold the strict checks."""
    cosines, words, transcripts = [], np.zeros(2), ["", ""]
    with h5py.File(theirs) as file:
        for record in Dataset(ours):
            peer = file[record.id]
            pair = (torch.tensor(group["video_embeddings"][()]) for group in (record.arrays, peer))
            cosines += torch.cosine_similarity(*pair).tolist()
            scripts = ([script.text for script in record.details.scripts], peer["scripts"].asstr()[()])
            words += [len(" ".join(side).split()) for side in scripts]
            transcripts[0] += " " + " ".join(sentence.text for sentence in record.details.transcript)
            transcripts[1] += " " + peer["transcript"].asstr()[()]
    differing = word_error_rate(*transcripts) if transcripts[0].strip() else 0
    return (
        f"least cosine {min(cosines):.5f}; {words[0]:.0f} words of scripts against {words[1]:.0f}; "
        f"transcripts differ in {differing:.1%} of words",
        min(cosines) >= 0.999 and words[0] >= 0.8 * words[1],
    )
