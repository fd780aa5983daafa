"""The samplers that keep only the rows a neighbours classifier needs."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

from steelyard._core.arrays import Indices, Mask
from steelyard._core.params import BOOLEAN, NONE, SEED, Rules, Seed, has_methods, integer
from steelyard._core.plan import Plan
from steelyard._core.strategy import CleaningStrategy
from steelyard._core.tables import Metric, View
from steelyard._sampling.algorithms.condensing import (
    NeighbourVote,
    StoreClassifier,
    condense,
    draw_seeds,
    select_one_side,
)
from steelyard._sampling.algorithms.editing import without_tomek_links
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.neighbours import is_plain_euclidean
from steelyard._sampling.planned import DISTANCE_RULES, DistanceSampler
from steelyard.exceptions import DataError, Remedy
from steelyard.under_sampling.base import BaseCleaningSampler


class _RefittedClassifier:
    """A user's classifier, which has to be refitted for each row that it stores."""

    _LOOKAHEAD = 256

    def __init__(self, task: Task, classifier: Any) -> None:
        self._matrix, self._labels = task.points.embedded(), task.labels.values
        self._classifier = classifier

    def misclassified(self, store: Indices, rows: Indices) -> Mask:
        self._classifier.fit(self._matrix[store], self._labels[store])
        return self._classifier.predict(self._matrix[rows]) != self._labels[rows]

    def absorb(self, store: Indices, rows: Indices, tickets: Indices, stored: Mask) -> Indices:
        n_before, start = len(store), 0
        while start < len(rows):
            run = slice(start, start + self._LOOKAHEAD)
            wrong = self.misclassified(store, rows[run]) & ~stored[tickets[run]]
            if wrong.any():
                start += int(wrong.argmax()) + 1
                store = np.append(store, rows[start - 1])
                stored[rows[start - 1]] = True
            else:
                start = run.stop
        return store[n_before:]


