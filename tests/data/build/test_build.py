"""What a build writes, and what a second one computes."""

import json
import os
import shutil
import tomllib

import h5py
import numpy as np
import pytest

from sdmvsum_data.build.status import show, status
from sdmvsum_data.dataset.validate import validate
from sdmvsum_data.errors import UsageError
from sdmvsum_data.pretrained.encoder import FrameEncoder
from sdmvsum_model.training import train
from tests.building import (
    DEMO,
    build,
    checksums,
    computed,
    distinct_video,
    labelled_videos,
    plan,
    records,
    write_manifest,
)
from tests.videos import write_video


def test_the_paper_path_gives_the_released_layout(tiny, tmp_path, monkeypatch):
    report = build(DEMO / "manifest.jsonl", tmp_path / "out", tiny | {"shard_size": 3})
    assert (report.built, report.cached, report.failed) == (4, 0, ())
    (tmp_path / "out").rename(tmp_path / "moved")
    monkeypatch.chdir("/")
    with h5py.File(tmp_path / "moved/dataset.h5") as file:
        assert list(file) == ["lab", "landing", "morning", "tour"]
        video = {key: np.array(value) for key, value in file["morning"].items()}
    assert video["n_frames"] == 20
    assert video["video_embeddings"].shape == video["aligned_transcripts"].shape == (20, 16)
    assert video["script_embeddings"].shape == (2, 1, 16)
    assert video["transcript_embeddings"].shape == (4, 16)
    assert video["transcript_timestamps"][:, 0] == pytest.approx([0.5, 5.5, 10.5, 15.5], abs=0.35)
    assert [row.nonzero()[0].tolist() for row in video["gtscores"]] == [[0, 1, 2, 3, 4], [10, 11, 12, 13, 14]]
    splits = json.loads((tmp_path / "moved/splits.json").read_text())
    assert splits == {"train": ["morning", "tour"], "val": ["landing"], "test": ["lab"]}
    config = tomllib.loads((tmp_path / "moved/config.toml").read_text())
    assert config["dataset"]["format_version"] == 2
    assert len(config["dataset"]["models"]["speech"]["revision"]) == 40
    assert len(list((tmp_path / "moved/shards").iterdir())) == 2
    # To a random encoder, different footage looks the same.
    assert not [fault for fault in validate(tmp_path / "moved").faults if "same footage" not in fault.problem]


def test_a_second_build_has_nothing_to_do_even_without_the_cache(built, manifest):
    before = (built / "dataset.h5").stat().st_mtime_ns
    shutil.rmtree(built / "cache")
    assert plan(manifest, built).jobs == []
    report = build(manifest, built)
    assert (report.built, report.cached, computed(report)) == (0, 3, {})
    assert status(built).last_run["frames"].cached == 3
    assert (built / "dataset.h5").stat().st_mtime_ns == before


def test_a_new_prompt_redoes_only_scripts_and_their_embeddings(built, manifest):
    before, prompt = records(built), {"scripts.prompt": "what is this?"}
    pending = build(manifest, built, prompt, dry_run=True).pending
    assert {(one.stage, one.reason): list(one.ids) for one in pending} == {
        ("scripts", "scripts.prompt changed"): ["a", "b", "c"],
        ("script_embeddings", "if scripts gives a new result"): ["a", "b", "c"],
    }
    assert computed(build(manifest, built, prompt)) == {"scripts": 3, "script_embeddings": 3}
    assert records(built)["a"].details.scripts != before["a"].details.scripts
    assert computed(build(manifest, built)) == {}, "the dataset keeps its settings"


def test_a_large_dry_run_is_spread_over_processes(built, manifest, monkeypatch):
    changes = {"scripts.prompt": "what is this?", "shard_size": 1}
    expected = build(manifest, built, changes, dry_run=True).pending
    monkeypatch.setattr("sdmvsum_data.build.explain.MANY_VIDEOS", 0)
    monkeypatch.setattr("sdmvsum_data.parallel.cores", lambda: 2)
    assert len(expected) == 2 and build(manifest, built, changes, dry_run=True).pending == expected


