"""The standardised space in which GUS fits its mixture."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpstrf

from steelyard._core.arrays import Array, Floats, Indices, Matrix, dense, row_blocks
from steelyard._core.points import Points

MAX_LEVELS = 32  # Rarer categories of a feature are encoded as one.
MAX_FEATURES = 512  # Wider tables are cut to their leading principal axes...
LEADING_AXES = 64  # ...this many.
_NO_VARIANCE = 1e-9


@dataclass(frozen=True)
class Projection:
    """``(features - centre) @ axes`` gives a row's place in the space of a GUS mixture.

    `features` are the table's numbers, followed by its categories as one-hot columns.
    """

    centre: Floats
    axes: Floats

    def transform(self, features: Matrix) -> Floats:
        if sparse.issparse(features):
            return features @ self.axes - self.centre @ self.axes
        return (features - self.centre) @ self.axes

    def transform_columns(self, features: Floats) -> Floats:
        """`transform(features).T`, without a matrix product if each axis is one scaled column."""
        if self._scaled_columns is None:
            return self.transform(features).T
        columns, scales = self._scaled_columns
        Z = features.T[columns] - self.centre[columns, None]
        Z *= scales[:, None]
        return Z

    @cached_property
    def _scaled_columns(self) -> tuple[Indices | slice, Floats] | None:
        axes, columns = np.nonzero(self.axes.T)
        if not np.array_equal(axes, np.arange(self.axes.shape[1])):
            return None
        takes_all = np.array_equal(columns, np.arange(len(self.axes)))
        return slice(None) if takes_all else columns, self.axes[columns, axes]


def commonest(counts: Indices) -> Indices:
    """The positions of the categories that get a one-hot column."""
    return np.argsort(-counts, kind="stable")[:MAX_LEVELS]


def with_one_hot(numbers: Matrix, codes: Iterable[Array], levels: Sequence[Array]) -> Matrix:
    """`numbers`, followed by a column for each of the `levels` of each column of `codes`."""
    one_hot = [column[:, None] == own for column, own in zip(codes, levels, strict=True)]
    if sparse.issparse(numbers):
        return sparse.hstack([numbers, *one_hot], format="csr", dtype=np.float64)
    return np.hstack([numbers, *one_hot], dtype=np.float64) if one_hot else numbers


class FeatureBlocks:
    """The numbers and one-hot columns of some rows, made a block at a time."""

    def __init__(self, points: Points, rows: Indices) -> None:
        self._points, self._rows = points, rows
        self._levels = [commonest(np.bincount(column[rows])) for column in points.codes.T]
        self.width = points.numbers.shape[1] + sum(map(len, self._levels))
        self.is_sparse = points.is_sparse and self.width > MAX_FEATURES
        cells = points.numbers.nnz // len(points) if self.is_sparse else self.width
        self.blocks = list(row_blocks(len(rows), max(cells, LEADING_AXES)))

    def __getitem__(self, block: slice) -> Matrix:
        return self.of(self._rows[block])

    def of(self, rows: Indices) -> Matrix:
        """The same features of any rows of the table."""
        part = self._points.take(rows)
        numbers = part.numbers if self.is_sparse else dense(part.numbers)
        return with_one_hot(numbers.astype(np.float64, copy=False), part.codes.T, self._levels)


def standardise(
    points: Points, rows: Indices, rng: np.random.RandomState
) -> tuple[Projection, Floats]:
    """The map to a space without constant or collinear directions, and `rows` in that space."""
    features = FeatureBlocks(points, rows)
    centre, deviation = _moments(features, len(rows))
    scale = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 0)
    if features.width > MAX_FEATURES:
        basis = _leading_axes(features, centre, scale, rng)
    else:
        basis = np.eye(features.width)[:, deviation > 0]
    projection = Projection(centre, basis * scale[:, None])
    Z = np.empty((len(rows), basis.shape[1]), np.float32)
    covariance = np.zeros((Z.shape[1], Z.shape[1]))
    for block in features.blocks:
        Z[block] = part = projection.transform(features[block])
        covariance += part.T @ part / len(rows)
    # Dropping columns, rather than rotating, keeps what a diagonal covariance refers to.
    kept = _independent_columns(covariance)
    deviations = np.sqrt(covariance.diagonal()[kept])
    Z = Z if len(kept) == Z.shape[1] else Z.take(kept, axis=1)
    Z /= deviations.astype(np.float32)
    return Projection(centre, projection.axes[:, kept] / deviations), Z


def _independent_columns(covariance: Floats) -> Indices:
    if not covariance.any():
        return np.empty(0, np.intp)
    _, pivots, rank, _ = dpstrf(covariance, tol=_NO_VARIANCE * covariance.max())
    return np.sort(pivots[:rank] - 1)


def _moments(features: FeatureBlocks, n_rows: int) -> tuple[Floats, Floats]:
    # Measuring from a real row keeps a large offset out of the squares, and constants exact.
    origin = np.zeros(features.width) if features.is_sparse else features[:1][0]
    total, squares = np.zeros(features.width), np.zeros(features.width)
    for block in features.blocks:
        part = features[block] if features.is_sparse else features[block] - origin
        total += np.asarray(part.sum(axis=0)).ravel()
        squares += np.asarray(
            (part.power(2) if features.is_sparse else part**2).sum(axis=0)
        ).ravel()
    mean, mean_square = total / n_rows, squares / n_rows
    variance = mean_square - mean**2
    return origin + mean, np.sqrt(np.where(variance > 1e-12 * mean_square, variance, 0))


def _leading_axes(
    features: FeatureBlocks, centre: Floats, scale: Floats, rng: np.random.RandomState
) -> Floats:
    """Subspace iteration (Halko, Martinsson and Tropp, 2011), which never fills a sparse table."""
    basis = rng.standard_normal((features.width, LEADING_AXES))
    for _ in range(3):
        projection, product = Projection(centre, basis * scale[:, None]), np.zeros_like(basis)
        for block in features.blocks:
            part = features[block]
            scores = projection.transform(part)
            product += part.T @ scores - np.outer(centre, scores.sum(axis=0))
        basis = np.linalg.qr(product * scale[:, None])[0]
    return basis
