"""SMOTE for categories (Chawla et al., 2002, section 6): the neighbours vote."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from steelyard._core.arrays import Floats, Indices, Matrix, row_dtype
from steelyard._core.labels import Labels
from steelyard._core.plan import NewRows
from steelyard._core.points import Points
from steelyard._sampling.algorithms.search import Search
from steelyard._sampling.algorithms.smote import draw_segments
from steelyard._sampling.algorithms.task import Draws, Task, run_lengths
from steelyard._sampling.kernels.neighbours import nearest_profiles


def column_deviations(numbers: Matrix) -> Floats:
    if not sparse.issparse(numbers):
        return numbers.std(axis=0, dtype=np.float64)
    numbers = numbers.astype(np.float64)
    mean, mean_square = (np.asarray(m.mean(axis=0)).ravel() for m in (numbers, numbers.power(2)))
    return np.sqrt(np.maximum(mean_square - mean**2, 0))


def smote_nc(
    task: Task, code: int, deviations: Floats, columns: list[int], search: Search, draws: Draws
) -> NewRows:
    """A differing category counts as the median of the class's standard `deviations`."""
    search.require_rows(task, code)
    # A median of 0 would make categories count for nothing.
    varying = deviations[deviations > 0]
    deviation = np.median(deviations) or (varying.min() if len(varying) else 1.0)
    rows = task.labels.rows(code)
    points = Points(task.points.numbers, task.points.codes, float(deviation) ** 2)
    neighbours = search.nearest(points, rows, rows).rows
    new = draw_segments(np.arange(len(rows)), neighbours, task.targets[code], draws())
    rng = draws()
    donors = {
        column: elect(points.codes[:, j], neighbours, new.source, rng)
        for j, column in enumerate(columns)
    }
    return replace(new, source=rows[new.source], donors=donors)


def smote_n(task: Task, code: int, search: Search, draws: Draws, *, random_ties: bool) -> NewRows:
    """Each value is the mode of a seed and its neighbours under the value difference metric."""
    search.require_rows(task, code)
    rows, codes = task.labels.rows(code), task.points.codes
    profiles = np.stack([class_shares(c, task.labels)[c[rows]] for c in codes.T], axis=1)
    voters = np.column_stack([rows, rows[nearest_profiles(profiles, search.k, search.n_jobs)]])
    rng = draws()
    seeds = rng.randint(0, len(rows), task.targets[code])
    donors = {
        j: elect(column, voters, seeds, rng if random_ties else None)
        for j, column in enumerate(codes.T)
    }
    return NewRows(rows[seeds], rows[seeds], np.zeros(len(seeds)), donors)


def class_shares(column: Indices, labels: Labels, n_values: int = 0) -> Floats:
    """P(class | value), with a row for each value; all 0 for one that never occurs."""
    n_classes, n_values = labels.n_classes, max(n_values, column.max() + 1)
    cells = column.astype(np.intp) * n_classes + labels.codes
    counts = np.bincount(cells, minlength=n_values * n_classes).reshape(-1, n_classes)
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


def elect(
    column: Indices, voters: Indices, seeds: Indices, rng: np.random.RandomState | None
) -> Indices:
    """For each seed, a voter that holds the most frequent category.

    Ties go to the lowest category without `rng`, and are drawn afresh for each new row with it.
    """
    voters = np.take_along_axis(voters, np.argsort(column[voters], axis=1, kind="stable"), axis=1)
    votes = run_lengths(column[voters])
    winning = votes == votes.max(axis=1, keepdims=True)
    winners, n_winners = voters[winning], winning.sum(axis=1)
    first_winner = (np.cumsum(n_winners) - n_winners)[seeds]
    if rng is None:
        return winners[first_winner]
    # Seeded results depend on this: all (new row, winner) pairs are shuffled together, and each
    # new row takes the first of its own.
    n_pairs = n_winners[seeds]
    first_pair = np.cumsum(n_pairs) - n_pairs
    places = np.arange(n_pairs.sum(), dtype=row_dtype(n_pairs.sum()))
    order = rng.permutation(places)
    place = np.empty_like(order)
    place[order] = places
    return winners[first_winner + order[np.minimum.reduceat(place, first_pair)] - first_pair]