def test_a_replaced_file_redoes_only_that_video(built, manifest):
    before = checksums(built)
    distinct_video(manifest.parent / "c.mp4", 9)
    report = build(manifest, built)
    assert (report.built, report.cached, max(computed(report).values())) == (1, 2, 1)
    assert [name for name, checksum in checksums(built).items() if checksum != before[name]] == ["c"]


def test_moving_or_touching_redoes_nothing(built, manifest, tmp_path):
    moved = built.rename(tmp_path / "elsewhere")
    videos = manifest.parent.rename(tmp_path / "other videos")
    shutil.rmtree(moved / "cache")
    assert computed(build(videos / manifest.name, moved)) == {}
    os.utime(videos / "a.mp4", (1, 1))
    assert computed(build(videos / manifest.name, moved)) == {"probe": 1}
    assert computed(build(videos / manifest.name, moved)) == {}


def test_added_videos_move_no_others(built, manifest):
    splits, first = json.loads((built / "splits.json").read_text()), sorted((built / "shards").iterdir())[0]
    before, written = checksums(built), first.stat().st_mtime_ns
    shutil.rmtree(built / "cache")
    distinct_video(manifest.parent / "0.mp4", 7)
    build(write_manifest(manifest.parent, {"video": "0.mp4", "summaries": [[[1, 2]]]}), built)
    assert checksums(built).items() > before.items()
    assert first.stat().st_mtime_ns == written
    now = json.loads((built / "splits.json").read_text())
    assert {name: [video for video in ids if video != "0"] for name, ids in now.items()} == splits


def test_extras_compute_only_their_own_stages(built, manifest):
    assert set(computed(build(manifest, built, extras=["audio"]))) == {"audio"}
    assert set(computed(build(manifest, built, extras=["captions"]))) == {"captions", "caption_embeddings"}
    record = records(built)["a"]
    assert record.arrays["audio_features"].shape == (8, 16)
    assert not record.arrays["audio_features"].any()
    times = record.arrays["caption_timestamps"]
    assert (times[0, 0], times[-1, 1], len(record.arrays["caption_embeddings"])) == (0, 8, len(times))


def test_audio_features_lie_where_the_sound_does(tiny, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 16_000 * 20)
    write_video(tmp_path / "a.mkv", 45, fps=1, sound=[(17, noise)], sound_codec="pcm_f32le")
    build(tmp_path / "a.mkv", tmp_path / "out", tiny, extras=["audio"], skip=["transcripts"])
    features = records(tmp_path / "out")["a"].arrays["audio_features"]
    assert features.any(axis=1).nonzero()[0].tolist() == list(range(17, 37))


def test_skipped_parts_are_absent_until_a_build_asks_for_them(tiny, tmp_path):
    manifest = labelled_videos(tmp_path / "videos", "a")
    build(manifest, tmp_path / "out", tiny | {"scripts.model": "./none"}, skip=["scripts", "transcripts"])
    assert not {"script_embeddings", "aligned_transcripts"} & records(tmp_path / "out")["a"].arrays.keys()
    assert "frames" not in computed(build(manifest, tmp_path / "out", tiny))
    assert {"script_embeddings", "aligned_transcripts"} <= records(tmp_path / "out")["a"].arrays.keys()


def test_users_scripts_stand_beside_the_vlms(tiny, tmp_path):
    distinct_video(tmp_path / "a.mp4", 0)
    entry = {"video": "a.mp4", "summaries": [[[0, 1]], [[2, 3]]], "scripts": [None, "Bars. More bars."]}
    build(write_manifest(tmp_path, entry), tmp_path / "out", tiny)
    record = records(tmp_path / "out")["a"]
    assert [script.author for script in record.details.scripts] == ["model", "user"]
    assert record.arrays["script_embeddings"].any(axis=2).tolist() == [[True, False], [True, True]]


