import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

from sdmvsum_data.dataset.schema import Record
from sdmvsum_model.checkpoints import CheckpointMetadata
from sdmvsum_model.networks import Architecture, build_network
from sdmvsum_model.networks.sdmatch import _convolved
from sdmvsum_model.networks.spans import LONGEST_SPAN, SpanPooling
from sdmvsum_model.scoring import load_scorer
from sdmvsum_model.scoring.network import NetworkScorer
from sdmvsum_model.training import train
from tests.model import planted


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = planted.dataset(tmp_path_factory.mktemp("match"), 20)
    train(folder, folder / "run", model="sd-match", epochs=2)
    return load_scorer(folder / "run/last.safetensors")


def video(seed=0, **options):
    return Record("v", planted.scripted_video(np.random.default_rng(seed), **options))


def test_untrained_it_ranks_seconds_as_similarity_does():
    architecture = Architecture(model="sd-match", embedding_width=planted.WIDTH)
    scorer = NetworkScorer(build_network(architecture), CheckpointMetadata(architecture=architecture))
    for own, expected in zip(scorer.score(video()), load_scorer(None).score(video()), strict=True):
        assert spearmanr(own, expected)[0] > 0.9999


def test_scores_do_not_depend_on_the_rest_of_the_batch(trained):
    short, long = video(1, run=1), video(2, run=2)
    del short.arrays["aligned_transcripts"]
    for together, one in zip(trained.score_all([short, long]), (short, long), strict=True):
        np.testing.assert_allclose(together, trained.score(one), atol=1e-5)


@pytest.mark.parametrize("rows", [1, 2, 33, 10_800])
def test_any_length_a_still_picture_and_an_empty_script_give_finite_scores(trained, rows):
    scripts = video().arrays["script_embeddings"] * np.float32([1, 0, 1])[:, None, None]
    frames = np.ones((rows, planted.WIDTH), np.float32)
    scores = trained.score(Record("v", {"video_embeddings": frames, "script_embeddings": scripts}))
    assert scores.shape == (3, rows) and np.isfinite(scores).all()


def test_it_trains_on_scores_without_transcripts_at_another_width(tmp_path):
    def make(rng):
        arrays = planted.with_scores(planted.scripted_video(rng, width=24, run=2))
        return {key: array for key, array in arrays.items() if key != "aligned_transcripts"}

    result = train(planted.dataset(tmp_path, 30, make), tmp_path / "run", model="sd-match")
    assert result["protocol"] == "scores" and result["f1"] > 2 * result["baselines"]["random"]["f1"]


@pytest.mark.parametrize("rows", [1, 3, 20])
def test_its_convolution_equals_torchs(rows):
    torch.manual_seed(0)
    layer, hidden = torch.nn.Conv1d(6, 6, 3, padding=4, dilation=4), torch.randn(rows, 2, 6)
    torch.testing.assert_close(_convolved(layer, hidden), layer(hidden.permute(1, 2, 0)).permute(2, 0, 1))


def test_span_pooling_equals_the_sum_over_every_span():
    torch.manual_seed(0)
    inside, starts, ends = torch.randn(3, 1, 40)
    spans = [(a, b) for a in range(40) for b in range(a + 1, min(40, a + LONGEST_SPAN) + 1)]
    logits = torch.stack([1.5 * inside[0, a:b].mean() + starts[0, a] + ends[0, b - 1] for a, b in spans])
    expected = torch.zeros(40)
    for (a, b), chance in zip(spans, logits.softmax(0), strict=True):
        expected[a:b] += chance
    torch.testing.assert_close(SpanPooling()(inside, starts, ends)[0], expected, atol=1e-5, rtol=0)
