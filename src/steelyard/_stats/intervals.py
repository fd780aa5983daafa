"""Rates and means of weighted rows, with 95% intervals."""

from __future__ import annotations

from dataclasses import astuple, dataclass
from operator import add
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats
from steelyard._stats.binomial import effective_counts, lower_bound
from steelyard._stats.confusion import ratio

TAIL = 0.025


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


def rate(hits: Any, total: Any, squares: Any) -> Estimate:
    """A share of weighted rows, with Clopper and Pearson's interval."""
    right, trials = effective_counts(hits, total, squares)
    high = 1 - lower_bound(trials - right, trials, TAIL)
    return Estimate(float(ratio(hits, total)), lower_bound(right, trials, TAIL), high)


@dataclass(frozen=True)
class Moments:
    """Sums of w, w x, w², w² x and w² x² over values x with weights w."""

    weight: float
    total: float
    squares: float
    by_squares: float
    squared: float

    @classmethod
    def of(cls, values: Floats, weights: Floats | None) -> Moments:
        weights = np.ones(len(values)) if weights is None else weights
        terms = weights * values.astype(np.float64)
        sums = weights.sum(), terms.sum(), weights @ weights, weights @ terms, terms @ terms
        return cls(*map(float, sums))

    def __add__(self, other: Moments) -> Moments:
        return Moments(*map(add, astuple(self), astuple(other)))

    @property
    def mean(self) -> Estimate:
        centre = self.total / self.weight
        sum_of_squares = self.squared - 2 * centre * self.by_squares + centre**2 * self.squares
        half_width = 1.96 * max(sum_of_squares, 0) ** 0.5 / self.weight
        return Estimate(centre, centre - half_width, centre + half_width)
