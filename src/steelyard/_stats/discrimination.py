"""How well scores rank rows, with intervals."""

from __future__ import annotations

import numpy as np

from steelyard._core.arrays import Floats, Mask
from steelyard._stats.intervals import Estimate

_Z = 1.959964


def placements(truth: Mask, scores: Floats, weights: Floats) -> Floats:
    """For each row, the share of the other class that it is ranked rightly against."""
    rank = np.unique(scores, return_inverse=True)[1]
    positive, negative = (np.bincount(rank, weights * side) for side in (truth, ~truth))
    below = (np.cumsum(negative) - negative / 2) / negative.sum()
    above = 1 - (np.cumsum(positive) - positive / 2) / positive.sum()
    return np.where(truth, below[rank], above[rank])


def roc_auc_estimate(truth: Mask, scores: Floats, weights: Floats | None) -> Estimate:
    """With the variance of DeLong, DeLong and Clarke-Pearson (1988)."""
    weights = np.ones(len(truth)) if weights is None else weights
    placed = placements(truth, scores, weights)
    shares = weights / np.where(truth, weights @ truth, weights @ ~truth)
    value = float(shares[truth] @ placed[truth])
    margin = _Z * float(np.linalg.norm(shares * (placed - value)))
    return Estimate(value, max(0.0, value - margin), min(1.0, value + margin))
