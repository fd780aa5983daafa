"""How well scores rank one class against the rest: curves, ROC AUC and average precision."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._evaluation.stats import special
from steelyard._evaluation.stats.confusion import Confusion
from steelyard._evaluation.stats.intervals import TAIL, Estimate, rate
from steelyard._evaluation.stats.threshold_curve import ThresholdCurve, curve_of, threshold_curve

_Z = 1.959964


@dataclass(frozen=True, eq=False)
class Linearised:
    """A metric with each row's influence on it: the infinitesimal jackknife (Jaeckel, 1972).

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
        """Give it the interval of a share with this error, or of `n_cases` rows if that is 0."""
        value = min(max(self.value, 0.0), 1.0)
        trials = value * (1 - value) / self.error**2 if self.error > 1e-9 else n_cases
        return replace(rate(value * trials, trials, trials), value=value)

    def by_group(self, groups: Indices) -> Linearised:
        """Sum the influences within each group, whose rows may depend on each other."""
        return Linearised(self.value, np.bincount(groups, self.errors).astype(np.float64))

    def allowing_for(self, groups: Indices | None) -> Linearised:
        """Take the error between groups if that is larger, and widen it if they are few."""
        if groups is None or (n_groups := np.count_nonzero(np.bincount(groups))) < 2:
            return self
        widening = special.stdtrit(n_groups - 1, 1 - TAIL) / _Z * (n_groups / (n_groups - 1)) ** 0.5
        return self.with_error(max(self.error, widening * self.by_group(groups).error))

    def with_error(self, error: float) -> Linearised:
        return Linearised(self.value, np.array([error]))

    @classmethod
    def of_mean(cls, values: Floats, shares: Floats) -> Linearised:
        """Return the mean of the rows' values, under weights that add up to 1."""
        mean = float(shares @ values)
        return cls(mean, shares * (values - mean))

    def __sub__(self, other: Linearised) -> Linearised:
        return Linearised(self.value - other.value, self.errors - other.errors)

    @classmethod
    def mean(cls, figures: Iterable[Linearised]) -> Linearised:
        value, errors, count = 0.0, np.zeros(1), 0
        for figure in figures:
            value, errors, count = value + figure.value, errors + figure.errors, count + 1
        return cls(value / count, errors / count)


@dataclass(frozen=True, eq=False)
class ClassScores:
    """The scores of one class, and which rows are of it. One sort serves every figure."""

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
    def effective_cases(self) -> float:
        """The number of unweighted cases that the weighted ones are worth (Kish, 1965)."""
        weights = self.row_weights[self.truth]
        return float(weights.sum() ** 2 / (weights @ weights))

    @property
    def has_both_classes(self) -> bool:
        return 0 < self.rate < 1

    @cached_property
    def _first_cuts(self) -> Indices:
        """For each row, the position on the curve of the first threshold that flags it."""
        falling = self.curve.thresholds
        return np.searchsorted(-falling, -self.scores, side="right").clip(1, len(falling) - 1)

    @property
    def roc_auc(self) -> Linearised:
        """The ROC AUC, with the error of DeLong, DeLong and Clarke-Pearson (1988)."""
        counts, value, cut = self.curve.confusion, self.curve.roc_auc, self._first_cuts
        tp, fp = counts.tp, counts.fp
        # Each row's placement: the share of the other class that it is ranked rightly against.
        placed = np.where(
            self.truth,
            1 - (fp[cut] + fp[cut - 1]) / (2 * fp[-1]),
            (tp[cut] + tp[cut - 1]) / (2 * tp[-1]),
        )
        shares = self.row_weights / np.where(self.truth, tp[-1], fp[-1])
        return Linearised(value, shares * (placed - value))

    @property
    def average_precision(self) -> Linearised:
        counts, value, rank = (
            self.curve.confusion,
            self.curve.average_precision,
            self._first_cuts - 1,
        )
        hits, flagged, precision = (
            np.diff(counts.tp),
            (counts.tp + counts.fp)[1:],
            counts.precision[1:],
        )
        # A row moves the precision at every case that scores no higher.
        gain, loss = (np.cumsum((hits * part / flagged)[::-1])[::-1] for part in (1, precision))
        slopes = self.truth * (precision - value + gain)[rank] - loss[rank]
        return Linearised(value, self.row_weights * slopes / counts.tp[-1])

    @property
    def brier(self) -> Linearised:
        shares = self.row_weights / self.row_weights.sum()
        return Linearised.of_mean((self.truth - self.scores.astype(np.float64)) ** 2, shares)

    def take(self, rows: Indices | Mask) -> ClassScores:
        weights = None if self.weights is None else self.weights[rows]
        return ClassScores(self.truth[rows], self.scores[rows], weights)

    @cached_property
    def _distinct(self) -> Floats:
        return np.unique(self.scores[self.row_weights > 0])

    def counts_at(self, thresholds: Floats) -> Confusion:
        """Return the confusion counts of the rule `score > threshold`, for each threshold."""
        above = len(self._distinct) - np.searchsorted(self._distinct, thresholds, side="right")
        return pick(self.curve.confusion, above)

    def shortest(self, threshold: float) -> float:
        """Round a threshold to the fewest decimals that flag the same rows."""
        gap = np.searchsorted(self._distinct, threshold, side="right")
        rounded = (round(float(threshold), decimals) for decimals in range(2, 18))
        same = (t for t in rounded if np.searchsorted(self._distinct, t, side="right") == gap)
        return next(same, float(threshold))

    def outline(self, points: int) -> ThresholdCurve:
        """Choose up to about 3 × `points` cuts that keep the curves' shape for a rare class."""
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
        """Choose short, rising thresholds in [0, 1] that each flag different rows."""
        fine = self.outline(70).thresholds.clip(0, 1)
        candidates = np.unique([*map(_three_digits, fine), *(np.arange(101) / 100)])
        given = np.unique(including)
        everything = np.concatenate([given, candidates])
        _, first = np.unique(
            np.searchsorted(self._distinct, everything, side="right"), return_index=True
        )
        return np.union1d(everything[first], given)


def _three_digits(value: float) -> float:
    """Round to three digits from the nearer of 0 and 1, since scores crowd at both."""
    return float(f"{value:.3g}") if value < 0.9 else round(1 - float(f"{1 - value:.2g}"), 15)


def pick(counts: Confusion, at: Any) -> Confusion:
    return Confusion(tp=counts.tp[at], fp=counts.fp[at], fn=counts.fn[at], tn=counts.tn[at])


def cost(counts: Confusion, false_alarm: float, miss: float) -> Any:
    return false_alarm * counts.fp + miss * counts.fn


def net_benefit(counts: Confusion, thresholds: Floats) -> Floats:
    """Return hits less false alarms at the threshold's odds, per row (Vickers and Elkin, 2006)."""
    total = counts.tp + counts.fp + counts.fn + counts.tn
    return (counts.tp - counts.fp * thresholds / (1 - thresholds)) / total


def net_benefit_of_all(rate: float, thresholds: Floats) -> Floats:
    return net_benefit(Confusion(tp=rate, fp=1 - rate, fn=0, tn=0), thresholds)
