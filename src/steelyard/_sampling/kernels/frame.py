"""How rows are rounded for the screen, and how far that can move a distance.

A row becomes x = (numbers - centre) * scale. Narrow rows are then held as float32. Wide ones are
*packed*: their columns are cut into runs, widest spread first, and each run of each row is
rounded to 16-bit multiples of a unit of its own, 1 / PACKED_NORM of the run's length.

Either way rounding moves x by at most e|x|, where e is `Frame.rounding`. Take a query a and a row
b at distance D. As |b| <= |a| + D, the triangle inequality puts their rounded forms within
e(2|a| + D) of that distance. Summing their squared gaps in float32 adds a relative error. Packed
runs are measured as |a|² + |b|² - 2ab instead, whose integer sums are exact, but whose few float32
steps add up to c(|a|² + |b|²) <= c(3|a|² + 2D²). So the screened value S obeys

    max(0, D - slack)² (1 - stretch) - blur  <=  S  <=  (D + slack)² (1 + stretch) + blur

with slack = 2e|a|, blur = 4c|a|², and `Frame.stretch` for all that is in proportion to D². The
right side also holds for a sum over only some of the columns.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.points import Points
from steelyard._core.threads import read_only

LANES = 64  # Rows in a block, and bits in a mask.
PACKED_NORM = 32_000  # Each cell fits 16 bits, and by Cauchy-Schwarz each dot product fits 32.
RUN_HEADER = 2  # A packed run starts with its squared length and its unit.

_FLOAT32 = 2.0**-23  # Twice float32's relative error, which leaves room for that of the bounds.
_RUN_COLUMNS = 128  # A run of a leaf and one of a group then share the first-level cache.
# Where half the columns hold most of the spread, a run of those alone rules out most rows.
_HALVED_COLUMNS, _MOST_SPREAD = 24, 0.8
# Packing pays from this many columns, and this many of them over all pairs of query and row.
_PACKED_COLUMNS, _PACKED_WORK = 16, 1e7
# It cannot tell rows apart whose distance is too small a share of their length.
_CLOSE, _MAX_CLOSE_PAIRS = 0.004, 8


class Frame(NamedTuple):
    """A block of rows is an array of (feature, lane): the numbers, zeros, and then the codes."""

    centre: Floats
    scale: float
    place: Indices  # The feature that each column of numbers, and then of codes, becomes.
    n_numbers: int  # The features before the codes.
    width: int
    penalty: float  # For a code that differs.
    n_runs: int  # 0 unless rows are packed.
    run_pairs: int  # Two 16-bit columns share a cell.
    n_cells: int  # Takes the place of `width` in a block that is ready for the screen.
    rounding: float
    cancellation: float
    stretch: float


def frame_of(points: Points, rows: Indices, n_queries: int) -> Frame:
    """The frame for `rows`, which have close ones together.

    It is judged by samples. A poor one costs time, and changes no result.
    """
    from steelyard._sampling.kernels.tree_loops import count_close_pairs

    sample = points.numbers[rows[:: len(rows) // LANES + 1]]
    n_columns, n_codes = sample.shape[1], points.codes.shape[1]
    few = np.sort(sample[:: len(sample) // 16 + 1].T)
    centre = few[:, few.shape[1] // 2].astype(np.float64)
    sample = sample - centre
    # A power of two scales without rounding.
    scale = 2.0 ** -min(max(math.frexp(np.abs(sample).max(initial=0.0))[1], -400), 400)

    place, n_numbers, n_runs, run_pairs = np.arange(n_columns + n_codes), n_columns, 0, 0
    n_cells, rounding, cancellation = n_columns + n_codes, _FLOAT32, 0.0
    if (
        n_columns >= _PACKED_COLUMNS
        and n_columns * n_queries * len(rows) >= _PACKED_WORK
        and count_close_pairs(read_only(points.numbers), rows, centre, _CLOSE) <= _MAX_CLOSE_PAIRS
    ):
        spread = np.square(sample * scale).sum(axis=0)
        widest = np.argsort(-spread)
        is_skewed = spread[widest[: n_columns // 2]].sum() > _MOST_SPREAD * spread.sum()
        is_halved = is_skewed and n_columns >= _HALVED_COLUMNS
        n_runs = max(1 + int(is_halved), math.ceil(n_columns / _RUN_COLUMNS))
        run_pairs = math.ceil(n_columns / (2 * n_runs))
        n_numbers, n_cells = 2 * run_pairs * n_runs, (RUN_HEADER + run_pairs) * n_runs + n_codes
        place[widest] = np.arange(n_columns)
        place[n_columns:] += n_numbers - n_columns
        # Half a unit in every column, and 4% more for the float32 steps on the way.
        rounding = 0.52 * math.sqrt(2 * run_pairs) / PACKED_NORM
        cancellation = 8 * _FLOAT32
    width = n_numbers + n_codes
    return Frame(
        centre,
        scale,
        place,
        n_numbers,
        width,
        float(points.mismatch) * scale * scale,
        n_runs,
        run_pairs,
        n_cells,
        rounding,
        cancellation,
        stretch=(width + 8) * _FLOAT32 + 3 * rounding + 5 * cancellation,
    )


def aligned_floats(*shape: int) -> Array:
    """An empty float32 array on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    room = np.empty(size + 16, np.float32)
    start = -room.__array_interface__["data"][0] % 64 // 4
    return room[start : start + size].reshape(shape)
