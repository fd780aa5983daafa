from __future__ import annotations

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

from steelyard._core.arrays import Floats
from steelyard._core.params import BOOLEAN, NONE, SEED, Rule, Rules, Seed, has_methods, integer
from steelyard._core.plan import Plan
from steelyard._core.strategy import Strategy
from steelyard._core.tables import Metric, View
from steelyard._sampling.algorithms.task import EXACT_COUNTS_ADVICE, Task
from steelyard._sampling.planned import DISTANCE_RULES, DistanceSampler
from steelyard._sampling.seeding import reseed
from steelyard.exceptions import DataError
from steelyard.under_sampling.base import BaseUnderSampler


class InstanceHardnessThreshold(DistanceSampler, BaseUnderSampler):
    """Keep the rows that a classifier finds easiest (Smith, Martinez and Giraud-Carrier, 2014).

    All rows tied at the threshold stay, so a class may keep more than was asked for.

    Parameters
    ----------
    estimator : classifier or None, default=None
        Gives each row's out-of-fold probability. The default is a forest of 100 trees.
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes shrink, and to what size. By default all shrink to the size of the smallest.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    cv : int, splitter or iterable, default=5
        The folds. A number gives shuffled, stratified ones.
    n_jobs : int or None, default=None
        How many folds to fit at once.
    exact_counts : bool, default=False
        Give exactly the class sizes asked for. Otherwise a miss gives a `ShortfallWarning`.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        Under "mixed" the classifier sees standardised numbers and one-hot categories.

    Attributes
    ----------
    sample_indices_ : ndarray of int
        The input position of each output row.
    estimator_ : classifier
        The classifier, as it was cloned for each fold.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = make_blobs([180, 20], centers=[[0, 0], [2, 2]], random_state=0)
    >>> len(InstanceHardnessThreshold(estimator=LogisticRegression()).fit_resample(X, y)[1])
    40
    """

    _selects_rows = True
    _rules: ClassVar[Rules] = {
        **DISTANCE_RULES,
        "estimator": has_methods("fit", "predict_proba") | NONE,
        "random_state": SEED,
        "cv": integer(2)
        | has_methods("split", "get_n_splits")
        | Rule("a list of splits", lambda cv: hasattr(cv, "__iter__") and not isinstance(cv, str)),
        "exact_counts": BOOLEAN,
    }

    def __init__(
        self,
        *,
        estimator: Any = None,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        cv: Any = 5,
        n_jobs: int | None = None,
        exact_counts: bool = False,
        metric: Metric = "auto",
    ) -> None:
        self.estimator = estimator
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state
        self.cv = cv
        self.n_jobs = n_jobs
        self.exact_counts = exact_counts
        self.metric = metric

    def _plan_points(self, task: Task, view: View) -> Plan:
        labels, ease = task.labels, self._ease(task)
        kept = np.ones(len(labels), dtype=bool)
        for code, count in task.targets.items():
            rows = labels.rows(code)
            if self.exact_counts or not count:
                kept[rows[np.argsort(-ease[rows], kind="stable")[count:]]] = False
            else:
                kept[rows] = ease[rows] >= np.percentile(ease[rows], (1 - count / len(rows)) * 100)
                task.warn_of_miss(code, int(kept[rows].sum()), count, EXACT_COUNTS_ADVICE)
        return Plan(len(labels), labels.grouped(kept))

    def _ease(self, task: Task) -> Floats:
        """The out-of-fold probability of each row's own class."""
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.model_selection import StratifiedKFold, cross_val_predict

        labels, rng, cv = task.labels, self._draws()(), self.cv
        if self.estimator is None:
            self.estimator_ = RandomForestClassifier(
                random_state=self.random_state, n_jobs=self.n_jobs
            )
        else:
            self.estimator_ = reseed(clone(self.estimator), rng)
        if isinstance(cv, Integral):
            if labels.counts.max() < cv:
                raise DataError(
                    f"cv={cv} needs a class of at least {cv} rows, but the largest has "
                    f"{labels.counts.max()}. Lower cv."
                )
            cv = StratifiedKFold(cv, shuffle=True, random_state=rng)
        matrix = task.points.recentred().embedded()
        probabilities = cross_val_predict(
            self.estimator_, matrix, labels.codes, cv=cv, n_jobs=self.n_jobs, method="predict_proba"
        )
        return probabilities[np.arange(len(labels)), labels.codes]
