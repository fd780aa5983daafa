"""How far two sets of counts in the same bins lie apart, and whether that is more than noise."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._evaluation.stats import special
from steelyard._evaluation.stats.intervals import binomial_tail

_MIN_BIN_ROWS = 5


@dataclass(frozen=True, eq=False)
class SparseSums:
    keys: Indices  # Sorted, and distinct.
    sums: Floats  # (term, key)

    @classmethod
    def of(cls, keys: Indices, *terms: Array) -> SparseSums:
        distinct, places = np.unique(keys, return_inverse=True)
        sums = [np.bincount(places, term, len(distinct)) for term in terms]
        return cls(distinct, np.array(sums, dtype=np.float64))

    def __add__(self, other: SparseSums) -> SparseSums:
        return SparseSums.of(np.append(self.keys, other.keys), *np.hstack([self.sums, other.sums]))


def distance(before: Floats, now: Floats) -> tuple[float, float]:
    """Return the population stability index, and the p-value of no change.

    A χ² test sees many small changes. Exact tests of each bin and each tail see a large one in few
    rows, or in a bin that was empty. The two share the level.
    """
    table = np.array([before, now])[:, before + now > 0]
    sizes = table.sum(axis=1)
    if table.shape[1] < 2 or not (sizes > 1e-9).all():
        return 0.0, 1.0
    fullest = (table / sizes[:, None]).max(axis=0) * sizes.min()
    index = float(_index_terms(_merged(table, fullest), sizes).sum())
    tails = np.cumsum(table, axis=1)[:, 1:-1], np.cumsum(table[:, ::-1], axis=1)[:, 1:-1]
    exact = _exact_p_values(np.hstack([table, *tails]), sizes)
    return index, min(1.0, 2 * _chi_squared(table), 2 * len(exact) * float(exact.min()))


def share_distances(hits: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """Apply `distance` to many shares: `hits[0]` of `sizes[0]` rows before, `hits[1]` now."""
    sides = hits, np.maximum(sizes[:, None] - hits, 0)
    exact = np.minimum(*(_exact_p_values(side, sizes) for side in sides))
    indices = _index_terms(sides[0], sizes) + _index_terms(sides[1], sizes)
    return indices, np.minimum(1, 2 * len(exact) * exact)


def design_effect(bins: Indices, clusters: Indices, weights: Floats) -> float:
    """Return how many rows are worth one independent row (first-order Rao and Scott, 1981)."""
    shares, sizes = np.bincount(bins, weights) / weights.sum(), np.bincount(clusters, weights)
    cells = SparseSums.of(clusters.astype(np.int64) * len(shares) + bins, weights)
    spread = (cells.sums[0] ** 2 / shares[cells.keys % len(shares)]).sum() - sizes @ sizes
    return max(1.0, float(spread / (weights @ weights)) / max(1, int(np.count_nonzero(shares)) - 1))


def _index_terms(table: Floats, sizes: Floats) -> Floats:
    # One more row, spread as all the rows are, keeps an empty bin's logarithm finite.
    old, new = (table + table.sum(axis=0) / sizes.sum() + 1e-12) / (sizes[:, None] + 1)
    return (new - old) * np.log(new / old)


def _merged(table: Floats, rows: Floats) -> Floats:
    """Merge runs of the bins that have too few `rows`."""
    thin = rows < _MIN_BIN_ROWS
    ends = np.cumsum(rows[thin])
    if not len(ends):
        return table
    runs = (
        ((ends - rows[thin] / 2) // _MIN_BIN_ROWS)
        .clip(max=max(ends[-1] // _MIN_BIN_ROWS - 1, 0))
        .astype(int)
    )
    merged = np.hstack([table[:, ~thin], [np.bincount(runs, side[thin]) for side in table]])
    return merged[:, merged.any(axis=0)]


def _chi_squared(table: Floats) -> float:
    smaller = table.sum(axis=1).min() / table.sum()
    table = _merged(table, table.sum(axis=0) * smaller)
    table = table[:, table.sum(axis=0) * smaller >= _MIN_BIN_ROWS / 2]
    if table.shape[1] < 2 or not table.sum(axis=1).all():
        return 1.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return float(special.chdtrc(table.shape[1] - 1, ((table - expected) ** 2 / expected).sum()))


def _exact_p_values(table: Floats, sizes: Floats) -> Floats:
    """Test each bin, two-sided: without change, its rows are old or new in the ratio `sizes`."""
    old, new = (binomial_tail(table[i], table.sum(axis=0), sizes[i] / sizes.sum()) for i in (0, 1))
    return 2 * np.minimum(old, new)
