from __future__ import annotations

from numbers import Integral
from typing import Any, ClassVar, Literal

import numpy as np

from steelyard._core.params import Rule, Rules
from steelyard._core.plan import Plan
from steelyard._core.strategy import Strategy
from steelyard._core.tables import Metric, View
from steelyard._sampling.algorithms.near_miss import closest_rows, surrounding_rows
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.neighbours import NEIGHBOUR_COUNT, NEIGHBOURS, FittedNeighbours, search_for
from steelyard._sampling.partitioned import PartitionedPlan, Source
from steelyard._sampling.partitioned.near_miss import near_miss
from steelyard._sampling.planned import DISTANCE_RULES, DistanceSampler
from steelyard.under_sampling.base import BaseUnderSampler


class NearMiss(DistanceSampler, BaseUnderSampler):
    """Keep the rows that lie closest to the minority (Mani and Zhang, 2003).

    Rows come grouped by class, in order of rank.

    Parameters
    ----------
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes shrink, and to what size. By default all shrink to the size of the smallest.
    version : {1, 2, 3}, default=1
        1 keeps the rows closest to their nearest minority rows, and 2 those closest to their
        farthest. 3 shortlists the rows next to each minority row and keeps those farthest from
        the minority; a list that is too short gives a `ShortfallWarning`.
    n_neighbors : int or neighbours estimator, default=3
        How many minority rows a distance is summed over.
    n_neighbors_ver3 : int or neighbours estimator, default=3
        How many rows each minority row puts on version 3's shortlist.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        "mixed" standardises the columns and takes categories, dates and missing values. "auto"
        uses it for tables that have any of those, and "euclidean" for plain numbers.

    Attributes
    ----------
    sample_indices_ : ndarray of int
        The input position of each output row.
    nn_, nn_ver3_ : estimator
        The neighbour searches, as scikit-learn estimators; the second for version 3 only.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> NearMiss(n_neighbors=1).fit_resample([[0], [1], [7], [9]], [0, 0, 0, 1])
    ([[7], [9]], [0, 1])
    """

    _selects_rows = True
    _rules: ClassVar[Rules] = {
        **DISTANCE_RULES,
        "version": Rule(
            "1, 2 or 3", lambda value: isinstance(value, Integral) and value in (1, 2, 3)
        ),
        "n_neighbors": NEIGHBOURS,
        "n_neighbors_ver3": NEIGHBOURS,
    }
    _partition_rules: ClassVar[Rules] = {
        "version": Rule("version=1 or 2", lambda version: version != 3),
        "n_neighbors": NEIGHBOUR_COUNT,
    }
    nn_ = FittedNeighbours("n_neighbors")
    nn_ver3_ = FittedNeighbours("n_neighbors_ver3")

    def __init__(
        self,
        *,
        sampling_strategy: Strategy = "auto",
        version: Literal[1, 2, 3] = 1,
        n_neighbors: Any = 3,
        n_neighbors_ver3: Any = 3,
        n_jobs: int | None = None,
        metric: Metric = "auto",
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.version = version
        self.n_neighbors = n_neighbors
        self.n_neighbors_ver3 = n_neighbors_ver3
        self.n_jobs = n_jobs
        self.metric = metric

    def _plan_points(self, task: Task, view: View) -> Plan:
        search = search_for(self, "n_neighbors", counts_self=False)
        kept = [task.labels.rows(code) for code in range(task.labels.n_classes)]
        for code in task.targets:
            if self.version == 3:
                shortlist = search_for(self, "n_neighbors_ver3", counts_self=False)
                kept[code] = surrounding_rows(task, code, search, shortlist)
            else:
                kept[code] = closest_rows(task, code, search, farthest=self.version == 2)
        return Plan(len(task.labels), np.concatenate(kept))

    def _plan_partitions(self, source: Source, task: Task) -> PartitionedPlan:
        search = search_for(self, "n_neighbors", counts_self=False)
        return near_miss(source, task, search, self.metric, farthest=self.version == 2)
