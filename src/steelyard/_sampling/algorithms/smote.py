"""SMOTE and its variants. Each picks seeds and a pool; `draw_segments` does the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from steelyard._core.arrays import Indices
from steelyard._core.plan import NewRows
from steelyard._sampling.algorithms.search import Search
from steelyard._sampling.algorithms.task import EXACT_COUNTS_ADVICE, Draws, Task, largest_remainder
from steelyard.exceptions import DataError, NotApplicableError, Remedy


def draw_segments(
    seeds: Indices, neighbours: Indices, count: int, rng: np.random.RandomState
) -> NewRows:
    """Choose `count` points, each between a seed and one of its neighbours.

    Chawla et al. (2002) visit every seed equally often; drawing pairs at random allows any count.
    """
    # Seeded results depend on this order: every pair first, then every step.
    pairs = rng.randint(0, neighbours.size, count)
    steps = rng.uniform(size=count)
    return NewRows(seeds[pairs // neighbours.shape[1]], neighbours.ravel()[pairs], steps)


def _draw_within_class(
    task: Task, code: int, seeds: Indices, count: int, search: Search, draws: Draws
) -> NewRows:
    neighbours = search.nearest(task.points, seeds, task.labels.rows(code)).rows
    return draw_segments(seeds, neighbours, count, draws())


def smote(task: Task, search: Search, draws: Draws) -> Iterator[NewRows]:
    for code, rows, count in task.growing():
        search.require_rows(task, code)
        yield _draw_within_class(task, code, rows, count, search, draws)


def adasyn(
    task: Task, search: Search, rng: np.random.RandomState, *, exact_counts: bool
) -> Iterator[NewRows]:
    """He et al. (2008): a row seeds in proportion to the other classes among its neighbours."""
    for code, rows, _ in task.growing():
        quotas = adasyn_quotas(task, code, search, exact_counts=exact_counts)
        yield draw_from_seeds(task, code, np.repeat(np.arange(len(rows)), quotas), search, rng)


def adasyn_quotas(task: Task, code: int, search: Search, *, exact_counts: bool) -> Indices:
    """How many new rows each row of the class seeds."""
    search.require_rows(task, code)
    count = task.targets[code]
    difficulty = search.count_other_classes(task, task.labels.rows(code)) / search.k
    if not difficulty.any():
        raise NotApplicableError(
            f"No row of class {task.labels.label(code)!r} has a neighbour of any other class, "
            f"so {task.method} has nowhere to concentrate.",
            code="no_borderline_rows",
            remedy=Remedy("Use SMOTE instead.", "Use --method smote instead."),
        )
    quotas: Indices = np.rint(difficulty / difficulty.sum() * count).astype(np.intp)
    if exact_counts or not quotas.any():
        quotas = largest_remainder(difficulty, count)
    task.warn_of_added(code, int(quotas.sum()), EXACT_COUNTS_ADVICE)
    return quotas


def draw_from_seeds(
    task: Task, code: int, seeds: Indices, search: Search, rng: np.random.RandomState
) -> NewRows:
    """One new row for each of `seeds`, which are positions within the class."""
    rows = task.labels.rows(code)
    neighbours = search.nearest(task.points, rows, rows).rows
    pairs = rng.randint(0, search.k, len(seeds)) + seeds * search.k
    return NewRows(rows[seeds], neighbours.take(pairs), rng.uniform(size=len(seeds)))


def danger_rows(task: Task, code: int, m_search: Search) -> Indices:
    """Han et al. (2005): at least half of a row's neighbours, but not all, are of other classes."""
    rows = task.labels.rows(code)
    others = m_search.count_other_classes(task, rows)
    return rows[(others >= m_search.k / 2) & (others < m_search.k)]


def borderline_1(task: Task, code: int, seeds: Indices, search: Search, draws: Draws) -> NewRows:
    return _draw_within_class(task, code, seeds, task.targets[code], search, draws)


def borderline_2(
    task: Task, code: int, seeds: Indices, search: Search, draws: Draws, *, as_published: bool
) -> NewRows:
    """Neighbours of any class will do, but a step towards another class stays short of halfway."""
    neighbours = search.nearest(task.points, seeds).rows
    new = draw_segments(seeds, neighbours, task.targets[code], draws())
    across = task.labels.codes[new.partner] != code
    new.step[across] *= 0.5 if as_published else draws().uniform(0, 0.5, across.sum())
    return new


def svm_smote(
    task: Task,
    support_vectors: Callable[[], Indices],
    search: Search,
    m_search: Search,
    draws: Draws,
    *,
    out_step: float,
    exact_counts: bool,
) -> Iterator[NewRows]:
    """Nguyen et al. (2011): support vectors interpolate if in danger, and extrapolate if safe."""
    rng = draws()
    for code, _, count in task.growing():
        search.require_rows(task, code)
        support = support_vectors()
        seeds = support[task.labels.codes[support] == code]
        others = m_search.count_other_classes(task, seeds)
        if not (others < m_search.k).any():
            raise DataError(
                f"All support vectors of class {task.labels.label(code)!r} are noise: each has "
                f"only other classes among its {m_search.k} neighbours.",
                code="only_noise",
                remedy=Remedy("Raise m_neighbors, or use SMOTE.", "Use --method smote instead."),
            )
        danger = seeds[(others >= m_search.k / 2) & (others < m_search.k)]
        safe = seeds[others < m_search.k / 2]
        inward = int(rng.beta(10, 10) * (count + 1))
        if exact_counts and not (len(danger) and len(safe)):
            inward = count if len(danger) else 0
        added = 0
        for group, size, scale in ((danger, inward, 1.0), (safe, count - inward, -out_step)):
            if len(group):
                new = _draw_within_class(task, code, group, size, search, draws)
                added += size
                yield replace(new, step=scale * new.step)
        task.warn_of_added(code, added, EXACT_COUNTS_ADVICE)
