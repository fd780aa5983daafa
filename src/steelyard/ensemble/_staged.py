"""Ensembles whose earlier members decide which rows the next one learns from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import check_random_state

from steelyard._core.arrays import Indices
from steelyard._core.params import Rules, Seed
from steelyard._core.strategy import Strategy
from steelyard._sampling.seeding import reseed
from steelyard.ensemble._base import VotingEnsemble
from steelyard.ensemble._training import MEMBER_RULES, TrainingSet, require_weights_taken


class StagedEnsemble(VotingEnsemble, ClassifierMixin, MetaEstimatorMixin, BaseEstimator, ABC):
    _rules: ClassVar[Rules] = MEMBER_RULES
    sampling_strategy: Strategy
    random_state: Seed

    @abstractmethod
    def _fit_stages(
        self,
        training: TrainingSet,
        pools: dict[int, Indices],
        sizes: dict[int, int],
        rng: np.random.RandomState,
    ) -> None:
        """Fit the members. `pools` holds the rows of each class that shrinks to its `sizes`."""

    def _fit_members(self, training: TrainingSet, classifier: Any) -> None:
        self.estimator_ = classifier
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

    def _add_member(
        self, training: TrainingSet, drawn: list[Indices], rng: np.random.RandomState
    ) -> Any:
        """Fit a member on the rows `drawn` and on the classes that stay whole."""
        rows = np.concatenate([*drawn, self._whole])
        self.estimators_.append(training.take(rows).fit(reseed(clone(self.estimator_), rng)))
        self.estimators_samples_.append(rows)
        return self.estimators_[-1]
