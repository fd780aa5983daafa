"""The compiled loop that takes blocks of rows through trees as bitmaps."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.kernels.forest_bitmaps import BLOCK_ROWS, WORDS
from steelyard._core.kernels.jit import heapless_kernel
from steelyard._core.kernels.vector_loops import INT, WORD, BaseEmitter

_BITMAP = ir.VectorType(WORD, WORDS)
_NO_ROWS, _ALL_ROWS = _BITMAP([0] * WORDS), _BITMAP([-1] * WORDS)


class _Emitter(BaseEmitter):
    def bitmap(self, bitmaps: Any, index: Any) -> Any:
        """Return the address of one of an array's bitmaps."""
        return self.at(self.builder.bitcast(bitmaps, _BITMAP.as_pointer()), index)

    def index(self, numbers: Any, *offsets: Any) -> Any:
        """Read an unsigned number."""
        return self.builder.zext(self.builder.load(self.at(numbers, *offsets)), WORD)


@_Emitter.step(types.void)
def _mark_rows_above(
    emit: _Emitter, above: Any, first: Any, last: Any, ranks: Any, places: Any, n_rows: Any
) -> None:
    """Make each bitmap from `first` to `last` that of the rows whose place has at most its rank."""
    builder = emit.builder
    with emit.loop(first, builder.add(last, WORD(1))) as rank:
        builder.store(_NO_ROWS, emit.bitmap(above, rank))
    with emit.loop(0, n_rows) as row:
        own = builder.mul(emit.index(ranks, emit.index(places, row)), WORD(WORDS))
        bit = builder.shl(WORD(1), builder.and_(row, WORD(63)))
        emit.update(emit.at(above, own, builder.lshr(row, WORD(6))), builder.or_, bit)
    so_far = emit.variable(_NO_ROWS)
    with emit.loop(first, builder.add(last, WORD(1))) as rank:
        emit.update(so_far, builder.or_, builder.load(emit.bitmap(above, rank)))
        builder.store(builder.load(so_far), emit.bitmap(above, rank))


@_Emitter.step(types.void)
def _split_rows(
    emit: _Emitter,
    leaves: Any,
    first: Any,
    n_leaves: Any,
    source: Any,
    cut: Any,
    ranks: Any,
    above: Any,
) -> None:
    """Take a tree's steps, which leaves the bitmap of each leaf's rows."""
    builder = emit.builder
    builder.store(_ALL_ROWS, emit.bitmap(leaves, 0))
    with emit.loop(1, n_leaves) as step:
        parent = emit.bitmap(leaves, emit.index(source, first, step))
        rows = builder.load(parent)
        rank = emit.index(ranks, emit.index(cut, first, step))
        moved = builder.and_(rows, builder.load(emit.bitmap(above, rank)))
        builder.store(builder.xor(rows, moved), parent)
        builder.store(moved, emit.bitmap(leaves, step))


@_Emitter.step(types.void)
def _number_rows(emit: _Emitter, places: Any, leaves: Any, n_leaves: Any) -> None:
    """Set each row's place to the number of its leaf. The leaves' bitmaps are overwritten.

    The rows whose number has the highest bit are those of the upper half of the leaves. That half
    is then merged into the lower one, and so on.
    """
    builder, lanes = emit.builder, 16
    n_bits = builder.sub(WORD(64), builder.ctlz(builder.sub(n_leaves, WORD(1)), ir.IntType(1)(0)))
    n_left = emit.variable(n_leaves)
    with emit.loop(0, n_bits) as done:
        half = builder.shl(WORD(1), builder.sub(builder.sub(n_bits, done), WORD(1)))
        with_bit = emit.variable(_NO_ROWS)
        with emit.loop(half, builder.load(n_left)) as leaf:
            rows = builder.load(emit.bitmap(leaves, leaf))
            emit.update(with_bit, builder.or_, rows)
            emit.update(emit.bitmap(leaves, builder.sub(leaf, half)), builder.or_, rows)
        builder.store(builder.load(with_bit), emit.bitmap(leaves, half))
        builder.store(half, n_left)
    vector, flags = ir.VectorType(INT, lanes), ir.VectorType(ir.IntType(1), lanes)
    n_parts = 8
    with emit.loop(0, BLOCK_ROWS // lanes // n_parts) as run:
        parts = [builder.add(builder.mul(run, WORD(n_parts)), WORD(i)) for i in range(n_parts)]
        numbers = [emit.variable(vector([0] * lanes)) for _ in parts]
        weight = emit.variable(vector([1] * lanes))
        with emit.loop(0, n_bits) as bit:
            with_bit = emit.bitmap(leaves, builder.shl(WORD(1), bit))
            with_bit = builder.bitcast(with_bit, ir.IntType(lanes).as_pointer())
            for part, number in zip(parts, numbers, strict=True):
                has_bit = builder.bitcast(builder.load(emit.at(with_bit, part)), flags)
                added = builder.select(has_bit, builder.load(weight), vector([0] * lanes))
                emit.update(number, builder.or_, added)
            emit.update(weight, builder.add, builder.load(weight))
        for part, number in zip(parts, numbers, strict=True):
            address = emit.at(builder.bitcast(places, vector.as_pointer()), part)
            builder.store(builder.load(number), address, align=4)


@heapless_kernel
def add_leaf_values(
    columns: Floats,
    start: int,
    stop: int,
    features: Indices,
    cut_starts: Indices,
    thresholds: Floats,
    tree_starts: Indices,
    source: Indices,
    cut: Indices,
    value: Floats,
    above: Array,
    leaves: Array,
    ranks: Indices,
    places: Indices,
    probes: Floats,
    sums: Floats,
) -> None:
    """Add every tree's leaf values to `sums[class, row]`, for the rows from `start` to `stop`.

    Cuts with no row of the block between them share a bitmap: `ranks` gives each cut's in `above`.
    """
    for block in range(start, stop, BLOCK_ROWS):
        n_rows, n_bitmaps, offset = np.uintp(min(BLOCK_ROWS, stop - block)), 0, np.uintp(block)
        for j in range(len(features)):
            first, end, feature = cut_starts[j], cut_starts[j + 1], np.uintp(features[j])
            for row in range(n_rows):
                places[row] = first
            span = end - first
            while span > 1:  # A binary search for the last threshold below each row's value.
                half = np.uint32(span >> 1)
                # As one loop, this is compiled to branches unless the processor has fast gathers.
                for row in range(n_rows):
                    probes[row] = thresholds[places[row] + half]
                for row in range(n_rows):
                    places[row] += half * (columns[feature, offset + row] > probes[row])
                span -= span >> 1
            for place in range(np.uintp(first), np.uintp(end)):
                ranks[place] = 0
            for row in range(n_rows):
                ranks[places[row]] = 1
            rank = n_bitmaps
            for place in range(end - 1, first - 1, -1):
                rank += ranks[np.uintp(place)]
                ranks[np.uintp(place)] = rank
            _mark_rows_above(above, n_bitmaps, rank, ranks, places, n_rows)
            n_bitmaps = rank + 1
        for tree in range(len(tree_starts) - 1):
            first, n_leaves = tree_starts[tree], tree_starts[tree + 1] - tree_starts[tree]
            _split_rows(leaves, first, n_leaves, source, cut, ranks, above)
            _number_rows(places, leaves, n_leaves)
            for c in range(len(value)):
                for row in range(n_rows):
                    sums[c, offset + row] += value[c, np.uintp(first) + places[row]]
