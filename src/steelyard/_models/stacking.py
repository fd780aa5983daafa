"""Stacking: weighs the candidates' out-of-fold logits, with an L2 penalty towards equal weights.

The penalty does not grow with the table. With few positives the blend stays near a plain average;
with many, the out-of-fold log loss decides.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from steelyard._core.arrays import Array, Floats, Indices

_L2_PENALTY = 30.0
_MIN_SHARE = 0.02  # Below this, a member is not worth its time and space.


@dataclass(frozen=True)
class Stack:
    weights: Array
    intercepts: Array
    log_loss: float


@dataclass(frozen=True)
class Stacker:
    """The true classes of the held-out rows, and weights in units of one rare row."""

    codes: Indices
    weights: Floats

    @classmethod
    def of(cls, codes: Indices, weights: Floats) -> Stacker:
        return cls(codes, weights / weights[codes != np.bincount(codes).argmax()].mean())

    def alone(self, logits: Floats) -> Stack:
        """One candidate with the slope and intercepts that suit it best."""
        return self._fit([logits], np.ones(1), 1.0)

    def blend(self, logits: list[Floats], alone: list[Stack]) -> Stack:
        slopes = np.array([each.weights[0] for each in alone])
        scaled = [slope * each for slope, each in zip(slopes, logits, strict=True)]
        kept, weights = np.arange(len(logits)), np.zeros(len(logits))
        while True:
            found = self._fit(
                [scaled[i] for i in kept], np.full(len(kept), 1 / len(kept)), _L2_PENALTY
            )
            worthwhile = found.weights >= _MIN_SHARE * found.weights.sum()
            if worthwhile.all():
                weights[kept] = np.maximum(found.weights, 1e-6) * slopes[kept]
                return Stack(weights, found.intercepts, found.log_loss)
            kept = kept[worthwhile]

    def _fit(self, logits: list[Floats], prior: Floats, penalty: float) -> Stack:
        """Minimise the log loss of softmax(Σ weight × logits + intercepts), with weights ≥ 0."""
        n_members, n_classes = len(logits), logits[0].shape[1]
        # Relative to the first class, which then needs no column.
        stack = np.array([(each[:, 1:] - each[:, :1]).T for each in logits])
        means = stack.mean(axis=2)
        stack -= means[:, :, None]
        truth = self.codes == np.arange(1, n_classes)[:, None]
        totals = np.bincount(self.codes, self.weights, n_classes) + 0.01
        scale = totals.sum() - totals.max() + 1

        def fit_of(theta: Floats) -> tuple[float, Floats]:
            z = np.tensordot(theta[:n_members], stack, 1) + theta[n_members:, None]
            top = np.maximum(z.max(axis=0), 0)
            odds = np.exp(z - top)
            norm = odds.sum(axis=0) + np.exp(-top)
            value = self.weights @ (np.log(norm) + top - (z * truth).sum(axis=0))
            return float(value), self.weights * (odds / norm - truth)

        def loss(theta: Floats) -> tuple[float, Floats]:
            value, error = fit_of(theta)
            gap = theta[:n_members] - prior
            slopes = np.append(np.tensordot(stack, error, 2) + penalty * gap, error.sum(axis=1))
            return (value + penalty * (gap @ gap) / 2) / scale, slopes / scale

        start = np.append(prior, np.log(totals[1:] / totals[0]))
        least = 1e-3 if n_members == 1 else 0
        bounds = [(least, None)] * n_members + [(-100, 100)] * (n_classes - 1)
        options = {"maxiter": 200, "ftol": 1e-7}
        theta = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
        intercepts = np.append(0, theta[n_members:] - theta[:n_members] @ means)
        return Stack(theta[:n_members], intercepts, fit_of(theta)[0] / float(self.weights.sum()))
