"""Where a model's scores fall, as counts in bins."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Floats
from steelyard._stats import special
from steelyard._stats.stability import distance

SCORE_BINS = 13
_BLUR = (0.01, 0.09, 0.8, 0.09, 0.01)
_LOWEST_SCORE = -3.0  # In log-odds from the prior. Below it, a score's exact size is of no account.


def as_rows(weights: Floats | None, n_rows: int) -> Floats:
    """Scaled to add up to the number of equal rows that they are worth."""
    return np.ones(n_rows) if weights is None else weights * (weights.sum() / (weights @ weights))


def count_scores(
    probabilities: Floats, prior: Floats, weights: Floats | None
) -> NDArray[np.float64]:
    return sum_scores(probabilities, prior, as_rows(weights, len(probabilities)))


def sum_scores(probabilities: Floats, prior: Floats, weights: Floats) -> NDArray[np.float64]:
    """For each class, by log-odds. A row is shared between its two nearest bins.

    The reference comes from the models of the folds. With hard edges, a clump of tied scores that
    the refitted model moves a little would look like drift.
    """
    odds = special.logit(probabilities.clip(1e-12, 1 - 1e-12)) - special.logit(
        prior.clip(1e-12, 1 - 1e-12)
    )
    places = (np.where(prior > 0.5, -odds, odds) - _LOWEST_SCORE).clip(0, SCORE_BINS - 1 - 1e-9)
    counts = np.zeros((len(prior), SCORE_BINS))
    for row, place in zip(counts, places.T, strict=True):
        below, part = place.astype(np.intp), place % 1
        row += np.bincount(below, weights * (1 - part), SCORE_BINS)
        row += np.bincount(below + 1, weights * part, SCORE_BINS)
    return counts


def score_distance(before: Floats, now: Floats) -> tuple[float, float]:
    """Both are blurred, or a clump that moves a little would fill a neighbour that was empty."""
    return distance(
        *(np.convolve(np.pad(c, 2, "symmetric"), _BLUR, "valid") for c in (before, now))
    )
