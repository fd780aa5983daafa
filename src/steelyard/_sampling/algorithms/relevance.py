"""How much each value of a numeric target matters: relevance curves, and density weights."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np

from steelyard._core.arrays import Floats
from steelyard.exceptions import DataError, Remedy

BoxPlotRule: TypeAlias = Literal["boxplot", "adjusted"]
Tails: TypeAlias = Literal["both", "low", "high"]

_MEDCOUPLE_VALUES = 2001
_STEPS_PER_BANDWIDTH = 32
_MIN_WEIGHT = 1e-6
_GIVE_POINTS = Remedy(
    "Say which values matter, as in Relevance(points=[(usual, 0), (rare, 1)]).",
    "Say which values matter, as in --relevance USUAL=0,RARE=1.",
)


def box_plot_points(y: Floats, rule: BoxPlotRule, tails: Tails) -> Floats:
    """Control points (value, relevance, slope), after Ribeiro and Moniz (2020).

    The median has relevance 0, and a tail reaches 1 only if some value lies beyond its fence.
    """
    low, median, high = np.percentile(y, [25, 50, 75])
    if low == high:
        raise DataError(
            f"The middle half of the target is all {median:g}, so a box plot cannot say which "
            "values are extreme.",
            code="no_extreme_values",
            remedy=_GIVE_POINTS,
        )
    reach = np.full(2, 1.5 * (high - low))
    if rule == "adjusted":  # Hubert and Vandervieren (2008).
        skew = medcouple(y)
        reach *= np.exp(np.array([-4, 3] if skew >= 0 else [-3, 4]) * skew)
    points = {median: 0.0}
    for tail, sign, fence in (("low", -1, low - reach[0]), ("high", 1, high + reach[1])):
        outward = sign * y
        if tails not in ("both", tail) or outward.max() <= sign * fence:
            points[sign * outward.max()] = 0.0
            continue
        whisker = outward[outward <= sign * fence].max()
        # A whisker at the median leaves the curve no room to rise.
        at_whisker = rule == "boxplot" and whisker > sign * median
        points[sign * whisker if at_whisker else fence] = 1.0
    if not any(points.values()):
        where = "" if tails == "both" else f" {tails}"
        raise DataError(
            f"The target has no extreme{where} values by a box plot, so its relevance would be "
            "constant.",
            code="no_extreme_values",
            remedy=_GIVE_POINTS,
        )
    return np.array([(value, points[value], 0.0) for value in sorted(points)])


def medcouple(y: Floats) -> float:
    """A robust skewness (Brys, Hubert and Struyf, 2004). Of many values, it uses quantiles."""
    if len(y) > _MEDCOUPLE_VALUES:
        y = np.quantile(y, (np.arange(_MEDCOUPLE_VALUES) + 0.5) / _MEDCOUPLE_VALUES)
    centred = np.sort(y - np.median(y))
    above, below = centred[centred >= 0, None], centred[centred <= 0]
    with np.errstate(invalid="ignore"):
        kernel = (above + below) / (above - below)
    if n_tied := int((centred == 0).sum()):
        ranks = np.arange(n_tied)
        kernel[:n_tied, -n_tied:] = np.sign(ranks[:, None] + ranks - (n_tied - 1))
    return float(np.median(kernel))


def hermite(points: Floats, y: Floats) -> Floats:
    """The cubic through the control points, which is constant beyond the outer ones.

    Slopes are limited so that it is monotone between neighbouring points (Fritsch and Carlson,
    1980).
    """
    values, heights, slopes = points.T
    widths, rises = np.diff(values), np.diff(heights)
    steepest = 3 * rises / widths
    slopes = slopes.copy()
    for end in (slopes[:-1], slopes[1:]):
        end[:] = end.clip(np.minimum(steepest, 0), np.maximum(steepest, 0))
    at = np.searchsorted(values[1:-1], y, side="right")
    s = ((y - values[at]) / widths[at]).clip(0, 1)
    bend = widths[at] * s * (1 - s) * (slopes[at] * (1 - s) - slopes[at + 1] * s)
    return (heights[at] + rises[at] * s**2 * (3 - 2 * s) + bend).clip(0, 1)


def dense_weights(y: Floats, alpha: float) -> Floats:
    """DenseWeight (Steininger et al., 2021), with the kernel density found on a fine grid."""
    from scipy.ndimage import gaussian_filter1d

    bandwidth = 1.06 * y.std() * len(y) ** -0.2
    place = (y - y.min()) / bandwidth * _STEPS_PER_BANDWIDTH
    left, size = place.astype(np.intp), int(place.max()) + 2
    past = place - left
    binned = np.bincount(left, 1 - past, size) + np.bincount(left + 1, past, size)
    smooth = gaussian_filter1d(binned, _STEPS_PER_BANDWIDTH, mode="constant", truncate=6)
    density = smooth[left] * (1 - past) + smooth[left + 1] * past
    # Differences within the grid's error are none, and rescaling must not magnify them.
    if np.ptp(density) < 1e-3 * density.max():
        return np.ones(len(y))
    weights = np.maximum(1 - alpha * (density - density.min()) / np.ptp(density), _MIN_WEIGHT)
    return weights / weights.mean()
