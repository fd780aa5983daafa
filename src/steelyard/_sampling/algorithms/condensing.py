"""Hart's (1968) condensed neighbours, and one-sided selection (Kubat and Matwin, 1997)."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from steelyard._core.arrays import Indices, Mask
from steelyard._core.points import Points
from steelyard._core.threads import read_only
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.kernels.neighbours import Neighbours, any_nearer, nearest
from steelyard._sampling.kernels.search import index_rows

# Rows within a block are measured one by one, and each block indexes the store afresh.
_BLOCK_SIZES = (256, 4096)
_SMALL_STORE = 256  # Searched whole in less time than two searches take.


class StoreClassifier(Protocol):
    """A neighbours classifier, whose training rows are the store."""

    def misclassified(self, store: Indices, rows: Indices) -> Mask:
        """Whether it gets each of `rows`, all of one class, wrong."""

    def absorb(self, store: Indices, rows: Indices, tickets: Indices, stored: Mask) -> Indices:
        """Store each of `rows` in turn that it then gets wrong, unless `stored[ticket]`."""


class NeighbourVote:
    """The plain vote of k neighbours, between one class and the minority."""

    def __init__(self, task: Task, k: int, n_jobs: int | None) -> None:
        self._task, self._k, self._n_jobs = task, k, n_jobs
        self._is_rival = task.labels.codes == task.labels.minority

    def _votes_to_fail(self, rows: Indices) -> int:
        ties_are_lost = self._task.labels.minority < self._task.labels.codes[rows[0]]
        return (self._k + 1) // 2 if ties_are_lost else self._k // 2 + 1

    def _search(self, store: Indices, rows: Indices) -> Neighbours:
        points, among = self._task.points, np.sort(store)
        return nearest(points, self._k, rows, among, include_self=True, n_jobs=self._n_jobs)

    def misclassified(self, store: Indices, rows: Indices) -> Mask:
        is_rival = self._is_rival[store]
        if self._k == 1 and (len(store) > _SMALL_STORE or (~is_rival).sum() == 1):
            # Any rival will do that is nearer than the nearest stored row of the class.
            own, rivals = self._search(store[~is_rival], rows), np.sort(store[is_rival])
            index = index_rows(self._task.points, rivals, 1, len(rows), self._n_jobs)
            return any_nearer(index, rows, own)
        found, _ = self._search(store, rows)
        return self._is_rival[found].sum(axis=1) >= self._votes_to_fail(rows)

    def absorb(self, store: Indices, rows: Indices, tickets: Indices, stored: Mask) -> Indices:
        from steelyard._sampling.kernels.scan_loops import store_misjudged

        if self._k == 1:  # A stored row with a twin in the minority must not be stored again.
            rows, tickets = rows[~stored[rows]], tickets[~stored[rows]]
        n_before, start = len(store), 0
        while start < len(rows):
            run = slice(start, start + int(np.clip(len(store) // 2, *_BLOCK_SIZES)))
            block = _dense_rows(self._task.points, rows[run])
            found, best = self._search(store, rows[run])
            added = np.zeros(len(block), dtype=bool)
            table = (read_only(block.numbers), read_only(block.codes), block.mismatch)
            vote = (self._is_rival, self._votes_to_fail(rows))
            store_misjudged(*table, rows[run], tickets[run], best, found, *vote, stored, added)
            store, start = np.concatenate([store, rows[run][added]]), run.stop
        return store[n_before:]


def _dense_rows(points: Points, rows: Indices) -> Points:
    block = points.take(rows)
    if not block.is_sparse:
        return block
    filled = block.numbers[:, np.unique(block.numbers.indices)].toarray()
    return Points(filled, block.codes, block.mismatch)


def draw_seeds(rows: Indices, count: int, rng: np.random.RandomState, *, distinct: bool) -> Indices:
    return rows[
        rng.permutation(len(rows))[:count] if distinct else rng.randint(0, len(rows), count)
    ]


def condense(
    task: Task, code: int, seeds: Indices, knn: StoreClassifier, *, as_published: bool
) -> Indices:
    """The seeds, then the rows of a class that the growing store gets wrong."""
    rows, minority = task.labels.rows(code), task.labels.rows(task.labels.minority)
    stored = np.zeros(len(task.labels), dtype=bool)
    stored[seeds] = True
    # imbalanced-learn makes one pass, and skips position p when *row* p is in the store.
    tickets = rows if as_published else np.arange(len(rows))
    kept = seeds
    while True:
        added = knn.absorb(np.concatenate([minority, kept]), rows, tickets, stored)
        kept = np.concatenate([kept, added])
        if not (as_published and len(added)):
            return kept


def select_one_side(task: Task, code: int, seeds: Indices, knn: StoreClassifier) -> Indices:
    """The seeds, then the other rows of a class that the seeds and the minority get wrong."""
    is_other = task.labels.codes == code
    is_other[seeds] = False
    others = np.flatnonzero(is_other)
    if not len(others):
        return seeds
    store = np.concatenate([task.labels.rows(task.labels.minority), seeds])
    return np.concatenate([seeds, others[knn.misclassified(store, others)]])
