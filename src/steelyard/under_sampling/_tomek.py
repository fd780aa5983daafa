from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from steelyard._core.arrays import Mask
from steelyard._core.params import Rules
from steelyard._core.plan import Plan
from steelyard._core.strategy import CleaningStrategy
from steelyard._core.tables import Metric, View
from steelyard._sampling.algorithms.editing import without_tomek_links
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.partitioned import PartitionedPlan, Source
from steelyard._sampling.partitioned.cleaning import tomek_links
from steelyard._sampling.planned import DISTANCE_RULES, DistanceSampler
from steelyard.under_sampling.base import BaseCleaningSampler


class TomekLinks(DistanceSampler, BaseCleaningSampler):
    """Remove rows whose mutual nearest neighbour is of another class.

    Such a pair is noise or straddles the boundary (Tomek, 1976). Rows stay in input order.

    Parameters
    ----------
    sampling_strategy : str or list, default="auto"
        The classes that may lose rows. By default, all but the smallest.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        "mixed" standardises the columns and takes categories, dates and missing values. "auto"
        uses it for tables that have any of those, and "euclidean" for plain numbers.

    Attributes
    ----------
    sample_indices_ : ndarray of int
        The input position of each output row.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> TomekLinks().fit_resample([[0], [1], [5], [6]], [0, 0, 0, 1])
    ([[0], [1], [6]], [0, 0, 1])
    """

    _selects_rows = True
    _rules: ClassVar[Rules] = DISTANCE_RULES

    def __init__(
        self,
        *,
        sampling_strategy: CleaningStrategy = "auto",
        n_jobs: int | None = None,
        metric: Metric = "auto",
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.n_jobs = n_jobs
        self.metric = metric

    @staticmethod
    def is_tomek(y: Any, nn_index: Any, class_type: Iterable[Any]) -> Mask:
        """Which rows of the classes `class_type` are in a link, given each row's nearest."""
        y, nearest = np.asarray(y), np.asarray(nn_index)
        mutual = nearest[nearest] == np.arange(len(y))
        return mutual & (y[nearest] != y) & np.isin(y, list(class_type))

    def _plan_points(self, task: Task, view: View) -> Plan:
        return Plan(len(task.labels), without_tomek_links(task, self.n_jobs))

    def _plan_partitions(self, source: Source, task: Task) -> PartitionedPlan:
        return tomek_links(source, task, self.metric, self.n_jobs)
