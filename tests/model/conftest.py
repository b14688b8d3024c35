import pytest
import torch
from typer.testing import CliRunner

from sdmvsum_flows.cli import app
from sdmvsum_model.training import train
from tests.model import planted


@pytest.fixture(autouse=True)
def one_thread():
    """Tiny networks run faster so, and the count decides the order of sums."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def sdmvsum():
    """Run a command in this process, and return what it printed."""

    def run(*words):
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


@pytest.fixture(scope="session")
def small_data(tmp_path_factory):
    return planted.dataset(tmp_path_factory.mktemp("data"), 20)


@pytest.fixture(scope="session")
def small_run(small_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    train(small_data, out, epochs=3, settings=planted.TINY)
    return out
