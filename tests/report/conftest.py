import sys
from types import SimpleNamespace

import pytest

from sdmvsum_flows.cli import main


@pytest.fixture
def run(monkeypatch, capsys):
    """The real command line, in this process."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["sdmvsum", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run
