"""Trees that may also cut across the columns, after Rodríguez, Kuncheva and Alonso (2006).

They rotate the table anew for each tree. Here a few rotations stand side by side, with the columns
themselves, and every tree draws from them all.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from steelyard._core.arrays import Floats, row_blocks
from steelyard._models.arrays import Basis
from steelyard._models.scaling import (
    for_all_columns,
    informative_columns,
    learn_scaling,
    sample_of,
    scaled_columns,
)
from steelyard._models.training_rows import TrainingRows

_GROUP, _ROWS_FOR_AXES = 4, 200
_MOST_ROTATIONS, _MOST_COLUMNS, _MOST_CELLS = 6, 200, 20_000_000
_CELLS_TRIED = 200_000  # At a tree's root.


def rotate(rows: TrainingRows, rng: np.random.RandomState) -> tuple[Basis, TrainingRows, int]:
    """The rotations, the rows in their terms, and how many of those a node should try."""
    basis, (n_rows, width) = learn_scaling(sample_of(rows)), rows.X.shape
    columns = informative_columns(basis, rows, _MOST_COLUMNS, rng)
    plain = scaled_columns(basis, rows.X, columns)
    room = min(2 * _MOST_COLUMNS, _MOST_CELLS // n_rows) // len(columns)
    common = rows.codes == rows.counts.argmax()
    rare = plain if common.all() else plain[~common]
    turns = [_rotation(plain, rare, rng) for _ in range(np.clip(room, 1, _MOST_ROTATIONS))]
    directions = for_all_columns(np.hstack([np.eye(len(columns)), *turns]), columns, width)
    basis = replace(
        basis, shape="line", directions=directions, phases=np.zeros(directions.shape[1], np.float32)
    )
    turned = np.empty((n_rows, directions.shape[1]), np.float32, order="F")
    for block in row_blocks(n_rows, width + directions.shape[1]):
        turned[block] = basis.coordinates(rows.X[block])
    n_tried = max(math.isqrt(len(columns)) + 1, min(len(columns) // 2, _CELLS_TRIED // n_rows))
    return basis, replace(rows, X=turned), n_tried


def _rotation(plain: Floats, rare: Floats, rng: np.random.RandomState) -> Floats:
    """Each random group of columns turned to the principal axes of some rows, often rare ones."""
    width = plain.shape[1]
    turn, order = np.zeros((width, width)), rng.permutation(width)
    for first in range(0, width, _GROUP):
        group, pool = order[first : first + _GROUP], rare if rng.uniform() < 1 / 3 else plain
        some = pool[rng.randint(len(pool), size=min(_ROWS_FOR_AXES, len(pool)))][:, group]
        some = some - some.mean(axis=0, dtype=np.float64)
        turn[np.ix_(group, group)] = np.linalg.eigh(some.T @ some)[1]
    return turn
