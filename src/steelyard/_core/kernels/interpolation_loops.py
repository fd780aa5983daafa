"""Compiled loops that write output rows."""

from steelyard._core.arrays import Floats, Indices
from steelyard._core.kernels.jit import kernel


@kernel
def copy_rows(X: Floats, source: Indices, at: Indices, out: Floats) -> None:
    for row in at:
        original = source[row]
        for j in range(X.shape[1]):
            out[row, j] = X[original, j]


@kernel
def interpolate_rows(
    X: Floats, source: Indices, partner: Indices, step: Floats, at: Indices, out: Floats
) -> None:
    for i in range(len(at)):
        a, b, row, t = source[i], partner[i], at[i], step[i]
        for j in range(X.shape[1]):
            gap = X[b, j] - X[a, j]
            out[row, j] = X[a, j] + t * (gap if gap == gap else 0)
