from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from steelyard._core.arrays import Floats
from steelyard._core.params import Rules, real
from steelyard._core.plan import Plan
from steelyard._core.tables import Table
from steelyard._core.tables.other_targets import NumericTarget
from steelyard._sampling.algorithms.relevance import dense_weights
from steelyard._sampling.other_targets import ClasslessSampler

_ALPHA = real(0)


def density_weights(y: Any, alpha: float = 1.0) -> Floats:
    """Weights that fall as the target's density rises (DenseWeight; Steininger et al., 2021).

    Parameters
    ----------
    y : vector
        The targets of the training rows.
    alpha : float, default=1.0
        0 gives equal weights. At 1, the commonest value gets almost none.

    Returns
    -------
    ndarray of shape (n_samples,)
        Their mean is 1.

    Examples
    --------
    >>> density_weights([1, 1, 1, 9], alpha=0.5).round(1)
    array([0.8, 0.8, 0.8, 1.6])
    """
    _ALPHA.check("alpha", alpha, "density_weights")
    return dense_weights(NumericTarget(y).varying_values(), alpha)


class DenseWeight(ClasslessSampler[NumericTarget]):
    """`density_weights` as a step of a `Pipeline`, which passes them to the model.

    The rows stay as they are, and the weights come from the training rows of each fold.

    Parameters
    ----------
    alpha : float, default=1.0
        0 gives equal weights. At 1, the commonest value gets almost none.

    Attributes
    ----------
    sample_weight_ : ndarray of float
        The weight of each row.
    plan_ : Plan
        Every row, in order.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from steelyard.pipeline import make_pipeline
    >>> X, y = [[0]] * 4, [1, 1, 1, 9]
    >>> make_pipeline(DenseWeight(alpha=0.5), DummyRegressor()).fit(X, y).predict([[0]]).round(1)
    array([4.2])
    """

    _only_removes = True
    _weights_rows = True
    _rules: ClassVar[Rules] = {"alpha": _ALPHA}

    def __init__(self, *, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def _fit_target(self, y: Any) -> NumericTarget:
        target = NumericTarget(y)
        self.sample_weight_ = dense_weights(target.varying_values(), self.alpha)
        return target

    def _plan(self, table: Table, target: NumericTarget) -> tuple[Plan, None]:
        return Plan(table.n_rows, np.arange(table.n_rows)), None
