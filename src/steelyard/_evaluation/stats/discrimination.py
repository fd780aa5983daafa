"""How well scores rank rows, with intervals."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from steelyard._core.arrays import Floats, Mask
from steelyard._evaluation.stats.intervals import Estimate, rate

_Z = 1.959964


def placements(truth: Mask, scores: Floats, weights: Floats) -> Floats:
    """For each row, the share of the other class that it is ranked rightly against."""
    rank = np.unique(scores, return_inverse=True)[1]
    positive, negative = (np.bincount(rank, weights * side) for side in (truth, ~truth))
    below = (np.cumsum(negative) - negative / 2) / negative.sum()
    above = 1 - (np.cumsum(positive) - positive / 2) / positive.sum()
    return np.where(truth, below[rank], above[rank])


def roc_auc_estimate(truth: Mask, scores: Floats, weights: Floats | None) -> Estimate:
    found = roc_auc(truth, scores, np.ones(len(truth)) if weights is None else weights).estimate
    return Estimate(found.value, max(0.0, found.low), min(1.0, found.high))


@dataclass(frozen=True, eq=False)
class Linearised:
    """A figure, and each row's part in its error: the infinitesimal jackknife (Jaeckel, 1972).

    Figures on the same rows can be averaged or subtracted, which gives paired intervals.
    """

    value: float
    errors: Floats

    @property
    def error(self) -> float:
        return float(np.linalg.norm(self.errors))

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, self.value - _Z * self.error, self.value + _Z * self.error)

    def as_share(self, n_cases: float) -> Estimate:
        """With the skewed interval of a share that has this error; if none, of `n_cases` rows."""
        value = min(max(self.value, 0.0), 1.0)
        trials = value * (1 - value) / self.error**2 if self.error > 1e-9 else n_cases
        return replace(rate(value * trials, trials, trials), value=value)

    def __sub__(self, other: Linearised) -> Linearised:
        return Linearised(self.value - other.value, self.errors - other.errors)

    @classmethod
    def mean(cls, figures: Iterable[Linearised]) -> Linearised:
        value, errors, count = 0.0, np.zeros(1), 0
        for figure in figures:
            value, errors, count = value + figure.value, errors + figure.errors, count + 1
        return cls(value / count, errors / count)


def roc_auc(truth: Mask, scores: Floats, weights: Floats) -> Linearised:
    """Its error is that of DeLong, DeLong and Clarke-Pearson (1988)."""
    placed = placements(truth, scores, weights)
    shares = weights / np.where(truth, weights @ truth, weights @ ~truth)
    value = float(shares[truth] @ placed[truth])
    return Linearised(value, shares * (placed - value))


def average_precision(truth: Mask, scores: Floats, weights: Floats) -> Linearised:
    rank = np.unique(-scores, return_inverse=True)[1]
    hits, flagged = np.bincount(rank, weights * truth), np.cumsum(np.bincount(rank, weights))
    precision, total = np.cumsum(hits) / flagged, hits.sum()
    value = float(hits @ precision / total)
    # A row moves the precision at every case that scores no higher.
    gain, loss = (np.cumsum((hits * part / flagged)[::-1])[::-1] for part in (1, precision))
    slopes = truth * (precision - value + gain)[rank] - loss[rank]
    return Linearised(value, weights * slopes / total)
