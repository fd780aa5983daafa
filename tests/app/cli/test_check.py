import json
from pathlib import Path

import polars as pl
import pytest

from steelyard import load
from steelyard.datasets import make_fraud

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
FIT = "fit old.csv --target fraud --model logistic --method none --jobs 1"
ROWS = make_fraud(4000, rate=0.1).drop("account_days")


@pytest.fixture
def run(steelyard):
    ROWS[:2000].write_csv("old.csv")
    ROWS[2000:].write_csv("new.csv")
    return steelyard


def test_a_dead_model_is_called_one_everywhere(run):
    run(f"{FIT} --time date --goal budget=0.05 -o m")
    ROWS[2000:].with_columns(pl.col("fraud").shuffle(0)).write_csv("new.csv")
    done = run("check m new.csv --report r.html")
    assert done.status == 1
    for text in (done.out, Path("r.html").read_text("utf-8")):
        assert all(word in text for word in ("no better than chance", "ROC AUC", "ntercept"))
        assert not any(words in text for words in ("still met", "Keep using"))
    assert json.loads(run("check m new.csv --json").out)["ranking"]["status"] == "chance"


@pytest.mark.slow
def test_against_an_old_model_as_in_python_whole_or_in_parts(run):
    run(f"{FIT} --time date --entity customer --label-delay 0 -o new")
    run(
        f"{FIT} --drop date --drop channel --drop shop --role age=category --goal budget=0.1 -o old"
    )
    Path("parts").mkdir()
    for number, part in enumerate(ROWS[2000:].iter_slices(700)):
        part.write_csv(f"parts/{number}.csv")
    rows, past = ROWS[2000:], (ROWS[:2000], ROWS["fraud"][:2000])
    expected = load("new").check(rows, rows["fraud"], history=past, against=load("old"))
    for path in ("new.csv", "parts"):
        found = json.loads(run(f"check new {path} --against old --history old.csv --json").out)
        assert (found["against"]["changed"], found["against"]["verdict"]) == (
            expected.against.changed,
            "better",
        )
        for name, measure in expected.to_dict()["against"]["measures"].items():
            assert found["against"]["measures"][name]["difference"] == pytest.approx(
                measure["difference"]
            )
        assert [c["psi"] for c in found["columns"]] == pytest.approx(
            [c.psi for c in expected.columns]
        )
    done = run("check old new.csv --against new --history old.csv --report r.html")
    assert (done.status, "this one is worse" in done.out) == (1, True)
    assert "Against the old model" in Path("r.html").read_text("utf-8")
    assert "Give a file" in run("check new - --against old").err
