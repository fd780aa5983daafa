"""Over-sampling of a table in parts. The classes that grow are held, and new rows come in batches.

The samplers' own code runs on the held rows. What it would ask of the other rows, the classes of
each row's neighbours, is found beforehand.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Indices
from steelyard._core.choices import Choice, SeedKey, by_part, new_seed
from steelyard._core.labels import Labels
from steelyard._core.plan import Plan, extend, select, with_categories
from steelyard._core.strategy import Targets
from steelyard._core.tables import View
from steelyard._core.tables.view import DistanceEncoder
from steelyard._sampling.algorithms.search import Search
from steelyard._sampling.algorithms.smote import draw_from_seeds
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.partitioned.costs import tell_cost
from steelyard._sampling.partitioned.neighbours import NeighbourLists, PartitionSearch
from steelyard._sampling.partitioned.protocol import PartitionedPlan
from steelyard._sampling.partitioned.source import Gathered, Source
from steelyard._sampling.partitioned.space import Block, learn_encoder
from steelyard.exceptions import ShortfallWarning

# Up to this many new rows are drawn at once, and are then the ones that are drawn in memory.
SAME_DRAW_ROWS = 2**21
BATCH_CELLS = 2**21

Quotas = Callable[[Task, int, Search], Indices]


@dataclass(frozen=True)
class PendingBatch:
    """New rows `start` to `stop` of one class, yet to be drawn."""

    code: int
    start: int
    stop: int
    seed: SeedKey

    def __len__(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True)
class RowGenerator:
    """Turns a `PendingBatch` into a plan, whose sources are positions in the held rows."""

    sampler: Any
    task: Task
    view: View | None  # None for plain copies.
    n_rows: int  # Of the whole table.
    reach: Mapping[int, Indices] = field(default_factory=dict)  # ADASYN's cumulative quotas.

    def plan(self, batch: Plan | PendingBatch) -> Plan:
        if isinstance(batch, Plan):
            return batch
        sampler, code = copy(self.sampler), batch.code
        sampler.random_state = rng = np.random.RandomState(np.random.MT19937(batch.seed))
        if code not in self.reach:
            return self.draw(sampler, {code: len(batch)})
        seeds = np.searchsorted(self.reach[code], np.arange(batch.start, batch.stop), "right")
        new = draw_from_seeds(self.task, code, seeds, sampler.n_neighbors, rng)
        return self._only_new(extend(len(self.task.labels), [new]))

    def draw(self, sampler: Any, targets: Targets) -> Plan:
        task = replace(self.task, targets=targets)
        return self._only_new(sampler._plan_gathered(task, self.view, self.n_rows))

    def _only_new(self, plan: Plan) -> Plan:
        plan = select(plan, np.arange(plan.n_input, len(plan)))
        return plan if self.view is None else with_categories(plan, self.view.category_columns)


@dataclass(frozen=True)
class NewRowBatches:
    gathered: Gathered
    generator: RowGenerator
    batches: list[Plan | PendingBatch]


class _PrecountedSearch(Search):
    """A search that has been told how many of each held row's neighbours are of other classes."""

    def __init__(self, search: Search, others: Indices) -> None:
        super().__init__(search.k, search.parameter, search.n_jobs)
        self._others = others

    def count_other_classes(self, task: Task, rows: Indices) -> Indices:
        return self._others[rows]

    def require_rows(self, task: Task, code: int | None = None, *, own: int = 1) -> None:
        """The whole table has passed this check."""


