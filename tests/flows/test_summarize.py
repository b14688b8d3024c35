import json

import av
import numpy as np
import pytest

from sdmvsum_data.errors import UsageError
from sdmvsum_data.media.cut import write_cut
from sdmvsum_data.media.probe import ProbeRequest, probe
from sdmvsum_model.summarize import choose, summarize
from sdmvsum_model.training import train
from tests.building import DEMO, build, command
from tests.tiny_models import save_clip
from tests.videos import RATE, load_sound, read_clock, write_video

TOUR = DEMO / "videos/tour.mp4"


@pytest.mark.parametrize(("name", "offset"), [("a.mp4", 0), ("a.ts", 30)])
def test_the_cut_has_picture_and_sound_in_sync(tmp_path, name, offset):
    # The sound starts at second 2, and second k sounds at 200 + 50 k Hz.
    tones = np.concatenate(
        [0.5 * np.sin(2 * np.pi * (200 + 50 * k) * np.arange(RATE) / RATE) for k in range(2, 25)]
    )
    video = write_video(tmp_path / name, 27, fps=25, offset=offset, sound=[(2, tones)])
    write_cut(
        video, list(probe(ProbeRequest(video, 1, 10**6)))[-1], [(1, 3), (9, 11), (24, 26)], tmp_path / "s.mp4"
    )
    with av.open(tmp_path / "s.mp4") as file:
        clocks = [read_clock(frame.to_ndarray(format="rgb24")) for frame in file.decode(video=0)]
    seconds = [1, 2, 9, 10, 24, 25]
    assert clocks == [100 * second + 4 * frame for second in seconds for frame in range(25)]
    sound = load_sound(tmp_path / "s.mp4")
    assert len(sound) / RATE == pytest.approx(6, abs=0.05)
    for position, second in enumerate(seconds):
        for part in (0.05, 0.85):
            piece = sound[round((position + part) * RATE) :][: RATE // 10]
            pitch = 10 * np.abs(np.fft.rfft(piece)).argmax() if piece.std() > 0.1 else None
            assert pitch == (200 + 50 * second if 2 <= second < 25 else None)


def test_shots_longer_than_the_budget_still_give_a_summary():
    scores = np.where(np.arange(100) // 10 == 6, 0.9, 0.1)
    chosen = choose(scores, [0], 15)
    assert 12 <= chosen.sum() <= 15
    assert chosen[60:70].all()
    assert choose(np.array([0.2, 0.7, 0.1]), [0], 1).tolist() == [False, True, False]


def test_without_a_checkpoint_the_script_finds_its_scene(tmp_path):
    script = ["--script", "A cat looks at the camera.", "--budget", "5s"]
    result = command("summarize", TOUR, *script, "--out", tmp_path / "s.mp4", "--profile", "small", "--json")
    assert "No --checkpoint" in result.stderr
    summary = json.loads(result.stdout)
    assert (summary["segments"], len(summary["scores"])) == ([[15, 20]], 30)
    with av.open(tmp_path / "s.mp4") as file:
        assert (file.duration / av.time_base, len(file.streams.audio)) == (pytest.approx(5, abs=0.1), 1)


@pytest.mark.parametrize(("model", "script"), [("sd-mvsum", "A cat."), ("mfst", None)])
def test_a_checkpoint_brings_its_own_stages_and_refuses_another_encoder(tiny, tmp_path, model, script):
    build(DEMO / "manifest.jsonl", tmp_path / "data", tiny, extras=["captions", "audio"])
    small = {"network.encoder_layers": 1, "network.decoder_layers": 1}
    train(tmp_path / "data", tmp_path / "run", model=model, epochs=1, settings=small)
    checkpoint = tmp_path / "run/best.safetensors"
    summary = summarize(TOUR, tmp_path / "s.mp4", script, checkpoint=checkpoint)
    assert (summary.scorer, sum(end - start for start, end in summary.segments) in (3, 4)) == (model, True)
    other = {"encoder.model": str(save_clip(tmp_path / "clip", seed=1))}
    with pytest.raises(UsageError, match="trained on embeddings from"):
        summarize(TOUR, tmp_path / "s.mp4", script, checkpoint=checkpoint, settings=other)


def test_mistakes_are_refused_before_any_work(tmp_path):
    video = write_video(tmp_path / "a.mp4")
    with pytest.raises(UsageError, match="other than the video itself"):
        summarize(video, video, "A cat.")
    with pytest.raises(UsageError, match="such as 30s"):
        summarize(video, tmp_path / "s.mp4", "A cat.", budget="15")
    with pytest.raises(UsageError, match="--script"):
        summarize(video, tmp_path / "s.mp4", " ")
