import json
import sys
from dataclasses import dataclass

import pytest

from steelyard.cli import main
from steelyard.datasets import make_fraud


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def steelyard(capsys, monkeypatch, tmp_path):
    """Runs a command line in a folder that holds `payments.csv`."""
    monkeypatch.chdir(tmp_path)
    make_fraud(400, rate=0.1).write_csv("payments.csv")

    def run(line, *more):
        monkeypatch.setattr(sys, "argv", ["steelyard", *line.split(), *more])
        with pytest.raises(SystemExit) as leaving:
            main()
        return Outcome(leaving.value.code or 0, *capsys.readouterr())

    return run
