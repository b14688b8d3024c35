"""An embedding of the frame on screen at each second."""

from collections.abc import Iterator, Sequence

import numpy as np

from sdmvsum_data.dataset.schema import PICTURE_LEVELS
from sdmvsum_data.pretrained.batching import Batcher, run_batched
from sdmvsum_data.records import Array
from sdmvsum_data.stages.base import Context, Earlier, Outcomes, Stage, WorkItem, outcomes_of
from sdmvsum_data.stages.store import Result


class FramesStage(Stage):
    name, roles = "frames", ("encoder",)

    def inputs(self, item: WorkItem) -> object:
        return item.footage

    def restore(self, item: WorkItem, earlier: Earlier) -> Result:
        return Result(
            arrays={key: earlier.record.arrays[key] for key in ("video_embeddings", *PICTURE_LEVELS)}
        )

    def compute(self, items: Sequence[WorkItem], context: Context) -> Outcomes:
        from sdmvsum_data.media.frames import FrameRequest
        from sdmvsum_data.pretrained.encoder import FrameEncoder

        encoder = context.load("encoder", FrameEncoder)
        size = context.compute.batch_size(context.settings.encoder.batch_size, cpu=8, gpu=256)
        rows: dict[WorkItem, list[tuple[bool, float, float]]] = {item: [] for item in items}

        def request(item: WorkItem) -> FrameRequest:
            sizes = [encoder.size] * item.num_rows
            return FrameRequest(
                item.video.path,
                range(item.num_rows),
                sizes=sizes,
                crop=encoder.crop,
                resample=encoder.resample,
            )

        def changing(item: WorkItem, pictures: Iterator[Array]) -> Iterator[Array]:
            """Records each row's brightness and motion, and skips pictures that equal the one before."""
            before = None
            for picture in pictures:
                new = before is None or not np.array_equal(picture, before)
                coarse = picture[::4, ::4].astype(np.int16)
                motion = 0 if before is None else np.abs(coarse - before[::4, ::4]).mean()
                rows[item].append((new, coarse.mean() / 255, motion / 255))
                context.reached(item, len(rows[item]))
                before = picture
                if new:
                    yield picture

        def finish(item: WorkItem, embeddings: list[Array]) -> Result:
            new, brightness, motion = np.array(rows.pop(item), np.float32).T
            held = np.stack(embeddings)[np.cumsum(new > 0) - 1]
            return Result(arrays={"video_embeddings": held, "brightness": brightness, "motion": motion})

        decoded = context.decoders.frames((item, request(item)) for item in items)
        videos = ((item, changing(item, pictures)) for item, pictures in decoded)
        return outcomes_of(run_batched(videos, lambda: Batcher(encoder, size)), finish)


def has_same_frames(item: WorkItem, earlier: Earlier) -> bool:
    return np.array_equal(
        item.results["frames"].arrays()["video_embeddings"], earlier.record.arrays["video_embeddings"]
    )
