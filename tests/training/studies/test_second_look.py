import json
from collections import Counter

import numpy as np
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin

import steelyard
from steelyard._training.studies import recipes
from steelyard.decision import Budget

FITS = Counter()


class Weighing(ClassifierMixin, BaseEstimator):
    """Scores a row by its first column plus `weight` times its second."""

    def __init__(self, weight=0.0, most_fits=None):
        self.weight, self.most_fits = weight, most_fits

    def fit(self, X, y):
        FITS[self.weight] += 1
        if self.most_fits and FITS[self.weight] > self.most_fits:
            raise ValueError("It fails on this fold.")
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        share = 1 / (1 + np.exp(3 - X[:, 0] - self.weight * X[:, 1]))
        return np.column_stack([1 - share, share])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


@pytest.fixture(autouse=True)
def no_reference_models(monkeypatch):
    monkeypatch.setattr(recipes, "AVERAGED", ())
    monkeypatch.setattr("steelyard._training.studies.compare.average_of", lambda *_: [])
    FITS.clear()


def compare(slight=None, n_rows=5100, **arguments):
    y = np.arange(n_rows) % 25 == 0
    X = np.random.default_rng(0).normal(size=(n_rows, 2)) + np.outer(y, [1.5, 0.8])
    methods = [
        ("slight", slight or Weighing(0.8)),
        ("equal", Weighing(1e-9)),
        ("bad", Weighing(-9)),
    ]
    given = {"model": Weighing(), "tune": False, "n_jobs": 1, "random_state": 0} | arguments
    return steelyard.compare(X, y, methods=methods, **given)


def test_only_an_open_verdict_and_its_baseline_get_further_folds():
    study = compare()
    assert FITS == {0.0: 20, 0.8: 20, 1e-9: 10, -9: 10}
    assert (study.repeats, study.further_repeats, study.drawn_further) == (2, 2, ["slight"])
    assert [r.difference.finding for r in study.results[1:]] == ["better", "unclear", "worse"]
    assert "over all its 20 folds" in study.finding
    assert json.loads(json.dumps(study.to_dict()))["design"]["drawn_further"] == ["slight"]

    slight, none = (
        np.append(study[name].by_fold[study.metric], study[name].further_folds)
        for name in ("slight", "none")
    )
    gaps, found = slight - none, study["slight"].difference
    error = np.sqrt((1 / 20 + 1 / 4) * gaps.var(ddof=1))
    assert (found.low, found.high) == pytest.approx(stats.t.interval(0.95, 19, gaps.mean(), error))
    assert found.p_value == pytest.approx(3 * stats.t.sf(gaps.mean() / error, 19) / 0.7)


def test_explicit_repeats_are_a_fixed_number_on_the_same_folds():
    fixed = compare(repeats=2)
    assert set(FITS.values()) == {10}
    assert (fixed.further_repeats, fixed.drawn_further) == (0, [])
    assert [r.metrics for r in fixed] == [r.metrics for r in compare()]


def test_a_method_that_fails_on_a_further_fold_keeps_its_first_verdict():
    study = compare(Weighing(0.8, most_fits=12))
    assert (study["slight"].difference.finding, study.drawn_further) == ("unclear", [])


def test_the_report_names_the_further_draws_and_a_call_that_repeats_them():
    page = compare().to_html()
    assert "its difference rests on 4 draws" in page
    assert "repeats=" not in page


def test_a_goal_is_measured_on_the_further_folds():
    study = compare(goal=Budget(0.05))
    assert study.drawn_further == ["slight"]
    own = study["slight"]
    assert own.further_folds.mean() == pytest.approx(own.figure(study.metric).mean, abs=0.03)


@pytest.mark.slow
def test_the_seed_fixes_further_folds_whatever_the_jobs():
    assert compare(n_jobs=2).to_dict() == compare().to_dict()
