import shutil

import pytest

from tests.building import build, labelled_videos


@pytest.fixture(scope="session")
def first_build(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    assert not build(labelled_videos(folder / "videos"), folder / "dataset", tiny | {"shard_size": 2}).failed
    return folder


@pytest.fixture
def built(first_build, tmp_path):
    """A dataset of the videos a and b in one shard and c in another, beside its `videos` folder."""
    folder = shutil.copytree(first_build, tmp_path / "copy")
    build(folder / "videos/manifest.jsonl", folder / "dataset")
    return folder / "dataset"


@pytest.fixture
def manifest(built):
    return built.parent / "videos/manifest.jsonl"
