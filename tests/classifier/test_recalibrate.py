"""Recalibrating a model on recent rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from steelyard import RareEventClassifier, load
from steelyard.datasets import make_fraud
from steelyard.decision import MinRecall
from steelyard.exceptions import DataError, SteelyardWarning

QUICK = {"treatment": "none", "n_jobs": 1, "random_state": 0}


def table(n_rows, seed, shift=0.0, slope=1.0):
    """Return rows, their labels, and their true probabilities."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n_rows))
    truth = expit(-4.2 + shift + slope * (1.4 * a + 0.7 * b))
    return pd.DataFrame({"a": a, "b": b}), (rng.random(n_rows) < truth).astype(int), truth


@pytest.fixture(scope="module")
def model():
    return RareEventClassifier(model="logistic", **QUICK).fit(*table(8000, 0)[:2])


def log_odds(model, X):
    return logit(model.predict_proba(X)[:, 1])


def test_a_rise_in_prevalence_moves_only_the_intercept(model):
    X, y, _ = table(2000, 1, shift=1.4)
    found = model.check(X, y)
    assert found.advice.endswith(found.command)
    scope = {"model": model, "X": X, "y": y}
    exec(found.command, scope)
    newer = scope["model"]
    new, y_new, truth = table(6000, 2, shift=1.4)
    assert newer.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean())
    assert newer.predict_proba(new)[:, 1].mean() == pytest.approx(truth.mean(), rel=0.15)
    assert np.ptp(log_odds(newer, new) - log_odds(model, new)) < 1e-9
    assert newer.check(new, y_new).ok
    assert newer.summary_.classes == {"0": (y == 0).sum(), "1": y.sum()}
    assert not model.summary_.recalibrated


def test_does_not_advise_it_if_the_ranking_has_gone(model):
    X, y, _ = table(3000, 1, shift=2, slope=0.3)
    assert model.check(X, y).command is None


@pytest.mark.parametrize("kind", ["logistic", "scorecard", "equation"])
def test_a_slope_that_is_off_is_that_of_a_logistic_regression(kind, tmp_path):
    old = RareEventClassifier(model=kind, **QUICK).fit(*table(3000, 0, shift=1)[:2])
    X, y, _ = table(4000, 1, shift=1.5, slope=0.6)
    old.recalibrate(X, y).save(tmp_path / "m")
    newer, before = load(tmp_path / "m"), log_odds(old, X)[:, None]
    oracle = LogisticRegression(C=np.inf, tol=1e-10).fit(before, y)
    assert log_odds(newer, X) == pytest.approx(oracle.decision_function(before), abs=1e-3)
    if kind != "logistic":  # An export is made of the printed figures, and checked.
        assert newer.to_sql() != old.to_sql()
        assert newer.formula().kind == kind


def test_ample_cases_get_a_curve_that_keeps_the_order(model):
    X, _, truth = table(12_000, 1)
    bent = np.clip(4 * truth, 0.05, 0.5)
    y = (np.random.default_rng(3).random(len(X)) < bent).astype(int)
    newer = model.recalibrate(X, y)
    assert newer.summary_.calibration_methods == ("isotonic",)
    assert np.array_equal(np.argsort(log_odds(newer, X)), np.argsort(log_odds(model, X)))
    assert np.abs(newer.predict_proba(X)[:, 1] - bent).mean() < 0.02


def test_a_promise_rests_on_rows_that_did_not_calibrate(model):
    X, y, _ = table(4000, 1, shift=1.4)
    newer = model.recalibrate(X, y, goal=MinRecall(0.8))
    learning = np.delete(np.arange(len(y)), newer.held_out_rows_)
    assert newer.predict_proba(X)[learning, 1].mean() == pytest.approx(y[learning].mean())
    new, _, truth = table(20_000, 2, shift=1.4)
    assert truth @ newer.predict(new) / truth.sum() >= 0.8


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize("column", [None, "weight", "audit_weight"])
def test_weights_undo_a_sample(model, column):
    X, y, _ = table(6000, 1, shift=1)
    kept = (y == 1) | (np.arange(len(y)) % 5 == 0)
    X, y, weights = X[kept], y[kept], np.where(y[kept], 1.0, 5.0)
    if column is None:
        scope = {"model": model, "X": X, "y": y, "sample_weight": weights}
        exec(model.check(X, y, weights).command, scope)
        newer = scope["model"]
    else:
        newer = model.recalibrate(X.assign(**{column: weights}), y)
    assert weights @ newer.predict_proba(X)[:, 1] == pytest.approx(y.sum())


