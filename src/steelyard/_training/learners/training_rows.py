"""Encoded training rows, as the learners take them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._evaluation.validation.problem import draw_each


@dataclass(frozen=True, eq=False)
class TrainingRows:
    X: Floats
    codes: Indices
    weights: Floats | None
    n_classes: int
    units: Indices | None = None  # The same for dependent rows. None if they were rebalanced.

    @property
    def counts(self) -> Indices:
        return np.bincount(self.codes, minlength=self.n_classes)

    @property
    def n_rare(self) -> int:
        """The number of rows outside the largest class, which bounds how much can be learned."""
        return int(len(self.codes) - self.counts.max())

    @property
    def unit_weights(self) -> Floats | None:
        """The weights scaled to a mean of 1, so that penalties do not depend on their scale."""
        return None if self.weights is None else self.weights / self.weights.mean()

    def design_effect(self, scores: Floats) -> float:
        """Return how much the dependence of rows raises the variance of the sums of `scores`."""
        if self.units is None:
            return 1.0
        distinct, units = np.unique(self.units, return_inverse=True)
        if len(distinct) == len(units):
            return 1.0
        of_units = np.array([np.bincount(units, column) for column in scores.T])
        return max(1.0, float((of_units**2).sum() / (scores**2).sum()))

    def take(self, rows: Indices) -> TrainingRows:
        weights = None if self.weights is None else self.weights[rows]
        units = None if self.units is None else self.units[rows]
        return TrainingRows(self.X[rows], self.codes[rows], weights, self.n_classes, units)

    def at_most(self, each: int, rng: np.random.RandomState) -> tuple[TrainingRows, Floats]:
        """Draw up to `each` rows of every class. Also return the share of each class kept."""
        counts = self.counts
        rows = self if counts.max() <= each else self.take(draw_each(self.codes, each, rng))
        return rows, np.minimum(1, each / np.maximum(counts, 1))
