"""How far rows are from independent draws: design effects of groups, and drift over time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._evaluation.stats import special
from steelyard._evaluation.stats.logistic import newton_logistic

# The shares of the positives that are flagged at the thresholds where each is measured.
_GROUP_RECALLS = (0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95)
_TREND_RECALLS = (0.5, 0.75, 0.9)
_TREND_PRECISIONS = (0.2, 0.5, 0.8)
_TREND_Z = 2.576  # Over its several tests, a steady rate shows a trend once or twice in a hundred.
_SLOPE_ERRORS = 1.0  # Added to a slope. The promise's own margin covers the rest of its error.


class DesignEffects(NamedTuple):
    """For each rate, how many grouped rows are worth one independent row (Kish, 1965)."""

    recall: float = 1.0
    precision: float = 1.0
    alert_rate: float = 1.0

    @classmethod
    def of(cls, truth: Mask, flagged: Mask, weights: Floats, groups: Indices) -> DesignEffects:
        return cls(
            design_effect(flagged[truth], weights[truth], groups[truth]),
            design_effect(truth[flagged], weights[flagged], groups[flagged]),
            design_effect(flagged, weights, groups),
        )


def design_effect(events: Mask, weights: Floats, groups: Indices | None) -> float:
    """Return the variance of a rate between groups, over what independent rows would give it.

    If the events are all alike, they say nothing about that, and each group counts as one row.
    """
    if groups is None or not weights.any():
        return 1.0
    rate = np.average(events, weights=weights)
    n_groups = np.count_nonzero(sizes := np.bincount(groups, weights))
    if n_groups < 2 or not 1e-12 < rate < 1 - 1e-12:
        return max(1.0, float(sizes @ sizes / (weights @ weights)))
    errors = weights * (events - rate)
    totals = np.bincount(groups, errors)
    # Both sums of squares lose a degree of freedom to the rate.
    lost = n_groups / (n_groups - 1) * (1 - 1 / np.count_nonzero(weights))
    return max(1.0, float(lost * (totals @ totals) / (errors @ errors)))


def design_effects_at(
    thresholds: Floats, truth: Mask, scores: Floats, weights: Floats, groups: Indices
) -> NDArray[np.float64]:
    """Return the `DesignEffects` of each threshold, as the rows of an array.

    One estimate rests on the few groups beyond its threshold, so each takes the largest of
    several: for recall of all of them, and for the other rates of those that flag no more.
    """
    cuts = _cuts(truth, scores, _GROUP_RECALLS)
    found = np.array([DesignEffects.of(truth, scores >= cut, weights, groups) for cut in cuts])
    found = np.maximum.accumulate(found)
    found[:, 0] = found[-1, 0]
    return found[np.searchsorted(-cuts, -thresholds).clip(max=len(cuts) - 1)]


def drift_of(
    truth: Mask, scores: Floats, weights: Floats, groups: Indices | None, times: Floats
) -> tuple[float, float]:
    """Return how far the log-odds of recall and of precision are heading below their means here.

    That is over the period after these rows that is as long as theirs. Both are 0 unless the
    rows show a fall beyond noise.
    """
    first, last = np.quantile(times, [0.01, 0.99])  # A stray date must not set the period.
    if first == last:
        return 0.0, 0.0
    place = ((times - first) / (last - first)).clip(0, 1)

    def trend(rows: Mask, failed: Mask) -> tuple[float, float]:
        own = None if groups is None else groups[rows]
        return _trend(failed[rows], place[rows], weights[rows], own)

    misses = [trend(truth, scores < cut) for cut in _cuts(truth, scores, _TREND_RECALLS)]
    alarms = [trend(scores >= cut, ~truth) for cut in _cuts(truth, scores, _TREND_PRECISIONS)]
    (recall_z, recall), (precision_z, precision) = np.max(misses, axis=0), np.max(alarms, axis=0)
    # Fewer hits lower the precision too, which shows less clearly in its own test.
    recall_falls = recall_z > _TREND_Z
    precision_falls = recall_falls or precision_z > _TREND_Z
    return float(max(recall, 0) * recall_falls), float(max(precision, 0) * precision_falls)


def _cuts(truth: Mask, scores: Floats, recalls: tuple[float, ...]) -> Floats:
    """Return the lowest score that is flagged at each recall."""
    return np.quantile(scores[truth], 1 - np.array(recalls), method="lower")


def _trend(
    failed: Mask, place: Floats, weights: Floats, groups: Indices | None
) -> tuple[float, float]:
    """Return Cochran and Armitage's z for a rising rate, and its rise in log-odds by place 1.5."""
    rate, middle = (float(np.average(v, weights=weights)) for v in (failed, place))
    if not 1e-12 < rate < 1 - 1e-12 or not np.ptp(place):
        return 0.0, 0.0
    weights = weights * weights.sum() / (weights @ weights) / design_effect(failed, weights, groups)
    since = place - middle
    z = weights @ (since * (failed - rate)) / np.sqrt(rate * (1 - rate) * (weights @ since**2))
    design = np.column_stack([since, np.ones(len(since))])
    offset, penalty = np.full(len(since), special.logit(rate)), np.array([1 / 25, 0])
    fit = newton_logistic(design, failed, weights, offset=offset, penalty=penalty)
    slope, shift = fit.coefficients
    error = (rate * (1 - rate) * (weights @ since**2) + penalty[0]) ** -0.5
    return float(z), float(shift + (slope + _SLOPE_ERRORS * error) * (1.5 - middle))
