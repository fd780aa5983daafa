import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steelyard import load
from steelyard._core.integrity import Invalid
from steelyard._model.check.baseline import _edges
from steelyard._model.check.histograms import (
    CategoryHistogram,
    CycleHistogram,
    Histogram,
    TextHistogram,
    count_scores,
    score_distance,
)
from steelyard._model.file.checks import validate
from tests.classifier.tables import quick

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
WORDS = np.array(["".join(w) for w in np.random.default_rng(0).choice(list("aeinrst"), (400, 6))])


def table(n_rows, seed, days=60):
    rng = np.random.default_rng(seed)
    code, hours = rng.integers(30, size=n_rows), rng.normal(13, 3, n_rows) % 24
    seconds = (3600 * (hours + 24 * (rng.integers(days, size=n_rows) + 100 * seed))).round()
    columns = {
        "refund": rng.lognormal(size=n_rows) * (rng.random(n_rows) < 0.04),
        "lab": np.where(rng.random(n_rows) < 0.92, np.nan, rng.normal(size=n_rows)),
        "ratio": np.where(rng.random(n_rows) < 0.01, 999_999_999, rng.normal(size=n_rows)),
        "city": [f"c{number}" for number in rng.integers(400, size=n_rows)],
        "code": 10 * code,
        "note": [" ".join(row) for row in rng.choice(WORDS, (n_rows, 6))],
        "paid": pd.to_datetime(1_700_006_400 + seconds, unit="s"),
    }
    return pd.DataFrame(columns), rng.random(n_rows) < np.where(code % 3, 0.02, 0.4)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("drift") / "m"
    quick().fit(*table(2000, 0)).save(path)
    return load(path)


def drifted(found):
    return {column.name: column.aspect for column in found.columns if column.drifted}


def unchecked(found):
    return {(each.name, each.aspect) for each in found.unchecked}


@pytest.mark.parametrize(("n_rows", "days"), [(1, 1), (60, 9), (1500, 1), (1500, 5), (1500, 10)])
def test_later_rows_from_the_same_source_have_not_drifted(model, n_rows, days):
    found = model.check(table(n_rows, 1, days)[0])
    assert (drifted(found), len(found.columns)) == ({}, 7)


def test_the_training_rows_have_not_drifted(model):
    assert drifted(model.check(table(2000, 0)[0])) == {}


@pytest.mark.parametrize(
    ("column", "change", "aspect"),
    [
        ("refund", lambda c: c * 20, "less common values"),
        ("lab", lambda c: c + 2, "values"),
        ("ratio", lambda c: c + 1, "values"),
        ("ratio", lambda c: c.mask(c.index % 8 == 0, 999_999_999), "values"),
        ("ratio", lambda c: c.mask(c.index % 20 == 0, -999), "values"),
        ("city", lambda c: c.str.replace("c", "x"), "categories"),
        ("city", lambda c: c.str[:3], "categories"),
        ("code", lambda c: c + 1, "categories"),
        ("note", lambda c: c.mask(c.index % 3 == 0, c.str[7:] + " " + WORDS[0]), "common words"),
        (
            "note",
            lambda c: c.mask(c.index % 3 == 0, c.str.replace("[ae]", "x", regex=True)),
            "vocabulary",
        ),
        ("note", lambda c: c + " " + c, "length"),
        ("paid", lambda c: c + pd.Timedelta("4h"), "time of day"),
        ("paid", lambda c: c - pd.to_timedelta(c.dt.day_of_week, "D"), "day of the week"),
        ("paid", lambda c: c.mask(c.index % 5 == 0), "missing values"),
    ],
)
def test_each_aspect_is_watched(model, column, change, aspect):
    X, _ = table(1200, 1, days=120)
    assert drifted(model.check(X.assign(**{column: change(X[column])}))) == {column: aspect}


def test_what_cannot_be_seen_is_named(model):
    assert not unchecked(model.check(table(300, 1)[0]))
    with_trend = quick().fit(*table(600, 0), time=False)
    assert unchecked(with_trend.check(table(300, 1)[0])) == {("paid", "place in time")}
    found = model.check(table(300, 1, days=2)[0])
    assert ("paid", "day of the week") in unchecked(found)
    assert "week of 'paid' went unchecked, since these rows span too short a time" in str(found)


