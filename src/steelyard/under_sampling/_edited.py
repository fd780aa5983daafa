"""Edited nearest neighbours, once or in several passes."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import repeat
from typing import Any, ClassVar

from steelyard._core.params import BOOLEAN, Rules, integer, one_of
from steelyard._core.plan import Plan
from steelyard._core.strategy import CleaningStrategy, resolve
from steelyard._core.tables import Metric, View
from steelyard._sampling.algorithms.editing import Agreement, enn, repeated_enn
from steelyard._sampling.algorithms.search import Search
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.neighbours import NEIGHBOUR_COUNT, NEIGHBOURS, FittedNeighbours, search_for
from steelyard._sampling.partitioned import PartitionedPlan, Source, cleaning
from steelyard._sampling.planned import DISTANCE_RULES, DistanceSampler
from steelyard.under_sampling.base import BaseCleaningSampler


class _Editing(DistanceSampler, BaseCleaningSampler):
    _selects_rows = True
    _rules: ClassVar[Rules] = {
        **DISTANCE_RULES,
        "n_neighbors": NEIGHBOURS,
        "kind_sel": one_of("all", "mode"),
    }
    nn_ = FittedNeighbours("n_neighbors")

    def __init__(
        self,
        *,
        sampling_strategy: CleaningStrategy = "auto",
        n_neighbors: Any = 3,
        kind_sel: Agreement = "all",
        n_jobs: int | None = None,
        metric: Metric = "auto",
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.n_neighbors = n_neighbors
        self.kind_sel = kind_sel
        self.n_jobs = n_jobs
        self.metric = metric


class EditedNearestNeighbours(_Editing):
    """Remove rows whose neighbours disagree with them (Wilson, 1972).

    The textbook rule is ``kind_sel="mode", sampling_strategy="all"``. Rows come grouped by class.

    Parameters
    ----------
    sampling_strategy : str or list, default="auto"
        The classes that may lose rows. By default, all but the smallest.
    n_neighbors : int or neighbours estimator, default=3
        How many neighbours vote. An estimator's count includes the row itself.
    kind_sel : {"all", "mode"}, default="all"
        Keep a row if all its neighbours share its class, or if their most common class does.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        "mixed" standardises the columns and takes categories, dates and missing values. "auto"
        uses it for tables that have any of those, and "euclidean" for plain numbers.

    Attributes
    ----------
    sample_indices_ : ndarray of int
        The input position of each output row.
    nn_ : estimator
        The neighbour search, as a scikit-learn estimator.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [8], [9], [11]], [0, 0, 0, 0, 1, 1]
    >>> EditedNearestNeighbours(n_neighbors=2).fit_resample(X, y)
    ([[0], [1], [2], [9], [11]], [0, 0, 0, 1, 1])
    """

    _partition_rules: ClassVar[Rules] = {"n_neighbors": NEIGHBOUR_COUNT}

    def _plan_points(self, task: Task, view: View) -> Plan:
        kept = enn(task, search_for(self, "n_neighbors"), self.kind_sel)
        return Plan(len(task.labels), task.labels.grouped(kept))

    def _plan_partitions(self, source: Source, task: Task) -> PartitionedPlan:
        search = search_for(self, "n_neighbors")
        return cleaning.enn(source, task, search, self.kind_sel, self.metric)


class _EditingInPasses(_Editing):
    as_published: bool

    def _edit(
        self, task: Task, search: Search, sizes: Iterable[int], **stops: bool
    ) -> tuple[Plan, int]:
        shared = {name: getattr(self, name) for name in ("sampling_strategy", *_Editing._rules)}
        self.enn_ = EditedNearestNeighbours(**shared)
        kept, passes = repeated_enn(
            task,
            search,
            self.kind_sel,
            sizes,
            lambda remaining: resolve(self.sampling_strategy, remaining, "clean-sampling"),
            undo_last=self.as_published,
            **stops,
        )
        return Plan(len(task.labels), task.labels.grouped(kept)), passes


class RepeatedEditedNearestNeighbours(_EditingInPasses):
    """Repeat `EditedNearestNeighbours` on its own output until nothing changes (Tomek, 1976).

    It also stops after a pass that empties a class, or leaves one smaller than the minority was.

    Parameters
    ----------
    sampling_strategy : str or list, default="auto"
        The classes that may lose rows. By default, all but the smallest.
    n_neighbors : int or neighbours estimator, default=3
        How many neighbours vote. An estimator's count includes the row itself.
    max_iter : int, default=100
        The most passes to make.
    kind_sel : {"all", "mode"}, default="all"
        Keep a row if all its neighbours share its class, or if their most common class does.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.
    as_published : bool, default=False
        Undo a pass that takes a class too far, instead of keeping it.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        "mixed" standardises the columns and takes categories, dates and missing values. "auto"
        uses it for tables that have any of those, and "euclidean" for plain numbers.

    Attributes
    ----------
    sample_indices_ : ndarray of int
        The input position of each output row.
    n_iter_ : int
        The number of passes made.
    nn_, enn_ : estimator
        The neighbour search, and the sampler that one pass amounts to.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [8], [9], [11]], [0, 0, 0, 0, 1, 1]
    >>> sampler = RepeatedEditedNearestNeighbours(n_neighbors=2)
    >>> sampler.fit_resample(X, y)[1], sampler.n_iter_
    ([0, 0, 0, 1, 1], 2)
    """

    _rules: ClassVar[Rules] = {**_Editing._rules, "max_iter": integer(1), "as_published": BOOLEAN}

    def __init__(
        self,
        *,
        sampling_strategy: CleaningStrategy = "auto",
        n_neighbors: Any = 3,
        max_iter: int = 100,
        kind_sel: Agreement = "all",
        n_jobs: int | None = None,
        as_published: bool = False,
        metric: Metric = "auto",
    ) -> None:
        super().__init__(
            sampling_strategy=sampling_strategy,
            n_neighbors=n_neighbors,
            kind_sel=kind_sel,
            n_jobs=n_jobs,
            metric=metric,
        )
        self.max_iter = max_iter
        self.as_published = as_published

    def _plan_points(self, task: Task, view: View) -> Plan:
        search = search_for(self, "n_neighbors")
        sizes = repeat(search.k, self.max_iter)
        plan, self.n_iter_ = self._edit(task, search, sizes, stop_when_idle=True, guard_size=True)
        return plan


class AllKNN(_EditingInPasses):
    """Apply `EditedNearestNeighbours` with 1, 2, ... neighbours in turn (Tomek, 1976).

    It stops after a pass that empties a class, or leaves one smaller than the minority was.

    Parameters
    ----------
    sampling_strategy : str or list, default="auto"
        The classes that may lose rows. By default, all but the smallest.
    n_neighbors : int or neighbours estimator, default=3
        How many neighbours vote in the last pass. An estimator's count includes the row itself.
    kind_sel : {"all", "mode"}, default="all"
        Keep a row if all its neighbours share its class, or if their most common class does.
    allow_minority : bool, default=False
        Go on even when a class has become smaller than the minority was.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.
    as_published : bool, default=False
        Undo a pass that takes a class too far, instead of keeping it.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        "mixed" standardises the columns and takes categories, dates and missing values. "auto"
        uses it for tables that have any of those, and "euclidean" for plain numbers.

    Attributes
    ----------
    sample_indices_ : ndarray of int
        The input position of each output row.
    nn_, enn_ : estimator
        The neighbour search, and the sampler that the last pass amounts to.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [8], [9], [11]], [0, 0, 0, 0, 1, 1]
    >>> AllKNN(n_neighbors=2).fit_resample(X, y)[1]
    [0, 0, 0, 1, 1]
    """

    _rules: ClassVar[Rules] = {
        **_Editing._rules,
        "allow_minority": BOOLEAN,
        "as_published": BOOLEAN,
    }

    def __init__(
        self,
        *,
        sampling_strategy: CleaningStrategy = "auto",
        n_neighbors: Any = 3,
        kind_sel: Agreement = "all",
        allow_minority: bool = False,
        n_jobs: int | None = None,
        as_published: bool = False,
        metric: Metric = "auto",
    ) -> None:
        super().__init__(
            sampling_strategy=sampling_strategy,
            n_neighbors=n_neighbors,
            kind_sel=kind_sel,
            n_jobs=n_jobs,
            metric=metric,
        )
        self.allow_minority = allow_minority
        self.as_published = as_published

    def _plan_points(self, task: Task, view: View) -> Plan:
        search = search_for(self, "n_neighbors")
        sizes, guard = range(1, search.k + 1), not self.allow_minority
        return self._edit(task, search, sizes, stop_when_idle=False, guard_size=guard)[0]
