"""`backtest`: what each period may know, its verdict, and its figures in the user's units."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import ttest_rel
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from steelyard import RareEventClassifier
from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.model_selection import backtest
from tests.conftest import SHARED_DATA

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
QUICK = RareEventClassifier(model="logistic", treatment="none", n_jobs=1, random_state=0)


def drifting(n_weeks, turn=0.0, n_rows=600):
    """Rows whose signal moves from column a to column b, by `turn` radians a week."""
    rng, n = np.random.default_rng(0), n_weeks * n_rows
    week, (a, b) = np.sort(rng.random(n)) * n_weeks, rng.normal(size=(2, n))
    paid = pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * week, "D").round("s")
    odds = 2 * (a * np.cos(turn * week) + b * np.sin(turn * week)) - 2.5
    X = pd.DataFrame({"a": a, "b": b, "paid": paid, "card": rng.integers(80, size=n)})
    return X, pd.Series(rng.random(n) < expit(odds), dtype=int)


def test_later_rows_and_young_labels_move_no_earlier_period():
    X, y = drifting(4)
    model = clone(QUICK).set_params(entities=["card"], label_delay="2d")

    def periods(X, y):
        return backtest(model, X, y, time="paid", period="1w").periods

    usual, is_later = periods(X, y), X["paid"] >= "2024-01-22"
    assert [own.start for own in usual] == ["2024-01-08", "2024-01-15", "2024-01-22"]
    changed = periods(X.assign(a=X["a"].where(~is_later, X["b"])), y.where(~is_later, 1 - y))
    assert changed[:2] == usual[:2]
    assert changed[2] != usual[2]


def test_labels_younger_than_the_delay_reach_no_fit():
    X, y = drifting(3)
    model, X = clone(QUICK).set_params(label_delay="2d"), X.drop(columns="card")
    is_young = X["paid"].between("2024-01-13", "2024-01-15")
    usual, changed = (
        backtest(model, X, labels, time="paid", period="1w").periods
        for labels in (y, y.where(~is_young, 1 - y))
    )
    assert changed[1] == usual[1]
    known, week = X["paid"] < "2024-01-13", X["paid"] >= "2024-01-15"
    scores = clone(model).fit(X[known], y[known], time="paid").predict_proba(X[week])[:, 1]
    expected = average_precision_score(y[week], scores)
    assert usual[1].refitted["average_precision"] == pytest.approx(expected)


@pytest.mark.parametrize(("turn", "finding"), [(0.3, "pays"), (0, "unclear")])
def test_the_verdict_is_a_paired_test(turn, finding):
    X, y = drifting(7, turn)
    result = backtest(QUICK, X.drop(columns="card"), y, time="paid", period="1w", window="1w")
    frame = result.to_frame()[1:]
    paired = ttest_rel(frame["refitted_average_precision"], frame["frozen_average_precision"])
    assert (result.gain.low, result.gain.high) == pytest.approx(paired.confidence_interval())
    assert (result.finding, result.trend.high < 0) == (finding, bool(turn))
    assert frame["training_rows"].max() < 700
    assert result.verdict in result.to_html().replace("&#39;", "'")


def test_your_own_scores_are_judged_by_their_calibration():
    X, y = drifting(7)
    X["a"] += 2 * (X["paid"] >= "2024-01-08")  # The scores move, and keep their order.
    model = RareEventClassifier(score_column="a", random_state=0)
    result = backtest(model, X, y, time="paid", period="1w", window="1w")
    assert (result.metric, result.finding) == ("log_loss", "pays")


def test_a_period_without_a_case_is_not_judged_and_keeps_the_model():
    X, y = drifting(4)
    y = y.where(~X["paid"].between("2024-01-15", "2024-01-22"), 0)
    result = backtest(QUICK, X[["a"]], y, time=X["paid"], period="1w", window="1w")
    assert "average_precision" not in result.periods[1].refitted
    assert result.periods[2].training_rows == result.periods[1].training_rows
    assert any("was not refitted" in warning for warning in result.warnings)
    assert result.finding == "unknown"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"period": "1y"}, "No period can be scored"),
        ({"start": "2025-01-01"}, "No period can be scored"),
        ({"window": "soon"}, "window must be"),
        ({"time": None}, "needs each row's time"),
        ({"y": [0, 1]}, "y has 2"),
        ({"model": LogisticRegression()}, "takes a RareEventClassifier"),
    ],
)
def test_bad_input_is_refused(change, words):
    X, y = drifting(2)
    with pytest.raises((DataError, InvalidParameterError), match=words):
        backtest(**{"model": QUICK, "X": X, "y": y, "time": "paid", "period": "1w"} | change)


@pytest.mark.slow
def test_precision_at_100_cards_a_day_is_the_literal_one():
    if not (path := SHARED_DATA / "messy" / "card_transactions.parquet").exists():
        pytest.skip("needs the shared data")
    rows = pd.read_parquet(path).query("customer < 1500 and time < '2018-07-16'")
    X, y = rows.drop(columns="label"), rows["label"]
    model = clone(QUICK).set_params(entities=["customer", "terminal"], label_delay="2d")
    result = backtest(model, X, y, time="time", period="1w", start="2018-07-02")
    known, past = X["time"] < "2018-06-30", X["time"] < "2018-07-02"
    model.fit(X[known], y[known], time="time")
    later = rows[~past].assign(score=model.predict_proba(X, history=(X, y))[~past, 1])
    found, shares = set(), []
    for _, day in later.groupby(later["time"].dt.date):
        cards = day[~day["customer"].isin(found)].groupby("customer")[["score", "label"]].max()
        top = cards.sort_values("score", ascending=False).head(100)
        found |= set(top.index[top["label"] == 1])
        shares.append(top["label"].mean())
    checked = model.check(X[~past], y[~past], history=(X[past], y[past]))
    for impact in (result.frozen, checked.impact):
        (own,) = (p for p in impact.precision_at_k if (p.entity, p.k) == ("customer", 100))
        assert (own.precision, own.days) == pytest.approx((np.mean(shares), 14))


@pytest.mark.parametrize("told_by", ["weight", "audit_weight", "prevalence"])
def test_the_figures_of_a_sample_are_those_of_its_population(told_by):
    X, y = drifting(2)
    X, weights = X.drop(columns="card"), np.where(y, 1.0, 10.0)
    model, given = QUICK, X.assign(**{told_by: weights})
    if told_by == "prevalence":
        model, given = clone(QUICK).set_params(prevalence=y.sum() / weights.sum()), X
    (found,) = backtest(model, given, y, time="paid", period="1w").periods
    week = X["paid"] >= "2024-01-08"
    fitted = clone(model).fit(given[~week], y[~week], time="paid")
    scores = fitted.predict_proba(given[week])[:, 1]
    expected = average_precision_score(y[week], scores, sample_weight=weights[week])
    assert found.frozen["average_precision"] == pytest.approx(expected)
    assert ("alerts_per_day" in found.frozen) == (told_by != "prevalence")