def test_a_model_of_version_1_says_what_it_cannot_see():
    folder = Path(__file__).parent
    model = load(folder / "version-1.steelyard")
    rows = pl.DataFrame(json.loads((folder / "version-1.json").read_text())["rows"])
    found = model.check(rows)
    used = {column.name for column in model.summary_.columns if column.used}
    assert {c.name for c in found.columns} | {u.name for u in found.unchecked} == used
    assert "day of the week" in {each.aspect for each in found.unchecked}


def test_a_clump_of_scores_that_the_refit_moves_a_little_is_no_drift():
    prior = np.array([0.87, 0.13])
    before, now, far = (
        count_scores(np.tile([1 - p, p], (5000, 1)), prior, None)[1] for p in (0.13, 0.15, 0.25)
    )
    assert score_distance(before, now)[0] < 0.2 < score_distance(before, far)[0]


def test_a_scorecard_is_watched_in_its_hours():
    X, y = table(1500, 0)
    model = quick(model="scorecard").fit(X, y)
    assert drifted(model.check(X.assign(paid=X.paid + pd.Timedelta("5h")))) == {
        "paid": "time of day"
    }


def test_new_customers_are_no_drift_if_the_fit_knew_the_groups():
    def rows(seed):
        rng = np.random.default_rng(seed)
        customer = np.arange(1500) // 25
        X = pd.DataFrame({"age": rng.normal(size=60)[customer], "x": rng.normal(size=1500)})
        return X, X.x + rng.normal(size=1500) > 2, customer

    X, y, customer = rows(0)
    model = quick().fit(X, y, groups=customer)
    assert [drifted(model.check(rows(seed)[0])) for seed in range(1, 9)] == [{}] * 8
    assert drifted(model.check(X.assign(age=X.age + 3))) == {"age": "values"}


def test_an_entity_is_watched_through_its_history():
    rng = np.random.default_rng(0)
    paid = pd.Timestamp("2025") + pd.to_timedelta(np.arange(3000), "h")
    X = pd.DataFrame(
        {"card": rng.integers(100, size=3000), "paid": paid, "x": rng.normal(size=3000)}
    )
    y = X.x + rng.normal(size=3000) > 2
    past, new = (X[:2000], y[:2000]), X[2000:]
    model = quick(entities=["card"], label_delay=0).fit(*past, time="paid")
    assert drifted(model.check(new, history=past)) == drifted(model.check(*past)) == {}
    assert list(drifted(model.check(new.assign(card=new.card + 100), history=past))) == ["card"]
    alone = model.check(new[:10])
    assert "card" not in {column.name for column in alone.columns}
    assert "the history does not go back far enough" in {u.reason for u in alone.unchecked}


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.integers(-50, 50) | st.sampled_from([0, 0.25, 1e9, 837.21]), max_size=80))
def test_no_edge_is_the_value_of_one_or_two_rows(values):
    distinct, counts = np.unique(np.array(values, dtype=float), return_counts=True)
    edges = _edges(np.array(values, dtype=float))
    assert not np.isclose(edges[:, None], distinct[counts < 3], rtol=1e-5, atol=1e-5).any()


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        (Histogram, lambda h: {"column": 99}),
        (Histogram, lambda h: {"aspect": "length"}),
        (Histogram, lambda h: {"edges": h.edges[::-1]}),
        (Histogram, lambda h: {"design_effect": 0.0}),
        (CategoryHistogram, lambda h: {"bins": h.bins + 1}),
        (CategoryHistogram, lambda h: {"bins": h.bins[1:]}),
        (CycleHistogram, lambda h: {"cycle": 3.0}),
        (TextHistogram, lambda h: {"column": 0}),
        (TextHistogram, lambda h: {"counts": -h.counts}),
    ],
)
def test_a_damaged_histogram_is_refused(model, kind, change):
    first = next(h for h in model._model.histograms if isinstance(h, kind))
    with pytest.raises(Invalid):
        validate(replace(model._model, histograms=(replace(first, **change(first)),)))
