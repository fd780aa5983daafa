"""How far a sample's mean, variance and shape are from the table's, in one column."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steelyard._core.arrays import Floats, Indices, row_dtype
from steelyard._core.tables import Column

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
    """Draw random samples: without replacement if smaller, else every row plus some repeats."""
    generator, dtype = np.random.default_rng(rng.randint(2**31)), row_dtype(n_rows)
    if size < n_rows:
        chosen = (generator.choice(n_rows, size, replace=False) for _ in range(N_DRAWS))
        return [RandomSample(np.sort(rows.astype(dtype))) for rows in chosen]
    rows, chances = np.arange(n_rows), np.full(n_rows, 1 / n_rows)
    extra = generator.multinomial(size - n_rows, chances, N_DRAWS)
    return [RandomSample(rows, 1 + copies) for copies in extra]


def relative_variance(n_rows: int, size: int) -> float:
    """Return the variance of a random sample's mean, relative to the variance of one row."""
    return (n_rows - size) / (size * (n_rows - 1)) if size < n_rows else (size - n_rows) / size**2


def column_errors(pooled: Column, n_rows: int, draws: list[RandomSample]) -> Floats | None:
    """A row of (mean, variance, KS) for the sample, then for each draw; NaN where there is none.

    `pooled` holds the table's `n_rows`, then the sample's. None if they are all alike.
    """
    if pooled.kind == "category":
        return _category_errors(pooled.values, n_rows, draws)
    # A missing value sorts last, so that KS also sees a change in how many there are.
    levels, codes = np.unique(pooled.floats(), return_inverse=True)
    if len(levels) == 1:
        return None
    codes = codes.astype(row_dtype(len(levels)))
    counts = np.bincount(codes[:n_rows], minlength=len(levels))
    below = np.concatenate([[0], np.cumsum(counts)]) / n_rows
    standard = _standardised(levels, counts)

    def errors(sample: Indices, copies: Indices | None) -> tuple[float, float, float]:
        held, times = _value_counts(sample, copies)
        reached = np.concatenate([[0], np.cumsum(times)]) / times.sum()
        ks = max((reached[1:] - below[held + 1]).max(), (below[held] - reached[:-1]).max())
        mean, variance = _moments(standard[held], times)
        return abs(mean), abs(variance - 1), ks

    drawn = (errors(codes[draw.rows], draw.copies) for draw in draws)
    return np.array([errors(codes[n_rows:], None), *drawn])


def _category_errors(codes: Indices, n_rows: int, draws: list[RandomSample]) -> Floats | None:
    """Return the largest change in any category's share, which stands for KS without an order."""
    if not codes.any():
        return None

    def shares(sample: Indices, copies: Indices | None = None) -> Floats:
        counts = np.bincount(sample, copies, n_levels)
        return counts / counts.sum()

    n_levels = int(codes.max()) + 1
    whole, errors = shares(codes[:n_rows]), np.full((1 + len(draws), 3), np.nan)
    errors[0, 2] = np.abs(shares(codes[n_rows:]) - whole).max()
    errors[1:, 2] = [np.abs(shares(codes[d.rows], d.copies) - whole).max() for d in draws]
    return errors


def _value_counts(codes: Indices, copies: Indices | None) -> tuple[Indices, Indices]:
    if copies is None:
        return np.unique(codes, return_counts=True)
    counts = np.bincount(codes, copies).astype(np.intp)
    return np.flatnonzero(counts), counts[counts > 0]


def _standardised(levels: Floats, counts: Indices) -> Floats:
    held = levels[(counts > 0) & ~np.isnan(levels)]
    if len(held) < 2:
        return np.full(len(levels), np.nan)
    within_one = (levels - held[0]) / (held[-1] - held[0])  # So that no square overflows.
    mean, variance = _moments(within_one, counts)
    return (within_one - mean) / np.sqrt(variance)


def _moments(levels: Floats, counts: Indices) -> tuple[float, float]:
    if np.isnan(levels[-1]):
        levels, counts = levels[:-1], counts[:-1]
    if not (total := counts.sum()):
        return np.nan, np.nan
    mean = float((levels * counts).sum() / total)
    return mean, float(((levels - mean) ** 2 * counts).sum() / total)
