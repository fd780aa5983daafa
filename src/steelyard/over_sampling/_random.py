from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from steelyard._core.labels import Labels
from steelyard._core.params import NONE, SEED, Rules, Seed, instance, real
from steelyard._core.plan import Plan, extend, with_categories
from steelyard._core.strategy import Strategy, Targets
from steelyard._core.tables import Table, View, view_of
from steelyard._sampling.algorithms.random_draws import repeat_rows, smoothed_copies
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.partitioned import PartitionedPlan, Source
from steelyard._sampling.partitioned.oversampling import oversample
from steelyard._sampling.planned import PlannedSampler
from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.over_sampling.base import BaseOverSampler


class RandomOverSampler(PlannedSampler, BaseOverSampler):
    """Repeat rows of the rare classes at random, optionally with noise.

    Plain copies need no arithmetic, so the table may hold anything.

    Parameters
    ----------
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes grow, and to what size. By default all grow to the size of the largest.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    shrinkage : float, dict or None, default=None
        Add Gaussian noise of this many Silverman bandwidths to the numbers of each copy (the
        smoothed bootstrap of Menardi and Torelli, 2014). A dict gives one value for each label.
        A NumPy array then comes back as float64; a data frame keeps its types.

    Attributes
    ----------
    sample_indices_ : ndarray of int
        The input position of each output row.
    shrinkage_ : dict or None
        The shrinkage of each targeted class.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> RandomOverSampler().fit_resample([["a"], ["b"], ["c"]], [0, 0, 1])
    ([['a'], ['b'], ['c'], ['c']], [0, 0, 1, 1])
    """

    _selects_rows = True
    _rules: ClassVar[Rules] = {
        "random_state": SEED,
        "shrinkage": real(0) | instance("a dict", Mapping) | NONE,
    }

    def __init__(
        self,
        *,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        shrinkage: float | Mapping[Any, float] | None = None,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state
        self.shrinkage = shrinkage

    def _plan(self, table: Table, labels: Labels, targets: Targets) -> Plan:
        self.shrinkage_ = self._shrinkage_by_label()
        if self.shrinkage_ is None:
            return repeat_rows(labels, targets, self._draws()())
        view = view_of(table, "auto")
        task = Task(type(self).__name__, view.points, labels, targets)
        return self._plan_gathered(task, view, len(labels))

    def _plan_gathered(self, task: Task, view: View | None, n_rows: int) -> Plan:
        if view is None or self.shrinkage_ is None:
            return repeat_rows(task.labels, task.targets, self._draws()())
        if not view.number_columns:
            raise DataError("shrinkage adds noise to numbers, but X has none. Use shrinkage=None.")
        shrinkage = {code: self.shrinkage_[task.labels.label(code)] for code in task.targets}
        copies = smoothed_copies(task, shrinkage, self._draws()(), n_rows)
        plan = extend(len(task.labels), [view.in_table_units(new) for new in copies])
        return with_categories(plan, view.category_columns)

    def _plan_partitions(self, source: Source, task: Task) -> PartitionedPlan:
        self.shrinkage_ = self._shrinkage_by_label()
        return oversample(self, source, task, adds_noise=self.shrinkage_ is not None)

    def _apply(self, plan: Plan, table: Table, keep_index: bool) -> Any:
        smoothed = self.shrinkage is not None and isinstance(table.native, np.ndarray | list)
        return (table.as_float64() if smoothed else table).apply(plan)

    def _shrinkage_by_label(self) -> dict[Any, float] | None:
        if self.shrinkage is None:
            return None
        if not isinstance(self.shrinkage, Mapping):
            return dict.fromkeys(self.sampling_strategy_, self.shrinkage)
        if lacking := [label for label in self.sampling_strategy_ if label not in self.shrinkage]:
            raise InvalidParameterError(
                f"shrinkage has no value for the classes {lacking}. Give one for each class "
                "that sampling_strategy targets."
            )
        for label, value in self.shrinkage.items():
            real(0).check(f"shrinkage[{label!r}]", value, type(self).__name__)
        return dict(self.shrinkage)
