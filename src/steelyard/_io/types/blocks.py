"""Short columns end to end in one series, so that a wide table costs few calls to polars."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from steelyard._core.arrays import Array, Indices, Mask

NONE = -1
CELL = pl.col("cell")  # What a test of cells is written in.
_BLOCK_CELLS, _LONG_COLUMN = 2**20, 2**15
_TOPS = (16, 2048)


def in_blocks(columns: Sequence[pl.Series]) -> Iterator[Sequence[pl.Series]]:
    """Group equally long columns into blocks to parse together. A long one goes alone."""
    height = len(columns[0]) if columns else 0
    size = 1 if height > _LONG_COLUMN else _BLOCK_CELLS // max(1, height)
    for start in range(0, len(columns), size):
        yield columns[start : start + size]


def joined(columns: Sequence[pl.Series]) -> pl.Series:
    return columns[0] if len(columns) == 1 else pl.concat(columns, rechunk=True)


def apart(cells: pl.Series, like: Sequence[pl.Series]) -> list[pl.Series]:
    """Split the cells of `joined` back into columns."""
    height = len(like[0])
    return [cells.slice(at * height, height).alias(own.name) for at, own in enumerate(like)]


@dataclass(frozen=True)
class Block:
    cells: pl.Series
    width: int

    @property
    def height(self) -> int:
        return len(self.cells) // self.width

    def by_column(self, values: pl.Series) -> Array:
        """Reshape a value for each cell into an array with a row for each column."""
        return values.to_numpy().reshape(self.width, -1)

    def only(self, chosen: Mask, height: int | None = None) -> Block:
        """Return the `chosen` columns, or just their first rows."""
        if chosen.all() and height is None:
            return self
        if self.width == 1:
            return Block(self.cells.slice(0, height), 1)
        starts = np.flatnonzero(chosen) * self.height
        cells = starts[:, None] + np.arange(min(self.height, height or self.height))
        return Block(self.cells.gather(cells.ravel()), len(starts))

    def first(self, test: pl.Expr, among: Mask) -> Indices:
        """Find the first row that passes `test` in each column `among` them."""
        rows = np.full(self.width, NONE)
        for height in [*(top for top in _TOPS if 2 * top <= self.height), None]:
            if (waiting := among & (rows == NONE)).any():
                some = self.only(waiting, height)
                found = some.cells.to_frame("cell").select(test.fill_null(False)).to_series()
                if found.any():
                    passed = some.by_column(found)
                    rows[waiting] = np.where(passed.any(axis=1), passed.argmax(axis=1), NONE)
        return rows
