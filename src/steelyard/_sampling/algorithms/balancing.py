"""The measures of a row whose means a balanced sample should share with its class.

The weights were chosen on the 16 tables of Liu, Wu and Zhou (2009) and on log-normal ones.
"""

from __future__ import annotations

import numpy as np

from steelyard._core.arrays import Floats, row_blocks

_SQUARE_WEIGHT = 1.25
_HEAVY_TAIL = 16  # The variance of z² from which its weight falls; a normal column has 2.
_BULK_WEIGHT = 0.7
_BULK_WIDTH = 1.5  # In mean absolute deviations.
_N_FOURIER = 64
_FREQUENCY = 1.5  # In radians over a typical distance from the centre.
_FOURIER_WEIGHT = 0.8
_UNGUIDED_WEIGHT = 0.3  # What the other measures count for beside a guide.


def variance_of_squares(Z: Floats) -> Floats:
    """Of each standardised column, and at least 1."""
    fourth = sum((np.square(Z[b], dtype=np.float64) ** 2).sum(axis=0) for b in row_blocks(*Z.shape))
    return np.maximum(fourth / len(Z) - 1, 1)


def measures_to_keep(
    Z: Floats, rng: np.random.RandomState, *, shape: bool, guide: Floats | None
) -> Floats:
    """z and z² for each column, and further measures of the `shape` and along the `guide`.

    A guide h adds h and h z: the row's gradient of a logistic model's loss.
    """
    n_rows, width = Z.shape
    of_shape = _shape(Z, rng) if shape else Z[:, :0]
    n_plain = 2 * width + of_shape.shape[1]
    measures = np.empty((n_rows, n_plain + (0 if guide is None else width + 1)), np.float32)
    measures[:, :width], measures[:, 2 * width : n_plain] = Z, of_shape
    # No swap cancels a far outlier, and trying would bend all the rest of its sample.
    square_weight = _SQUARE_WEIGHT * np.minimum(1, _HEAVY_TAIL / variance_of_squares(Z))
    for block in row_blocks(n_rows, width):
        measures[block, width : 2 * width] = (np.square(Z[block]) - 1) * square_weight
    if guide is not None:
        residual = guide / max(np.sqrt(np.mean(guide**2)), 1e-300) / _UNGUIDED_WEIGHT
        measures[:, n_plain] = residual
        np.multiply(Z, measures[:, n_plain, None], out=measures[:, n_plain + 1 :])
    return measures


def _shape(Z: Floats, rng: np.random.RandomState) -> Floats:
    """The columns with their tails squashed, and random Fourier features of them.

    The means of such features describe a distribution as a whole. Without the squashing, the bulk
    of a skewed column would be too narrow for them to see.
    """
    width = Z.shape[1]
    bulk = Z - np.median(Z[:: len(Z) // 1000 + 1], axis=0)
    bulk = np.tanh(bulk / np.maximum(_BULK_WIDTH * np.abs(bulk).mean(axis=0), 1e-9))
    bulk /= np.maximum(bulk.std(axis=0), 1e-3)
    directions = rng.normal(0, _FREQUENCY / width**0.5, (width, _N_FOURIER))
    angles = (bulk @ directions + rng.uniform(0, 2 * np.pi, _N_FOURIER)).astype(np.float32)
    amplitude = _FOURIER_WEIGHT * (2 * width / _N_FOURIER) ** 0.5
    return np.hstack([_BULK_WEIGHT * bulk, amplitude * np.cos(angles)])
