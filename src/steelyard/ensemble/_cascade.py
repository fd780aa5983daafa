from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.ensemble import AdaBoostClassifier

from steelyard._core.arrays import Floats, Indices
from steelyard._core.params import Seed
from steelyard._core.strategy import Strategy
from steelyard.ensemble._staged import StagedEnsemble
from steelyard.ensemble._training import TrainingSet, check_X
from steelyard.ensemble._votes import as_decision, softmax_of_votes, vote_total, votes


class BalanceCascadeClassifier(StagedEnsemble):
    """EasyEnsemble in sequence, dropping the common rows already learnt (Liu, Wu and Zhou, 2009).

    After each stage, its threshold is set to get wrong a share f of the remaining majority, where
    f = (minority / majority) ** (1 / (n_estimators - 1)), and the rest are dropped. So the last
    stage sees only the hardest rows. With more classes, each one that shrinks has a share and a
    threshold of its own.

    The decision is the sum of all weak learners' votes. The paper's pseudocode also subtracts the
    thresholds, but that flags nearly every row; its published figures match the plain sum.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of stages.
    estimator : classifier or None, default=None
        The classifier for each stage. The default is `AdaBoostClassifier`.
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes shrink, and to what size. By default all shrink to the size of the smallest.
    random_state : int, RandomState or None, default=None
        Seeds the draws.

    Attributes
    ----------
    estimators_ : list of classifier
        The stages, fitted on class codes.
    estimators_samples_ : list of ndarray
        The rows that each stage was fitted on.
    thresholds_ : ndarray of shape (n_estimators, n_classes)
        The margin in votes above which a row is dropped; 0 for a class that stays whole.
    pool_sizes_ : ndarray of shape (n_estimators,)
        How many rows of the shrinking classes each stage drew from.
    classes_ : ndarray

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs([800, 100], centers=[[0, 0], [2, 2]], random_state=0)
    >>> BalanceCascadeClassifier(n_estimators=4, random_state=0).fit(X, y).pool_sizes_
    array([800, 400, 200, 100])
    """

    _default_classifier = AdaBoostClassifier

    def __init__(
        self,
        n_estimators: int = 10,
        estimator: Any = None,
        *,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.estimator = estimator
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state

    def _fit_stages(
        self,
        training: TrainingSet,
        pools: dict[int, Indices],
        sizes: dict[int, int],
        rng: np.random.RandomState,
    ) -> None:
        n_stages = self.n_estimators
        pools = {code: rows for code, rows in pools.items() if sizes[code]}
        shares = {
            code: (sizes[code] / len(rows)) ** (1 / max(1, n_stages - 1))
            for code, rows in pools.items()
        }
        self.thresholds_ = np.zeros((n_stages, self.n_classes_))
        self.pool_sizes_ = np.zeros(n_stages, dtype=np.intp)
        for stage in range(n_stages):
            pools = {code: rng.permutation(rows) for code, rows in pools.items()}
            self.pool_sizes_[stage] = sum(map(len, pools.values()))
            member = self._add_member(
                training, [rows[: sizes[code]] for code, rows in pools.items()], rng
            )
            for code, rows in pools.items() if n_stages > 1 else ():
                rows = rng.permutation(rows)  # Votes tie often, and no tie may favour the subset.
                margin = _margin(votes(member, training.X[rows], self.n_classes_), code)
                hardest = np.argsort(margin, kind="stable")
                wrong = max(1, round(sizes[code] * shares[code] ** (stage + 2 - n_stages)))
                self.thresholds_[stage, code] = margin[hardest[wrong - 1 : wrong + 1]].mean()
                pools[code] = rows[hardest[:wrong]]

    def _scores(self, X: Any) -> Floats:
        X = check_X(self, X)
        return np.sum([votes(member, X, self.n_classes_) for member in self.estimators_], axis=0)

    def decision_function(self, X: Any) -> Floats:
        """The summed votes; for two classes, the second one's margin."""
        return as_decision(self._scores(X))

    def predict_proba(self, X: Any) -> Floats:
        """The decision values as shares that add up to 1. They are scores, not probabilities."""
        return softmax_of_votes(self._scores(X), sum(map(vote_total, self.estimators_)))


def _margin(scores: Floats, code: int) -> Floats:
    return scores[:, code] - np.delete(scores, code, axis=1).max(axis=1)
