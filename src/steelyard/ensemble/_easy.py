from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.utils.metaestimators import available_if

from steelyard._core.arrays import Floats, Indices
from steelyard._core.labels import Labels
from steelyard._core.params import BOOLEAN, NONE, Rules, Seed, has_methods, one_of
from steelyard._core.strategy import Strategy
from steelyard.ensemble._parallel import Bag, ResampledBagging
from steelyard.ensemble._training import MEMBER_RULES, PARALLEL_RULES, TrainingSet, check_X
from steelyard.ensemble._votes import as_decision, softmax_of_votes, vote_total, votes
from steelyard.exceptions import InvalidParameterError
from steelyard.under_sampling import RandomUnderSampler


@dataclass(frozen=True)
class _Shares:
    """Bags that take consecutive runs of each class's rows, wrapping around at its end."""

    class_rows: list[Indices]
    sizes: list[int]
    width: int

    def __call__(self, position: int) -> Bag:
        turns = zip(self.class_rows, self.sizes, strict=True)
        rows = [
            rows.take(np.arange(size) + position * size % len(rows), mode="wrap")
            for rows, size in turns
        ]
        return Bag(np.concatenate(rows), np.arange(self.width))


class EasyEnsembleClassifier(ResampledBagging):
    """AdaBoost on each of several balanced subsets (Liu, Wu and Zhou, 2009).

    Parameters
    ----------
    n_estimators : int, default=10
        The number of subsets.
    estimator : classifier or None, default=None
        The classifier for each subset. The default is `AdaBoostClassifier`.
    warm_start : bool, default=False
        Keep the fitted members, and add to them.
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes shrink, and to what size. By default all shrink to the size of the smallest.
    replacement : bool, default=False
        Draw each subset with replacement.
    n_jobs : int or None, default=None
        How many members to fit at once.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    verbose : int, default=0
        How much progress to print.
    vote : {"average", "paper"}, default="average"
        "average" takes the mean of the members' scores. "paper" sums the weighted votes of all
        their weak learners, so that a member with more weight in total counts for more.
    partition : bool, default=False
        Deal the common classes out to the subsets, so that every row is used. Members are added
        beyond `n_estimators` if it takes more.
    sampler : sampler or None, default=None
        Draws each subset. The default draws at random. A `GaussianUnderSampler` fits one mixture
        for all the subsets, which then use the common rows about equally often.

    Attributes
    ----------
    estimators_ : list of Pipeline
        The members, with steps "sampler" and "classifier", fitted on class codes.
    estimator_ : Pipeline
        What they were cloned from. A `GaussianUnderSampler` in it holds the shared mixtures.
    estimators_samples_ : list of ndarray
        The rows that each member's sampler drew from.
    classes_ : ndarray

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs([100, 5], centers=[[0, 0], [9, 9]], random_state=0)
    >>> model = EasyEnsembleClassifier(vote="paper", partition=True, random_state=0).fit(X, y)
    >>> len(model.estimators_), model.predict([[0, 0], [9, 9]])
    (20, array([0, 1]))
    """

    _default_classifier = AdaBoostClassifier
    _rules: ClassVar[Rules] = {
        **MEMBER_RULES,
        **PARALLEL_RULES,
        "vote": one_of("average", "paper"),
        "partition": BOOLEAN,
        "sampler": has_methods("fit_resample") | NONE,
    }
    _bags_hold_all_rows = True  # Unless `partition` is set, which takes no sampler.
    # What `BaggingClassifier` would be told, had this class such arguments.
    max_samples = max_features = 1.0
    bootstrap = bootstrap_features = oob_score = False
    estimator_params = ()

    def __init__(
        self,
        n_estimators: int = 10,
        estimator: Any = None,
        *,
        warm_start: bool = False,
        sampling_strategy: Strategy = "auto",
        replacement: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        vote: Literal["average", "paper"] = "average",
        partition: bool = False,
        sampler: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.estimator = estimator
        self.warm_start = warm_start
        self.sampling_strategy = sampling_strategy
        self.replacement = replacement
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.vote = vote
        self.partition = partition
        self.sampler = sampler

    def _sampler(self, labels: Labels) -> Any:
        if not self.partition:
            return super()._sampler(labels)
        if self.replacement or self.sampler is not None:
            raise InvalidParameterError(
                "partition=True deals every row out itself, so it cannot be combined with "
                "replacement=True or a sampler. Choose one."
            )
        return RandomUnderSampler(sampling_strategy={})  # Each share is balanced already.

    def _count_members(self, training: TrainingSet) -> int:
        if not self.partition:
            return self.n_estimators
        have = np.bincount(training.labels.codes[training.counted()])
        sizes = training.sizes_to_keep(self.sampling_strategy)
        needed = (math.ceil(have[code] / max(size, 1)) for code, size in sizes.items())
        return max([self.n_estimators, *needed])

    def _bags(self, training: TrainingSet, rng: np.random.RandomState) -> Callable[[int], Bag]:
        counted, width = training.counted(), training.X.shape[1]
        if not self.partition:
            return _Shares([counted], [len(counted)], width)
        labels = training.labels.take(counted)
        sizes = training.sizes_to_keep(self.sampling_strategy)
        present = np.flatnonzero(labels.counts).tolist()
        class_rows = [rng.permutation(counted[labels.rows(code)]) for code in present]
        counts = [sizes.get(code, labels.counts[code]) for code in present]
        return _Shares(class_rows, counts, width)

    def _summed_votes(self, X: Any) -> tuple[Floats, float]:
        summed = self._sum(check_X(self, X), lambda member, X: votes(member, X, self.n_classes_))
        return summed, sum(vote_total(member[-1]) for member in self.estimators_)

    def predict_proba(self, X: Any, **params: Any) -> Floats:
        """The ensemble's score for each class. It overstates the rare classes."""
        if self.vote == "paper":
            return softmax_of_votes(*self._summed_votes(X))
        return super().predict_proba(X, **params)

    @available_if(lambda self: hasattr(self._classifier(), "decision_function"))
    def decision_function(self, X: Any, **params: Any) -> Floats:
        """The members' mean decision value, or with `vote="paper"` their summed votes."""
        if self.vote == "paper":
            return as_decision(self._summed_votes(X)[0])
        return super().decision_function(X, **params)
