"""Logistic regression on a few columns, by Newton's method.

Calibration and feature screening use it. Models of many features have a solver of their own.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steelyard._core.arrays import Array, Floats

_MAX_STEPS = 100
_MAX_LOG_ODDS = 30  # Keeps every row's variance above 0.


@dataclass(frozen=True, eq=False)
class LogisticFit:
    coefficients: Floats
    probabilities: Floats
    _design: Floats
    _weights: Floats
    _ridge: Floats

    def covariance(self) -> Floats:
        """Return the coefficients' sandwich covariance, which allows for sampling weights."""
        variances, inverse = self._curvature()
        return inverse @ (_gram(self._design, self._weights * variances) + self._ridge) @ inverse

    def influences(self, truth: Array) -> Floats:
        """Return each row's part in the error of the last coefficient."""
        return (
            self._design @ self._curvature()[1][-1] * self._weights * (truth - self.probabilities)
        )

    def _curvature(self) -> tuple[Floats, Floats]:
        variances = self._weights * self.probabilities * (1 - self.probabilities)
        return variances, np.linalg.inv(_gram(self._design, variances) + self._ridge)


def newton_logistic(
    design: Floats,
    truth: Array,
    weights: Floats,
    *,
    offset: Array | float = 0.0,
    penalty: Array | float = 0.0,
    tolerance: float = 1e-12,
) -> LogisticFit:
    """Minimise the weighted log loss of `offset + design @ b`, plus Σ `penalty` × b² / 2.

    `truth` may hold rates as well as 0 and 1, and `penalty` may differ by column. The last step is
    the first that is expected to lower the loss by less than `tolerance`.
    """
    coefficients = np.zeros(design.shape[1])
    log_odds, ridge = np.zeros(len(design)) + offset, np.diag(coefficients + penalty)

    def loss(b: Floats, z: Floats) -> float:
        return float(weights @ (np.logaddexp(0, z) - truth * z) + b @ ridge @ b / 2)

    for _ in range(_MAX_STEPS):
        fitted = _expit(log_odds)
        gradient = design.T @ (weights * (truth - fitted)) - ridge @ coefficients
        step = np.linalg.solve(_gram(design, weights * fitted * (1 - fitted)) + ridge, gradient)
        change, expected_gain = design @ step, gradient @ step / 2
        # A step that moves no row's log-odds by more than 1 is sure to lower the loss.
        before = loss(coefficients, log_odds) if np.abs(change).max() > 1 else np.inf
        while np.abs(change).max() > 1 and loss(coefficients + step, log_odds + change) >= before:
            step, change = step / 2, change / 2
        coefficients, log_odds = coefficients + step, log_odds + change
        if expected_gain < tolerance:
            break
    return LogisticFit(coefficients, _expit(log_odds), design, weights, ridge)


def _expit(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-log_odds.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)))


def _gram(design: Floats, weights: Floats) -> Floats:
    return design.T @ (design * weights[:, None])
