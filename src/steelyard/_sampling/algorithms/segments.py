"""New rows between two rows, for the methods that must also know how near each end they lie.

Offsets are among the points; `View.in_table_units` turns them into those of the table.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from steelyard._core.arrays import Floats, Indices, Matrix
from steelyard._core.plan import NewRows
from steelyard._core.points import Points


def spans(points: Points, source: Indices, partner: Indices) -> Matrix:
    """The numbers of each partner, less those of its source."""
    return (points.numbers[partner] - points.numbers[source]).astype(np.float64, copy=False)


def scale_rows(matrix: Matrix, factors: Floats) -> Matrix:
    if sparse.issparse(matrix):
        return sparse.csr_matrix(matrix.multiply(factors[:, None]))
    return matrix * factors[:, None]


def interpolate_by_column(
    points: Points, source: Indices, partner: Indices, rng: np.random.RandomState
) -> NewRows:
    """Each number moves its own uniform fraction of the way to the partner."""
    offsets = spans(points, source, partner)
    cells = offsets.data if sparse.issparse(offsets) else offsets
    cells *= rng.random_sample(cells.shape)
    return NewRows(source, partner, np.zeros(len(source)), offsets=offsets)


def with_either_category(new: NewRows, columns: list[int], rng: np.random.RandomState) -> NewRows:
    """Each category comes from the source or the partner, at random."""
    donors = {j: np.where(rng.randint(2, size=len(new)), new.partner, new.source) for j in columns}
    return replace(new, donors=donors)


def share_of_the_way(points: Points, new: NewRows, columns: list[int]) -> Floats:
    """D₁ / (D₁ + D₂), with the distances of each new row from its source and from its partner.

    It is a half if both are 0. `columns` are the table's columns behind the first codes.
    """
    span = spans(points, new.source, new.partner)
    to_source: Floats
    to_partner: Floats
    if new.offsets is None:
        length = _squared_norms(span)
        to_source, to_partner = new.step**2 * length, (1 - new.step) ** 2 * length
    else:
        to_source, to_partner = _squared_norms(new.offsets), _squared_norms(span - new.offsets)
    for j, codes in enumerate(points.codes.T):
        # The remaining codes mark missing numbers, which a new row has where its source does.
        own = codes[new.donors[columns[j]] if j < len(columns) else new.source]
        to_source += points.mismatch * (own != codes[new.source])
        to_partner += points.mismatch * (own != codes[new.partner])
    near, total = np.sqrt(to_source), np.sqrt(to_source) + np.sqrt(to_partner)
    return np.divide(near, total, out=np.full(len(new), 0.5), where=total > 0)


def _squared_norms(matrix: Matrix) -> Floats:
    if sparse.issparse(matrix):
        return np.asarray(matrix.power(2).sum(axis=1)).ravel()
    return np.einsum("ij,ij->i", matrix, matrix)
