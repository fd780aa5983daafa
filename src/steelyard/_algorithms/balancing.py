"""The measures of a row whose means a balanced sample should share with its class.

The weights were chosen on the 16 tables of Liu, Wu and Zhou (2009); see docs/gus-choosing.md.
"""

from __future__ import annotations

import numpy as np

from steelyard._core.arrays import Floats, row_blocks

_N_WAVES = 64
_FREQUENCY = 1.5  # In radians over a typical distance from the centre.
_WAVE_WEIGHT = 0.8
_SQUARE_WEIGHT = 1.5
_UNGUIDED_WEIGHT = 0.3  # What the other measures count for beside a guide.


def variance_of_squares(Z: Floats) -> Floats:
    """Of each standardised column, and at least 1."""
    fourth = sum((np.square(Z[b], dtype=np.float64) ** 2).sum(axis=0) for b in row_blocks(*Z.shape))
    return np.maximum(fourth / len(Z) - 1, 1)


def measures_to_keep(
    Z: Floats, rng: np.random.RandomState, *, shape: bool, guide: Floats | None
) -> Floats:
    """z and z² for each column, and further measures of the `shape` and along the `guide`.

    The shape is measured by waves in random directions, whose means describe a distribution as
    a whole. A guide h adds h and h z: what the row pulls on a logistic model's coefficients.
    """
    n_rows, width = Z.shape
    # A heavy tail counts for less, or evening it out would bend all the rest of a sample.
    square_weight = (_SQUARE_WEIGHT * variance_of_squares(Z) ** -0.25).astype(Z.dtype)
    n_waves = _N_WAVES if shape else 0
    directions = rng.normal(0, _FREQUENCY / width**0.5, (width, n_waves))
    phases = rng.uniform(0, 2 * np.pi, n_waves)
    amplitude = _WAVE_WEIGHT * (2 * width / _N_WAVES) ** 0.5
    n_plain = 2 * width + n_waves
    measures = np.empty((n_rows, n_plain + (0 if guide is None else width + 1)), np.float32)
    for block in row_blocks(*measures.shape):
        part, into = Z[block], measures[block]
        into[:, :width] = part
        into[:, width : 2 * width] = (part * part - 1) * square_weight
        angles = (part @ directions + phases).astype(np.float32)
        into[:, 2 * width : n_plain] = amplitude * np.cos(angles)
    if guide is not None:
        pull = guide / max(np.sqrt(np.mean(guide**2)), 1e-300) / _UNGUIDED_WEIGHT
        measures[:, n_plain] = pull
        np.multiply(Z, measures[:, n_plain, None], out=measures[:, n_plain + 1 :])
    return measures
