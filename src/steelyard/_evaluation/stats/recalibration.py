"""The calibration's intercept and slope (Cox, 1958), which are 0 and 1 for right probabilities."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._evaluation.stats.discrimination import Linearised
from steelyard._evaluation.stats.intervals import TAIL, Estimate
from steelyard._evaluation.stats.logistic import newton_logistic

MIN_CASES = 10  # Of each class. With fewer, the intervals do not hold.
CASES_TO_RECALIBRATE = 20  # With fewer, the new rate may well be off by half.
_LEVEL = 0.01
_SLOPES, _MAX_INTERCEPT = (0.8, 1.25), np.log(1.25)  # Within these, it is fit for use.


def recalibration(
    truth: Mask,
    probabilities: Floats,
    weights: Floats | None,
    level: float = 0.05,
    groups: Indices | None = None,
) -> tuple[Estimate, Estimate] | None:
    """Estimate the intercept at a slope of 1, and the slope. Return None for too few rows.

    With `groups`, an error is at least that which is seen between them.
    """
    if min(np.count_nonzero(truth), np.count_nonzero(~truth)) < MIN_CASES:
        return None
    weights = np.ones(len(truth)) if weights is None else weights / weights.mean()
    claimed = probabilities.clip(1e-9, 1 - 1e-9)
    odds, ones = np.log(claimed / (1 - claimed)), np.ones(len(truth))
    centred = odds - np.average(odds, weights=weights)
    z = NormalDist().inv_cdf(1 - level / 2)
    shift, shift_error = _last_coefficient(ones[:, None], odds, truth, weights, groups)
    tilt, tilt_error = _last_coefficient(
        np.column_stack([ones, centred]), odds, truth, weights, groups
    )
    return (
        Estimate(shift, shift - z * shift_error, shift + z * shift_error),
        Estimate(1 + tilt, 1 + tilt - z * tilt_error, 1 + tilt + z * tilt_error),
    )


def calibration_fault(
    truth: Mask, probabilities: Floats, weights: Floats | None, *, n_tests: int = 1
) -> str | None:
    """Describe a miscalibration in a clause, if it is both significant and large."""
    if (found := recalibration(truth, probabilities, weights, _LEVEL / n_tests)) is None:
        return None
    return fault_in(*found, truth, probabilities, weights)


def widened(figure: Estimate, noise: float, *, n_tests: int = 1) -> Estimate:
    """Widen a 95% interval to the level of the calibration test, at `noise` times the error."""
    quantile = NormalDist().inv_cdf
    reach = (figure.high - figure.value) * noise * quantile(_LEVEL / n_tests / 2) / quantile(TAIL)
    return Estimate(figure.value, figure.value - reach, figure.value + reach)


def fault_in(
    intercept: Estimate, slope: Estimate, truth: Mask, probabilities: Floats, weights: Floats | None
) -> str | None:
    claimed, seen = (np.average(values, weights=weights) for values in (probabilities, truth))
    # Where nearly every row is certain, one error makes a large but harmless intercept.
    apart = abs(np.log((seen * (1 - claimed) + 1e-12) / (claimed * (1 - seen) + 1e-12)))
    if apart > _MAX_INTERCEPT and max(intercept.low, -intercept.high) > _MAX_INTERCEPT:
        return f"they average {claimed:.3g}, but the rate is {seen:.3g}"
    if slope.high < _SLOPES[0] or slope.low > _SLOPES[1]:
        way = "too extreme" if slope.value < 1 else "too cautious"
        return f"they are {way}, with a calibration slope of {slope.value:.2f}"
    return None


def _last_coefficient(
    design: Floats, offset: Floats, truth: Mask, weights: Floats, groups: Indices | None
) -> tuple[float, float]:
    """Return the last coefficient of a logistic regression, and its standard error."""
    fit = newton_logistic(design, truth, weights, offset=offset, penalty=1e-3)
    value, error = float(fit.coefficients[-1]), float(fit.covariance()[-1, -1] ** 0.5)
    if groups is not None:
        error = max(error, Linearised(value, fit.influences(truth)).allowing_for(groups).error)
    return value, error
