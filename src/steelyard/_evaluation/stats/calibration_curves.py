"""Calibration maps from a score to log-odds. Each is strictly increasing, so keeps the ranking."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Array, Floats, Indices, Mask
from steelyard._core.integrity import require, require_shape
from steelyard._evaluation.stats import special
from steelyard._evaluation.stats.logistic import newton_logistic
from steelyard._evaluation.stats.special import expit, log_expit, softmax

CalibrationMethod = Literal["shift", "sigmoid", "isotonic"]

_MIN_RARE_FOR_SIGMOID, MIN_RARE_FOR_ISOTONIC = 10, 1000
_RARE_ROWS_PER_KNOT, _MAX_KNOTS = 150, 30
_MIN_SLOPE = 1e-3
_MAX_ITERATIONS = 50


@dataclass(frozen=True, eq=False)
class Curve:
    """A map from score to log-odds: linear between its knots, and at `slope` beyond them."""

    method: CalibrationMethod
    scores: NDArray[np.float64]
    log_odds: NDArray[np.float64]
    slope: float

    def __call__(self, scores: Floats) -> Floats:
        beyond = scores - np.minimum(np.maximum(scores, self.scores[0]), self.scores[-1])
        return np.interp(scores, self.scores, self.log_odds) + self.slope * beyond

    def validate(self) -> None:
        require_shape("a calibration", (max(1, self.scores.size),), self.scores, self.log_odds)
        rising = (np.diff(self.scores) > 1e-100).all() and (np.diff(self.log_odds) >= 0).all()
        require(rising and 0 < self.slope < 1e100, "a calibration does not rise")


@dataclass(frozen=True, eq=False)
class Calibrator:
    """A calibration curve for each class against the rest. Two classes need only the second's."""

    curves: tuple[Curve, ...]

    @classmethod
    def learn(
        cls,
        margins: Floats,
        codes: Indices,
        weights: Floats | None,
        method: CalibrationMethod | Literal["auto"] = "auto",
    ) -> Calibrator:
        """Fit the curves. `margins` has each class's log-odds or decision value in a column."""
        weights = np.ones(len(codes)) if weights is None else weights
        margins, codes, weights = margins[weights > 0], codes[weights > 0], weights[weights > 0]
        judged = [1] if margins.shape[1] == 2 else range(margins.shape[1])
        curves = tuple(_curve(margins[:, c], codes == c, weights, method) for c in judged)
        return cls(
            curves if len(curves) == 1 else _with_true_rates(curves, margins, codes, weights)
        )

    @classmethod
    def identity(cls, n_classes: int) -> Calibrator:
        """Return a calibrator that changes nothing, for log-odds that are calibrated already."""
        curve = Curve("sigmoid", np.zeros(1), np.zeros(1), 1.0)
        return cls((curve,) * (1 if n_classes == 2 else n_classes))

    @property
    def is_identity(self) -> bool:
        return all(c.slope == 1 and np.array_equal(c.scores, c.log_odds) for c in self.curves)

    def probabilities(self, margins: Floats) -> Floats:
        if len(self.curves) == 1:
            both = np.empty((len(margins), 2))
            both[:, 1] = log_odds = self.curves[0](margins[:, 1])
            both[:, 0] = -log_odds
            return expit(both)
        each = [curve(column) for curve, column in zip(self.curves, margins.T, strict=True)]
        return softmax(log_expit(np.column_stack(each)))


def _with_true_rates(
    curves: tuple[Curve, ...], margins: Floats, codes: Indices, weights: Floats
) -> tuple[Curve, ...]:
    """Shift the curves so that each class's mean probability is its rate after normalising."""
    log_odds = np.column_stack([curve(own) for curve, own in zip(curves, margins.T, strict=True)])
    observed, shifts = np.bincount(codes, weights, len(curves)), np.zeros(len(curves))
    for _ in range(_MAX_ITERATIONS):
        expected = weights @ softmax(log_expit(log_odds + shifts))
        known = (observed > 0) & (expected > 0)
        steps = np.log(observed[known] / expected[known]).clip(-1, 1)
        if np.abs(steps).max(initial=0) < 1e-3:
            break
        shifts[known] += steps
    return tuple(replace(c, log_odds=c.log_odds + by) for c, by in zip(curves, shifts, strict=True))


