"""The relevance function, density weights and SERA."""

import numpy as np
import pytest
from scipy.interpolate import CubicHermiteSpline
from scipy.stats import norm
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score

from steelyard._sampling.algorithms.relevance import medcouple
from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.pipeline import make_pipeline
from steelyard.regression import DenseWeight, Relevance, density_weights, make_sera_scorer, sera

SKEWED = np.random.default_rng(0).lognormal(size=300)


def test_the_worked_curve():
    relevance = Relevance([(10, 1), (0, 0)])
    assert relevance([-3, 0, 2.5, 5, 10, 99]).tolist() == [0, 0, 0.15625, 0.5, 1, 1]
    assert relevance(5) == 0.5


def test_slopes_give_the_hermite_curve_and_never_an_overshoot():
    points, y = np.array([(0, 0, 0.01), (4, 0.3, 0.1), (10, 1, 0.05)]), np.linspace(0, 10, 101)
    assert Relevance(points)(y) == pytest.approx(CubicHermiteSpline(*points.T)(y))
    steep = Relevance([(0, 0, -5), (4, 0.3, 9), (10, 1, 9)])(y)
    assert (np.diff(steep) > 0).all()


@pytest.mark.parametrize(
    ("y", "tails", "expected"),
    [
        ([-40, 2, 3, 4, 5, 6, 7, 8, 50], "both", [(2, 1), (5, 0), (8, 1)]),
        ([-40, 2, 3, 4, 5, 6, 7, 8, 50], "high", [(-40, 0), (5, 0), (8, 1)]),
        ([-40, 2, 3, 4, 5, 6, 7, 8, 9], "both", [(2, 1), (5, 0), (9, 0)]),
        ([0, 0, 0, 0, 0, 1, 2, 3, 50], "both", [(0, 0), (3, 1)]),
        ([1, 2, 3, 4, 5, 5, 5, 5, 50], "both", [(1, 0), (5, 0), (8, 1)]),
    ],
)
def test_the_points_of_a_box_plot(y, tails, expected):
    assert list(map(tuple, Relevance(tails=tails).fit(y).points_[:, :2])) == expected


def literal_medcouple(y):
    m, kernel = np.median(y), []
    n_tied = int(np.sum(y == m))
    for a in y[y <= m]:
        kernel += [(b - m - (m - a)) / (b - a) for b in y[y >= m] if a != b]
    tied = range(1, n_tied + 1)
    return np.median(kernel + [np.sign(i + j - 1 - n_tied) for i in tied for j in tied])


@pytest.mark.parametrize("y", [SKEWED, -SKEWED, SKEWED.round()])
def test_the_adjusted_box_plot_has_the_fences_of_its_definition(y):
    y = np.append(y, [-1000, 1000])
    skew, (low, high) = literal_medcouple(y), np.percentile(y, [25, 75])
    a, b = (-4, 3) if skew >= 0 else (-3, 4)
    reach = 1.5 * (high - low) * np.exp([a * skew, b * skew])
    expected = [(low - reach[0], 1, 0), (np.median(y), 0, 0), (high + reach[1], 1, 0)]
    np.testing.assert_allclose(Relevance(rule="adjusted").fit(y).points_, expected)


def test_the_medcouple_of_many_values_is_that_of_their_distribution():
    exponential = -np.log1p(-np.arange(100_000) / 100_000)
    assert medcouple(exponential) == pytest.approx(1 / 3, abs=2e-3)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([3, 3, 3], "constant: it is 3"),
        ([0] * 9 + [7], "middle half of the target is all 0"),
        (list(range(9)), "no extreme values"),
        ([1, np.nan, 3], "missing or infinite in 1 of 3 rows"),
        ([1, None, np.inf], "missing or infinite in 2 of 3 rows"),
        (["a", "b"], "must be numbers"),
        (np.eye(3), "has 3 columns"),
        ([], "one or more rows"),
    ],
)
def test_an_unusable_target_is_refused(y, message):
    with pytest.raises(DataError, match=message):
        Relevance().fit(y)


@pytest.mark.parametrize(
    "points", [[(0, 1)], [(0, 0), (0, 1)], [(0, 1), (1, 1)], [(0, 0), (1, 2)], [0, 1], "ab"]
)
def test_bad_control_points_are_refused(points):
    with pytest.raises(InvalidParameterError, match="control points"):
        Relevance(points).fit(SKEWED)


def test_a_box_plot_needs_fitting():
    with pytest.raises(NotFittedError):
        Relevance()(SKEWED)


@pytest.mark.parametrize("alpha", [0, 0.5, 1, 3])
@pytest.mark.parametrize("y", [SKEWED, np.append(SKEWED, 1e4)])
def test_density_weights_agree_with_the_literal_sum_of_kernels(y, alpha):
    density = norm.pdf(y[:, None], y, 1.06 * y.std() * len(y) ** -0.2).mean(axis=1)
    weights = np.maximum(1 - alpha * (density - density.min()) / np.ptp(density), 1e-6)
    found = density_weights(y, alpha)
    assert found.mean() == pytest.approx(1)
    assert found / found.max() == pytest.approx(weights / weights.max(), abs=1e-3)


def test_equally_dense_values_get_equal_weights():
    assert density_weights([0, 1, 0, 1]).tolist() == [1] * 4


def test_a_pipeline_gives_the_model_the_density_weights():
    X, own = np.log(SKEWED)[:, None], np.arange(300) % 3
    pipeline = make_pipeline(DenseWeight(), LinearRegression())
    pipeline.fit(X, SKEWED, linearregression__sample_weight=own)
    expected = LinearRegression().fit(X, SKEWED, own * density_weights(SKEWED))
    assert pipeline[-1].coef_ == pytest.approx(expected.coef_)


def test_the_worked_sera():
    assert sera([5, 5, 5], [8, 3, 6], [0, 0.5, 1]) == 3
    assert sera([5, 5, 5], [8, 3, 6], [0, 0.5, 1], sample_weight=[1, 1, 3]) == 5


def test_sera_is_the_area_under_the_curve_of_squared_errors():
    relevance, errors = Relevance().fit(SKEWED), np.random.default_rng(1).normal(size=300)
    area = np.mean([np.sum(errors[relevance(SKEWED) >= t] ** 2) for t in np.linspace(0, 1, 1001)])
    assert sera(SKEWED, SKEWED + errors) == pytest.approx(area, abs=0.001 * np.sum(errors**2))


def test_the_scorer_keeps_a_fitted_relevance_in_every_fold():
    X, relevance = np.log(SKEWED)[:, None], Relevance().fit(SKEWED)
    expected = [
        -relevance(SKEWED[test])
        @ (LinearRegression().fit(X[train], SKEWED[train]).predict(X[test]) - SKEWED[test]) ** 2
        for train, test in KFold(3).split(X)
    ]
    found = cross_val_score(
        LinearRegression(), X, SKEWED, cv=3, scoring=make_sera_scorer(relevance)
    )
    assert found == pytest.approx(expected)


def test_sera_refuses_what_does_not_match():
    with pytest.raises(DataError, match="y_pred has 1"):
        sera([1, 2], [1], [0, 1])
    with pytest.raises(DataError, match="from 0 to 1 for each of the 2 rows"):
        sera([1, 2], [1, 2], [0, 2])
