"""A user's own estimator as a learner of `cross_fit`. It reads the rows as they were given."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from steelyard._core.arrays import Floats, Indices
from steelyard._core.delegation import fit_clone
from steelyard._core.params import Rule, integer
from steelyard._core.tables import take_rows
from steelyard._evaluation.validation.cross_fit import Fold, OutOfFoldScores, cross_fit
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.splits import Split
from steelyard.exceptions import DataError

CV = integer(2) | Rule(
    "a splitter or a list of (train, test) pairs",
    lambda cv: not isinstance(cv, str) and (hasattr(cv, "split") or isinstance(cv, Iterable)),
)


@dataclass(frozen=True)
class EstimatorLearner:
    estimator: Any
    groups: Any  # As the user gave them.
    params: Mapping[str, Any]
    name: str = "estimator"

    def fit(self, problem: Problem, rows: Indices | None = None) -> Any:
        """Return a clone that is fitted on `rows`, or on all rows."""

        def for_training(value: Any) -> Any:
            # As in scikit-learn's cross-validation, what has an entry per row is split with them.
            shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
            per_row = rows is not None and shape[:1] == (problem.n_rows,)
            return take_rows(value, rows) if rows is not None and per_row else value

        train = problem if rows is None else problem.take(rows)
        model = fit_clone(
            self.estimator,
            train.X if rows is None else self._kernel_columns(train.X, rows),
            train.labels.values,
            sample_weight=train.weights,
            groups=for_training(self.groups),
            params={name: for_training(value) for name, value in self.params.items()},
        )
        _check_classes(model, problem)
        return model

    def scores(self, fold: Fold) -> Floats:
        train, test = fold.split.train, fold.split.test
        X = self._kernel_columns(take_rows(fold.problem.X, test), train)
        return class_scores(self.fit(fold.problem, train), X)

    def _kernel_columns(self, X: Any, train: Indices) -> Any:
        """Keep only the training rows' columns of `X`, if it is a precomputed kernel."""
        if not get_tags(self.estimator).input_tags.pairwise:
            return X
        return (X if issparse(X) else np.asarray(X))[:, train]

    def fit_and_score(
        self, problem: Problem, splits: list[Split], n_jobs: int | None
    ) -> tuple[Any, OutOfFoldScores | None]:
        """Fit on all rows. Held-out scores come from `splits`, or from a frozen estimator."""
        model = self.fit(problem)
        if isinstance(self.estimator, FrozenEstimator):
            return model, held_out_by(model, problem, problem.X, np.arange(problem.n_rows))
        if not splits:
            return model, None
        folds = [Fold(problem, split) for split in splits]
        results = cross_fit(folds, [[self]], n_jobs=n_jobs)[self.name]
        return model, OutOfFoldScores.pooled(folds, results, hasattr(model, "predict_proba"))


def held_out_by(model: Any, problem: Problem, X: Any, rows: Indices) -> OutOfFoldScores:
    """Score `X`, which holds `rows`, with a model that was not fitted on them."""
    scores = class_scores(model, X)
    return OutOfFoldScores.of(problem, rows, scores, hasattr(model, "predict_proba"))


def class_scores(estimator: Any, X: Any) -> Floats:
    """Return probabilities, or else decision values, with one column per class."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X), dtype=np.float64)
    values = np.asarray(estimator.decision_function(X), dtype=np.float64)
    if values.ndim == 1:
        return np.column_stack([-values, values])
    if values.shape[1] != len(estimator.classes_):
        raise DataError(
            f"decision_function gave {values.shape[1]} columns for {len(estimator.classes_)} "
            "classes. Use one score per class, as decision_function_shape='ovr' gives."
        )
    return values


def _check_classes(model: Any, problem: Problem) -> None:
    known = np.asarray(getattr(model, "classes_", [])).tolist()
    if known != (given := problem.labels.classes.tolist()):
        raise DataError(
            f"The estimator scores the classes {known}, but y has {given}. "
            "Use a classifier, and if it is frozen, pass rows of exactly the classes that it knows."
        )