def margins_of(probabilities: Floats, floor: float = 0.0) -> Floats:
    """Return log-odds against the rest. Adding `floor` keeps those of zero votes finite."""
    rest = np.maximum(1 - probabilities, 0)
    rest = probabilities[:, ::-1] if probabilities.shape[1] == 2 else rest
    floor = max(floor, 1e-15)
    return np.log(probabilities + floor) - np.log(rest + floor)


def floor_for(probabilities: Floats) -> float:
    """Return half the smallest step of scores that reach 0 or 1, as votes do; otherwise 0."""
    inner = probabilities[(probabilities > 0) & (probabilities < 1)]
    if len(inner) == probabilities.size:
        return 0.0
    return float(np.minimum(inner, 1 - inner).min()) / 2 if len(inner) else 0.01


def _curve(
    scores: Floats, truth: Mask, weights: Floats, method: CalibrationMethod | Literal["auto"]
) -> Curve:
    n_rare = int(min(truth.sum(), (~truth).sum()))
    if not n_rare:  # Nothing was held out to learn from.
        return Curve("shift", np.zeros(1), np.zeros(1), 1.0)
    if method == "auto":
        method = "sigmoid" if n_rare < MIN_RARE_FOR_ISOTONIC else "isotonic"
        method = "shift" if n_rare < _MIN_RARE_FOR_SIGMOID else method
    rare = truth if truth.sum() == n_rare else ~truth
    # Weights are in units of one rare row, so that their own scale does not matter.
    weights = weights / weights[rare].mean()
    slope = 1.0 if method == "shift" else _platt_slope(scores, truth, weights)
    knots: Array = np.zeros(1)
    log_odds: Array = np.zeros(1)
    if method == "isotonic":
        knots, log_odds = _isotonic_knots(scores, truth, rare, weights, slope)
    shape = Curve(method, knots, log_odds, slope)(scores)
    return Curve(method, knots, log_odds + _shift(shape, truth, weights), slope)


def _platt_slope(scores: Floats, truth: Mask, weights: Floats) -> float:
    """Return the slope of Platt's (1999) sigmoid, with a weak prior in case classes separate."""
    spread = float(scores.std()) or 1.0
    x, centre = (scores - scores.mean()) / spread, special.logit(np.average(truth, weights=weights))
    design, penalty = np.column_stack([x, np.ones(len(x))]), np.array([1 / 25, 0])
    fit = newton_logistic(design, truth, weights, offset=x + centre, penalty=penalty)
    return max(1 + float(fit.coefficients[0]), _MIN_SLOPE) / spread


def _shift(log_odds: Floats, truth: Mask, weights: Floats) -> float:
    """Return what to add to the log-odds so that the mean probability is the observed rate."""
    # The answer lies between the shifts that put the highest and the lowest row at that rate.
    centre = special.logit(np.average(truth, weights=weights))
    start = float(np.clip(0, centre - log_odds.max(), centre - log_odds.min()))
    fit = newton_logistic(np.ones((len(truth), 1)), truth, weights, offset=log_odds + start)
    return start + float(fit.coefficients[0])


def _isotonic_knots(
    scores: Floats, truth: Mask, rare: Mask, weights: Floats, slope: float
) -> tuple[Floats, Floats]:
    """Isotonic regression on bins with equally many rare rows, interpolated linearly."""
    from sklearn.isotonic import isotonic_regression

    n_bins = int(np.clip(rare.sum() // _RARE_ROWS_PER_KNOT, 2, _MAX_KNOTS))
    edges = np.quantile(scores[rare], np.arange(1, n_bins) / n_bins)
    bins = np.unique(np.searchsorted(edges, scores), return_inverse=True)[1]
    totals = np.bincount(bins, weights)
    rates = isotonic_regression(np.bincount(bins, weights * truth) / totals, sample_weight=totals)
    bins = np.unique(rates, return_inverse=True)[1][bins]
    totals = np.bincount(bins, weights)
    line = slope * scores + _shift(slope * scores, truth, weights)
    # A knot lies where the sigmoid gives its bin's mean, so that a right sigmoid is left alone.
    expected = np.bincount(bins, weights * expit(line))
    places = special.logit((expected / totals).clip(1e-12, 1 - 1e-12))
    observed = special.logit(
        (np.bincount(bins, weights * truth) + expected / totals) / (totals + 1)
    )
    knots, first = np.unique((places - line[0]) / slope + scores[0], return_index=True)
    rising = np.maximum.accumulate(observed[first].clip(-30, 30))
    return knots, rising + _MIN_SLOPE * slope * (knots - knots[0])
