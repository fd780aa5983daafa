"""Ensembles whose earlier members decide which rows the next one learns from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, check_random_state, get_tags

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.strategy import Strategy
from steelyard._params import Rules, Seed, check_params
from steelyard._sampling.seeding import reseed
from steelyard.ensemble._training import (
    MEMBER_RULES,
    Training,
    read_training,
    require_weights_taken,
)


class StagedEnsemble(ClassifierMixin, MetaEstimatorMixin, BaseEstimator, ABC):
    _rules: ClassVar[Rules] = MEMBER_RULES
    estimator: Any
    sampling_strategy: Strategy
    random_state: Seed
    classes_: Array

    @abstractmethod
    def _default_estimator(self) -> Any: ...

    @abstractmethod
    def _fit_stages(
        self,
        training: Training,
        pools: dict[int, Indices],
        sizes: dict[int, int],
        rng: np.random.RandomState,
    ) -> None:
        """`pools` holds the rows of each class that shrinks to its entry of `sizes`."""

    @abstractmethod
    def predict_proba(self, X: Any) -> Floats: ...

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the members in turn.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight, groups : array-like of shape (n_samples,), optional
            They follow their rows to members that take them. A row of weight 0 is never drawn.

        Returns
        -------
        self
        """
        check_params(self, self._rules)
        training = read_training(self, X, y, sample_weight, groups)
        self.estimator_ = self._classifier()
        require_weights_taken(self.estimator_, training)
        counted, sizes = training.counted(), training.sizes_to_keep(self.sampling_strategy)
        labels = training.labels.take(counted)
        pools = {
            code: counted[labels.rows(code)]
            for code, size in sizes.items()
            if size < labels.counts[code]
        }
        self._whole = counted[~labels.among(pools)]
        self.estimators_: list[Any] = []
        self.estimators_samples_: list[Indices] = []
        self._fit_stages(training, pools, sizes, check_random_state(self.random_state))
        del self._whole
        return self

    def predict(self, X: Any) -> Array:
        """The class with the highest score."""
        scores = self.predict_proba(X)
        return self.classes_[scores.argmax(axis=1)]

    def _classifier(self) -> Any:
        return self._default_estimator() if self.estimator is None else clone(self.estimator)

    def _add_member(
        self, training: Training, drawn: list[Indices], rng: np.random.RandomState
    ) -> Any:
        """Fit a member on the rows `drawn` and on the classes that stay whole."""
        rows = np.concatenate([*drawn, self._whole])
        self.estimators_.append(training.take(rows).fit(reseed(clone(self.estimator_), rng)))
        self.estimators_samples_.append(rows)
        return self.estimators_[-1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self._classifier()).input_tags
        tags.input_tags.allow_nan, tags.input_tags.sparse = inner.allow_nan, inner.sparse
        return tags
