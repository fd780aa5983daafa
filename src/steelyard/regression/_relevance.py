from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError

from steelyard._core.arrays import Floats
from steelyard._core.params import CALLABLE, NONE, check_params, one_of
from steelyard._core.tables.other_targets import NumericTarget
from steelyard._sampling.algorithms.relevance import BoxPlotRule, Tails, box_plot_points, hermite
from steelyard._sampling.other_targets import ClasslessSampler
from steelyard.exceptions import DataError, InvalidParameterError

RelevanceFunction: TypeAlias = Callable[[Any], Any]
RELEVANCE = CALLABLE | NONE

_RULES = {"rule": one_of("boxplot", "adjusted"), "tails": one_of("both", "low", "high")}


class Relevance(BaseEstimator):
    """The relevance function φ: how much each value of the target matters, from 0 to 1.

    It is a monotone cubic between control points, and constant beyond them (Ribeiro and Moniz,
    2020). Call it on values to get their relevance.

    Parameters
    ----------
    points : list of (value, relevance) or (value, relevance, slope), optional
        Control points. With them no `fit` is needed. By default they come from a box plot: 0 at
        the median, and 1 where a tail's outliers begin.
    rule : {"boxplot", "adjusted"}, default="boxplot"
        Relevance reaches 1 at the whisker, or at the fence of a box plot adjusted for skew.
    tails : {"both", "low", "high"}, default="both"
        Which extremes may matter. A tail without outliers never does.

    Attributes
    ----------
    points_ : ndarray of shape (n_points, 3)
        The value, relevance and slope of each control point.

    Examples
    --------
    >>> Relevance(points=[(0, 0), (10, 1)])([2.5, 5, 20])
    array([0.15625, 0.5    , 1.     ])
    >>> Relevance().fit([1, 2, 3, 4, 5, 6, 50]).points_[:, :2]
    array([[1., 0.], [4., 0.], [6., 1.]])
    """

    def __init__(
        self, points: Any = None, *, rule: BoxPlotRule = "boxplot", tails: Tails = "both"
    ) -> None:
        self.points = points
        self.rule = rule
        self.tails = tails

    def fit(self, y: Any) -> Self:
        """Find the control points from the targets of training rows, unless they were given."""
        check_params(self, _RULES)
        if self.points is None:
            self.points_ = box_plot_points(NumericTarget(y).varying_values(), self.rule, self.tails)
        else:
            self.points_ = _checked_points(self.points)
        return self

    def __call__(self, y: Any) -> Floats:
        """The relevance of one value, or of each of many."""
        if self.points is None and not hasattr(self, "points_"):
            raise NotFittedError("This Relevance has no control points. Call fit, or give points.")
        points = self.points_ if self.points is None else _checked_points(self.points)
        if np.isscalar(y):
            return hermite(points, NumericTarget([y]).values)[0]
        return hermite(points, NumericTarget(y).values)


def fitted_relevance(relevance: RelevanceFunction | None, y: Floats) -> RelevanceFunction:
    """A `Relevance` is cloned and fitted to `y`. Any other function stays as it is."""
    if relevance is None:
        return Relevance().fit(y)
    return clone(relevance).fit(y) if isinstance(relevance, Relevance) else relevance


def checked_relevance(values: Any, n_rows: int) -> Floats:
    relevance = NumericTarget(values, "The relevance").values
    if len(relevance) != n_rows or relevance.min() < 0 or relevance.max() > 1:
        raise DataError(
            f"The relevance must be a number from 0 to 1 for each of the {n_rows:,} rows, but is "
            f"{len(relevance):,} numbers from {relevance.min():g} to {relevance.max():g}."
        )
    return relevance


def _checked_points(given: Any) -> Floats:
    try:
        points = np.array([(*point, 0)[:3] if len(point) < 3 else point for point in given], float)
    except (TypeError, ValueError):
        points = np.empty((0, 0))
    if points.shape[1:] != (3,) or len(points) < 2 or not np.isfinite(points).all():
        raise InvalidParameterError(
            "The control points must be two or more pairs of numbers (value, relevance), each "
            f"with an optional slope, but are {given!r}."
        )
    points = points[np.argsort(points[:, 0])]
    values, heights, _ = points.T
    if not np.diff(values).all() or not 0 <= heights.min() < heights.max() <= 1:
        raise InvalidParameterError(
            "The control points need distinct values, and relevances from 0 to 1 that are not "
            f"all the same, but are {given!r}."
        )
    return points


class RelevanceSampler(ClasslessSampler[NumericTarget]):
    relevance: RelevanceFunction | None

    def _fit_target(self, y: Any) -> NumericTarget:
        target = NumericTarget(y)
        self.relevance_ = fitted_relevance(self.relevance, target.varying_values())
        return target

    def _relevance_of(self, y: Floats) -> Floats:
        relevance = checked_relevance(self.relevance_(y), len(y))
        if relevance.min() == relevance.max():
            raise DataError(
                f"The relevance is constant: it is {relevance[0]:g} in every row. Give control "
                f"points within the target's range, which is {y.min():g} to {y.max():g}."
            )
        return relevance
