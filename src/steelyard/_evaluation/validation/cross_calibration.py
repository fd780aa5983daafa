"""Cross-fits a calibration. On the rows that fitted it, its slope is 1 and its intercept 0."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from steelyard._core.arrays import Indices
from steelyard._evaluation.stats.calibration_curves import Calibrator, margins_of
from steelyard._evaluation.validation.cross_fit import OutOfFoldScores

_FOLDS = 5


def cross_calibrated(held: OutOfFoldScores, seed: int) -> OutOfFoldScores:
    """Return each row's probabilities by a slope and an intercept that were fitted without it."""
    margins, scores, folds = margins_of(held.scores), held.scores.copy(), _folds(held, seed)
    for fold in np.unique(folds) if np.ptp(folds) else ():
        own = folds == fold
        line = Calibrator.learn(margins[~own], held.codes[~own], held.row_weights[~own], "sigmoid")
        scores[own] = line.probabilities(margins[own])
    return replace(held, scores=scores)


def _folds(held: OutOfFoldScores, seed: int) -> Indices:
    """Part the rows by period, or else at random, but never a group or the copies of a record."""
    if held.times is not None:
        return np.searchsorted(np.quantile(held.times, np.arange(1, _FOLDS) / _FOLDS), held.times)
    distinct, places = np.unique(held.units, return_inverse=True)
    return np.random.RandomState(seed).permutation(len(distinct))[places] % _FOLDS
