"""Generated labels for any videos: ten summaries for every other video, and one for the rest."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np

from sdmvsum_data.media.container import read_timeline
from sdmvsum_data.selection import budget
from sdmvsum_data.timeline import spans_of


def summaries(length: int, count: int, seed: int) -> np.ndarray:
    """[count, length] of bool. They share a liking for some 3 s parts, each with as much taste of its own."""
    rng, parts = np.random.default_rng(seed), -(-length // 3)
    liking = np.repeat(rng.normal(size=parts) + 1.2 * rng.normal(size=(count, parts)), 3, axis=1)[:, :length]
    ranks = np.argsort(np.argsort(-liking, axis=1, kind="stable"), axis=1)
    return ranks < max(1, budget(length))


def write_manifest(videos: list[Path], path: Path) -> str:
    """Gives a description of the work."""
    lengths = [read_timeline(video).num_rows for video in videos]
    labels = [summaries(length, 1 if seed % 2 else 10, seed) for seed, length in enumerate(lengths)]
    lines = (
        json.dumps({"video": str(video), "summaries": [spans_of(rows) for rows in chosen]}) + "\n"
        for video, chosen in zip(videos, labels, strict=True)
    )
    path.write_text("".join(lines))
    overlap = np.mean([(a & b).sum() / a.sum() for chosen in labels for a, b in combinations(chosen, 2)])
    return (
        f"{len(videos)} videos, {sum(lengths)} s, {sum(map(len, labels))} summaries; "
        f"two summaries of a video share {overlap:.0%} of their frames"
    )
