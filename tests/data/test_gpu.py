"""Every stage on a GPU, through the command, against the same build on the processor."""

import numpy as np
import pytest
import torch

from sdmvsum_data.dataset.wer import word_error_rate
from tests.building import DEMO, as_options, command, records, write_manifest
from tests.videos import write_video

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

TEXT_EMBEDDINGS = ("transcript_embeddings", "script_embeddings", "caption_embeddings")


def in_english(details):
    return " ".join(sentence.english for sentence in details.transcript)


@pytest.fixture(scope="module")
def built_with(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("devices")
    write_video(folder / "german.mp4", 6)
    (folder / "german.srt").write_text("1\n00:00:01,000 --> 00:00:04,000\nGift. Guten Morgen.\n")
    summaries = [[[0, 3]], [[1, 2], [4, 6]]]
    manifest = write_manifest(
        folder,
        {"video": "german.mp4", "summaries": summaries, "subtitles": "german.srt", "language": "de"},
        *(
            {"video": str(DEMO / f"videos/{name}.mp4"), "summaries": summaries}
            for name in ("morning", "tour")
        ),
    )

    def built_with(**settings):
        out = tmp_path_factory.mktemp("dataset")
        options = as_options(tiny | {"extras": "captions,audio"} | settings)
        result = command("build", manifest, "--out", out, *options)
        assert result.returncode == 0, result.stderr
        return records(out)

    return built_with


@pytest.fixture(scope="module")
def expected(built_with):
    built = built_with(device="cpu")
    assert "green eyes" in in_english(built["morning"].details)
    assert in_english(built["german"].details) == "Poison. Good morning."
    return built


@pytest.mark.parametrize(
    "settings",
    [
        {"device": "auto", "precision": "auto"},
        {"device": "cuda:0,cuda:0", "precision": "float32", "shard_size": 2},
    ],
    ids=["half precision", "float32 in two processes"],
)
def test_a_gpu_builds_what_the_processor_does(built_with, expected, settings):
    exact = settings["precision"] == "float32"
    built = built_with(**settings)
    assert built.keys() == expected.keys()
    for name, record in built.items():
        for key in ("video_embeddings", "audio_features", *(TEXT_EMBEDDINGS if exact else ())):
            array, other = record.arrays[key], expected[name].arrays[key]
            assert np.linalg.norm(array - other) <= (1e-4 if exact else 1e-2) * np.linalg.norm(other), key
        ours, theirs = record.details, expected[name].details
        assert word_error_rate(in_english(theirs), in_english(ours)) <= (0 if exact else 0.1)
        assert ours.transcript[0].start == pytest.approx(theirs.transcript[0].start, abs=0.1)
        assert ours.transcript[-1].end == pytest.approx(theirs.transcript[-1].end, abs=0.1)
        # In half precision near ties fall either way, and the toy VLM has many.
        if exact:
            assert (ours.scripts, ours.captions) == (theirs.scripts, theirs.captions)
