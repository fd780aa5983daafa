"""ML-ROS, ML-RUS (Charte et al., 2015) and MLeNN (Charte et al., 2014): copy or remove rows.

Implementations differ on two points. Here MeanIR keeps its starting value, and a row with a
minority label is never removed.
"""

from __future__ import annotations

from collections import deque

import numpy as np

from steelyard._core.arrays import Indices, Matrix
from steelyard._core.points import Points
from steelyard._sampling.algorithms.label_measures import (
    has_minority_label,
    irlbl,
    is_minority,
    label_distances,
    mean_ir,
    rows_by_label,
)
from steelyard._sampling.algorithms.search import Search


def ml_ros(Y: Matrix, budget: int, rng: np.random.RandomState) -> Indices:
    """The rows to copy. The minority labels take turns, each until its IRLbl is at most MeanIR."""
    counts, limit, rows_of = Y.getnnz(axis=0).tolist(), mean_ir(Y), rows_by_label(Y)
    largest, turns = max(counts), deque(np.flatnonzero(is_minority(Y)).tolist())
    copies: list[int] = []
    while turns and len(copies) < budget:
        label = turns.popleft()
        if largest / counts[label] <= limit:
            continue
        copies.append(row := rows_of[label][rng.randint(len(rows_of[label]))])
        for held in _labels_of(Y, row):
            counts[held] += 1
            largest = max(largest, counts[held])
        turns.append(label)
    return np.array(copies, np.intp)


def ml_rus(Y: Matrix, budget: int, rng: np.random.RandomState) -> Indices:
    """The rows to keep. The common labels take turns, each until its IRLbl reaches MeanIR."""
    counts, limit, protected = Y.getnnz(axis=0).tolist(), mean_ir(Y), has_minority_label(Y)
    queues = [rng.permutation(rows[~protected[rows]]).tolist() for rows in rows_by_label(Y)]
    turns, kept = deque(np.flatnonzero(irlbl(Y) < limit).tolist()), np.ones(Y.shape[0], bool)
    while turns and budget:
        queue = queues[label := turns.popleft()]
        while queue and not kept[queue[-1]]:
            queue.pop()
        if not queue or max(counts) / counts[label] >= limit:
            continue
        kept[row := queue.pop()] = False
        budget -= 1
        for held in _labels_of(Y, row):
            counts[held] -= 1
        turns.append(label)
    return np.flatnonzero(kept)


def mlenn(points: Points, Y: Matrix, search: Search, threshold: float) -> Indices:
    """The rows to keep: all with a minority label, and those that most neighbours agree with."""
    kept, k = np.ones(len(points), dtype=bool), min(search.k, len(points) - 1)
    candidates = np.flatnonzero(~has_minority_label(Y))
    if k:
        neighbours, own = search.nearest(points, candidates, k=k).rows, Y[candidates]
        differing = sum(label_distances(own, Y[rows]) > threshold for rows in neighbours.T)
        kept[candidates] = differing < k / 2
    return np.flatnonzero(kept)


def _labels_of(Y: Matrix, row: int) -> list[int]:
    return Y.indices[Y.indptr[row] : Y.indptr[row + 1]].tolist()
