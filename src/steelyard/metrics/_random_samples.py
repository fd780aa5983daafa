"""What random under-sampling, or over-sampling, would draw from a table."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steelyard._core.arrays import Floats, Indices, row_dtype

# One more random sample falls outside the range of 39 with a chance of 2 in 40.
N_DRAWS = 39


@dataclass(frozen=True)
class RandomSample:
    rows: Indices
    copies: Indices | None = None  # Of each of `rows`; None is one each.

    def shares(self, length: int) -> Floats:
        counts = np.bincount(self.rows, self.copies, length)
        return counts / counts.sum()


def random_samples(n_rows: int, size: int, rng: np.random.RandomState) -> list[RandomSample]:
    """A smaller sample is drawn without replacement; a larger keeps every row and repeats some."""
    generator, dtype = np.random.default_rng(rng.randint(2**31)), row_dtype(n_rows)
    if size < n_rows:
        chosen = (generator.choice(n_rows, size, replace=False) for _ in range(N_DRAWS))
        return [RandomSample(np.sort(rows.astype(dtype))) for rows in chosen]
    rows, chances = np.arange(n_rows), np.full(n_rows, 1 / n_rows)
    extra = generator.multinomial(size - n_rows, chances, N_DRAWS)
    return [RandomSample(rows, 1 + copies) for copies in extra]


def relative_variance(n_rows: int, size: int) -> float:
    """The variance of such a sample's mean, over that of one row."""
    return (n_rows - size) / (size * (n_rows - 1)) if size < n_rows else (size - n_rows) / size**2
