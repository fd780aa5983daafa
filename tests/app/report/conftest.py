import sys

import pytest

from steelyard.cli import main
from steelyard.datasets import make_fraud
from tests.app.report.helpers import quick_study


@pytest.fixture(scope="session")
def payments():
    return make_fraud(1500, rate=0.06)


@pytest.fixture(scope="session")
def study(payments):
    X, y = payments.drop("fraud", "customer"), payments["fraud"]
    return quick_study(X, y, ["threshold", "weights", "rus"], tune=True)


@pytest.fixture
def folder(payments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    payments.write_csv("in.csv", separator=";")


@pytest.fixture
def run(folder, capsys, monkeypatch):
    def run(line):
        monkeypatch.setattr(sys, "argv", ["steelyard", *line.split()])
        with pytest.raises(SystemExit) as leaving:
            main()
        return leaving.value.code or 0, *capsys.readouterr()

    return run
