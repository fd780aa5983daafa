"""Step 3 of GUS: one systematic draw through rows that are lined up cell by cell.

Taking `count` evenly spaced positions from a random start gives every row the same chance, and
every cell its proportional quota, rounded up or down. That holds for any order within the cells,
so the order is free to reduce the sample's error.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steelyard._core.arrays import Floats, Indices, row_blocks

_SWEEPS = (6, 200)  # Passes of swaps: the least, for large classes, and the most.
_SWEEP_BUDGET = 200_000  # Rows times passes.
_MOST_COVER = 3


@dataclass(frozen=True)
class _Family:
    """`size` systematic samples with evenly spaced starts, of which one is drawn.

    The order of the rows may depend on the family, but not on which member is drawn.
    """

    n_rows: int
    count: int
    size: int
    shift: int

    @classmethod
    def drawn(cls, n_rows: int, count: int, rng: np.random.RandomState) -> _Family:
        stride = n_rows / count
        sizes = np.maximum(2, np.rint(stride * np.arange(1, _MOST_COVER + 1))).astype(int)
        # Positions held by one sample more than the rest leave an error that no swap removes,
        # and a larger family is harder to even out.
        uneven = sizes / stride % 1
        cost = uneven * (1 - uneven) * stride / sizes**2 + 0.01 * sizes / stride
        return cls(n_rows, count, int(sizes[cost.argmin()]), rng.randint(n_rows))

    def positions(self, member: int) -> Indices:
        ticks = self.shift + (member + np.arange(self.count) * self.size) * self.n_rows
        return ticks // (self.count * self.size)

    def holders(self) -> tuple[Indices, Indices]:
        """For each position, the first member that holds it, and how many in a row do."""
        ticks = np.arange(self.n_rows + 1) * self.count * self.size
        edges = (ticks - self.shift + self.n_rows - 1) // self.n_rows
        return edges[:-1] % self.size, np.diff(edges)


def draw_from_cells(
    cell: Indices, count: int, rng: np.random.RandomState, Z: Floats | None = None
) -> Indices:
    """`count` rows. With their standardised coordinates `Z` the draw is spread, else random."""
    n_rows = len(cell)
    if not 0 < count < n_rows:
        return np.arange(count)
    family = _Family.drawn(n_rows, count, rng)
    chosen = rng.randint(family.size)
    cell, order = cell.astype(np.min_scalar_type(cell.max())), rng.permutation(n_rows)
    order = order[np.argsort(cell[order], kind="stable")]
    if Z is not None and Z.shape[1]:
        # With a cell's rows together in memory, the loops stay in the cache.
        order = order[_spread(Z[order], cell[order], family, rng)]
    return order[family.positions(chosen)]


def _spread(Z: Floats, run: Indices, family: _Family, rng: np.random.RandomState) -> Indices:
    from steelyard._kernels.ordering_loops import even_out_samples, order_in_space

    n_rows, width = Z.shape
    # The order among rows much closer than one stride makes no difference to a sample.
    order, finest = np.arange(n_rows), max(1, n_rows // family.count // 16)
    bounds = np.concatenate([[0], np.cumsum(np.bincount(run))])
    order_in_space(
        Z,
        order,
        bounds,
        finest,
        np.empty(n_rows),
        np.empty((3, width)),
        np.empty((128, 2), np.intp),
    )

    first, cover = family.holders()
    sweeps = int(np.clip(_SWEEP_BUDGET // n_rows, *_SWEEPS))
    # Rows trade places only within about two strides, which keeps the order in space.
    reach = max(
        8,
        min(
            2 * n_rows // family.count,
            int(np.median(np.diff(bounds)[run[:: n_rows // 64 + 1]])) // 2,
        ),
    )
    hops = rng.randint(1, reach + 1, sweeps)
    errors, move = np.zeros((family.size, 2 * width)), np.empty(2 * width)
    even_out_samples(Z, order, _square_weights(Z), first, cover, run, hops, errors, move)
    return order


def _square_weights(Z: Floats) -> Floats:
    """Puts each z² on the scale of z, so that one heavy tail does not take all the attention."""
    fourth = sum((np.square(Z[b], dtype=np.float64) ** 2).sum(axis=0) for b in row_blocks(*Z.shape))
    return np.maximum(fourth / len(Z) - 1, 1) ** -0.5
