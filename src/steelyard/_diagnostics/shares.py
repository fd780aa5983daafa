"""Shares of rows with their intervals, and the reliability curve made of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steelyard._core.arrays import Floats, Mask
from steelyard._diagnostics.ranking import Ranking
from steelyard._stats.intervals import rate
from steelyard._stats.paired_tests import Interval

_LEAST_BIN_ROWS = 20


def share(hits: Mask, weights: Floats) -> Interval | None:
    """With Clopper and Pearson's 95% interval, as for a goal. None if there is no row."""
    if not weights.any():
        return None
    found = rate(float(weights @ hits), float(weights.sum()), float(weights @ weights))
    return Interval(found.value, found.low, found.high)


@dataclass(frozen=True, eq=False)
class Reliability:
    """By bin of scores: their mean, and the share of positives with its interval."""

    mean_score: Floats
    observed: Floats
    low: Floats
    high: Floats


def reliability(ranking: Ranking, n_bins: int = 10) -> Reliability:
    """Bins hold equal parts of a mass that is half rows and half expected positives.

    With a rare class, bins of equal width are empty but one, and bins of equal size all lie at 0.
    """
    ranking = ranking.take(np.flatnonzero(ranking.mass))
    ranking = ranking.take(np.argsort(ranking.scores, kind="stable"))
    scores, weights = ranking.scores, ranking.mass
    n_bins = max(1, min(n_bins, len(scores) // _LEAST_BIN_ROWS))
    mass = np.cumsum(weights * (scores + ranking.mean_score))
    last = np.searchsorted(mass, mass[-1] * np.arange(1, n_bins) / n_bins)
    ends = np.searchsorted(scores, scores[last], side="right")  # Ties stay in one bin.
    rows = []
    for part in np.split(np.arange(len(scores)), ends):
        if span := share(ranking.truth[part], weights[part]):
            mean = np.average(scores[part], weights=weights[part])
            rows.append((mean, span.mean, span.low, span.high))
    return Reliability(*np.array(rows).T)
