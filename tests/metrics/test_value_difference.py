import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

from steelyard.exceptions import SteelyardError
from steelyard.metrics.pairwise import ValueDifferenceMetric

RNG = np.random.default_rng(0)
X, Y = RNG.integers(0, [2, 5, 3], (30, 3)), RNG.choice(["a", "b", "c"], 30)


@pytest.mark.parametrize("options", [{}, {"k": 2, "r": 1}, {"k": 3, "n_categories": [4, 5, 3]}])
def test_distances_equal_imbalanced_learns(oracle, options):
    def measure(metric):
        metric.fit(X, Y)
        fitted = [metric.n_categories_, *metric.proba_per_class_]
        return [metric.pairwise(X), metric.pairwise(X[:4], X[9:]), *fitted]

    def theirs():
        from imblearn.metrics import pairwise

        return measure(pairwise.ValueDifferenceMetric(**options))

    for got, expected in zip(
        measure(ValueDifferenceMetric(**options)), oracle(theirs), strict=True
    ):
        assert_allclose(got, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("options", "codes", "message"),
    [
        ({"n_categories": [2]}, X, "1 entries, but X has 3"),
        ({"n_categories": [2, 4, 3]}, X, "Feature 1 holds the code 4"),
        ({"k": 0}, X, "'k'"),
        ({}, X - 1, "OrdinalEncoder"),
        ({}, X / 2, "OrdinalEncoder"),
    ],
)
def test_fit_refuses_bad_input(options, codes, message):
    with pytest.raises(SteelyardError, match=message):
        ValueDifferenceMetric(**options).fit(codes, Y)


def test_pairwise_needs_a_fit_that_covers_its_codes():
    with pytest.raises(NotFittedError):
        ValueDifferenceMetric().pairwise(X)
    with pytest.raises(ValueError, match="n_categories"):
        ValueDifferenceMetric().fit(X, Y).pairwise(X, X + 1)
