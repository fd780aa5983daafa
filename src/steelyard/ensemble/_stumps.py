"""AdaBoost on stumps, the default member of several ensembles, without sorting in every round.

The result is an ordinary `AdaBoostClassifier`. A stump found here becomes a real
`DecisionTreeClassifier` by being fitted to a few rows that stand for the two sides of its cut.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_random_state

from steelyard._core.arrays import Array, Floats, Indices, Mask
from steelyard._core.params import check_params, integer, real
from steelyard._core.passes import is_within
from steelyard.exceptions import DataError

BOOSTING_RULES = {"n_estimators": integer(1), "learning_rate": real(0, open_low=True)}
_LARGEST = float(np.finfo(np.float32).max)
_MIN_WEIGHT = np.finfo(np.float64).eps


def boosts_stumps(estimator: Any, X: Any) -> bool:
    default = type(estimator) is AdaBoostClassifier and estimator.estimator is None
    return default and is_plain_array(X)


def is_plain_array(X: Any) -> bool:
    numeric = isinstance(X, np.ndarray) and X.dtype.kind in "fiub"
    return numeric and is_within(X, _LARGEST)


@dataclass(frozen=True, eq=False)
class Stump:
    feature: int
    around: Floats  # The float32 values on either side of the cut; equal if there is no cut.
    totals: Array  # The weight of each class on each side.
    classes: Array
    width: int

    def predict(self, X: Array) -> Array:
        """Predict as `self.tree` does, without validating the columns that it ignores."""
        below, above = self.classes[self.totals.argmax(axis=1)]
        cut = self.around.astype(np.float64).sum(keepdims=True) / 2
        return np.where(X[:, self.feature].astype(np.float32) <= cut, below, above)

    @cached_property
    def tree(self) -> Any:
        n_classes = len(self.classes)
        stand_ins = np.zeros((2 * n_classes, self.width), np.float32)
        stand_ins[:, self.feature] = self.around.repeat(n_classes)
        tree = DecisionTreeClassifier(max_depth=1, random_state=0)
        return tree.fit(stand_ins, np.tile(self.classes, 2), self.totals.ravel(), check_input=False)


class Stumps(Sequence[Any]):
    """A lazy list of trees, since building a stump's tree costs more than finding the stump."""

    def __init__(self, found: list[Stump]) -> None:
        self.found = found

    def __len__(self) -> int:
        return len(self.found)

    def __getitem__(self, position: Any) -> Any:
        chosen = self.found[position]
        return [stump.tree for stump in chosen] if isinstance(position, slice) else chosen.tree


class StumpFinder:
    def __init__(self, X: Array, y: Array) -> None:
        columns = np.ascontiguousarray(X.T, dtype=np.float32)
        self._order = np.argsort(columns, axis=1)
        self._values = np.take_along_axis(columns, self._order, axis=1)
        self.classes, self._codes = np.unique(y, return_inverse=True)

    def fit(self, weights: Floats, rng: np.random.RandomState) -> tuple[Stump, Mask]:
        """The best stump for positive `weights`, and the rows that it gets wrong."""
        from steelyard._sampling.kernels.stump_loops import best_cut

        width, n_classes = len(self._values), len(self.classes)
        sums = np.empty((2, n_classes))
        sums[0] = np.bincount(self._codes, weights, n_classes)
        features = rng.permutation(width)
        feature, count = best_cut(self._values, self._order, self._codes, weights, features, sums)
        side = np.ones(len(weights), np.intp)
        side[self._order[feature, :count]] = 0
        totals = np.bincount(side * n_classes + self._codes, weights, 2 * n_classes).reshape(2, -1)
        if not count:
            totals[:] = totals[1] / 2
        around = self._values[feature, [max(count - 1, 0), count]]
        wrong = totals.argmax(axis=1)[side] != self._codes
        return Stump(feature, around, totals, self.classes, width), wrong


class Boosting:
    """The bookkeeping of SAMME (Zhu et al., 2009), in the fitted attributes of `model`."""

    def __init__(self, model: Any, weights: Floats) -> None:
        self._model, self.weights = model, weights / weights.sum()
        model.estimators_ = []
        model.estimator_weights_ = np.zeros(model.n_estimators)
        model.estimator_errors_ = np.ones(model.n_estimators)

    def beats_chance(self, wrong: Mask) -> bool:
        return bool(self.weights[wrong].sum() < 1 - 1 / self._model.n_classes_ or not wrong.any())

    def add(self, learner: Any, wrong: Mask) -> bool:
        """Take in a round's learner, unless it is no better than chance; say whether to go on."""
        model, position = self._model, len(self._model.estimators_)
        error, n_classes = float(self.weights[wrong].sum()), model.n_classes_
        if not self.beats_chance(wrong):
            if not position:
                raise DataError(
                    "The first weak learner is no better than chance, so there is nothing to "
                    "boost. Use a stronger estimator, or features that tell the classes apart."
                )
            return False
        odds = (1 - error) / error * (n_classes - 1) if error > 0 else None
        alpha = 1.0 if odds is None else model.learning_rate * math.log(odds)
        model.estimators_.append(learner)
        model.estimator_weights_[position], model.estimator_errors_[position] = alpha, error
        # Scaling the right rows down cannot overflow, as scaling the wrong ones up could.
        weights = np.where(wrong, self.weights, self.weights * math.exp(-alpha))
        self.weights = np.maximum(weights / weights.sum(), _MIN_WEIGHT * (self.weights > 0))
        return error > 0


def boost_stumps(model: Any, X: Array, codes: Indices, weights: Floats | None) -> Any:
    check_params(model, BOOSTING_RULES)
    finder, rng = StumpFinder(X, codes), check_random_state(model.random_state)
    model.estimator_ = DecisionTreeClassifier(max_depth=1)
    model.classes_, model.n_classes_ = finder.classes, len(finder.classes)
    model.n_features_in_ = X.shape[1]
    boosting = Boosting(model, np.ones(len(codes)) if weights is None else weights)
    for _ in range(model.n_estimators):
        if not boosting.add(*finder.fit(boosting.weights, rng)):
            break
    model.estimators_ = Stumps(model.estimators_)
    return model
