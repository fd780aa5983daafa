"""Names for the kinds of array that pass between layers."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from steelyard._core import sparse

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # A two-dimensional array, or a SciPy CSR matrix.
Order: TypeAlias = Literal["C", "F"]  # Of a matrix in memory: row by row, or column by column.

_BLOCK_CELLS = 2**19


def row_blocks(n_rows: int, n_columns: int, n_cells: int = _BLOCK_CELLS) -> Iterator[slice]:
    """Runs of rows small enough that their temporary arrays stay at a few megabytes."""
    size = max(1, n_cells // max(1, n_columns))
    for start in range(0, n_rows, size):
        yield slice(start, min(start + size, n_rows))


def row_dtype(n_rows: int) -> type[np.signedinteger[Any]]:
    return np.int32 if n_rows < 2**31 else np.int64


def stack_rows(parts: Sequence[Matrix]) -> Matrix:
    """One matrix under another; sparse if any of them is."""
    if any(map(sparse.issparse, parts)):
        return sparse.vstack([sparse.csr_matrix(part) for part in parts], format="csr")
    return np.concatenate(parts)


def dense(matrix: Matrix) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
