"""Mr.HiSum: scores and shots per second in mr_hisum.h5, and the YouTube ids in metadata.csv."""

import csv
import io
from pathlib import Path

import h5py
import numpy as np

from sdmvsum_data.records import Array, Labels
from sdmvsum_data.sources.formats.labelled import Labelled, checked_scores, first_of_each_shot
from sdmvsum_data.sources.text import read_text
from sdmvsum_data.timeline import spans_of

METADATA = "metadata.csv"


def is_metadata(first_line: bytes) -> bool:
    return b"video_id" in first_line and b"youtube_id" in first_line


def read_youtube_ids(path: Path) -> dict[str, str]:
    rows = csv.DictReader(io.StringIO(read_text(path)), restval="", skipinitialspace=True)
    return {row["video_id"].strip(): row["youtube_id"].strip() for row in rows}


def read_mrhisum(path: Path, file: h5py.File, youtube_ids: dict[str, str]) -> list[Labelled]:
    videos = []
    for key in file:
        names = (youtube_ids[key],) if key in youtube_ids else ()
        video = Labelled(key, f"{path}, {key}", names=names)
        with video.reading():
            scores = checked_scores(_numbers(file, f"{key}/gtscore"), "gtscore")
            shots = first_of_each_shot(_numbers(file, f"{key}/change_points"), len(scores))
            # The published summary stands, since rounding can break the knapsack's ties another way.
            chosen = spans_of(_numbers(file, f"{key}/gt_summary")) if f"{key}/gt_summary" in file else ()
            video.labels = Labels(scores=scores, shots=shots, chosen=tuple(chosen), length=len(scores))
        videos.append(video)
    return videos


def _numbers(file: h5py.File, name: str) -> Array:
    # The file has 32,000 groups, and h5py's high-level objects cost more than the reading.
    dataset = h5py.h5d.open(file.id, name.encode())
    values = np.empty(dataset.shape)
    dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
    return values
