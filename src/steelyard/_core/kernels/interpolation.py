"""The arithmetic of synthetic rows. A missing partner leaves the source's value as it is."""

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices, dense
from steelyard._core.plan import NewRows
from steelyard._core.threads import read_only, run_in_chunks


def interpolate_matrix(X: Floats, source: Indices, new_at: Indices, new: NewRows) -> Floats:
    """Rows `source` of a C-ordered float32 or float64 matrix, with `new` written at `new_at`."""
    from steelyard._core.kernels.interpolation_loops import copy_rows, interpolate_rows

    out = np.empty((len(source), X.shape[1]), X.dtype)
    copied = np.ones(len(source), dtype=bool)
    copied[new_at] = False
    copied_at = np.flatnonzero(copied)

    def copy(start: int, stop: int) -> None:
        copy_rows(read_only(X), source, copied_at[start:stop], out)

    def write(start: int, stop: int) -> None:
        run = slice(start, stop)
        interpolate_rows(
            read_only(X), new.source[run], new.partner[run], new.step[run], new_at[run], out
        )

    run_in_chunks(copy, len(copied_at), 30 + 4 * X.shape[1], None)
    run_in_chunks(write, len(new), 30 + 4 * X.shape[1], None)
    return out


def shift_matrix(X: Floats, source: Indices, new_at: Indices, new: NewRows) -> Floats:
    """As `interpolate_matrix`, for rows that are given by their offsets."""
    out = X.take(source, axis=0)
    out[new_at] += np.where(np.isnan(X)[new.partner], 0, dense(new.offsets))
    return out


def integer_gaps(start: Array, end: Array) -> Floats:
    """`end - start`, taken in integers, so that it neither wraps nor loses low digits."""
    start, end, rising = start.astype(np.uint64), end.astype(np.uint64), end >= start
    size = np.where(rising, end - start, start - end).astype(np.float64)
    return np.where(rising, size, -size)


def shift_integers(start: Array, offset: Floats) -> Array:
    """`start + offset`, rounded to nearest and held within the range of its type."""
    if start.dtype.kind == "b":
        return start + offset > 0.5
    limits, base = np.iinfo(start.dtype), start.astype(np.uint64)
    low, high = np.array([limits.min, limits.max], start.dtype).astype(np.uint64)
    size = np.minimum(np.abs(np.rint(offset)), np.nextafter(2.0**64, 0)).astype(np.uint64)
    # Unsigned arithmetic wraps around, which gives the right bits for signed types too.
    up, down = base + np.minimum(size, high - base), base - np.minimum(size, base - low)
    return np.where(offset >= 0, up, down).astype(start.dtype)
