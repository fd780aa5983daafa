"""Over-sampling of a table in parts. The classes that grow are held, and new rows come in batches.

The samplers' own code runs on the held rows. What it would ask of the other rows, the classes of
each row's neighbours, is found beforehand.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from steelyard._algorithms.random_draws import repeat_rows
from steelyard._algorithms.search import Search
from steelyard._algorithms.smote import adasyn_quotas, draw_from_seeds
from steelyard._algorithms.task import Task
from steelyard._core.arrays import Indices
from steelyard._core.labels import Labels
from steelyard._core.plan import Plan, extend, select, with_categories
from steelyard._core.strategy import Targets
from steelyard._partitioned.choices import Seed, by_part, new_seed
from steelyard._partitioned.costs import tell_cost
from steelyard._partitioned.neighbours import Found, Scan
from steelyard._partitioned.source import Gathered, Source
from steelyard._partitioned.space import Space, find_space
from steelyard._sampling.neighbours import search_for
from steelyard._tables import View
from steelyard.exceptions import ShortfallWarning
from steelyard.over_sampling import ADASYN, BorderlineSMOTE, RandomOverSampler

# Up to this many new rows are drawn at once, and are then the ones that are drawn in memory.
SAME_DRAW_ROWS = 2**21
BATCH_CELLS = 2**21


@dataclass(frozen=True)
class Order:
    """New rows `start` to `stop` of one class, yet to be drawn."""

    code: int
    start: int
    stop: int
    seed: Seed

    def __len__(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True)
class Grower:
    """Turns an `Order` into a plan for new rows, whose sources are positions in the held rows."""

    sampler: Any
    task: Task
    view: View | None  # None for plain copies.
    n_rows: int  # Of the whole table.
    reach: Mapping[int, Indices] = field(default_factory=dict)  # ADASYN's cumulative quotas.

    def plan(self, batch: Plan | Order) -> Plan:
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
        if self.view is None:
            return self._only_new(repeat_rows(task.labels, targets, sampler._draws()()))
        if isinstance(sampler, RandomOverSampler):
            return self._only_new(sampler._plan_smoothed(task, self.view, self.n_rows))
        return self._only_new(sampler._plan_points(task, self.view))

    def _only_new(self, plan: Plan) -> Plan:
        plan = select(plan, np.arange(plan.n_input, len(plan)))
        return plan if self.view is None else with_categories(plan, self.view.category_columns)


@dataclass(frozen=True)
class Growth:
    gathered: Gathered
    grower: Grower
    batches: list[Plan | Order]


class _Counted(Search):
    """A search that has been told how many of each held row's neighbours are of other classes."""

    def __init__(self, search: Search, others: Indices, n_jobs: int | None) -> None:
        super().__init__(search.k, search.parameter, n_jobs)
        self._others = others

    def count_other_classes(self, task: Task, rows: Indices) -> Indices:
        return self._others[rows]

    def require_rows(self, task: Task, code: int | None = None, *, own: int = 1) -> None:
        """The whole table has passed this check."""


