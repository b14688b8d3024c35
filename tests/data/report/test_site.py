import os

import h5py
import pytest

from sdmvsum_data import parallel
from sdmvsum_data.report.site import page_name, write_report
from tests.data.dataset.generated import CONFIG, changed, make_dataset, make_record
from tests.videos import write_video


def test_only_an_earlier_report_is_replaced(tmp_path, run):
    first, second = (make_dataset(tmp_path / name, [make_record(name)]) for name in ("first", "second"))
    assert run("report", first, "--out", second).status == 2
    assert not (second / "index.html").exists()
    assert run("report", first, "--out", tmp_path / "out").status == 0
    (tmp_path / "out/notes.txt").write_text("mine")
    assert run("report", second, "--out", tmp_path / "out").out.strip() == str(tmp_path / "out/index.html")
    assert [path.stem for path in (tmp_path / "out/videos").iterdir()] == [page_name("second")]
    assert (tmp_path / "out/notes.txt").read_text() == "mine"


def test_damaged_videos_are_listed_and_the_rest_shown(tmp_path, run):
    records = [make_record("a"), changed(make_record("b"), video_embeddings=None), make_record("c")]
    dataset = make_dataset(tmp_path / "d", records)
    with h5py.File(dataset / "shards/0.h5", "r+") as file:
        del file["c"]
    result = run("report", dataset, "--out", tmp_path / "out")
    assert (result.status, "`sdmvsum validate`): b, c." in result.err) == (1, True)
    assert [path.stem for path in (tmp_path / "out/videos").iterdir()] == [page_name("a")]


def test_several_processes_write_the_same_pages_as_one(tmp_path, monkeypatch):
    records = [make_record(f"v{k}", rows=15 + k, dropped_speech=((0, 1),) * (k % 2)) for k in range(9)]
    dataset = make_dataset(tmp_path / "d", [*records, changed(make_record("bad"), video_embeddings=None)])
    write_report(dataset, tmp_path / "one")
    monkeypatch.setattr(parallel, "CHUNK", 2)
    monkeypatch.setattr(parallel, "cores", lambda: 3)
    assert os.getpid() not in list(parallel.for_each("", lambda _: os.getpid(), "abcdef"))
    write_report(dataset, tmp_path / "three")
    one, three = (
        {path.name: path.read_bytes() for path in (tmp_path / name).rglob("*.*")} for name in ("one", "three")
    )
    assert one == three
    assert page_name("v8") + ".html" in three


def test_filmstrips_go_to_the_worst_videos_and_never_show_another_file(tmp_path):
    files = {name: write_video(tmp_path / f"{name}.mp4", 40, fps=1) for name in ("a", "flagged", "replaced")}
    files["broken"] = tmp_path / "broken.mp4"
    files["broken"].write_text("<html>")
    records = [make_record(name, dropped_speech=() if name == "a" else ((0, 1),)) for name in files]
    dataset = make_dataset(tmp_path / "d", records, files=files)
    write_video(files["replaced"], 3)
    write_report(dataset, tmp_path / "out", filmstrips=2)
    assert [path.stem for path in (tmp_path / "out/videos").glob("*.jpg")] == [page_name("flagged")]
    assert "<video" not in (tmp_path / "out/videos" / f"{page_name('replaced')}.html").read_text()


@pytest.mark.parametrize(("width", "status"), [(64, 0), (32, 2)])
def test_a_checkpoint_adds_its_scores(tmp_path, run, width, status):
    from sdmvsum_model.checkpoints import CheckpointMetadata, save
    from sdmvsum_model.networks import Architecture, build_network
    from sdmvsum_model.networks.sdmvsum import SDMVSumSettings

    tiny = SDMVSumSettings(width=16, encoder_layers=1, decoder_layers=1, feedforward=16)
    architecture = Architecture(network=tiny, embedding_width=width)
    checkpoint = tmp_path / "best.safetensors"
    save(
        checkpoint,
        build_network(architecture).state_dict(),
        CheckpointMetadata(architecture=architecture, config=CONFIG),
    )
    dataset = make_dataset(tmp_path / "d", [make_record("a"), make_record("bare", summaries=0)])
    assert run("report", dataset, "--out", tmp_path / "out", "--checkpoint", checkpoint).status == status
    lanes = {
        path.stem: path.read_text().count("lane predicted") for path in tmp_path.glob("out/videos/*.html")
    }
    assert lanes == ({} if status else {page_name("a"): 2, page_name("bare"): 0})
