"""`check` by period and by subgroup, and `backtest`, on a whole file and on one in parts."""

import json
from pathlib import Path

import polars as pl
import pytest

from steelyard import RareEventClassifier, load
from steelyard.model_selection import backtest
from tests.model.test_slices import payments

FIT = "-q --target y --time paid --drop site --model logistic --method none --jobs 1"


def table(*arguments):
    X, y = payments(*arguments)
    return pl.DataFrame({name: X[name].to_numpy() for name in X} | {"y": y.to_numpy()})


def flat(value):
    if isinstance(value, dict):
        value = list(value.values())
    return [leaf for item in value for leaf in flat(item)] if isinstance(value, list) else [value]


@pytest.mark.slow
def test_slices_are_those_of_python_whole_or_in_parts(steelyard):
    table(3000, 0).write_csv("old.csv")
    rows = table(4000, 1, "2024-03-01").sample(fraction=1, shuffle=True, seed=0)
    rows.write_csv("new.csv")
    Path("parts").mkdir()
    for number, part in enumerate(rows.iter_slices(1500)):
        part.write_csv(f"parts/{number}.csv")
    steelyard(f"fit old.csv {FIT} --label-delay 3d --goal cost=1:amount -o m")
    asked = "--by site --period 1w --as-of 2024-04-20"
    expected = load("m").check(rows, rows["y"], by="site", period="1w", as_of="2024-04-20")
    assert len(expected.slices) == 12 + 9
    for path in ("new.csv", "parts"):
        found = json.loads(steelyard(f"check m {path} {asked} --json").out)
        for key in ("slices", "impact", "young_rows"):
            assert flat(found[key]) == pytest.approx(flat(expected.to_dict()[key]))
    printed = steelyard(f"check m parts {asked} --report r.html")
    assert "2024-03-04" in printed.out
    assert "Alerts a day" in printed.out
    assert "no label" not in printed.err
    assert 'data-chart="period"' in Path("r.html").read_text()


def test_a_backtest_is_that_of_python_whole_or_in_parts(steelyard):
    rows = table(3000, 0, "2024-01-01", 28)
    rows.write_csv("all.csv")
    Path("parts").mkdir()
    for number, part in enumerate(rows.iter_slices(1500)):
        part.write_csv(f"parts/{number}.csv")
    model = RareEventClassifier(model="logistic", treatment="none", n_jobs=1, random_state=0)
    X = rows.drop("y", "site")
    expected = backtest(model, X, rows["y"], time="paid", period="1w", window="2w").to_dict()
    line = f"{FIT} --period 1w --window 2w"
    found = steelyard(f"backtest parts {line} --json").json
    assert flat(found["periods"]) == pytest.approx(flat(expected["periods"]))
    printed = steelyard(f"backtest all.csv {line} --sample 1500 --report r.html").out
    for text in (printed, Path("r.html").read_text()):
        assert "2024-01-22" in text
        assert "cannot tell whether refitting pays" in text
    assert "--time COL" in steelyard("backtest all.csv --target y --period 1w").err


def test_a_budget_a_day_in_a_fit_and_in_a_study(steelyard):
    table(3000, 0).write_csv("old.csv")
    found = steelyard(f"fit old.csv {FIT} --goal budget=5/day -o m --json").json
    assert found["impact"]["alerts_per_day"]["mean"] == pytest.approx(5, abs=0.5)
    line = FIT.replace("--method", "--methods")
    study = steelyard(f"compare old.csv {line} --goal budget=5/day --json").json
    assert study["results"][0]["goal"]["alert_rate"]["mean"] == pytest.approx(
        5 * 56 / 3000, rel=0.2
    )
    assert "20/day" in steelyard(f"fit old.csv {FIT} --goal budget=many/day -o m").err
