"""A manifest in any of its forms, as videos."""

from pathlib import Path

from sdmvsum_data.errors import UsageError
from sdmvsum_data.records import Video
from sdmvsum_data.sources.csv_manifest import read_csv_manifest
from sdmvsum_data.sources.entries import to_video
from sdmvsum_data.sources.json_manifest import read_json_manifest

READERS = {
    ".csv": read_csv_manifest,
    ".tsv": read_csv_manifest,
    ".json": read_json_manifest,
    ".jsonl": read_json_manifest,
    ".ndjson": read_json_manifest,
}
# Scores for every second of 1,700 hours, with all their digits, take a quarter of this.
MOST_MANIFEST_BYTES = 512 * 2**20


def read_manifest(path: Path, problems: list[str]) -> list[tuple[Video, str]]:
    """Each video with where it was typed, whether or not its file exists. Faults are added to `problems`."""
    size = path.stat().st_size
    if size > MOST_MANIFEST_BYTES:
        raise UsageError(
            f"{path} has {size / 2**20:,.0f} MiB, but the limit is {MOST_MANIFEST_BYTES // 2**20} MiB. "
            "Divide it, and build a dataset from each part."
        )
    folder = path.absolute().parent
    entries = READERS[path.suffix.lower()](path, problems)
    return [(to_video(entry, folder, problems), entry.where) for entry in entries]