def grow(sampler: Any, source: Source, targets: Targets) -> Growth | None:
    targets = {code: count for code, count in targets.items() if count}
    if isinstance(sampler, RandomOverSampler):
        sampler.shrinkage_ = sampler._shrinkage_by_label()
    if not targets:
        return None
    twin, gathered, view = _prepare(sampler, source, targets)
    counts = np.bincount(gathered.codes, minlength=len(source.classes))
    task = replace(
        source.task(sampler, targets), labels=Labels(source.classes, gathered.codes, counts)
    )
    if view is not None:  # Neighbours are found once, here, and go to the workers with the points.
        view = replace(view, points=replace(view.points, searches={}))
        task = replace(task, points=view.points)
    grower = Grower(twin, task, view, source.n_rows)
    # Every batch goes through all the held rows once, so it must not be far smaller than they are.
    size = max(1, BATCH_CELLS // source.width, len(gathered.rows) // 4)

    noise = source.width if getattr(sampler, "shrinkage", None) is not None else 0
    batches: list[Plan | Order] = []
    if sum(targets.values()) * max(1, noise / 4) <= SAME_DRAW_ROWS:
        plan = grower.draw(twin, targets)
        batches += [select(plan, np.arange(*run)) for run in _runs(len(plan), size)]
        grower = replace(grower, task=source.task(sampler, targets), view=None)  # Less to send.
    else:
        seed = new_seed(sampler._draws()())
        grower, totals = _ready_for_orders(grower, targets)
        for code, total in totals.items():
            batches += [Order(code, *run, (*seed, code, run[0])) for run in _runs(total, size)]
    if isinstance(sampler, BorderlineSMOTE):
        danger = twin.in_danger_indices
        sampler.in_danger_indices = {label: gathered.rows[rows] for label, rows in danger.items()}
    twin._searches = {}
    return Growth(gathered, grower, batches)


def _runs(total: int, size: int) -> list[tuple[int, int]]:
    return [(start, min(start + size, total)) for start in range(0, total, size)]


def _ready_for_orders(grower: Grower, targets: Targets) -> tuple[Grower, Targets]:
    """Search once, raise and warn as the sampler would, and say how many rows each class gains."""
    sampler, task = grower.sampler, grower.task
    if isinstance(sampler, ADASYN):
        search, reach = sampler.n_neighbors, {}
        for code, rows, _ in task.growing():
            quotas = adasyn_quotas(task, code, search, exact_counts=sampler.exact_counts)
            reach[code] = np.cumsum(quotas)
            search.nearest(task.points, rows, rows)
        return replace(grower, reach=reach), {code: int(ends[-1]) for code, ends in reach.items()}
    with warnings.catch_warnings(action="ignore", category=ShortfallWarning):
        growing = task.labels.codes[grower.draw(sampler, dict.fromkeys(targets, 1)).source]
    if barren := {code: count for code, count in targets.items() if code not in growing}:
        grower.draw(copy(sampler), barren)  # It warns of each.
    return grower, {code: count for code, count in targets.items() if code not in barren}


def _prepare(sampler: Any, source: Source, targets: Targets) -> tuple[Any, Gathered, View | None]:
    """A copy of the sampler that can work on the held rows alone, those rows, and their view."""
    held, whole = list(targets), source.task(sampler, targets)
    parameters = [p for p in ("k_neighbors", "n_neighbors", "m_neighbors") if hasattr(sampler, p)]
    searches = [search_for(sampler, parameter) for parameter in parameters]
    any_class = getattr(sampler, "kind", None) == "borderline-2"
    for search in searches:
        of_table = any_class or search.parameter == "m_neighbors"
        for code in [None] if of_table else held:
            search.require_rows(whole, code)
    source.require_room(sampler, held, sum(search.k for search in searches))
    twin = copy(sampler)
    twin.sampling_strategy = "auto"  # A function need not be sent to the workers.
    if isinstance(sampler, RandomOverSampler) and sampler.shrinkage is None:
        return twin, source.gather_classes(held), None

    space = find_space(source, getattr(sampler, "metric", "auto"))
    if searches:
        sampler.metric_ = space.metric
    gathered = source.gather_classes(held)
    if isinstance(sampler, ADASYN | BorderlineSMOTE):
        judge, reach = searches[-1], searches[0].k if any_class else 0
        gathered, others = _meet_the_rest(sampler, source, space, gathered, judge.k, reach)
        for search in searches:
            setattr(twin, search.parameter, _Counted(search, others, sampler.n_jobs))
    return twin, gathered, space.view(space.of_gathered(gathered))


def _meet_the_rest(
    sampler: Any, source: Source, space: Space, gathered: Gathered, k: int, reach: int
) -> tuple[Gathered, Indices]:
    """Count the other classes among each held row's `k` neighbours in the whole table.

    The `reach` nearest of those that may be in danger are held too, for Borderline-SMOTE 2.
    """
    rare, held = space.of_gathered(gathered), np.unique(gathered.codes).tolist()
    rest = [code for code in range(len(source.classes)) if code not in held]
    depth = max(k, reach)
    tell_cost(sampler, source, space, rare, depth, float(len(rare)) * source.n_rows)
    found = Found.within(rare, np.arange(len(rare)), depth, sampler.n_jobs)
    found = Scan(source, space, rest).complete(found)
    others = (found.codes[:, :k] != rare.codes[:, None]).sum(axis=1)
    near = found.take((others >= k / 2) & (others < k))
    partners = np.unique(near.rows[:, :reach][np.isin(near.codes[:, :reach], rest)])
    if not len(partners):
        return gathered, others
    gathered = source.gather_classes(held, by_part(partners, source.sizes))
    spread = np.zeros(len(gathered.rows), np.intp)
    spread[np.searchsorted(gathered.rows, rare.rows)] = others
    return gathered, spread
