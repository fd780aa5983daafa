from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from steelyard._core.arrays import Floats, Indices
from steelyard._core.params import Rules, Seed, integer
from steelyard._core.strategy import Strategy
from steelyard._sampling.algorithms.task import largest_remainder
from steelyard.ensemble._staged import StagedEnsemble
from steelyard.ensemble._training import MEMBER_RULES, TrainingSet, check_X
from steelyard.ensemble._votes import probabilities


class SelfPacedEnsembleClassifier(StagedEnsemble):
    """Under-sample by bins of hardness, moving from easy rows to hard ones (Liu et al., 2020).

    A row's hardness is 1 minus the members' mean probability of its class. Early members draw
    so that every bin adds the same hardness; late ones draw the same number from every bin.

    Parameters
    ----------
    estimator : classifier or None, default=None
        The classifier of each member. The default is a decision tree.
    n_estimators : int, default=50
        The number of members.
    k_bins : int, default=5
        The number of equally wide bins of hardness.
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes shrink, and to what size. By default all shrink to the size of the smallest.
    random_state : int, RandomState or None, default=None
        Seeds the draws.

    Attributes
    ----------
    estimators_ : list of classifier
        The members, fitted on class codes.
    estimators_samples_ : list of ndarray
        The rows that each member was fitted on.
    classes_ : ndarray

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs([95, 5], centers=[[0, 0], [9, 9]], random_state=0)
    >>> SelfPacedEnsembleClassifier(random_state=0).fit(X, y).predict([[0, 0], [9, 9]])
    array([0, 1])
    """

    _default_classifier = DecisionTreeClassifier
    _rules: ClassVar[Rules] = {**MEMBER_RULES, "k_bins": integer(1)}

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 50,
        *,
        k_bins: int = 5,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.k_bins = k_bins
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state

    def _fit_stages(
        self,
        training: TrainingSet,
        pools: dict[int, Indices],
        sizes: dict[int, int],
        rng: np.random.RandomState,
    ) -> None:
        summed_hardness = np.zeros(len(training.labels))
        for stage in range(self.n_estimators):
            pace = math.tan(stage * math.pi / (2 * self.n_estimators))
            hardness = summed_hardness / max(stage, 1)
            drawn = [
                rows[draw_by_hardness(hardness[rows], sizes[code], self.k_bins, pace, rng)]
                for code, rows in pools.items()
            ]
            member = self._add_member(training, drawn, rng)
            if pools and stage + 1 < self.n_estimators:
                shares = probabilities(member, training.X, self.n_classes_)
                summed_hardness += 1 - shares[np.arange(len(shares)), training.labels.codes]

    def predict_proba(self, X: Any) -> Floats:
        """The members' mean score for each class. It overstates the rare classes."""
        X = check_X(self, X)
        total: Any = sum(probabilities(member, X, self.n_classes_) for member in self.estimators_)
        return total / len(self.estimators_)


def draw_by_hardness(
    hardness: Floats, count: int, n_bins: int, pace: float, rng: np.random.RandomState
) -> Indices:
    """`count` positions, from each bin in proportion to 1 / (its mean hardness + pace)."""
    span = np.ptp(hardness) or 1.0
    bin_of = np.minimum(((hardness - hardness.min()) / span * n_bins).astype(np.intp), n_bins - 1)
    room = np.bincount(bin_of, minlength=n_bins)
    mean = np.bincount(bin_of, hardness, n_bins) / np.maximum(room, 1)
    weights, quotas = 1 / (np.maximum(mean, 0) + pace + 1e-12), np.zeros(n_bins, np.intp)
    # The paper is silent on a bin that is too small; here the others make up for it.
    while (lacking := count - quotas.sum()) > 0:
        quotas = np.minimum(room, quotas + largest_remainder(weights * (quotas < room), lacking))
    members = (np.flatnonzero(bin_of == position) for position in range(n_bins))
    return np.concatenate(
        [rng.permutation(rows)[:quota] for rows, quota in zip(members, quotas, strict=True)]
    )
