"""The checked rows that an ensemble learns from, and how one member draws and fits on them."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from steelyard._core.arrays import Array, Floats, Indices, Matrix
from steelyard._core.delegation import fit_clone, takes
from steelyard._core.labels import Labels
from steelyard._core.params import BOOLEAN, N_JOBS, NONE, SEED, Rules, has_methods, integer
from steelyard._core.strategy import Targets, resolve
from steelyard._core.tables import as_table, collected, length_of, vector_values
from steelyard._core.tables.vectors import require_length
from steelyard._evaluation.stats.inputs import as_weights
from steelyard._sampling.planned import plan_of
from steelyard.ensemble._stumps import boost_stumps, boosts_stumps
from steelyard.exceptions import DataError, InvalidParameterError, SteelyardWarning
from steelyard.under_sampling import RandomUnderSampler

MEMBER_RULES: Rules = {
    "estimator": has_methods("fit", "predict") | NONE,
    "n_estimators": integer(1),
    "random_state": SEED,
}
PARALLEL_RULES: Rules = {
    "warm_start": BOOLEAN,
    "replacement": BOOLEAN,
    "n_jobs": N_JOBS,
    "verbose": integer(0),
}


@dataclass(frozen=True)
class TrainingSet:
    """An ensemble's validated training rows. Members are fitted on the class codes."""

    X: Matrix
    labels: Labels
    weights: Floats | None
    groups: Array | None

    def take(self, rows: Indices, columns: Indices | None = None) -> TrainingSet:
        return TrainingSet(
            self.X[rows] if columns is None else columns_of(self.X[rows], columns),
            self.labels.take(rows),
            None if self.weights is None else self.weights[rows],
            None if self.groups is None else self.groups[rows],
        )

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.labels)) if self.weights is None else self.weights

    def counted(self) -> Indices:
        """The rows that may be drawn: a weight of 0 leaves a row out altogether."""
        return np.arange(len(self.labels)) if self.weights is None else np.flatnonzero(self.weights)

    def sizes_to_keep(self, strategy: Any) -> Targets:
        labels = self.labels if self.weights is None else self.labels.take(self.counted())
        return resolve(strategy, labels, "under-sampling")

    def fit(self, estimator: Any) -> Any:
        """A clone of `estimator`, fitted on these rows."""
        codes = self.labels.codes
        if boosts_stumps(estimator, self.X):
            return boost_stumps(clone(estimator), self.X, codes, self.weights)
        return fit_clone(
            estimator, self.X, codes, sample_weight=self.weights, groups=self.groups, params={}
        )


def check_X(ensemble: Any, X: Any, *y: Any, dtype: Any = None) -> Any:
    """Check the rows to fit on, given `y`, or else the rows to predict."""
    X = collected(X)
    if not y:
        check_is_fitted(ensemble, "estimators_")
    if dtype is None and ensemble.estimator is None:
        dtype = "numeric"  # A user's own member may encode text, but no default one does.
    finite = "allow-nan" if get_tags(ensemble).input_tags.allow_nan else True
    return validate_data(
        ensemble, X, *y, reset=bool(y), accept_sparse="csr", dtype=dtype, ensure_all_finite=finite
    )


def read_training(
    ensemble: Any, X: Any, y: Any, sample_weight: Any, groups: Any, dtype: Any = None
) -> TrainingSet:
    """Check the arguments of `fit`, and set `classes_` and `n_classes_`."""
    if getattr(y, "ndim", 1) == 2 and y.shape[1] > 1:
        raise DataError(
            "Multilabel and multioutput targets are not supported. Pass one column, or resample "
            "many labels with steelyard.multilabel."
        )
    X, y = check_X(ensemble, X, y, dtype=dtype)
    labels = Labels.encode(y)
    labels.require_several()
    ensemble.classes_, ensemble.n_classes_ = labels.classes, labels.n_classes
    if groups is not None:
        require_length("groups", length_of(groups), len(y))
        groups = vector_values(groups)
    if isinstance(sample_weight, Real):  # As in scikit-learn's ensembles.
        sample_weight = np.full(len(y), sample_weight)
    return TrainingSet(X, labels, as_weights(sample_weight, len(y)), groups)


def require_weights_taken(estimator: Any, training: TrainingSet) -> None:
    """Refuse unequal nonzero weights if the estimator takes no `sample_weight`."""
    weights = training.weights
    if weights is None or takes(estimator, "sample_weight") or len(set(weights) - {0}) == 1:
        return
    raise InvalidParameterError(
        f"{type(estimator).__name__} does not take sample_weight. Leave it out, or use another "
        "estimator."
    )


class RowSampler:
    """Fits random under-samplers on the labels alone, so that only the drawn rows are copied."""

    def __init__(self, training: TrainingSet, rows: Indices, n_columns: int | None = None) -> None:
        self._rows, self._labels = rows, Labels.encode(training.labels.codes[rows])
        width = training.X.shape[1] if n_columns is None else n_columns
        self._shape_only = as_table(np.broadcast_to(0, (len(rows), width)))

    def draw(self, sampler: RandomUnderSampler) -> Indices:
        if self._labels.n_classes == 1:  # The other classes all weigh 0.
            return self._rows
        plan = plan_of(sampler, self._shape_only, self._labels)
        plan.inclusion = None  # It would cost a column of the whole table for every member.
        return self._rows[plan.source]


def seeded_copy(sampler: RandomUnderSampler, seed: int) -> RandomUnderSampler:
    """A clone with a seed of its own, at a hundredth of the cost of `clone`."""
    return RandomUnderSampler(
        sampling_strategy=sampler.sampling_strategy,
        replacement=sampler.replacement,
        random_state=seed,
    )


def members_to_keep(ensemble: Any, wanted: int) -> int:
    """How many fitted members `warm_start` carries over."""
    have = len(getattr(ensemble, "estimators_", ())) if ensemble.warm_start else 0
    if wanted < have:
        raise InvalidParameterError(
            f"n_estimators={wanted} must be larger or equal to len(estimators_)={have} when "
            "warm_start=True."
        )
    if have == wanted:
        message = "Warm-start fitting without increasing n_estimators does not fit new estimators."
        warnings.warn(message, SteelyardWarning, stacklevel=3)
    return have


def columns_of(X: Matrix, columns: Indices) -> Matrix:
    if np.array_equal(columns, np.arange(X.shape[1])):
        return X
    return X[:, columns] if sparse.issparse(X) else X.take(columns, axis=1)
