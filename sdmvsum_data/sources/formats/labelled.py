"""What every reader gives for a video."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from sdmvsum_data.records import Array, Labels, Split


@dataclass
class Labelled:
    id: str
    where: str  # the file, and the place in it
    labels: Labels = field(default_factory=Labels)
    names: tuple[str, ...] = ()  # other names that its video file may have
    split: Split | None = None
    numbered: str | None = None  # its video_<k> in eccv16 files and their split files
    # A fault stops a build only if the video is there: nobody can repair a published file's other rows.
    fault: str | None = None

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Record what goes wrong in the block as this video's fault."""
        try:
            yield
        except KeyError as error:
            self.fault = f"{self.where}: a part is missing: {error}"
        except (ValueError, TypeError, IndexError, ArithmeticError) as error:
            self.fault = f"{self.where}: {error}"


def checked_scores(values: Array, name: str) -> tuple[float, ...]:
    if values.ndim != 1 or not values.size:
        raise ValueError(f"{name} has the shape {values.shape}, not one score after another")
    finite = np.isfinite(values)
    if not finite.all():
        raise ValueError(f"{name}[{finite.argmin()}] is {values[finite.argmin()]}")
    return tuple(values.tolist())


def first_of_each_shot(change_points: Array, length: int) -> tuple[int, ...]:
    if change_points.ndim != 2 or change_points.shape[1] != 2 or not change_points.size:
        raise ValueError(f"change_points has the shape {change_points.shape}, not [shots, 2]")
    starts = [int(start) for start in change_points[:, 0].tolist()]
    if starts[0] != 0 or starts[-1] >= length or starts != sorted(starts):
        raise ValueError(f"its shots must start in order from 0 and below {length}, not at {starts!r:.80}")
    return tuple(dict.fromkeys(starts))
