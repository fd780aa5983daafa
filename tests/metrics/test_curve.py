from dataclasses import astuple

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as reference

from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.metrics import Confusion, binary_confusion, threshold_curve

RATES = ["recall", "precision", "specificity", "f1", "g_mean", "mcc", "accuracy"]


@st.composite
def scored_rows(draw):
    """Both classes, many tied scores, and maybe weights of which some are 0."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    extra = draw(st.integers(0, 25))
    y = np.r_[True, False, rng.random(extra) < 0.3]
    scores = rng.integers(-3, 5, len(y)) / 7 + 0.2 * y
    weights = np.r_[1.5, 0.5, rng.choice([0, 0.3, 1, 4], extra)] if draw(st.booleans()) else None
    return y, scores, weights


@given(scored_rows())
def test_rates_equal_scikit_learns(rows):
    y, scores, weights = rows
    flagged = scores > 0.1
    counts = binary_confusion(y, flagged, sample_weight=weights)
    options = {"sample_weight": weights, "zero_division": 0}
    recall = reference.recall_score(y, flagged, **options)
    specificity = reference.recall_score(~y, ~flagged, **options)
    expected = [
        recall,
        reference.precision_score(y, flagged, **options),
        specificity,
        reference.f1_score(y, flagged, **options),
        np.sqrt(recall * specificity),
        reference.matthews_corrcoef(y, flagged, sample_weight=weights),
        reference.accuracy_score(y, flagged, sample_weight=weights),
    ]
    assert_allclose([getattr(counts, rate) for rate in RATES], expected, atol=1e-7)
    assert counts.f_beta(2) == pytest.approx(reference.fbeta_score(y, flagged, beta=2, **options))
    share = np.average(y, weights=weights)
    assert counts.majority_accuracy == pytest.approx(max(share, 1 - share))


@given(scored_rows())
def test_areas_equal_scikit_learns(rows):
    y, scores, weights = rows
    curve = threshold_curve(y, scores, sample_weight=weights)
    assert curve.roc_auc == pytest.approx(reference.roc_auc_score(y, scores, sample_weight=weights))
    assert curve.average_precision == pytest.approx(
        reference.average_precision_score(y, scores, sample_weight=weights)
    )


@given(scored_rows())
def test_every_threshold_gives_its_counts(rows):
    y, scores, weights = rows
    curve = threshold_curve(y, scores, sample_weight=weights)
    expected = [
        astuple(binary_confusion(y, scores > cut, sample_weight=weights))
        for cut in curve.thresholds
    ]
    assert_allclose(np.transpose(astuple(curve.confusion)), expected, atol=1e-12)


@given(scored_rows(), st.sampled_from(["mcc", "f1", "g_mean"]))
def test_no_threshold_beats_the_best(rows, metric):
    y, scores, weights = rows

    def value(cut):
        return getattr(binary_confusion(y, scores > cut, sample_weight=weights), metric)

    best = threshold_curve(y, scores, sample_weight=weights).best_threshold(metric)
    assert value(best) == pytest.approx(max(map(value, [-np.inf, *scores])))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("start", [0, 0.3, 1, -7])
def test_cuts_separate_adjacent_floats(dtype, start):
    scores = [dtype(start)]
    for _ in range(3):
        scores.append(np.nextafter(scores[-1], dtype(np.inf)))
    cuts = threshold_curve([0, 0, 1, 1], np.array(scores)).thresholds.tolist()
    assert [(np.array(scores) > cut).sum() for cut in cuts] == [0, 1, 2, 3, 4]


def test_best_threshold_lies_halfway_and_prefers_a_real_cut():
    assert threshold_curve([0, 0, 1], [1, 2, 6]).best_threshold() == 4
    assert threshold_curve([0, 1, 0, 1], [1, 1, 3, 3]).best_threshold() == 2
    assert threshold_curve([0, 1], [5, 5]).best_threshold() == 5


def test_best_threshold_of_a_function_skips_nan():
    curve = threshold_curve([0, 1, 0, 1], [1, 2, 3, 4])
    assert curve.best_threshold(lambda c: np.where(c.recall == 1, c.precision, np.nan)) == 1.5


@pytest.mark.parametrize("metric", ["auc", lambda counts: 1.0, lambda counts: counts.tp * np.nan])
def test_bad_metric_is_refused(metric):
    with pytest.raises(InvalidParameterError, match="metric"):
        threshold_curve([0, 1], [0, 1]).best_threshold(metric)


@pytest.mark.filterwarnings("error")
def test_nothing_over_nothing_is_zero():
    assert [getattr(Confusion(0, 0, 0, 0), rate) for rate in RATES] == [0] * len(RATES)
    curve = threshold_curve([0, 0], [1, 2])
    assert curve.average_precision == 0
    assert np.isnan(curve.roc_auc)


@pytest.mark.parametrize("unit", [np.array([2**28], np.int32), 2**60, 10**30, 1e300, 1e-300])
def test_rates_do_not_depend_on_the_size_of_the_counts(unit):
    small, scaled = Confusion(4, 2, 1, 7), Confusion(4 * unit, 2 * unit, unit, 7 * unit)
    for rate in RATES:
        assert_allclose(getattr(scaled, rate), getattr(small, rate))


@pytest.mark.parametrize(
    "container",
    [list, np.array, pl.Series, pd.Series, pd.Categorical, lambda values: np.c_[values]],
)
def test_one_class_is_taken_against_the_rest_in_any_container(container):
    truth, guess = container(["a", "b", "c", "b"]), container(["b", "b", "a", "c"])
    assert binary_confusion(truth, guess, pos_label="b") == Confusion(tp=1, fp=1, fn=1, tn=1)
    curve = threshold_curve(truth, [1, 4, 3, 2], pos_label="b")
    assert_array_equal(curve.confusion.tp, [0, 1, 1, 2, 2])


@pytest.mark.parametrize(
    ("y", "scores", "options", "message"),
    [
        ([], [], {}, "empty"),
        ([0, 1], [1], {}, "1 values, but there are 2"),
        ([0, 1], [[1, 2], [3, 4]], {}, "single column"),
        ([0, 1], [1, np.nan], {}, "missing or infinite"),
        ([0, 1], ["low", "high"], {}, "numbers only"),
        ([0, np.nan], [1, 2], {}, "missing labels"),
        (["a", None], [1, 2], {}, "missing labels"),
        (pd.array([True, None]), [1, 2], {}, "missing labels"),
        ([0.2, 0.7], [0, 1], {}, "continuous"),
        (["ok", "ok"], [1, 2], {}, "pos_label=1"),
        (["ok", "fraud"], [1, 2], {"pos_label": "Fraud"}, "Did you mean 'fraud'"),
        ([0, 1], [1, 2], {"sample_weight": [1, -1]}, "negative"),
        ([0, 1], [1, 2], {"sample_weight": [0, 0]}, "zero"),
    ],
)
def test_bad_input_names_its_cause(y, scores, options, message):
    with pytest.raises(DataError, match=message):
        threshold_curve(y, scores, **options)
