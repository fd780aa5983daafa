"""Copies break no promise, and bad news is told."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from steelyard import RareEventClassifier
from steelyard._evaluation.stats.discrimination import ClassScores
from steelyard._evaluation.stats.recalibration import recalibration
from steelyard._evaluation.validation.design import make_design
from steelyard._features.preparing import prepare
from steelyard._features.schema_learning import ColumnOptions
from steelyard.decision import MinRecall

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")


def rows(n_rows, seed=0, shift=1.2):
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < 0.1).astype(int)
    return pd.DataFrame({"a": rng.normal(size=n_rows) + shift * y, "b": rng.normal(size=n_rows)}), y


def fit(X, y, goal="mcc", model="logistic", **given):
    return RareEventClassifier(goal, model=model, treatment="none", n_jobs=1, random_state=0).fit(
        X, y, **given
    )


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("copied", ["all", "rare"])
def test_copies_with_ids_of_their_own_stay_on_one_side(grouped, copied):
    X, y = rows(600)
    again = np.arange(600) if copied == "all" else np.flatnonzero(y)
    record = np.concatenate([np.arange(600), again, again])
    X = X.round(2).iloc[record].assign(id=[f"r{i}" for i in range(len(record))])
    groups = np.arange(len(record)) // 2 if grouped else None
    prepared = prepare(X, y[record], ColumnOptions(), groups=groups)
    assert any(warning.code == "copied_rows" for warning in prepared.warnings)
    for split in make_design(prepared.problem, 3, 1, 0, tune=False).splits:
        assert not set(record[split.train]) & set(record[split.test])
        assert not grouped or not set(groups[split.train]) & set(groups[split.test])


@pytest.mark.parametrize("noisy", [False, True])
def test_the_repeats_of_few_distinct_values_are_no_copies(noisy):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 5, (6000, 4)))
    y = X.sum(axis=1) + noisy * rng.normal(0, 2, 6000) > 11
    assert prepare(X, y, ColumnOptions()).problem.records is None


def test_a_promise_holds_on_fresh_rows_despite_copies():
    X, y = rows(1200)
    model = fit(pd.concat([X] * 3), np.tile(y, 3), MinRecall(0.9), "extra-trees")
    fresh, truth = rows(10_000, seed=1)
    assert model.predict(fresh)[truth == 1].mean() > 0.88


def said(model, text):
    return any(text in warning for warning in model.summary_.to_dict()["warnings"])


def test_bad_news_is_in_the_summary_and_good_news_is_left_alone():
    assert all(said(fit(*rows(600, seed, shift=0)), "chance") for seed in range(3))
    assert said(fit(*rows(3000, shift=0.2), MinRecall(0.95)), "hardly different")
    assert not fit(*rows(3000, shift=2), MinRecall(0.8)).summary_.warnings


def test_probabilities_that_are_off_on_the_latest_rows_are_said():
    X, y = rows(6000, shift=1.5)
    kept = (y == 1) | (np.arange(6000) < 4200) | (np.arange(6000) % 5 == 0)
    assert said(fit(X[kept], y[kept], MinRecall(0.8), time=np.flatnonzero(kept)), "are off")


def test_the_intervals_cover_the_truth():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        odds = rng.normal(-2, 1.2, 800)
        claimed = 1 / (1 + np.exp(-odds))
        truth = rng.random(800) < claimed
        intercept, slope = recalibration(truth, claimed, None)
        auc = ClassScores(truth, rng.random(800), None).roc_auc.estimate
        covered.append([e.low < v < e.high for e, v in ((intercept, 0), (slope, 1), (auc, 0.5))])
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 3, abs=0.04)
    weights, tied = rng.random(800), claimed.round(1)
    expected = roc_auc_score(truth, tied, sample_weight=weights)
    assert ClassScores(truth, tied, weights).roc_auc.estimate.value == pytest.approx(expected)


def test_a_rate_that_swings_between_periods_does_not_flatten_the_model():
    """A column of noise tells the date, so each fold's model carries the last swing forward."""
    rng = np.random.default_rng(0)
    time, x = np.arange(9000), rng.normal(size=9000)
    level = np.where(time // 750 % 2, -1.5, -4.0)
    y = rng.random(9000) < 1 / (1 + np.exp(-level - x))
    X = pd.DataFrame({"x": x, "stamp": np.sin(time / 2000) + time / 500})
    model = fit(X, y, model="lightgbm", time=time)
    odds = np.log(model.predict_proba(X.assign(stamp=30.0)))
    assert np.polyfit(x, odds[:, 1] - odds[:, 0], 1)[0] > 0.6
    assert not said(model, "chance")
