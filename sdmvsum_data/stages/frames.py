"""An embedding of the frame on screen at each second."""

from collections.abc import Iterator, Sequence

import numpy as np

from sdmvsum_data.batching import Batcher, across
from sdmvsum_data.records import Array
from sdmvsum_data.stages.base import Context, Item, Outcomes, Stage, each
from sdmvsum_data.store import Result


class FramesStage(Stage):
    name, tables = "frames", ("encoder",)

    def inputs(self, item: Item) -> object:
        return item.footage

    def compute(self, items: Sequence[Item], context: Context) -> Outcomes:
        from sdmvsum_data.media.frames import FrameRequest
        from sdmvsum_data.models.encoder import FrameEncoder

        encoder = context.load("encoder", FrameEncoder)
        size = context.compute.batch_size(context.settings.encoder.batch_size, cpu=16, gpu=256)
        rows: dict[Item, list[tuple[bool, float, float]]] = {item: [] for item in items}

        def request(item: Item) -> FrameRequest:
            sizes = [encoder.size] * item.num_rows
            return FrameRequest(
                item.video.path,
                range(item.num_rows),
                sizes=sizes,
                crop=encoder.crop,
                resample=encoder.resample,
            )

        def changing(item: Item, pictures: Iterator[Array]) -> Iterator[Array]:
            """Notes each row's brightness and motion. A held picture is passed on only once."""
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

        def finish(item: Item, embeddings: list[Array]) -> Result:
            new, brightness, motion = np.array(rows.pop(item), np.float32).T
            held = np.stack(embeddings)[np.cumsum(new > 0) - 1]
            return Result(arrays={"video_embeddings": held, "brightness": brightness, "motion": motion})

        decoded = context.decoders.frames((item, request(item)) for item in items)
        videos = ((item, changing(item, pictures)) for item, pictures in decoded)
        return each(across(videos, lambda: Batcher(encoder, size)), finish)
