"""Rows as points: the only form in which an algorithm sees a table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard._core import sparse
from steelyard._core.arrays import Indices, Matrix
from steelyard._core.passes import gather

# Two random values of a standardised column are 2 apart in mean square, as are one-hot codes.
MISMATCH = 2.0
_DENSE_CATEGORIES = 256
_FAR_FROM_ZERO = 1000


@dataclass(frozen=True)
class Points:
    """Mixed-type rows. Their squared distance is Euclidean, plus `mismatch` per differing code."""

    numbers: Matrix  # Finite float32 or float64: a C-ordered array, or CSR with sorted indices.
    codes: Indices  # int32, with one column per category feature.
    mismatch: float = MISMATCH
    searches: dict[Any, Any] | None = None  # Past results, where several samplers share the points.

    @classmethod
    def plain(cls, numbers: Matrix) -> Points:
        return cls(numbers, np.empty((numbers.shape[0], 0), dtype=np.int32))

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.numbers))

    def take(self, rows: Indices | slice) -> Points:
        return Points(self.numbers[rows], self.codes[rows], self.mismatch)

    def gathered(self, rows: Indices) -> Points:
        """As `take`, on several threads."""
        if self.is_sparse:
            return self.take(rows)
        return Points(gather(self.numbers, rows), self.codes.take(rows, axis=0), self.mismatch)

    def embedded(self, rows: Indices | None = None) -> Matrix:
        """One matrix with the same Euclidean distances, for estimators that know no codes."""
        part = self if rows is None else self.take(rows)
        n_rows, n_features = part.codes.shape
        if not n_features:
            return part.numbers
        starts = np.concatenate([[0], np.cumsum(self.codes.max(axis=0) + 1)])
        one_hot = sparse.csr_matrix(
            (
                np.full(part.codes.size, np.sqrt(self.mismatch / 2)),
                (part.codes + starts[:-1]).ravel(),
                np.arange(n_rows + 1) * n_features,
            ),
            shape=(n_rows, starts[-1]),
        )
        if self.is_sparse or starts[-1] > _DENSE_CATEGORIES:
            return sparse.hstack([sparse.csr_matrix(part.numbers), one_hot], format="csr")
        return np.hstack([part.numbers, one_hot.toarray()])

    def recentred(self) -> Points:
        """The same distances, with any column that lies far from 0 moved next to it.

        scikit-learn's trees round to float32, and its k-means expands squares. Either loses a
        column whose offset dwarfs its spread. Ordinary columns stay as they are, bit for bit.
        """
        if self.is_sparse:
            return self
        low, high = self.numbers.min(axis=0), self.numbers.max(axis=0)
        far = np.abs(low) > _FAR_FROM_ZERO * (high - low)
        if not (far & (high > low)).any():
            return self
        return Points(self.numbers - np.where(far, low, 0), self.codes, self.mismatch)
