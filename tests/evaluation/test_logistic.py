"""The small logistic routine, against scikit-learn and closed forms."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from steelyard._evaluation.stats.logistic import newton_logistic


def test_a_weighted_penalised_fit_matches_scikit_learn():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(400, 3)), rng.uniform(0.2, 3, 400)
    y = rng.random(400) < expit(X @ [3, -1, 0] - 3)
    oracle = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12).fit(X, y, weights)
    design = np.column_stack([X, np.ones(400)])
    fit = newton_logistic(design, y, weights, penalty=np.array([2, 2, 2, 0]))
    assert fit.coefficients == pytest.approx([*oracle.coef_[0], *oracle.intercept_], abs=1e-7)
    assert fit.probabilities == pytest.approx(oracle.predict_proba(X)[:, 1], abs=1e-7)


@pytest.mark.parametrize("offset", [0, 25, -500])
def test_an_odds_ratio_has_woolfs_variance_from_any_start(offset):
    counts = [12, 88, 30, 20]
    exposed, y = np.repeat([0, 0, 1, 1], counts), np.repeat([1, 0, 1, 0], counts)
    design = np.column_stack([np.ones(150), exposed])
    fit = newton_logistic(design, y, np.full(150, 7.0), offset=offset)
    assert fit.coefficients == pytest.approx([np.log(12 / 88) - offset, np.log(11)])
    assert fit.covariance()[1, 1] == pytest.approx(sum(1 / count for count in counts))
