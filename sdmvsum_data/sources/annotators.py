"""Labels per annotator and original frame, as TVSum and SumMe have them, brought onto rows."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from sdmvsum_data.errors import VideoError
from sdmvsum_data.records import Annotators, Array, Labels
from sdmvsum_data.selection import frame_shots

_SLACK_SECONDS = 2
# TVSum has seven million ratings. Sharing six float objects among them saves 170 MB.
_LEVELS = np.array([float(level) for level in range(6)], object)


def annotated(
    protocol: Literal["tvsum", "summe"], ratings: Array, *, fps: float | None = None, chosen: bool = False
) -> Labels:
    """Labels from [users, frames]. Without `fps` they have no rows until `on_timeline` gives them some."""
    if ratings.ndim != 2 or not ratings.size:
        raise ValueError(f"its labels have the shape {ratings.shape}, not [users, frames]")
    allowed = (1, 2, 3, 4, 5) if protocol == "tvsum" and not chosen else (0, 1)
    if (odd := ~np.isin(ratings, allowed)).any():
        user, frame = np.argwhere(odd)[0]
        raise ValueError(f"user {user + 1} gives frame {frame} {ratings[user, frame]}, not one of {allowed}")
    scores = tuple(map(tuple, _LEVELS[ratings.astype(int)].tolist()))
    labels = Labels(annotators=Annotators(protocol=protocol, scores=scores, picks=(), chosen=chosen))
    if fps is None:
        return labels
    if not 0.1 <= fps <= 1000:
        raise ValueError(f"its frame rate is {fps}")
    length = math.ceil(ratings.shape[1] / fps - 1e-6)
    return _at(labels, _picks(length, fps, ratings.shape[1])).model_copy(update={"length": length})


def on_timeline(labels: Labels, num_rows: int, num_frames: int, fps: float) -> Labels:
    """The labels with a score from 0 to 1 and an original frame for each of a video's rows.

    Labels that state their own length are matched by time, so a copy at another frame rate serves.
    The others are matched frame by frame, and must have the video's frames to within two seconds.
    """
    if labels.annotators is None:
        return labels
    picks, labelled = labels.annotators.picks, len(labels.annotators.scores[0])
    if labels.length is not None and picks:
        if abs(labels.length - num_rows) > _SLACK_SECONDS:
            raise VideoError(f"Its labels cover {labels.length} seconds, but the video has {num_rows}.")
        return _at(labels, np.array(picks)[np.minimum(np.arange(num_rows), len(picks) - 1)])
    if abs(labelled - num_frames) > _SLACK_SECONDS * fps:
        raise VideoError(
            f"Its labels cover {labelled} frames, but the video has {num_frames} at {fps:.4g} fps. "
            "It is another cut, or has another frame rate; the .mat labels fit any frame rate."
        )
    return _at(labels, _picks(num_rows, fps, labelled))


def annotator_arrays(annotators: Annotators, shots: Sequence[int]) -> dict[str, Array]:
    """A record's arrays at the original frame rate. `shots`, by their first rows, serve if it has none."""
    ratings, picks = np.array(annotators.scores, np.float32), np.array(annotators.picks)
    starts = np.unique(annotators.shots or picks[list(shots)])
    rated = annotators.protocol == "tvsum" and not annotators.chosen
    return {
        "n_frames": np.array([ratings.shape[1]]),
        "user_scores" if rated else "user_summary": ratings,
        "picks": picks,
        "frame_shots": frame_shots(starts, ratings.shape[1]),
    }


def _picks(num_rows: int, fps: float, num_frames: int) -> Array:
    """The frame on screen at each second."""
    return np.array([min(math.floor(row * fps + 1e-6), num_frames - 1) for row in range(num_rows)], int)


def _at(labels: Labels, picks: Array) -> Labels:
    annotators = labels.annotators
    assert annotators
    frames = picks.tolist()
    if labels.scores:
        # Scores at other frames, such as every 15th in eccv16 files. Each holds until the next.
        scores = np.array(labels.scores)[np.maximum(np.searchsorted(annotators.picks, picks, "right") - 1, 0)]
    else:
        scores = np.mean([[user[frame] for frame in frames] for user in annotators.scores], axis=0)
        if annotators.protocol == "tvsum" and not annotators.chosen:
            scores = (scores - 1) / 4
    first_rows = np.unique(np.searchsorted(picks, annotators.shots)).tolist()
    return labels.model_copy(
        update={
            "scores": tuple(scores.tolist()),
            "shots": tuple(row for row in first_rows if row < len(picks)) or labels.shots,
            "annotators": annotators.model_copy(update={"picks": tuple(frames)}),
        }
    )
