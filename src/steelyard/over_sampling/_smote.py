from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from steelyard._core.params import SEED, Rules, Seed
from steelyard._core.plan import NewRows, Plan, extend
from steelyard._core.strategy import Strategy
from steelyard._core.tables import Metric, View
from steelyard._sampling.algorithms.smote import smote
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.neighbours import NEIGHBOUR_COUNT, NEIGHBOURS, FittedNeighbours, search_for
from steelyard._sampling.partitioned import PartitionedPlan, Source
from steelyard._sampling.partitioned.oversampling import oversample
from steelyard._sampling.planned import DISTANCE_RULES, DistanceSampler
from steelyard._sampling.seeding import with_draws
from steelyard.over_sampling.base import BaseOverSampler


class BaseSMOTE(DistanceSampler, BaseOverSampler):
    """The arguments that SMOTE's variants share."""

    _rules: ClassVar[Rules] = {**DISTANCE_RULES, "random_state": SEED, "k_neighbors": NEIGHBOURS}
    nn_k_ = FittedNeighbours("k_neighbors")

    def __init__(
        self,
        *,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        k_neighbors: Any = 5,
        metric: Metric = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state
        self.k_neighbors = k_neighbors
        self.metric = metric
        self.n_jobs = n_jobs


class SMOTE(BaseSMOTE):
    """Add rows on the segments between neighbouring rows of a rare class (Chawla et al., 2002).

    Integers and dates are rounded to nearest. A category comes from the nearer end of the segment.

    Parameters
    ----------
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes grow, and to what size. By default all grow to the size of the largest.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    k_neighbors : int or neighbours estimator, default=5
        How many neighbours a new row may head for. An estimator's count includes the row itself.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        "mixed" standardises the columns and takes categories, dates and missing values. "auto"
        uses it for tables that have any of those, and "euclidean" for plain numbers.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.

    Attributes
    ----------
    nn_k_ : estimator
        The neighbour search, as a scikit-learn estimator.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> X, y = [[0.0], [1.0], [2.0], [10.0], [20.0]], ["no", "no", "no", "yes", "yes"]
    >>> X_new, y_new = SMOTE(k_neighbors=1, random_state=0).fit_resample(X, y)
    >>> round(X_new[-1][0], 2), y_new[-1]
    (15.93, 'yes')
    """

    _partition_rules: ClassVar[Rules] = {"k_neighbors": NEIGHBOUR_COUNT}

    def _plan_points(self, task: Task, view: View) -> Plan:
        search = search_for(self, "k_neighbors")
        return self._extend(task, smote(task, search, self._draws()), search.k)

    def _extend(self, task: Task, parts: Iterator[NewRows], k: int) -> Plan:
        """For parts that each choose among the `k` neighbours of every row of one class."""
        labels = task.labels
        noted = with_draws(
            parts, self.random_state, lambda row: k * labels.counts[labels.codes[row]]
        )
        return extend(len(labels), list(noted))

    def _plan_partitions(self, source: Source, task: Task) -> PartitionedPlan:
        return oversample(self, source, task, search_for(self, "k_neighbors"))
