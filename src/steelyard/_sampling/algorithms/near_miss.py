"""NearMiss (Mani and Zhang, 2003): keep rows by their distance from the minority."""

from __future__ import annotations

import math

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.points import Points
from steelyard._sampling.algorithms.search import Search
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.kernels.neighbours import any_within, nearest_in
from steelyard._sampling.kernels.search import index_rows

_STRIDE = 32  # One row in so many is scored to guess the cut-off.
_FEW_ROWS = 4096  # Below this, guessing costs more than it saves.


def _scores(task: Task, rows: Indices, search: Search, *, farthest: bool) -> Floats:
    labels = task.labels
    search.require_rows(task, labels.minority, own=0)
    minority = labels.rows(labels.minority)
    return summed_distances(task.points, rows, minority, search, farthest=farthest)


def summed_distances(
    points: Points, rows: Indices, minority: Indices, search: Search, *, farthest: bool
) -> Floats:
    found = search.nearest(points, rows, minority, farthest=farthest, include_self=True)
    return np.sqrt(found.squared_distances).sum(axis=1)


def lowest(scores: Floats, count: int) -> Indices:
    """Positions of the `count` lowest scores, lowest first and ties in order."""
    candidates = np.arange(len(scores))
    if 0 < count < len(scores):
        candidates = np.flatnonzero(scores <= np.partition(scores, count - 1)[count - 1])
    return candidates[np.argsort(scores[candidates], kind="stable")[:count]]


def closest_rows(task: Task, code: int, search: Search, *, farthest: bool) -> Indices:
    """Versions 1 and 2: closest to their nearest, or to their farthest, minority rows."""
    rows = task.labels.rows(code)
    count = task.targets[code]
    if search.is_exact and not farthest and len(rows) >= _FEW_ROWS:
        found = _closest_within_cutoff(task, rows, count, search)
        if found is not None:
            return found
    return rows[lowest(_scores(task, rows, search, farthest=farthest), count)]


def _closest_within_cutoff(task: Task, rows: Indices, count: int, search: Search) -> Indices | None:
    """Version 1, scoring only the rows that can be under a cut-off, which a sample suggests.

    None if that would leave too many rows to be worth it, or proves to leave too few.
    """
    sample, expected = rows[::_STRIDE], count / _STRIDE
    rank = math.ceil(expected + 3 * math.sqrt(expected)) + 3
    if 4 * rank > len(sample):
        return None
    search.require_rows(task, task.labels.minority, own=0)
    minority = task.labels.rows(task.labels.minority)
    search.note(task.points, minority)
    index = index_rows(task.points, minority, search.k, len(rows), search.n_jobs)

    def scores_of(rows: Indices) -> Floats:
        found = nearest_in(index, search.k, rows, include_self=True)
        return np.sqrt(found.squared_distances).sum(axis=1)

    cutoff = np.sort(scores_of(sample))[rank]
    # A sum of k distances is at least k times the least. The margins cover its rounding.
    rows = rows[any_within(index, rows, (cutoff / search.k) ** 2 * (1 + 1e-6) + 1e-300)]
    scores = scores_of(rows)
    return rows[lowest(scores, count)] if (scores <= cutoff).sum() >= count else None


def surrounding_rows(task: Task, code: int, search: Search, shortlist: Search) -> Indices:
    """Version 3: of the rows next to some minority row, the farthest from the minority."""
    labels, count = task.labels, task.targets[code]
    shortlist.require_rows(task, code, own=0)
    minority = labels.rows(labels.minority)
    rows = np.unique(
        shortlist.nearest(task.points, minority, labels.rows(code), include_self=True).rows
    )
    advice = "Only that many lie next to a minority row; raise n_neighbors_ver3 for more."
    task.warn_of_miss(code, min(len(rows), count), count, advice)
    return rows[lowest(-_scores(task, rows, search, farthest=False), count)]
