"""Exact binomial tests, and 95% intervals for the rates and means of weighted rows."""

from __future__ import annotations

import math
from dataclasses import astuple, dataclass
from operator import add
from typing import Any, NamedTuple

import numpy as np

from steelyard._core.arrays import Floats
from steelyard._evaluation.stats import special
from steelyard._evaluation.stats.confusion import ratio

TAIL = 0.025


def effective_counts(hits: Any, total: Any, squares: Any) -> tuple[Any, Any]:
    """Scale weighted hits and trials to Kish's effective sample size. Equal weights stay exact."""
    scale = ratio(total, squares)
    return np.round(hits * scale, 6), np.round(total * scale, 6)


class FlaggedWeight(NamedTuple):
    """The weight of one class's flagged rows, and the usual weight of a row of that class."""

    weight: Any
    squares: Any
    unit: float


def unweighted_counts(hits: FlaggedWeight, false_alarms: FlaggedWeight) -> tuple[Any, Any, float]:
    """Return unweighted hits and trials, and the ratio of their odds to the weighted odds.

    A false alarm that stands for many is seldom seen, so seeing none shows little. With one weight
    in each class, the rows at hand are exactly binomial at the scaled odds.
    """
    hit, alarm = hits.unit or false_alarms.unit or 1, false_alarms.unit or hits.unit or 1
    squares = hits.squares / hit**2 + false_alarms.squares / alarm**2
    right = hits.weight / hit
    return *effective_counts(right, right + false_alarms.weight / alarm, squares), alarm / hit


def scale_odds(rate: float, factor: float) -> float:
    """Return the rate whose odds are `factor` times those of `rate`."""
    return rate * factor / (1 - rate + rate * factor)


def binomial_tail(hits: Any, trials: Any, rate: float) -> Any:
    tail = special.betainc(np.maximum(hits, 1e-9), np.maximum(trials - hits, 0) + 1, rate)
    return np.where(hits > 0, tail, 1.0)


def lower_bound(hits: float, trials: float, alpha: float) -> float:
    """Return the one-sided Clopper-Pearson bound at level `alpha`."""
    return float(special.betaincinv(hits, max(trials - hits, 0) + 1, alpha)) if hits > 0 else 0.0


def min_trials(rate: float, alpha: float) -> int:
    """Return how many hits without a miss show that the true rate is at least `rate`."""
    return max(1, math.ceil(math.log(alpha) / math.log(rate) - 1e-9))


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


def rate(hits: Any, total: Any, squares: Any) -> Estimate:
    """Estimate a share of weighted rows, with Clopper and Pearson's interval."""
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
