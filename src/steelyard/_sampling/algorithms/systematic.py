"""Step 3 of GUS: one systematic draw through rows that are lined up cell by cell.

Taking `count` evenly spaced positions from a random start gives every row the same chance, and
every cell its proportional quota, rounded up or down. That holds for any order within the cells,
so the order is free to reduce the sample's error.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.threads import serial_blas
from steelyard._sampling.algorithms.balancing import measures_to_keep, variance_of_squares

_SWEEPS = (6, 200)  # Passes of swaps: the least, for large classes, and the most.
_SWEEP_BUDGET = 200_000  # Rows times passes.
_MAX_COVER = 3
# A larger class keeps to swaps between near rows, which need no more memory than the rows do.
_MAX_ROWS_TO_TRADE = 30_000
_MAX_QUOTAS = 2_000_000  # Samples times cells.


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
        sizes = np.maximum(2, np.rint(stride * np.arange(1, _MAX_COVER + 1))).astype(int)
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
    return next(deal_from_cells(cell, count, rng, Z))


def deal_from_cells(
    cell: Indices,
    count: int,
    rng: np.random.RandomState,
    Z: Floats | None = None,
    *,
    component: Indices | None = None,
    guide: Floats | None = None,
) -> Iterator[Indices]:
    """Endless samples, each like that of `draw_from_cells`, a whole family before the next.

    So they cost one ordering between them, and use the rows about equally often. Given each row's
    `component`, rows may trade places across cells, within the quotas of both cells and
    components. A `guide` says how much each row matters to the balance.
    """
    n_rows = len(cell)
    while not 0 < count < n_rows:
        yield np.arange(count)
    cell = cell.astype(np.min_scalar_type(cell.max()))
    while True:
        family = _Family.drawn(n_rows, count, rng)
        chosen = rng.randint(family.size)
        order = rng.permutation(n_rows)
        order = order[np.argsort(cell[order], kind="stable")]
        # With a cell's rows together in memory, the loops stay in the cache.
        if Z is not None and Z.shape[1]:
            if component is not None and (n_rows <= _MAX_ROWS_TO_TRADE or guide is not None):
                groups = np.column_stack([cell[order], component[order] + int(cell.max()) + 1])
                weights = None if guide is None else guide[order]
                order = order[_trade(Z[order], groups, weights, family, rng)]
            else:
                order = order[_spread(Z[order], cell[order], family, rng)]
        yield order[family.positions(chosen)]
        for step in rng.permutation(family.size - 1):
            yield order[family.positions((chosen + 1 + step) % family.size)]


def _in_space(Z: Floats, bounds: Indices, count: int) -> Indices:
    from steelyard._sampling.kernels.ordering_loops import order_in_space

    n_rows, width = Z.shape
    # The order among rows much closer than one stride makes no difference to a sample.
    order, finest = np.arange(n_rows), max(1, n_rows // count // 16)
    order_in_space(
        Z,
        order,
        bounds,
        finest,
        np.empty(n_rows),
        np.empty((3, width)),
        np.empty((128, 2), np.intp),
    )
    return order


def _bounds(run: Indices) -> Indices:
    return np.concatenate([[0], np.cumsum(np.bincount(run))])


def _sweeps(n_rows: int) -> int:
    return int(np.clip(_SWEEP_BUDGET // n_rows, *_SWEEPS))


def _spread(Z: Floats, run: Indices, family: _Family, rng: np.random.RandomState) -> Indices:
    from steelyard._sampling.kernels.ordering_loops import even_out_samples

    (n_rows, width), bounds = Z.shape, _bounds(run)
    order = _in_space(Z, bounds, family.count)
    first, cover = family.holders()
    # Rows trade places only within about two strides, which keeps the order in space.
    reach = max(
        8,
        min(
            2 * n_rows // family.count,
            int(np.median(np.diff(bounds)[run[:: n_rows // 64 + 1]])) // 2,
        ),
    )
    hops = rng.randint(1, reach + 1, _sweeps(n_rows))
    errors, move = np.zeros((family.size, 2 * width)), np.empty(2 * width)
    even_out_samples(Z, order, _square_weights(Z), first, cover, run, hops, errors, move)
    return order


def _square_weights(Z: Floats) -> Floats:
    """Puts each z² on the scale of z, so that one heavy tail does not take all the attention."""
    return variance_of_squares(Z) ** -0.5


def _trade(
    Z: Floats, groups: Indices, guide: Floats | None, family: _Family, rng: np.random.RandomState
) -> Indices:
    from steelyard._sampling.kernels.trading_loops import trade_rows

    n_rows = len(Z)
    order = _in_space(Z, _bounds(groups[:, 0]), family.count)
    with serial_blas:
        measures = measures_to_keep(Z, rng, shape=n_rows <= _MAX_ROWS_TO_TRADE, guide=guide)
    # Each group's quota, rounded down and up.
    owed = np.bincount(groups.ravel()) * family.count
    room = np.column_stack([-(owed // n_rows), -(-owed // n_rows)]).astype(np.int32)
    tracked = family.size if family.size * len(owed) <= _MAX_QUOTAS else 0
    # Near rows make the fine corrections and far ones the coarse, so every scale gets its turn.
    scales = (np.arange(_sweeps(n_rows)) + rng.uniform()) / _sweeps(n_rows)
    hops = rng.permutation(np.clip(n_rows**scales, 1, n_rows - 1).astype(np.intp))
    first, cover = family.holders()
    errors, move = np.zeros((family.size, measures.shape[1])), np.empty(measures.shape[1])
    room = np.tile(room, (tracked, 1, 1))
    trade_rows(measures, groups, order, first, cover, hops, room, errors, move)
    return order
