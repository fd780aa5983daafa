from __future__ import annotations

import warnings
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_random_state

from steelyard._core.arrays import Array, Matrix
from steelyard._core.delegation import fit_clone, takes
from steelyard._core.params import BOOLEAN, Rules, Seed
from steelyard._core.strategy import Strategy, in_codes
from steelyard._core.tables import collected
from steelyard._sampling.seeding import MAX_SEED, reseed
from steelyard.ensemble._base import BalancedEnsemble
from steelyard.ensemble._stumps import BOOSTING_RULES, Boosting, StumpFinder, is_plain_array
from steelyard.ensemble._training import MEMBER_RULES, RowSampler, TrainingSet, seeded_copy
from steelyard.exceptions import InvalidParameterError
from steelyard.pipeline import make_pipeline
from steelyard.under_sampling import RandomUnderSampler

# One unlucky sample should not make a learnable table an error.
_FIRST_ROUND_REDRAWS = 20


class RUSBoostClassifier(BalancedEnsemble, AdaBoostClassifier):
    """AdaBoost that fits each round on a fresh under-sample (Seiffert et al., 2010).

    Errors and new weights are worked out on all rows. Boosting stops early at no error, or when a
    round is no better than chance. It starts from `sample_weight`, if that is given.

    Parameters
    ----------
    estimator : classifier or None, default=None
        The weak learner, which must take `sample_weight`. The default is a stump.
    n_estimators : int, default=50
        The most rounds.
    learning_rate : float, default=1.0
        Scales each round's weight.
    algorithm : str, default="deprecated"
        Ignored: the algorithm is always SAMME.
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes shrink, and to what size. By default all shrink to the size of the smallest.
    replacement : bool, default=False
        Draw with replacement.
    random_state : int, RandomState or None, default=None
        Seeds the draws.

    Attributes
    ----------
    estimators_, samplers_, pipelines_ : list
        Each round's learner, its sampler, and the two as a pipeline.
    estimator_, base_sampler_ : estimator
        What they were cloned from.
    estimator_weights_, estimator_errors_ : ndarray
        Each round's weight and error.
    classes_ : ndarray

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs([95, 5], centers=[[0, 0], [9, 9]], random_state=0)
    >>> RUSBoostClassifier(random_state=0).fit(X, y).predict([[0, 0], [9, 9]])
    array([0, 1])
    """

    _default_classifier = staticmethod(partial(DecisionTreeClassifier, max_depth=1))
    _rules: ClassVar[Rules] = {**MEMBER_RULES, **BOOSTING_RULES, "replacement": BOOLEAN}

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        algorithm: str = "deprecated",
        sampling_strategy: Strategy = "auto",
        replacement: bool = False,
        random_state: Seed = None,
    ) -> None:
        super().__init__(
            estimator,
            n_estimators=n_estimators,
            learning_rate=learning_rate,
            random_state=random_state,
        )
        self.algorithm = algorithm
        self.sampling_strategy = sampling_strategy
        self.replacement = replacement

    def decision_function(self, X: Any) -> Array:
        """The members' weighted votes, from which the predictions and probabilities follow."""
        return super().decision_function(collected(X))

    def _fit_members(self, training: TrainingSet, classifier: Any) -> None:
        if self.algorithm != "deprecated":
            message = "algorithm has no effect, since boosting is always SAMME. Leave it out."
            warnings.warn(message, FutureWarning, stacklevel=3)
        if not takes(classifier, "sample_weight"):
            raise InvalidParameterError(
                f"{type(classifier).__name__} doesn't support sample_weight, so it cannot be "
                "boosted. Use a tree, or BalancedBaggingClassifier."
            )
        self.estimator_ = classifier
        strategy = in_codes(self.sampling_strategy, training.labels)
        self.base_sampler_ = RandomUnderSampler(
            sampling_strategy=strategy, replacement=self.replacement
        )
        boosting = Boosting(self, training.row_weights)
        row_sampler = RowSampler(training, training.counted())
        rng = check_random_state(self.random_state)
        samplers: list[Any] = []
        truth = training.labels.values
        redraws = _FIRST_ROUND_REDRAWS
        while len(samplers) < self.n_estimators:
            sampler = seeded_copy(self.base_sampler_, rng.randint(MAX_SEED))
            sample = replace(training, weights=boosting.weights).take(row_sampler.draw(sampler))
            learner, predicted = self._fit_round(sample, training.X, rng)
            wrong = predicted != truth
            if not samplers and redraws and not boosting.beats_chance(wrong):
                redraws -= 1
                continue
            samplers.append(sampler)
            if not boosting.add(learner, wrong):
                break
        self.samplers_ = samplers[: len(self.estimators_)]
        self.pipelines_ = list(map(make_pipeline, self.samplers_, self.estimators_))

    def _fit_round(
        self, sample: TrainingSet, X: Matrix, rng: np.random.RandomState
    ) -> tuple[Any, Array]:
        """A weak learner, and its predictions for the whole table `X`.

        It learns the caller's own labels, since those are what AdaBoost compares them with.
        """
        y = sample.labels.values
        if self.estimator is None and is_plain_array(sample.X) and sample.weights is not None:
            stump, _ = StumpFinder(sample.X, y).fit(sample.weights, rng)
            return stump.tree, stump.predict(X)
        template = reseed(clone(self.estimator_), rng)
        learner = fit_clone(
            template, sample.X, y, sample_weight=sample.weights, groups=sample.groups, params={}
        )
        return learner, learner.predict(X)
