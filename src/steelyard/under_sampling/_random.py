from __future__ import annotations

from typing import ClassVar

from steelyard._core.labels import Labels
from steelyard._core.params import BOOLEAN, SEED, Rules, Seed
from steelyard._core.plan import Plan
from steelyard._core.strategy import Strategy, Targets
from steelyard._core.tables import Table
from steelyard._sampling.algorithms.random_draws import drop_rows
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.partitioned import PartitionedPlan, Source
from steelyard._sampling.partitioned.random import random_undersample
from steelyard._sampling.planned import PlannedSampler
from steelyard.under_sampling.base import BaseUnderSampler


class RandomUnderSampler(PlannedSampler, BaseUnderSampler):
    """Keep a random part of the common classes. The table may hold anything.

    Parameters
    ----------
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes shrink, and to what size. By default all shrink to the size of the smallest.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    replacement : bool, default=False
        Whether a row may be drawn more than once.

    Attributes
    ----------
    sample_indices_ : ndarray of int
        The input position of each output row.
    plan_ : Plan
        Also gives each input row's chance of being kept.

    Examples
    --------
    >>> RandomUnderSampler(random_state=0).fit_resample([["a"], ["b"], ["c"]], [0, 0, 1])
    ([['b'], ['c']], [0, 1])
    """

    _selects_rows = True
    _rules: ClassVar[Rules] = {"random_state": SEED, "replacement": BOOLEAN}

    def __init__(
        self,
        *,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        replacement: bool = False,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state
        self.replacement = replacement

    def _plan(self, table: Table, labels: Labels, targets: Targets) -> Plan:
        return drop_rows(labels, targets, self.replacement, self._draws()())

    def _plan_partitions(self, source: Source, task: Task) -> PartitionedPlan:
        return random_undersample(source, task.targets, self.replacement, self._draws()())
