"""Writing the static report's folder."""

import json
import os
from contextlib import closing
from importlib import resources
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from sdmvsum_data.console import abbreviate, progress_bar, say
from sdmvsum_data.errors import UsageError, VideoError
from sdmvsum_data.files import is_vacant, whole_folder, write_whole
from sdmvsum_data.media.decoders import Decoders
from sdmvsum_data.media.frames import FrameRequest
from sdmvsum_data.parallel import for_each
from sdmvsum_data.report.filmstrip import TILE_HEIGHT, tile_sheet
from sdmvsum_data.report.flags import Flag
from sdmvsum_data.report.lanes import pictured_rows
from sdmvsum_data.report.predictions import Score, predictions_of
from sdmvsum_data.report.rendering import (
    ASSETS,
    FlagOrder,
    Media,
    neighbours,
    overview_page,
    page_name,
    video_page,
)
from sdmvsum_data.report.source import ReportSource
from sdmvsum_data.report.survey import Survey, survey

FILMSTRIPS = 100
MARKER, PAGES = ".sdmvsum-report", "videos"


class Report(NamedTuple):
    overview: Path  # index.html
    videos: int
    flags: list[Flag]  # worst first
    unreadable: dict[str, str]  # damaged videos, which have no page, and why


def write_report(
    path: str | Path,
    out: str | Path,
    *,
    score: Score | None = None,
    filmstrips: int = FILMSTRIPS,
    splits: str | Path | None = None,
) -> Report:
    """Write the pages for a dataset folder or `.h5` file into a new folder, or over an earlier report.

    Frames are stored for `filmstrips` videos, the worst flagged first. The browser draws the other videos'.
    """
    out = Path(out).resolve()
    if not is_vacant(out) and not (out / MARKER).is_file():
        raise UsageError(f"{out} exists and is not an earlier report. Choose a new or empty folder.")
    with closing(ReportSource(path, splits)) as source:
        found = survey(source)
        write_whole(out / MARKER, "")
        with whole_folder(out / PAGES, replace=True) as folder:
            tiles = _write_filmstrips(source, found, folder, filmstrips)
            _write_pages(source, found, folder, tiles, score)
        for name in ASSETS:
            write_whole(out / name, (resources.files(__package__) / "pages" / name).read_bytes())
        flags = found.flags()
        write_whole(out / "flags.json", json.dumps([flag.model_dump() for flag in flags], indent=1))
        write_whole(out / "index.html", overview_page(source, found))
    return Report(out / "index.html", len(found.videos), flags, found.unreadable)


def _write_filmstrips(source: ReportSource, found: Survey, folder: Path, most: int) -> dict[str, list[int]]:
    """Returns the seconds that each video's sheet shows."""

    def worst_first(video_id: str) -> float:
        return min((-flag.severity for flag in found.videos[video_id].flags), default=1)

    files = {video_id: file for video_id in found.videos if (file := source.path_of(video_id))}
    if source.catalog and (absent := [video_id for video_id in found.videos if video_id not in files]):
        say(f"No pictures, since the video file is gone or has changed: {abbreviate(absent)}.")
    rows = {i: pictured_rows(source.dataset[i]) for i in sorted(files, key=worst_first)[:most]}
    if not rows:
        return {}
    requests = [(i, FrameRequest(files[i], rows[i], height=TILE_HEIGHT)) for i in rows]
    with Decoders(source.decode) as pool, progress_bar("Drawing filmstrips", len(rows), "videos") as advance:
        for video_id, frames in pool.frames(requests):
            try:
                (folder / f"{page_name(video_id)}.jpg").write_bytes(tile_sheet(frames))
            except VideoError as error:
                say(f"No filmstrip for {video_id}: {error}")
                del rows[video_id]
            advance()
    return rows


def _write_pages(
    source: ReportSource, found: Survey, folder: Path, tiles: dict[str, list[int]], score: Score | None
) -> None:
    ids = list(found.videos)
    position = {video_id: position for position, video_id in enumerate(ids)}
    order = FlagOrder({video_id: row.flags for video_id, row in found.videos.items()})

    def write(video_id: str) -> None:
        record, name = source.dataset[video_id], page_name(video_id)
        media = Media(sheet=f"{name}.jpg", rows=tiles.get(video_id, ()))
        if file := source.file_of(record):
            # The relative address survives moving the report with the videos, the absolute one moving it
            # alone. `folder` is a temporary one beside the pages' final folder, so it is equally deep.
            relative = quote(os.fsencode(os.path.relpath(file.path, folder)))
            media = media._replace(playback=file.playback, sources=[relative, file.path.as_uri()])
        page = video_page(
            source,
            record,
            found.videos[video_id],
            media,
            predictions_of(record, score),
            videos=neighbours(ids, position[video_id]),
            flagged=order.around(video_id),
        )
        (folder / f"{name}.html").write_bytes(page.encode())

    # A scorer's torch threads or GPU would not survive a fork.
    list(for_each("Writing pages", write, ids, may_fork=score is None))
