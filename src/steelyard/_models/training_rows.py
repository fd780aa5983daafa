"""Encoded training rows, and draws from them at known rates."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices


@dataclass(frozen=True, eq=False)
class TrainingRows:
    X: Floats
    codes: Indices
    weights: Floats | None
    kept: Floats  # For each class, the share of its rows that random draws have left.

    @property
    def n_classes(self) -> int:
        return len(self.kept)

    @property
    def counts(self) -> Indices:
        return np.bincount(self.codes, minlength=self.n_classes)

    @property
    def n_rare(self) -> int:
        """The rows outside the largest class, which bound how much can be learned."""
        return int(len(self.codes) - self.counts.max())

    @property
    def unit_weights(self) -> Floats | None:
        """With a mean of 1, so that penalties do not depend on the weights' scale."""
        return None if self.weights is None else self.weights / self.weights.mean()

    def take(self, rows: Indices) -> TrainingRows:
        weights = None if self.weights is None else self.weights[rows]
        return TrainingRows(self.X[rows], self.codes[rows], weights, self.kept)

    def sample(self, rows: Indices) -> TrainingRows:
        """`rows`, for which every row of a class had the same chance."""
        taken, before = self.take(rows), self.counts
        shares = np.where(before > 0, taken.counts / np.maximum(before, 1), 1)
        return TrainingRows(taken.X, taken.codes, taken.weights, self.kept * shares)

    def at_most(self, each: int, rng: np.random.RandomState) -> TrainingRows:
        return self if self.counts.max() <= each else self.sample(draw_each(self.codes, each, rng))


def draw_each(codes: Indices, most: int, rng: np.random.RandomState) -> Array:
    """Up to `most` rows of every class, at random, in their order."""
    members = (np.flatnonzero(codes == code) for code in range(int(codes.max()) + 1))
    drawn = [rows if len(rows) <= most else rng.permutation(rows)[:most] for rows in members]
    return np.sort(np.concatenate(drawn))
