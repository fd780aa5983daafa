"""How much each row of a class resembles the other classes, by a small logistic model."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from steelyard._core.arrays import Floats, row_blocks

_FARTHEST = 1e3  # Standard deviations. Further out, a row would stall the fit and add nothing.
_MAX_STEPS = 100


def resemblance(Z: Floats, own: Floats, others: Floats, n_own: int, n_others: int) -> Floats:
    """For each row of `Z`, the probability of another class, as a model of the sample would see it.

    The model is fitted on `own` and `others`, weighted to stand for `n_own` and `n_others` rows.
    It has scikit-learn's default penalty, which decides the fit when those are few.
    """
    rows = np.clip(np.vstack([own, others]), -_FARTHEST, _FARTHEST, dtype=np.float64)
    sizes = [len(own), len(others)]
    sign = np.repeat([-1.0, 1.0], sizes)
    weights = np.repeat(np.divide([n_own, n_others], sizes), sizes)

    def loss_and_gradient(model: Floats) -> tuple[float, Floats]:
        coefficients = model[1:]
        margins = sign * (rows @ coefficients + model[0])
        residuals = -weights * sign * expit(-margins)
        loss = weights @ np.logaddexp(0, -margins) + coefficients @ coefficients / 2
        return loss, np.concatenate([[residuals.sum()], residuals @ rows + coefficients])

    start, options = np.zeros(Z.shape[1] + 1), {"maxiter": _MAX_STEPS}
    model = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    return np.concatenate([expit(Z[b] @ model[1:] + model[0]) for b in row_blocks(*Z.shape)])
