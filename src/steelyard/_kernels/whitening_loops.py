"""The compiled loop for Mahalanobis distances, which repays its start on millions of rows."""

import numpy as np

from steelyard._core.arrays import Floats
from steelyard._kernels.jit import kernel

_TILE = 256


@kernel
def whitened_squares(Z: Floats, means: Floats, whiteners: Floats, squared: Floats) -> None:
    """As `Mixture.squared_mahalanobis`, but without the zeros of the triangular `whiteners`.

    Inner loops run along a tile of rows that stays in the cache, four features at a time.
    """
    width, n_rows = Z.shape
    gaps = np.zeros((width + 3, _TILE), Z.dtype)
    weights, white = np.zeros(width + 3, Z.dtype), np.empty(_TILE, Z.dtype)
    for start in range(0, n_rows, _TILE):
        size = min(_TILE, n_rows - start)
        for k in range(len(means)):
            for j in range(width):
                values, mean, gap = Z[j, start : start + size], means[k, j], gaps[j]
                for row in range(size):
                    gap[row] = values[row] - mean
            total = squared[k, start : start + size]
            total[:] = 0
            for i in range(width):
                for j in range(width):
                    weights[j] = whiteners[k, i, j]
                white[:] = 0
                for j in range(0, i + 1, 4):
                    a, b, c, d = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
                    for row in range(_TILE):
                        first = a * gaps[j, row] + b * gaps[j + 1, row]
                        white[row] += first + (c * gaps[j + 2, row] + d * gaps[j + 3, row])
                for row in range(size):
                    total[row] += white[row] * white[row]
