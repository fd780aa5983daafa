from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import binomtest
from sklearn import metrics

from steelyard._app.diagnostics import importance, of_study
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.stats.discrimination import ClassScores
from steelyard._evaluation.subgroups import read_groupings
from steelyard._features.raw import read_features
from steelyard._model.check.slices import measure_slices
from tests.app.report.helpers import quick_study, signal_and_noise


def subgroups_of(values):
    (split,) = read_groupings("x", read_features(pl.DataFrame({"x": values})))
    return [split.names[code] for code in split.codes] if split.names else None


@pytest.mark.parametrize("scale", [1, 1e-6])
def test_slider_counts_are_exact_at_the_thresholds_shown(scale):
    rng = np.random.default_rng(0)
    scores, weights = scale * rng.beta(0.2, 0.6, 5000).round(4), rng.integers(0, 3, 5000) / 2
    truth = rng.random(5000) < scores / scale
    ranking = ClassScores(truth, scores, weights)
    best = ranking.curve.best_threshold()
    assert np.array_equal(scores[weights > 0] > ranking.shortest(best), scores[weights > 0] > best)
    thresholds = ranking.round_thresholds([])
    counts, flags = ranking.counts_at(thresholds), scores > thresholds[:, None]
    assert 100 < len(thresholds) < 320
    np.testing.assert_allclose(counts.tp, flags @ (weights * truth))
    np.testing.assert_allclose(counts.fp, flags @ (weights * ~truth))


def test_subgroup_results_match_scikit_learn():
    X, y = signal_and_noise()
    scores, side = X[:, -1], np.where(X[:, 0] > 0, "east", "west")
    (split,) = read_groupings(side, read_features(X))
    everyone, east, _ = measure_slices(
        split, Scored.of_one_class(ClassScores(y == 1, scores), scores > 1), 1, calibrated=False
    )
    y, scores = y[side == "east"], scores[side == "east"]
    assert (everyone.rows, east.value, east.rows, east.positives) == (400, "east", len(y), y.sum())
    recall, precision = (east.goal.measures[name] for name in ("recall", "precision"))
    assert precision.value == pytest.approx(metrics.precision_score(y, scores > 1))
    assert east.metrics["average_precision"] == pytest.approx(
        metrics.average_precision_score(y, scores)
    )
    exact = binomtest(y[scores > 1].sum(), y.sum()).proportion_ci()
    assert (recall.low, recall.high) == pytest.approx(tuple(exact))


def test_rare_values_and_ids_are_not_named():
    named = subgroups_of(["a"] * 30 + ["secret"] * 19 + [None])
    assert named == ["a"] * 30 + ["(all others)"] * 19 + ["(missing)"]
    assert subgroups_of([f"id{row}" for row in range(100)]) is None
    assert subgroups_of([f"customer{row % 60}" for row in range(6000)]) is None


def test_numbers_and_dates_become_ranges():
    named = subgroups_of(np.arange(100) + 0.123)
    assert named[24:26] == ["under 25", "25 to under 50"]
    assert named[-1] == "75 and over"
    assert subgroups_of([0] * 80 + list(range(1, 21))) == ["under 1"] * 80 + ["1 and over"] * 20
    days = subgroups_of(np.datetime64("2025-01-01T08:30", "ms") + np.arange(40).astype("m8[D]"))
    assert days[9:11] == ["before 2025-01-11", "2025-01-11 to before 2025-01-21"]


@pytest.mark.parametrize(
    ("container", "n_noise"), [(np.asarray, 2), (np.asarray, 30), (sparse.csr_array, 30)]
)
def test_only_the_column_with_signal_matters(container, n_noise, monkeypatch):
    monkeypatch.setattr(importance, "_MAX_COLUMNS", 5)
    X, y = signal_and_noise(1200, n_noise)
    found = of_study.column_importance(quick_study(container(X * (X > 1)), y, []), "none")
    (first, loss), *rest = found.losses
    assert (first, found.n_columns) == (f"column {n_noise}", n_noise + 1)
    assert loss.mean > 0.3
    assert max(abs(span.mean) for _, span in rest) < 0.06


def test_a_sample_of_a_large_table_finds_the_same_loss(monkeypatch):
    study = quick_study(*signal_and_noise(12_000), [])
    whole = of_study.column_importance(study, "none").losses[0][1].mean
    assert whole == pytest.approx(study["none"].metrics["average_precision"].mean - 1 / 8, abs=0.02)
    monkeypatch.setattr(importance, "_SCORED_CELLS", 4500)
    # One sample of 300 rows a fold scatters by about 0.03.
    samples = (of_study.column_importance(replace(study, seed=seed), "none") for seed in range(8))
    assert np.mean([sample.losses[0][1].mean for sample in samples]) == pytest.approx(
        whole, abs=0.04
    )
