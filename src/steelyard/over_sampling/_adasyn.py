from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

from steelyard._core.params import BOOLEAN, SEED, Rules, Seed
from steelyard._core.plan import Plan, extend
from steelyard._core.strategy import Strategy
from steelyard._core.tables import Metric, View
from steelyard._sampling.algorithms.smote import adasyn, adasyn_quotas
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.neighbours import NEIGHBOUR_COUNT, NEIGHBOURS, FittedNeighbours, search_for
from steelyard._sampling.partitioned import PartitionedPlan, Source
from steelyard._sampling.partitioned.oversampling import oversample
from steelyard._sampling.planned import DISTANCE_RULES, DistanceSampler
from steelyard._sampling.seeding import with_draws
from steelyard.over_sampling.base import BaseOverSampler


class ADASYN(DistanceSampler, BaseOverSampler):
    """SMOTE that adds most where a rare class is surrounded by others (He et al., 2008).

    Each row's share is rounded on its own, so the total is only near the one asked for.

    Parameters
    ----------
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes grow, and to what size. By default all grow to the size of the largest.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    n_neighbors : int or neighbours estimator, default=5
        How many neighbours set a row's share, and how many a new row may head for.
    exact_counts : bool, default=False
        Give exactly the class sizes asked for. Otherwise a miss gives a `ShortfallWarning`.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        "mixed" standardises the columns and takes categories, dates and missing values. "auto"
        uses it for tables that have any of those, and "euclidean" for plain numbers.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.

    Attributes
    ----------
    nn_ : estimator
        The neighbour search, as a scikit-learn estimator.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs([180, 20], centers=[[0, 0], [2, 2]], random_state=0)
    >>> int(ADASYN(exact_counts=True).fit_resample(X, y)[1].sum())
    180
    """

    _rules: ClassVar[Rules] = {
        **DISTANCE_RULES,
        "random_state": SEED,
        "n_neighbors": NEIGHBOURS,
        "exact_counts": BOOLEAN,
    }
    _partition_rules: ClassVar[Rules] = {"n_neighbors": NEIGHBOUR_COUNT}
    nn_ = FittedNeighbours("n_neighbors")

    def __init__(
        self,
        *,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        n_neighbors: Any = 5,
        exact_counts: bool = False,
        metric: Metric = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state
        self.n_neighbors = n_neighbors
        self.exact_counts = exact_counts
        self.metric = metric
        self.n_jobs = n_jobs

    def _plan_points(self, task: Task, view: View) -> Plan:
        search, rng = search_for(self, "n_neighbors"), self._draws()()
        new = adasyn(task, search, rng, exact_counts=self.exact_counts)
        return extend(len(task.labels), list(with_draws(new, rng, lambda _: search.k)))

    def _plan_partitions(self, source: Source, task: Task) -> PartitionedPlan:
        search = search_for(self, "n_neighbors")
        quotas = partial(adasyn_quotas, exact_counts=self.exact_counts)
        return oversample(self, source, task, search, danger=search, quotas=quotas)