def test_unlabelled_and_missing_videos_are_listed_and_left_out_of_the_splits(tiny, tmp_path, capsys):
    distinct_video(tmp_path / "a.mp4", 0)
    manifest = write_manifest(tmp_path, {"video": "a.mp4"}, {"video": "gone.mp4", "summaries": [[[0, 1]]]})
    build(manifest, tmp_path / "out", tiny | {"scripts.model": "./not needed"})
    assert "no labels: a." in capsys.readouterr().err
    found = status(tmp_path / "out")
    assert (found.complete, found.unlabelled, found.missing, sum(found.splits.values())) == (
        1,
        ("a",),
        ("gone",),
        0,
    )


def test_a_bad_video_is_recorded_while_the_rest_go_on(tiny, tmp_path, monkeypatch):
    manifest = labelled_videos(tmp_path / "videos", "abcd")
    (manifest.parent / "a.mp4").write_text("<html>")
    write_video(manifest.parent / "c.mp4", 8, picture=lambda _: np.zeros((64, 128, 3), np.uint8))
    encode = FrameEncoder.__call__

    def fails_on_black(self, pictures):
        if any(not picture.any() for picture in pictures):
            raise ZeroDivisionError("black")
        return encode(self, pictures)

    monkeypatch.setattr(FrameEncoder, "__call__", fails_on_black)
    build(manifest, tmp_path / "out", tiny)
    page, black = status(tmp_path / "out").failed
    assert (page.id, page.stage, "a.mp4: the file is a web page" in page.error) == ("a", "probe", True)
    assert (black.id, black.stage, "ZeroDivisionError" in black.error) == ("c", "frames", True)
    assert list(records(tmp_path / "out")) == ["b", "d"]
    with pytest.raises(UsageError, match="web page"):
        show(tmp_path / "out", "a")


def test_all_spans_past_the_end_are_listed_before_any_model_is_needed(tmp_path):
    labelled_videos(tmp_path, "ab")
    entries = (
        {"video": f"{name}.mp4", "summaries": [[[0, 1], [5, end]]]} for name, end in (("a", 60), ("b", 70))
    )
    with pytest.raises(UsageError, match=r"(?s)line 1.*\[5, 60\].*8\.0 s.*line 2.*\[5, 70\]"):
        build(write_manifest(tmp_path, *entries), tmp_path / "out", {"encoder.model": "./none"})


def test_ids_stay_as_typed_and_inside_the_dataset(tiny, tmp_path):
    distinct_video(tmp_path / "videos/a.mp4", 0)
    ids = ["007", "-x", "..", "a b.c", "café [red]", "{x}"]
    manifest = write_manifest(tmp_path / "videos", *({"video": "a.mp4", "id": name} for name in ids))
    build(manifest, tmp_path / "out", tiny, skip=["transcripts"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "videos"]
    with h5py.File(tmp_path / "out/dataset.h5") as file:
        assert {name: file[name]["n_frames"][()] for name in file} == dict.fromkeys(ids, 8)


def test_training_fills_a_split_that_the_hash_left_empty_but_not_one_that_the_user_did(
    built, manifest, tmp_path
):
    small = {"network.encoder_layers": 1, "network.decoder_layers": 0}
    assert 0 in status(built).splits.values()
    train(built, tmp_path / "run", epochs=1, settings=small)
    assert list(map(len, json.loads((tmp_path / "run/splits.json").read_text()).values())) == [1, 1, 1]
    (tmp_path / "splits.json").write_text('{"train": ["a", "b", "c"]}')
    build(manifest, built, splits=tmp_path / "splits.json")
    with pytest.raises(UsageError, match="is empty"):
        train(built, tmp_path / "other", epochs=1, settings=small)


def test_automatic_summaries_differ_and_are_marked(tiny, tmp_path):
    build(DEMO / "videos/tour.mp4", tmp_path / "out", tiny, auto_summaries=3, skip=["transcripts"])
    shown = show(tmp_path / "out", "tour")
    assert len({tuple(rows) for rows in shown["summaries"]}) == len(shown["scripts"]) == 3
    assert shown["labelled_by"] == "model"
    assert "model-labelled" in (tmp_path / "out/README.md").read_text()
