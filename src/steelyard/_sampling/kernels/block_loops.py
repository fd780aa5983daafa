"""Compiled steps that turn `LANES` rows into a block for the screen, as `frame` describes."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.kernels.jit import inlined
from steelyard._sampling.kernels.frame import LANES, PACKED_NORM, RUN_HEADER, Frame
from steelyard._sampling.kernels.simd_loops import (
    FLOAT,
    FLOATS,
    INT,
    INTS,
    WORD,
    ZEROS,
    Emitter,
    vector_step,
)

_SIDE = 8  # Of the squares of cells that are transposed in registers.
# Between these squared lengths, no float32 step of a packed run loses digits or overflows.
_MIN_SQUARE, _MAX_SQUARE = 1e-34, 1e30


@vector_step(types.void)
def _load_square(
    emit: Emitter,
    numbers: Any,
    n_columns: Any,
    rows: Any,
    lane: Any,
    column: Any,
    centre: Any,
    scale: Any,
    place: Any,
    values: Any,
) -> None:
    """Do what `load_block` does for `_SIDE` lanes and as many columns."""
    builder, double = emit.builder, ir.DoubleType()
    doubles, stored = (ir.VectorType(kind, _SIDE) for kind in (double, numbers.type.pointee))
    origin, vectors = emit.load(emit.at(centre, column), doubles), []
    for i in range(_SIDE):
        start = builder.mul(builder.load(emit.at(rows, lane, i)), n_columns)
        ahead = builder.urem(builder.add(lane, WORD(_SIDE + i)), WORD(LANES))
        emit.prefetch(
            emit.at(numbers, builder.mul(builder.load(emit.at(rows, ahead)), n_columns), column)
        )
        cells = builder.fpext(emit.load(emit.at(numbers, start, column), stored), doubles)
        scaled = builder.fmul(builder.fsub(cells, origin), emit.splat(scale, _SIDE))
        vectors.append(builder.fptrunc(scaled, ir.VectorType(FLOAT, _SIDE)))
    # A square is transposed by swapping its off-diagonal quarters, and then theirs, and so on.
    for size in (4, 2, 1):
        upper = [j + _SIDE - size if j & size else j for j in range(_SIDE)]
        lower = [j + _SIDE if j & size else j + size for j in range(_SIDE)]
        for i in (i for i in range(_SIDE) if not i & size):
            a, b = vectors[i], vectors[i + size]
            vectors[i], vectors[i + size] = emit.pick(a, b, upper), emit.pick(a, b, lower)
    for i, vector in enumerate(vectors):
        emit.store(vector, emit.at(emit.row(values, builder.load(emit.at(place, column, i))), lane))


@vector_step(types.void)
def _prefetch(emit: Emitter, numbers: Any, cell: Any) -> None:
    emit.prefetch(emit.at(numbers, cell))


def _sum_squares(emit: Emitter, values: Any, count: Any) -> Any:
    total = emit.variable(ZEROS)
    with emit.loop(0, count) as feature:
        value = emit.load(emit.row(values, feature))
        emit.update(total, emit.add_product, value, value)
    return emit.builder.load(total)


@vector_step(types.void)
def square_lengths(emit: Emitter, values: Any, count: Any, out: Any) -> None:
    """Each lane's sum of squares over the first `count` features."""
    emit.store(_sum_squares(emit, values, count), out)


@vector_step(types.void)
def _pack_run(
    emit: Emitter, values: Any, feature: Any, n_pairs: Any, cells: Any, cell: Any
) -> None:
    """Round `2 * n_pairs` features, from `feature` on, into the packed run that begins at `cell`.

    A run too long for float32 gets NaN as its squared length, so that it passes every screen.
    """
    builder, values, run = emit.builder, emit.row(values, feature), emit.row(cells, cell)

    square = _sum_squares(emit, values, builder.add(n_pairs, n_pairs))
    fits = builder.fcmp_ordered("<", square, emit.floats(_MAX_SQUARE))
    length = emit.call("sqrt.v64f32", FLOATS, emit.choose(square, ">", emit.floats(_MIN_SQUARE)))
    unit = builder.fdiv(length, emit.floats(PACKED_NORM))
    per_unit, units_squared = builder.fdiv(emit.floats(1), unit), emit.variable(INTS(None))

    def rounded(*feature: Any) -> Any:
        # Adding 1.5 * 2**23 rounds to a whole number, which it leaves in the low 16 bits.
        bits = emit.add_product(
            emit.floats(1.5 * 2**23), emit.load(emit.row(values, *feature)), per_unit
        )
        return builder.shl(builder.bitcast(bits, INTS), emit.splat(INT(16)))

    with emit.loop(0, n_pairs) as pair:
        low, high = (rounded(pair, pair, i) for i in (0, 1))
        packed = builder.or_(builder.lshr(low, emit.splat(INT(16))), high)
        emit.store(packed, emit.row(run, RUN_HEADER, pair))
        emit.update(units_squared, emit.add_pair_products, packed, packed)
    square = builder.fmul(
        builder.fmul(builder.sitofp(builder.load(units_squared), FLOATS), unit), unit
    )
    emit.store(builder.select(fits, square, emit.floats(math.nan)), run)
    emit.store(unit, emit.row(run, 1))


@vector_step(types.void)
def _copy_feature(emit: Emitter, values: Any, feature: Any, cells: Any, cell: Any) -> None:
    emit.store(emit.load(emit.row(values, feature)), emit.row(cells, cell))


@vector_step(types.UniTuple(types.float32, 2))
def lane_range(emit: Emitter, values: Any, feature: Any) -> Any:
    """The least and the greatest lane of a feature."""
    ends = [emit.extreme(emit.load(emit.row(values, feature)), sense) for sense in "<>"]
    return emit.context.make_tuple(emit.builder, types.UniTuple(types.float32, 2), ends)


@inlined
def load_block(
    numbers: Array,
    codes: Array,
    rows: Indices,
    frame: Frame,
    values: Floats,
    cells: Floats,
    at: int,
) -> None:
    """Put `rows` in `values` as float32, and in `cells`, from `at` on, as the screen takes them."""
    centre, place, n_columns = frame.centre, frame.place, numbers.shape[1]
    for row in rows:  # They lie scattered, so all are sent for before the first is needed.
        _prefetch(numbers, row * n_columns)
        _prefetch(numbers, (row + 1) * n_columns - 1)
    if n_columns >= _SIDE:
        for lane in range(0, LANES, _SIDE):
            for start in range(0, n_columns, _SIDE):
                j = min(start, n_columns - _SIDE)  # The last square overlaps the one before.
                _load_square(numbers, n_columns, rows, lane, j, centre, frame.scale, place, values)
    else:
        for lane in range(LANES):
            row = np.uintp(rows[lane])
            for j in range(n_columns):
                values[j, lane] = (numbers[row, j] - centre[j]) * frame.scale
    for j in range(codes.shape[1]):
        for lane in range(LANES):
            values[frame.n_numbers + j, lane] = codes[rows[lane], j]

    n_pairs = frame.run_pairs
    for run in range(frame.n_runs):
        _pack_run(values, run * 2 * n_pairs, n_pairs, cells, at + run * (RUN_HEADER + n_pairs))
    for j in range(frame.n_runs * 2 * n_pairs, frame.width):
        _copy_feature(values, j, cells, at + j + frame.n_cells - frame.width)
