"""Stacking: weighs the candidates' out-of-fold logits, with an L2 penalty towards equal weights.

The penalty does not grow with the table. With few positives the blend stays near a plain average;
with many, the out-of-fold log loss decides.

Folds that go forward in time each get intercepts of their own. The rate differs from period to
period, and so does each fold's model; with one intercept, that would flatten every weight.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from steelyard._core.arrays import Array, Floats, Indices

_L2_PENALTY = 30.0
_MIN_SHARE = 0.02  # Below this, a member is not worth its time and space.


@dataclass(frozen=True)
class Stack:
    weights: Array
    intercepts: Array
    period_offsets: Array  # (period, class): what each period would add to the intercepts.


@dataclass(frozen=True)
class Stacker:
    """Fits stacks to the held-out rows' classes. Its weights are in units of one rare row."""

    codes: Indices
    weights: Floats
    sizes: Indices  # The rows come period by period. Without a time, there is one period.

    @classmethod
    def of(cls, codes: Indices, weights: Floats, sizes: Indices) -> Stacker:
        return cls(codes, weights / weights[codes != np.bincount(codes).argmax()].mean(), sizes)

    def alone(self, logits: Floats) -> Stack:
        """Fit the best slope and intercepts for a single candidate."""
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
                return replace(found, weights=weights)
            kept = kept[worthwhile]

    def _fit(self, logits: list[Floats], prior: Floats, penalty: float) -> Stack:
        """Minimise the log loss of softmax(Σ weight × logits + intercepts), with weights ≥ 0."""
        n_members, n_classes = len(logits), logits[0].shape[1]
        # Logits are taken relative to the first class, which then needs no column.
        stack = np.array([(each[:, 1:] - each[:, :1]).T for each in logits])
        means = stack.mean(axis=2)
        stack -= means[:, :, None]
        truth = self.codes == np.arange(1, n_classes)[:, None]
        totals = np.bincount(self.codes, self.weights, n_classes) + 0.01
        scale = totals.sum() - totals.max() + 1

        starts = np.cumsum(self.sizes) - self.sizes

        def loss(theta: Floats) -> tuple[float, Floats]:
            intercepts = theta[n_members:].reshape(n_classes - 1, -1)
            z = np.tensordot(theta[:n_members], stack, 1) + np.repeat(
                intercepts, self.sizes, axis=1
            )
            top = np.maximum(z.max(axis=0), 0)
            odds = np.exp(z - top)
            norm = odds.sum(axis=0) + np.exp(-top)
            value = self.weights @ (np.log(norm) + top - (z * truth).sum(axis=0))
            error, gap = self.weights * (odds / norm - truth), theta[:n_members] - prior
            slopes = np.append(
                np.tensordot(stack, error, 2) + penalty * gap,
                np.add.reduceat(error, starts, axis=1),
            )
            return float(value + penalty * (gap @ gap) / 2) / scale, slopes / scale

        start = np.append(prior, np.repeat(np.log(totals[1:] / totals[0]), len(starts)))
        least = 1e-3 if n_members == 1 else 0
        bounds = [(least, None)] * n_members + [(-100, 100)] * (len(start) - n_members)
        options = {"maxiter": 200, "ftol": 1e-7}
        theta = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
        weights, by_period = theta[:n_members], np.zeros((len(starts), n_classes))
        by_period[:, 1:] = theta[n_members:].reshape(n_classes - 1, -1).T - weights @ means
        intercepts: Floats = np.median(by_period, axis=0)
        if len(starts) > 1:
            intercepts = self._matching(np.tensordot(weights, np.array(logits), 1), intercepts)
        return Stack(weights, intercepts, by_period - intercepts)

    def _matching(self, logits: Floats, intercepts: Floats) -> Floats:
        """Adjust the intercepts until each class's mean probability is its share of the rows."""
        totals = np.bincount(self.codes, self.weights, logits.shape[1]) + 0.01
        for _ in range(30):
            claimed = self.weights @ softmax(logits + intercepts, axis=1) + 0.01
            intercepts = intercepts + np.log(totals / claimed)
        return intercepts - intercepts[0]
