from __future__ import annotations

from typing import Any

from sklearn.metrics import make_scorer

from steelyard._core.labels import checked_weights
from steelyard._core.tables.other_targets import NumericTarget
from steelyard.exceptions import DataError
from steelyard.regression._relevance import (
    RELEVANCE,
    RelevanceFunction,
    checked_relevance,
    fitted_relevance,
)


def sera(y_true: Any, y_pred: Any, relevance: Any = None, *, sample_weight: Any = None) -> float:
    """The squared error-relevance area (Ribeiro and Moniz, 2020). Lower is better.

    It is exactly the sum of the squared errors, each times the relevance of its true value. It
    ignores errors on usual values, so report a plain error beside it.

    Parameters
    ----------
    y_true, y_pred : vector
        The true and the predicted values.
    relevance : Relevance, callable, vector or None, default=None
        The relevance function, or each row's relevance. Fit a `Relevance` on the training rows
        first: None, or one that is not fitted, is fitted to `y_true`.
    sample_weight : vector, optional
        Multiplies each row's error.

    Returns
    -------
    float

    Examples
    --------
    >>> sera([0, 0, 0], [3, 2, 1], relevance=[0, 0.5, 1])
    3.0
    """
    truth = NumericTarget(y_true, "y_true").values
    errors = (_beside(truth, y_pred, "y_pred") - truth) ** 2
    if sample_weight is not None:
        errors *= checked_weights(_beside(truth, sample_weight, "sample_weight"))
    if RELEVANCE.accepts(relevance):
        is_fitted = hasattr(relevance, "points_")
        relevance = (relevance if is_fitted else fitted_relevance(relevance, truth))(truth)
    return float(checked_relevance(relevance, len(truth)) @ errors)


def make_sera_scorer(relevance: RelevanceFunction | None = None) -> Any:
    """A scikit-learn scorer that gives minus `sera`, so that higher is better.

    Parameters
    ----------
    relevance : Relevance, callable or None, default=None
        As in `sera`. Give control points or a fitted `Relevance`, so that all folds share it.

    Returns
    -------
    scorer

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from steelyard.regression import Relevance
    >>> X, y = [[0]] * 4, [1, 1, 1, 9]
    >>> make_sera_scorer(Relevance([(1, 0), (9, 1)]))(DummyRegressor().fit(X, y), X, y)
    -36.0
    """
    RELEVANCE.check("relevance", relevance, "make_sera_scorer")
    return make_scorer(sera, greater_is_better=False, relevance=relevance)


def _beside(truth: Any, given: Any, name: str) -> Any:
    values = NumericTarget(given, name).values
    if len(values) != len(truth):
        raise DataError(f"y_true has {len(truth):,} values, but {name} has {len(values):,}.")
    return values