def test_leaves_out_labels_younger_than_the_delay_and_uses_the_history():
    rows = make_fraud(4000, rate=0.08).to_pandas()
    time = next(name for name in rows if rows[name].dtype.kind == "M")
    rows = rows.sort_values(time)
    X, y = rows.drop(columns="fraud"), rows["fraud"].to_numpy()
    old = RareEventClassifier(model="logistic", entities=["customer"], label_delay="2d", **QUICK)
    past, recent = (X[:2000], y[:2000]), (X[2000:], y[2000:])
    old.fit(*past, time=time)
    as_of = X[time].max()
    final = (recent[0][time] + pd.Timedelta("2D") <= as_of).to_numpy()
    with pytest.warns(SteelyardWarning, match="younger than the label delay"):
        newer = old.recalibrate(recent[0], recent[1] * final, history=past, as_of=as_of)
    found = newer.predict_proba(recent[0], history=(X, y))[:, 1]
    assert found[final].mean() == pytest.approx(recent[1][final].mean())
    with pytest.raises(DataError, match="history"):
        old.recalibrate(*recent)


def test_own_scores_keep_the_baseline_of_a_column_that_the_rows_lack(tmp_path):
    (X, y, risk), (new, y_new, _) = table(4000, 0), table(3000, 1, shift=1.4)
    old = RareEventClassifier(score_column="risk", random_state=0).fit(X.assign(risk=risk), y)
    new["risk"] = table(3000, 1)[2]
    old.recalibrate(new.drop(columns="a").assign(b=new["b"] + 3), y_new).save(tmp_path / "m")
    found = load(tmp_path / "m").check(new, y_new)
    assert {c.name: c.drifted for c in found.columns} == {"a": False, "b": True, "risk": False}
    mine = FrozenEstimator(LogisticRegression().fit(*table(2000, 5)[:2]))
    old = RareEventClassifier(model=mine, random_state=0).fit(X, y)
    newer = old.recalibrate(new[["b", "a"]], y_new)
    assert newer.predict_proba(new)[:, 1].mean() == pytest.approx(y_new.mean())


@pytest.mark.parametrize("positive", [None, 2])
def test_many_classes(positive):
    def labelled(seed, shift):
        X, y, _ = table(3000, seed, shift)
        return X, np.where(y, 2, X["b"] + np.random.default_rng(9).normal(size=len(y)) > 0)

    old = RareEventClassifier(model="logistic", pos_label=positive, **QUICK).fit(*labelled(0, 0))
    X, y = labelled(1, 1.4)
    found, judged = old.recalibrate(X, y).predict_proba(X), slice(positive, None)
    assert found.mean(axis=0)[judged] == pytest.approx((np.bincount(y) / len(y))[judged], rel=1e-3)
    if positive:
        assert np.array_equal(np.argsort(found[:, 2]), np.argsort(old.predict_proba(X)[:, 2]))


def test_refuses_rows_that_cannot_calibrate(model):
    X, y, _ = table(6000, 1, shift=1)
    flagged = model.predict(X) == 1
    bad = {
        "too_few_cases": [(X[:150], y[:150]), (X, 0 * y), (X, None)],
        "labels_picked": [(X, np.where(flagged, y, np.nan)), (X[flagged], y[flagged])],
        "no_better_than_chance": [(X, y[::-1])],
    }
    for code, cases in bad.items():
        for rows in cases:
            with pytest.raises(DataError) as refusal:
                model.recalibrate(*rows)
            assert refusal.value.code == code
