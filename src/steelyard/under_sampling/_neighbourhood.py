from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

from steelyard._core.arrays import Indices, Mask
from steelyard._core.labels import Labels
from steelyard._core.params import BOOLEAN, NONE, Rules, has_methods, real
from steelyard._core.plan import Plan
from steelyard._core.strategy import CleaningStrategy, Targets
from steelyard._core.tables import Metric, Table, View
from steelyard._sampling.algorithms.editing import ncr_rows
from steelyard._sampling.algorithms.search import Search
from steelyard._sampling.algorithms.task import Task, most_common
from steelyard._sampling.neighbours import NEIGHBOURS, EstimatorSearch, FittedNeighbours, search_for
from steelyard._sampling.planned import DISTANCE_RULES, DistanceSampler, rows_kept_by
from steelyard.under_sampling._edited import EditedNearestNeighbours
from steelyard.under_sampling.base import BaseCleaningSampler


class NeighbourhoodCleaningRule(DistanceSampler, BaseCleaningSampler):
    """ENN, plus removing the neighbours that outvote minority rows (Laurikkala, 2001).

    Rows stay in input order.

    Parameters
    ----------
    sampling_strategy : str or list, default="auto"
        The classes that may lose rows. By default, all but the smallest.
    edited_nearest_neighbours : EditedNearestNeighbours or None, default=None
        The first step. The default uses the "mode" rule with `n_neighbors`.
    n_neighbors : int or neighbours estimator, default=3
        How many rows vote on a minority row.
    threshold_cleaning : float, default=0.5
        Only classes larger than this many times the minority lose rows in the second step.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.
    as_published : bool, default=False
        Leave a minority row out of its own vote, as the paper does.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        "mixed" standardises the columns and takes categories, dates and missing values. "auto"
        uses it for tables that have any of those, and "euclidean" for plain numbers.

    Attributes
    ----------
    sample_indices_ : ndarray of int
        The input position of each output row.
    classes_to_clean_ : list
        The classes that may lose rows in the second step.
    edited_nearest_neighbours_, nn_ : estimator
        The fitted first step, and the neighbour search of the second.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [8], [9], [11]], [0, 0, 0, 0, 0, 1, 1]
    >>> NeighbourhoodCleaningRule().fit_resample(X, y)[0]
    [[0], [1], [2], [3], [9], [11]]
    """

    _selects_rows = True
    _rules: ClassVar[Rules] = {
        **DISTANCE_RULES,
        "edited_nearest_neighbours": has_methods("fit_resample") | NONE,
        "n_neighbors": NEIGHBOURS,
        "threshold_cleaning": real(0),
        "as_published": BOOLEAN,
    }
    nn_ = FittedNeighbours("n_neighbors")

    def __init__(
        self,
        *,
        sampling_strategy: CleaningStrategy = "auto",
        edited_nearest_neighbours: Any = None,
        n_neighbors: Any = 3,
        threshold_cleaning: float = 0.5,
        n_jobs: int | None = None,
        as_published: bool = False,
        metric: Metric = "auto",
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.edited_nearest_neighbours = edited_nearest_neighbours
        self.n_neighbors = n_neighbors
        self.threshold_cleaning = threshold_cleaning
        self.n_jobs = n_jobs
        self.as_published = as_published
        self.metric = metric

    def _plan(self, table: Table, labels: Labels, targets: Targets) -> Plan:
        second_step = super()._plan(table, labels, targets).dropped
        self.edited_nearest_neighbours_ = self._first_step()
        kept = np.zeros(len(labels), dtype=bool)
        kept[rows_kept_by(self.edited_nearest_neighbours_, table, labels)] = True
        kept[second_step] = False
        return Plan(len(labels), np.flatnonzero(kept))

    def _first_step(self) -> Any:
        if self.edited_nearest_neighbours is not None:
            return clone(self.edited_nearest_neighbours)
        return EditedNearestNeighbours(
            sampling_strategy=self.sampling_strategy,
            n_neighbors=self.n_neighbors,
            kind_sel="mode",
            n_jobs=self.n_jobs,
            metric=self.metric,
        )

    def _plan_points(self, task: Task, view: View) -> Plan:
        labels = task.labels
        least = self.threshold_cleaning * labels.counts.min()
        classes = [code for code in task.targets if labels.counts[code] > least]
        classes.sort(key=lambda code: labels.rows(code)[0])
        self.classes_to_clean_ = [labels.label(code) for code in classes]
        # A classifier's count is of its voters; a plain searcher's also counts the row itself.
        search = search_for(
            self, "n_neighbors", counts_self=not hasattr(self.n_neighbors, "predict")
        )
        kept = np.ones(len(labels), dtype=bool)
        kept[ncr_rows(task, search, classes, partial(self._outvoted, task, search))] = False
        return Plan(len(labels), np.flatnonzero(kept))

    def _outvoted(self, task: Task, search: Search, rows: Indices) -> Mask:
        labels = task.labels
        if (
            isinstance(search, EstimatorSearch)
            and hasattr(search.estimator, "predict")
            and not self.as_published
        ):
            matrix = task.points.embedded()
            verdict = search.estimator.fit(matrix, labels.codes).predict(matrix[rows[:, 0]])
        else:
            verdict = most_common(labels.codes[rows[:, 1:] if self.as_published else rows[:, :-1]])
        return verdict != labels.minority