def oversample(
    sampler: Any,
    source: Source,
    task: Task,
    search: Search | None = None,
    *,
    danger: Search | None = None,
    any_class: bool = False,
    quotas: Quotas | None = None,
    adds_noise: bool = False,
) -> PartitionedPlan:
    """Gather the classes that grow, and have `sampler._plan_gathered` make their new rows.

    `search` finds a seed's partners, which may be of `any_class`. `danger` counts the other classes
    among its neighbours. `quotas` gives the new rows of each seed, if they are not drawn at random.
    """
    plan = PartitionedPlan([Choice()] * len(source.handles), adds_noise=adds_noise)
    targets = {code: count for code, count in task.targets.items() if count}
    if not targets:
        return plan
    held = list(targets)
    if search is not None:
        for code in [None] if any_class else held:
            search.require_rows(task, code)
    if danger is not None:
        danger.require_rows(task)
    searches = {own for own in (search, danger) if own is not None}
    source.require_room(task.method, held, sum(own.k for own in searches))
    twin = copy(sampler)
    twin.sampling_strategy = "auto"  # A function need not be sent to the workers.

    gathered, view = source.gather_classes(held), None
    if searches or adds_noise:
        encoder = learn_encoder(source, sampler.metric if searches else "auto")
        plan = replace(plan, metric=encoder.metric if searches else None)
        if search is not None and danger is not None:
            reach = search.k if any_class else 0
            gathered, others = _count_other_classes(source, task, encoder, gathered, danger, reach)
            for own in searches:
                setattr(twin, own.parameter, _PrecountedSearch(own, others))
        # Neighbours are found once, here, and go to the workers with the points.
        view = encoder.view(replace(Block.of_gathered(encoder, gathered).points(), searches={}))

    counts = np.bincount(gathered.codes, minlength=len(source.classes))
    labels = Labels(source.classes, gathered.codes, counts)
    points = task.points if view is None else view.points
    generator = RowGenerator(twin, Task(task.method, points, labels, targets), view, source.n_rows)
    # Every batch goes through all the held rows once, so it must not be far smaller than they are.
    size = max(1, BATCH_CELLS // source.width, len(gathered.rows) // 4)
    batches: list[Plan | PendingBatch] = []
    if sum(targets.values()) * (max(1, source.width / 4) if adds_noise else 1) <= SAME_DRAW_ROWS:
        drawn = generator.draw(twin, targets)
        batches += [select(drawn, np.arange(*run)) for run in _runs(len(drawn), size)]
        generator = replace(generator, task=task, view=None)  # Less to send.
    else:
        seed = new_seed(sampler._draws()())
        generator, totals = _prepare_batches(generator, quotas)
        for code, total in totals.items():
            batches += [
                PendingBatch(code, *run, (*seed, code, run[0])) for run in _runs(total, size)
            ]
    twin._searches = {}
    return replace(plan, new_rows=NewRowBatches(gathered, generator, batches))


def _runs(total: int, size: int) -> list[tuple[int, int]]:
    return [(start, min(start + size, total)) for start in range(0, total, size)]


def _prepare_batches(
    generator: RowGenerator, quotas: Quotas | None
) -> tuple[RowGenerator, Targets]:
    """Search once, raise and warn as the sampler would, and say how many rows each class gains."""
    sampler, task, targets = generator.sampler, generator.task, generator.task.targets
    if quotas is not None:
        search, reach = sampler.n_neighbors, {}
        for code, rows, _ in task.growing():
            reach[code] = np.cumsum(quotas(task, code, search))
            search.nearest(task.points, rows, rows)
        return replace(generator, reach=reach), {
            code: int(ends[-1]) for code, ends in reach.items()
        }
    with warnings.catch_warnings(action="ignore", category=ShortfallWarning):
        growing = task.labels.codes[generator.draw(sampler, dict.fromkeys(targets, 1)).source]
    if barren := {code: count for code, count in targets.items() if code not in growing}:
        generator.draw(copy(sampler), barren)  # It warns of each.
    return generator, {code: count for code, count in targets.items() if code not in barren}


def _count_other_classes(
    source: Source,
    task: Task,
    encoder: DistanceEncoder,
    gathered: Gathered,
    danger: Search,
    reach: int,
) -> tuple[Gathered, Indices]:
    """Count the other classes among each held row's neighbours in the whole table.

    The `reach` nearest of those that may be in danger are held too, for Borderline-SMOTE 2.
    """
    rare, held = Block.of_gathered(encoder, gathered), np.unique(gathered.codes).tolist()
    rest = [code for code in range(len(source.classes)) if code not in held]
    k, depth = danger.k, max(danger.k, reach)
    tell_cost(task.method, source, encoder, rare, depth, float(len(rare)) * source.n_rows)
    found = NeighbourLists.within(rare, np.arange(len(rare)), depth, danger.n_jobs)
    found = PartitionSearch(source, encoder, rest).complete(found)
    others = (found.codes[:, :k] != rare.codes[:, None]).sum(axis=1)
    near = found.take((others >= k / 2) & (others < k))
    partners = np.unique(near.rows[:, :reach][np.isin(near.codes[:, :reach], rest)])
    if not len(partners):
        return gathered, others
    gathered = source.gather_classes(held, by_part(partners, source.sizes))
    spread = np.zeros(len(gathered.rows), np.intp)
    spread[np.searchsorted(gathered.rows, rare.rows)] = others
    return gathered, spread
