"""`check` by period and by subgroup, on a whole file and on one in parts."""

import json
from pathlib import Path

import polars as pl
import pytest

from steelyard import load
from tests.model.test_slices import payments

FIT = "-q --target y --time paid --drop site --model logistic --method none --jobs 1"


def table(*arguments):
    X, y = payments(*arguments)
    return pl.DataFrame({name: X[name].to_numpy() for name in X} | {"y": y.to_numpy()})


def flat(value):
    if isinstance(value, dict):
        value = list(value.values())
    return [leaf for item in value for leaf in flat(item)] if isinstance(value, list) else [value]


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
