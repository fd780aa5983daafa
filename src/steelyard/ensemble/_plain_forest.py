"""The model named "forest". A study fits it hundreds of times, so its speed sets the study's."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from steelyard._core.arrays import Array, Floats
from steelyard._core.labels import Labels
from steelyard._kernels.forest import grow_forest, sum_leaf_values
from steelyard._params import Seed
from steelyard._sampling.seeding import MAX_SEED
from steelyard.ensemble._training import read_weights


class Forest(ClassifierMixin, BaseEstimator):
    """`RandomForestClassifier` at its defaults, for dense rows, with trees kept as plain arrays."""

    def __init__(
        self, n_estimators: int = 100, *, n_jobs: int | None = 1, random_state: Seed = None
    ) -> None:
        self.n_estimators = n_estimators
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float32, order="F")
        check_classification_targets(y)
        labels, weights = Labels.encode(y), read_weights(sample_weight, len(y))
        self.classes_ = labels.classes
        self.seeds_ = (
            check_random_state(self.random_state).randint(MAX_SEED, size=self.n_estimators).tolist()
        )
        self.trees_ = grow_forest(
            X, labels.codes, labels.n_classes, weights, self.seeds_, self.n_jobs
        )
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float32, order="C", reset=False)
        sums = sum_leaf_values(self.trees_, X, self.n_jobs)
        return sums / sums.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Array:
        scores = self.predict_proba(X)
        return self.classes_[scores.argmax(axis=1)]
