"""Intervals for a sample with very unequal weights, in which the heaviest cases are seldom seen.

A weighted count is taken for a scaled Poisson one, and its upper bound allows for one more row
(Fay and Feuer, 1997). They give that row the largest weight; here it has the usual one.
"""

from __future__ import annotations

from typing import NamedTuple

from steelyard._evaluation.stats import special
from steelyard._evaluation.stats.intervals import TAIL, Estimate, scale_odds


class WeightedCount(NamedTuple):
    weight: float
    squares: float  # The sum of the squared weights.
    unseen: float  # The weight that one more such row would have.

    def gamma(self, more: int) -> tuple[float, float]:
        """Return the shape and the scale of a gamma distribution for it, with `more` rows."""
        weight, squares = self.weight + more * self.unseen, self.squares + more * self.unseen**2
        return weight**2 / squares, squares / weight

    @property
    def total(self) -> Estimate:
        def bound(more: int, share: float) -> float:
            shape, scale = self.gamma(more)
            return float(special.gammaincinv(shape, share) * scale)

        low = bound(0, TAIL) if self.weight else 0.0
        return Estimate(float(self.weight), low, bound(1, 1 - TAIL))


def share_of(hits: WeightedCount, rest: WeightedCount, tail: float = TAIL) -> Estimate:
    """Estimate hits / (hits + rest). With equal weights, the interval is Clopper and Pearson's."""

    def lowest(own: WeightedCount, other: WeightedCount) -> float:
        if not own.weight:
            return 0.0
        (a, own_scale), (b, other_scale) = own.gamma(0), other.gamma(1)
        return scale_odds(float(special.betaincinv(a, b, tail)), float(own_scale / other_scale))

    value = float(hits.weight / (hits.weight + rest.weight)) if hits.weight else 0.0
    return Estimate(value, min(lowest(hits, rest), value), max(1 - lowest(rest, hits), value))
