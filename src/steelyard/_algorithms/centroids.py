"""Ties cluster centres to real rows, so that they can be traced like any other new row."""

import numpy as np

from steelyard._core.arrays import Floats, Indices, Matrix, dense, stack_rows
from steelyard._core.plan import NewRows
from steelyard._core.points import Points
from steelyard._kernels.neighbours import nearest


def rows_at_centres(matrix: Matrix, rows: Indices, centres: Floats, n_jobs: int | None) -> NewRows:
    """Each centre as a move from the nearest of `rows`, whose coordinates are `matrix`."""
    points = Points.plain(stack_rows([matrix, np.ascontiguousarray(centres, matrix.dtype)]))
    queries, among = np.arange(len(rows), len(points)), np.arange(len(rows))
    closest = nearest(points, 1, queries, among, n_jobs=n_jobs).rows[:, 0]
    return NewRows.shifted(rows[closest], centres.astype(np.float64) - dense(matrix[closest]))
