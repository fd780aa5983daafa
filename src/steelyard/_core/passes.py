"""Passes over a whole array that NumPy would make on one thread."""

import numpy as np

from steelyard._core.arrays import Array, Indices
from steelyard._core.threads import run_in_chunks

_BLOCK_CELLS = 2**16  # Stay in the cache from the first look at them to the second.


def is_within(values: Array, limit: float) -> bool:
    """Whether all values are strictly within ±`limit`, and none is NaN."""
    cells, verdicts = values.ravel(order="K"), []

    def check(start: int, stop: int) -> None:
        blocks = (cells[i : i + _BLOCK_CELLS] for i in range(start, stop, _BLOCK_CELLS))
        verdicts.append(all(-limit < float(b.min()) and float(b.max()) < limit for b in blocks))

    run_in_chunks(check, len(cells), 4, None, _BLOCK_CELLS)
    return all(verdicts)


def gather(array: Array, rows: Indices) -> Array:
    """Copy the `rows` of a C-ordered array. They must be in range, as those of a plan are."""
    out = np.empty((len(rows), *array.shape[1:]), array.dtype)

    def copy(start: int, stop: int) -> None:
        # In its default mode, `take` would write to a buffer first.
        array.take(rows[start:stop], axis=0, out=out[start:stop], mode="wrap")

    run_in_chunks(copy, len(rows), 20 + array[:1].nbytes / 2, None)
    return out
