"""Compiled loops that build a `Tree` and find each query's own leaf in it."""

import math
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.kernels.jit import heapless_kernel, inlined, kernel
from steelyard._sampling.kernels.block_loops import lane_range, load_block, square_lengths
from steelyard._sampling.kernels.frame import LANES
from steelyard._sampling.kernels.simd_loops import WORD, Emitter, vector_step
from steelyard._sampling.kernels.tree import Splits, Tree

_PAIRS, _KEY_LANES = 24, 16
_LEAST, _MOST = -(2**31), 2**31 - 1
_ODD_BITS = 0x2545F4914F6CDD1D


@inlined
def _feature(numbers: Array, codes: Array, row: int, feature: int) -> float:
    n_numbers = numbers.shape[1]
    if feature < n_numbers:
        return np.float64(numbers[np.uintp(row), np.uintp(feature)])
    return np.float64(codes[row, feature - n_numbers])


@inlined
def _ordinal(bits: int) -> int:
    """Turn a float32's bits into an integer that sorts as the float does, or back again."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@vector_step(types.UniTuple(types.int64, 3))
def _count_below(emit: Emitter, keys: Any, count: Any, guess: Any) -> Any:
    """Of the first `count` keys: how many are below `guess`, their greatest, and the next key."""
    builder, kind = emit.builder, ir.VectorType(keys.type.pointee, _KEY_LANES)
    zeros, ones, least, most = (kind([value] * _KEY_LANES) for value in (0, 1, _LEAST, _MOST))
    below, under, over = map(emit.variable, (zeros, least, most))
    edge = emit.splat(builder.trunc(guess, kind.element), _KEY_LANES)
    suffix = f"v{_KEY_LANES}{kind.element}"
    greater, lesser = (partial(emit.call, f"{name}.{suffix}", kind) for name in ("smax", "smin"))
    with emit.loop(0, builder.udiv(count, WORD(_KEY_LANES))) as i:
        some = emit.load(emit.at(keys, builder.mul(i, WORD(_KEY_LANES))), kind)
        is_below = builder.icmp_signed("<", some, edge)
        emit.update(below, builder.add, builder.select(is_below, ones, zeros))
        emit.update(under, greater, builder.select(is_below, some, least))
        emit.update(over, lesser, builder.select(is_below, most, some))
    totals = [
        emit.call(f"vector.reduce.{name}.{suffix}", kind.element, builder.load(total))
        for name, total in (("add", below), ("smax", under), ("smin", over))
    ]
    words = [builder.sext(total, WORD) for total in totals]
    return emit.context.make_tuple(builder, types.UniTuple(types.int64, 3), words)


@inlined
def _cut(keys: Indices, n_left: int) -> tuple[int, int]:
    """A key, and how many of its equals make up `n_left` together with the keys below it.

    Counting is done in vector registers, so bisection is quicker than moving the keys about.
    """
    low, high, below_low = _LEAST, _MOST, 0  # The key that is sought lies from one to the other.
    whole = len(keys) // LANES * LANES
    while low < high and below_low != n_left:
        guess = (low + high + 1) >> 1
        below, under, over = _count_below(keys, whole, guess)
        for key in keys[whole:]:
            below += key < guess
            under, over = (max(under, key), over) if key < guess else (under, min(over, key))
        if below <= n_left:
            low, below_low = over, below
        else:
            high = under
    return low, n_left - below_low


@inlined
def _halve(
    numbers: Array,
    codes: Array,
    feature: int,
    unit: float,
    rows: Indices,
    n_left: int,
    keys: Indices,
) -> float:
    """Move to the front the `n_left` rows that are lowest in `feature`; return the boundary.

    Both sides keep their order, so that the table is always read forwards. Values are compared in
    float32, as multiples of `unit`. Rounding them can cost time, but changes no result.
    """
    origin, per_unit = _feature(numbers, codes, rows[0], feature), 1 / unit
    for i in range(len(rows)):
        value = np.float32((_feature(numbers, codes, rows[i], feature) - origin) * per_unit)
        keys[i] = _ordinal(np.float32(value).view(np.int32))
    cut, n_ties = _cut(keys, n_left)
    left = right = np.uintp(0)
    # Writing to both sides, and advancing one, leaves no branch to mispredict.
    for i in range(len(rows)):
        key, row = keys[i], rows[i]
        goes_left = np.uintp(key < cut + (n_ties > 0))
        n_ties -= key == cut
        rows[left] = keys[right] = row
        left, right = left + goes_left, right + (np.uintp(1) - goes_left)
    for i in range(len(rows) - n_left):
        rows[np.uintp(n_left + i)] = keys[i]
    return origin + unit * np.int32(_ordinal(cut)).view(np.float32)


@inlined
def _widest_feature(
    numbers: Array, codes: Array, mismatch: float, rows: Indices, fallback: int, sums: Floats
) -> int:
    """The feature on which some scattered pairs of `rows` differ most."""
    n_numbers, stride = numbers.shape[1], len(rows) // (_PAIRS + 1)
    for j in range(len(sums)):
        sums[j] = 0.0
    for i in range(_PAIRS):
        a, b = rows[i * stride], rows[len(rows) - 1 - i * 7 % (_PAIRS + 1) * stride]
        for j in range(n_numbers):
            gap = np.float64(numbers[a, j]) - numbers[b, j]
            sums[j] += gap * gap
        for j in range(codes.shape[1]):
            sums[n_numbers + j] += mismatch * (codes[a, j] != codes[b, j])
    widest = fallback % len(sums)
    for j in range(len(sums)):
        if sums[j] > sums[widest]:
            widest = j
    return widest


@heapless_kernel
def split_nodes(
    numbers: Array,
    codes: Array,
    mismatch: float,
    splits: Splits,
    first: int,
    last: int,
    coarseness: int,
    keys: Indices,
    sums: Floats,
) -> None:
    """Halve each node, along its widest feature if it has over `coarseness` leaves."""
    rows = splits.rows
    for node in range(first, last):
        n_leaves = splits.n_leaves[node]
        if n_leaves == 1:
            splits.children[node, 0] = splits.children[node, 1] = node
            continue
        start = splits.first_leaf[node] * LANES
        stop = min(start + n_leaves * LANES, len(rows))
        n_left = n_leaves // 2
        middle = start + n_left * LANES
        if n_leaves > coarseness:
            widest = _widest_feature(numbers, codes, mismatch, rows[start:stop], node, sums)
            unit = math.sqrt(sums[widest]) or 1.0
            splits.column[node] = widest
            splits.value[node] = _halve(
                numbers, codes, widest, unit, rows[start:stop], middle - start, keys[start:stop]
            )
        left, right = node + 1, node + 2 * n_left
        splits.children[node, 0], splits.children[node, 1] = left, right
        splits.first_leaf[left], splits.n_leaves[left] = splits.first_leaf[node], n_left
        splits.first_leaf[right], splits.n_leaves[right] = middle // LANES, n_leaves - n_left


@heapless_kernel
def fill_nodes(
    numbers: Array, codes: Array, tree: Tree, first: int, last: int, rows: Indices, values: Floats
) -> None:
    """Load the leaves and bound the nodes, children before parents."""
    splits, frame, leaves, boxes = tree.splits, tree.frame, tree.leaves, tree.boxes
    for node in range(last - 1, first - 1, -1):
        if splits.n_leaves[node] > 1:
            left, right = splits.children[node, 0], splits.children[node, 1]
            for j in range(frame.width):
                boxes[node, 0, j] = min(boxes[left, 0, j], boxes[right, 0, j])
                boxes[node, 1, j] = max(boxes[left, 1, j], boxes[right, 1, j])
            continue
        leaf = splits.first_leaf[node]
        for lane in range(LANES):
            rows[lane] = splits.rows[min(leaf * LANES + lane, len(splits.rows) - 1)]
        load_block(numbers, codes, rows, frame, values, leaves, leaf * frame.n_cells)
        square_lengths(values, frame.n_numbers, tree.squares[leaf])
        for j in range(frame.width):
            boxes[node, 0, j], boxes[node, 1, j] = lane_range(values, j)


@heapless_kernel
def find_homes(
    numbers: Array, codes: Array, splits: Splits, queries: Indices, homes: Indices
) -> None:
    """The leaf node that each query falls in. `homes` starts as zeros."""
    children, split_column, split_value = splits.children, splits.column, splits.value
    # Many queries take each step down together, so that their reads overlap.
    for start in range(0, len(queries), LANES):
        most_leaves = splits.n_leaves[0]
        while most_leaves > 1:
            most_leaves -= most_leaves // 2
            for i in range(np.uintp(start), np.uintp(min(start + LANES, len(queries)))):
                node = np.uintp(homes[i])
                value = _feature(numbers, codes, queries[i], split_column[node])
                homes[i] = children[node, np.uintp(value >= split_value[node])]


@heapless_kernel
def count_close_pairs(numbers: Array, rows: Indices, centre: Floats, share: float) -> int:
    """In eight runs of eight rows, the pairs that differ by less than `share` of their length.

    A matrix product would wake the threads of BLAS, which then spin on the cores that we need.
    """
    count, stride = 0, len(rows) // 8
    for run in range(8):
        sample = rows[run * stride : run * stride + min(8, stride)]
        for i, a in enumerate(sample):
            reach = 0.0
            for j in range(numbers.shape[1]):
                reach += (share * (numbers[a, j] - centre[j])) ** 2
            for b in sample[:i]:
                total = 0.0
                for j in range(numbers.shape[1]):
                    total += (np.float64(numbers[a, j]) - numbers[b, j]) ** 2
                    if total >= reach:
                        break
                count += 0 < total < reach
    return count


@heapless_kernel
def digest_rows(
    numbers: Array, codes: Array, rows: Indices, digests: Indices, start: int, stop: int
) -> None:
    for i in range(start, stop):
        row, digest = np.uintp(rows[i]), np.int64(0)
        # A sum, so that no cell waits for the one before it.
        for j in range(numbers.shape[1]):
            digest += _mixed(np.float64(numbers[row, j]).view(np.int64), j)
        for j in range(codes.shape[1]):
            digest += _mixed(np.int64(codes[row, j]), -1 - j)
        digests[i] = digest


@inlined
def _mixed(bits: int, column: int) -> int:
    bits = ((bits ^ (bits >> 32)) + column) * _ODD_BITS
    bits = (bits ^ (bits >> 29)) * _ODD_BITS
    return bits ^ (bits >> 32)


@inlined
def _are_same(numbers: Array, codes: Array, a: int, b: int) -> bool:
    differences = 0
    for j in range(numbers.shape[1]):
        differences += numbers[np.uintp(a), j] != numbers[np.uintp(b), j]
    for j in range(codes.shape[1]):
        differences += codes[a, j] != codes[b, j]
    return differences == 0


@kernel
def find_stand_ins(
    numbers: Array,
    codes: Array,
    rows: Indices,
    digests: Indices,
    copies: int,
    stand_ins: Indices,
    n_parts: int,
    first_part: int,
    last_part: int,
) -> None:
    """Each of the first `copies` of a row stands for itself, and the last of them for the rest.

    The digests' range is cut into `n_parts`, so that all copies of a row go to one thread.
    """
    mine, count, size = np.empty_like(rows), 0, 2
    for i in range(len(rows)):
        mine[count] = i
        part = (np.int64(digests[i]) * n_parts) >> 32
        count += (first_part <= part) & (part < last_part)  # type: ignore[assignment]
    while size < 2 * count:
        size *= 2
    slots = np.zeros((size, 2), rows.dtype)  # A hash table of (the last copy so far, copies seen).
    for at in mine[:count]:
        slot = np.int64(digests[at]) & (size - 1)
        while slots[slot, 1] and not _are_same(numbers, codes, rows[at], slots[slot, 0]):
            slot = (slot + 1) & (size - 1)
        if slots[slot, 1] < copies:
            slots[slot, 0] = rows[at]
            slots[slot, 1] += 1
        stand_ins[at] = slots[slot, 0]
