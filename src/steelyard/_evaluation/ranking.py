"""One class's labels and scores, and their confusion counts at any threshold."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._evaluation.stats.confusion import Confusion
from steelyard._evaluation.stats.threshold_curve import ThresholdCurve, curve_of, threshold_curve


@dataclass(frozen=True, eq=False)
class Ranking:
    truth: Mask
    scores: Floats
    weights: Floats | None = None

    @cached_property
    def curve(self) -> ThresholdCurve:
        return threshold_curve(self.truth, self.scores, sample_weight=self.weights)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.truth)) if self.weights is None else self.weights

    @property
    def rate(self) -> float:
        return float(np.average(self.truth, weights=self.weights))

    @property
    def mean_score(self) -> float:
        return float(np.average(self.scores, weights=self.weights))

    @property
    def has_both_classes(self) -> bool:
        return 0 < self.rate < 1

    def take(self, rows: Indices | Mask) -> Ranking:
        weights = None if self.weights is None else self.weights[rows]
        return Ranking(self.truth[rows], self.scores[rows], weights)

    @cached_property
    def _distinct(self) -> Floats:
        return np.unique(self.scores[self.row_weights > 0])

    def counts_at(self, thresholds: Floats) -> Confusion:
        """Of the rule `score > threshold`."""
        above = len(self._distinct) - np.searchsorted(self._distinct, thresholds, side="right")
        return pick(self.curve.confusion, above)

    def shortest(self, threshold: float) -> float:
        """The number with the fewest decimals that flags the same rows."""
        gap = np.searchsorted(self._distinct, threshold, side="right")
        rounded = (round(float(threshold), decimals) for decimals in range(2, 18))
        same = (t for t in rounded if np.searchsorted(self._distinct, t, side="right") == gap)
        return next(same, float(threshold))

    def outline(self, points: int) -> ThresholdCurve:
        """At most about 3 × `points` cuts that keep the curves' shape, however rare the class."""
        counts, size = self.curve.confusion, len(self.curve.thresholds)
        if size <= points:
            return self.curve
        even = np.linspace(0, 1, points)
        cuts = [
            np.searchsorted(counts.recall, even),
            np.searchsorted(counts.fp, even * counts.fp[-1]),
            np.geomspace(1, size - 1, points).round().astype(np.intp),
            [0, size - 1],
        ]
        kept = np.unique(np.concatenate(cuts).clip(0, size - 1))
        return curve_of(self.curve.thresholds[kept], counts.tp[kept], counts.fp[kept])

    def round_thresholds(self, including: list[float]) -> Floats:
        """Rising thresholds in [0, 1] that are short to write, and that each flag other rows."""
        fine = self.outline(70).thresholds.clip(0, 1)
        candidates = np.unique([*map(_three_digits, fine), *(np.arange(101) / 100)])
        given = np.unique(including)
        everything = np.concatenate([given, candidates])
        _, first = np.unique(
            np.searchsorted(self._distinct, everything, side="right"), return_index=True
        )
        return np.union1d(everything[first], given)


def _three_digits(value: float) -> float:
    """Counted from the nearer of 0 and 1, since scores crowd at both."""
    return float(f"{value:.3g}") if value < 0.9 else round(1 - float(f"{1 - value:.2g}"), 15)


def pick(counts: Confusion, at: Any) -> Confusion:
    return Confusion(tp=counts.tp[at], fp=counts.fp[at], fn=counts.fn[at], tn=counts.tn[at])


def cost(counts: Confusion, false_alarm: float, miss: float) -> Any:
    return false_alarm * counts.fp + miss * counts.fn


def net_benefit(counts: Confusion, thresholds: Floats) -> Floats:
    """Catches per row, less false alarms at the threshold's odds (Vickers and Elkin, 2006)."""
    total = counts.tp + counts.fp + counts.fn + counts.tn
    return (counts.tp - counts.fp * thresholds / (1 - thresholds)) / total


def net_benefit_of_all(rate: float, thresholds: Floats) -> Floats:
    return net_benefit(Confusion(tp=rate, fp=1 - rate, fn=0, tn=0), thresholds)
