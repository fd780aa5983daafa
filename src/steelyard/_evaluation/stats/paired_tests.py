"""The corrected resampled t-test, for metrics on folds that share training rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from steelyard._core.arrays import Floats

LEVEL = 0.05
# The shares of the level for two looks at the folds. They leave some of it unspent, since a test on
# more folds errs a little more often: so false gains are no more frequent than on three draws.
_FIRST_LOOK_SHARE, _SECOND_LOOK_SHARE = 0.1, 0.7


@dataclass(frozen=True)
class Interval:
    """A mean over the folds, with its 95% interval."""

    mean: float
    low: float
    high: float

    @property
    def value(self) -> float:
        """The mean, under the name that `Estimate` gives it."""
        return self.mean


def _mean_and_error(values: Floats, overlap: float) -> tuple[float, float, int]:
    """Return the mean, its corrected error (Nadeau and Bengio, 2003) and degrees of freedom."""
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return float(values.sum()) if len(values) else math.nan, math.inf, 1
    variance = (1 / len(values) + overlap) * values.var(ddof=1)
    return float(values.mean()), math.sqrt(variance), len(values) - 1


def interval(
    values: Floats, overlap: float, bounds: tuple[float, float] = (-math.inf, math.inf)
) -> Interval:
    mean, error, freedom = _mean_and_error(values, overlap)
    half_width = float(stdtrit(freedom, 1 - LEVEL / 2)) * error
    return Interval(mean, max(bounds[0], mean - half_width), min(bounds[1], mean + half_width))


def p_of_gain(differences: Floats, overlap: float) -> float:
    """Return the one-sided p-value of a mean this far above 0."""
    mean, error, freedom = _mean_and_error(differences, overlap)
    if not abs(mean) > 1e-12:
        return 0.5
    return float(stdtr(freedom, -mean / error)) if error else float(mean < 0)


def _p_of_two_looks(differences: Floats, overlap: float, first_look: int | None) -> float:
    """Return the p-value of a gain that was tested on the first folds, and again on any more.

    The looks share the level (Bonferroni), which holds however the second one was decided on.
    """
    if first_look is None:
        return p_of_gain(differences, overlap)
    looks = [p_of_gain(differences[:first_look], overlap) / _FIRST_LOOK_SHARE]
    if len(differences) > first_look:
        looks.append(p_of_gain(differences, overlap) / _SECOND_LOOK_SHARE)
    return min(1.0, *looks)


def adjusted_p_values(
    differences: Sequence[Floats], overlap: float, first_look: int | None = None
) -> list[float]:
    """Return each difference's p-value in the direction seen, adjusted for their number.

    False gains are held to the level across all the methods, and so are false losses. No value is
    below the two-sided one, so a finding never stands beside an interval that holds 0.
    `first_look` is the number of folds after which it was decided whether to draw more.
    """
    gains = holm([_p_of_two_looks(values, overlap, first_look) for values in differences])
    losses = holm([_p_of_two_looks(-values, overlap, first_look) for values in differences])
    adjusted = []
    for values, gain, loss in zip(differences, gains, losses, strict=True):
        p = p_of_gain(values, overlap)
        adjusted.append(max(gain, 2 * p) if p < 0.5 else max(loss, 2 * p_of_gain(-values, overlap)))
    return adjusted


def holm(p_values: Sequence[float]) -> list[float]:
    """Apply Holm's step-down adjustment, which controls the family-wise error rate."""
    order = np.argsort(p_values, kind="stable")
    steps = np.asarray(p_values, dtype=float)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(steps))
    return adjusted.tolist()