class _Condensing(DistanceSampler, BaseCleaningSampler):
    _selects_rows = True
    _holds_rows = ("estimators_", "_stores")
    _rules: ClassVar[Rules] = {
        **DISTANCE_RULES,
        "random_state": SEED,
        "n_neighbors": integer(1) | has_methods("kneighbors", "predict") | NONE,
        "n_seeds_S": integer(1),
        "as_published": BOOLEAN,
    }

    def __init__(
        self,
        *,
        sampling_strategy: CleaningStrategy = "auto",
        random_state: Seed = None,
        n_neighbors: Any = None,
        n_seeds_S: int = 1,
        n_jobs: int | None = None,
        as_published: bool = False,
        metric: Metric = "auto",
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state
        self.n_neighbors = n_neighbors
        self.n_seeds_S = n_seeds_S
        self.n_jobs = n_jobs
        self.as_published = as_published
        self.metric = metric

    @abstractmethod
    def _condense(
        self, task: Task, code: int, seeds: Indices, knn: StoreClassifier
    ) -> tuple[Indices, Indices]:
        """The rows of a class to keep, and those of them that its classifier is trained on."""

    def _classifier(self) -> Any:
        from sklearn.neighbors import KNeighborsClassifier

        if self.n_neighbors is None or isinstance(self.n_neighbors, Integral):
            return KNeighborsClassifier(self.n_neighbors or 1, n_jobs=self.n_jobs)
        return clone(self.n_neighbors)

    def _plan_points(self, task: Task, view: View) -> Plan:
        labels, rng, classifier = task.labels, self._draws()(), self._classifier()
        knn: StoreClassifier = (
            NeighbourVote(task, classifier.n_neighbors, self.n_jobs)
            if is_plain_euclidean(classifier)
            else _RefittedClassifier(task, classifier)
        )
        minority, kept, self._stores = labels.rows(labels.minority), [], []
        self.__dict__.pop("estimators_", None)
        for code in range(labels.n_classes):
            rows = labels.rows(code)
            if code in task.targets and code != labels.minority:
                seeds = draw_seeds(rows, self.n_seeds_S, rng, distinct=self.as_published)
                self._require_voters(len(minority) + len(seeds), classifier.n_neighbors)
                rows, trained_on = self._condense(task, code, seeds, knn)
                store = np.concatenate([minority, trained_on])
                classes = labels.classes[labels.codes[store]]
                self._stores.append((clone(classifier), task.points.embedded(store), classes))
            kept.append(rows)
        return Plan(len(labels), np.concatenate(kept))

    @cached_property
    def estimators_(self) -> list[Any]:
        """The classifier of each condensed class, fitted when first read: few callers do."""
        if not hasattr(self, "_stores"):
            raise AttributeError(
                f"{type(self).__name__} has no estimators_ before fit_resample, or after pickling."
            )
        return [classifier.fit(X, y.tolist()) for classifier, X, y in self._stores]

    def _require_voters(self, have: int, need: int) -> None:
        if have < need:
            raise DataError(
                f"{type(self).__name__} starts from the minority and its seeds, {have} rows, but "
                f"needs at least {need} to find as many neighbours.",
                code="too_few_neighbours",
                remedy=Remedy("Lower n_neighbors, or raise n_seeds_S.", "Lower --neighbors."),
            )


class CondensedNearestNeighbour(_Condensing):
    """Keep only the rows that a neighbours classifier would otherwise get wrong (Hart, 1968).

    The minority always stays whole. Rows come grouped by class, seeds first.

    Parameters
    ----------
    sampling_strategy : str or list, default="auto"
        The classes that may lose rows. By default, all but the smallest.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    n_neighbors : int, KNeighborsClassifier or None, default=None
        The classifier, or its number of neighbours. None is 1.
    n_seeds_S : int, default=1
        How many random rows of each class the store starts with.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.
    as_published : bool, default=False
        Draw distinct seeds, and repeat the pass until no row is wrong, as Hart does.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        "mixed" standardises the columns and takes categories, dates and missing values. "auto"
        uses it for tables that have any of those, and "euclidean" for plain numbers.

    Attributes
    ----------
    sample_indices_ : ndarray of int
        The input position of each output row.
    estimators_ : list of estimator
        For each condensed class, the classifier fitted on its final store.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [20], [21]], [0, 0, 0, 0, 1, 1]
    >>> CondensedNearestNeighbour(random_state=0).fit_resample(X, y)
    ([[0], [20], [21]], [0, 1, 1])
    """

    def _condense(
        self, task: Task, code: int, seeds: Indices, knn: StoreClassifier
    ) -> tuple[Indices, Indices]:
        kept = condense(task, code, seeds, knn, as_published=self.as_published)
        return kept, kept


class OneSidedSelection(_Condensing):
    """Keep the rows that a few seeds get wrong, less Tomek links (Kubat and Matwin, 1997).

    Parameters
    ----------
    sampling_strategy : str or list, default="auto"
        The classes that may lose rows. By default, all but the smallest.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    n_neighbors : int, KNeighborsClassifier or None, default=None
        The classifier, or its number of neighbours. None is 1.
    n_seeds_S : int, default=1
        How many random rows of each class the classifier is given besides the minority.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.
    as_published : bool, default=False
        Draw distinct seeds, so that no row comes out twice.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        "mixed" standardises the columns and takes categories, dates and missing values. "auto"
        uses it for tables that have any of those, and "euclidean" for plain numbers.

    Attributes
    ----------
    sample_indices_ : ndarray of int
        The input position of each output row.
    estimators_ : list of estimator
        For each condensed class, the classifier fitted on the minority and its seeds.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [20], [21]], [0, 0, 0, 0, 1, 1]
    >>> OneSidedSelection(random_state=0).fit_resample(X, y)
    ([[0], [20], [21]], [0, 1, 1])
    """

    def _condense(
        self, task: Task, code: int, seeds: Indices, knn: StoreClassifier
    ) -> tuple[Indices, Indices]:
        return select_one_side(task, code, seeds, knn), seeds

    def _plan_points(self, task: Task, view: View) -> Plan:
        kept = super()._plan_points(task, view).source
        condensed = Task(
            task.method, task.points.gathered(kept), task.labels.take(kept), task.targets
        )
        return Plan(len(task.labels), kept[without_tomek_links(condensed, self.n_jobs)])
