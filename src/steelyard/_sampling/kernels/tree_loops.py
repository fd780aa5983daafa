"""Compiled loops that build a `Tree` and find each query's own leaf in it."""

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.kernels.jit import heapless_kernel, inlined
from steelyard._sampling.kernels.block_loops import lane_range, load_block
from steelyard._sampling.kernels.frame import LANES
from steelyard._sampling.kernels.tree import Splits, Tree

_PAIRS = 24
_ODD_BITS = 0x2545F4914F6CDD1D


@inlined
def _feature(numbers: Array, codes: Array, row: int, feature: int) -> float:
    n_numbers = numbers.shape[1]
    if feature < n_numbers:
        return np.float64(numbers[np.uintp(row), np.uintp(feature)])
    return np.float64(codes[row, feature - n_numbers])


@inlined
def partition(keys: Floats, rows: Indices, start: int, stop: int, middle: int) -> None:
    """Reorder a run so that no key before `middle` is above it, and none after is below."""
    while stop - start > 1:
        a, b, c = keys[start], keys[(start + stop) // 2], keys[stop - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        below = _move_forward(keys, rows, start, stop, pivot, False)
        if middle < below:
            stop = below
        elif below > start:
            start = below
        else:  # The pivot is the least key: step over all that equal it.
            start = _move_forward(keys, rows, start, stop, pivot, True)
            if middle < start or start == below:
                return


@inlined
def _move_forward(
    keys: Floats, rows: Indices, start: int, stop: int, pivot: float, or_equal: bool
) -> int:
    # Swapping always, and advancing sometimes, leaves no branch to mispredict.
    end = np.uintp(start)
    for i in range(np.uintp(start), np.uintp(stop)):
        key, row = keys[i], rows[i]
        keys[i], rows[i] = keys[end], rows[end]
        keys[end], rows[end] = key, row
        end += np.uintp((key < pivot) | (or_equal & (key == pivot)))
    return np.intp(end)  # type: ignore[return-value]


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
    keys: Floats,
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
            for i in range(start, stop):
                keys[i] = _feature(numbers, codes, rows[i], widest)
            partition(keys, rows, start, stop, middle)
            splits.column[node], splits.value[node] = widest, keys[middle]
        left, right = node + 1, node + 2 * n_left
        splits.children[node, 0], splits.children[node, 1] = left, right
        splits.first_leaf[left], splits.n_leaves[left] = splits.first_leaf[node], n_left
        splits.first_leaf[right], splits.n_leaves[right] = middle // LANES, n_leaves - n_left


@heapless_kernel
def fill_nodes(
    numbers: Array, codes: Array, tree: Tree, first: int, last: int, rows: Indices, values: Floats
) -> None:
    """Load the leaves and bound the nodes, children before parents."""
    splits, frame, leaves, boxes, _ = tree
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
def drop_surplus_copies(
    numbers: Array, codes: Array, rows: Indices, copies: int, slots: Indices
) -> int:
    """Move to the front of `rows` the first `copies` of each distinct row; return how many.

    `slots` is a hash table of (1 + position of the first copy, copies seen).
    """
    width, last_slot, n_kept = numbers.shape[1] + codes.shape[1], len(slots) - 1, 0
    for i in range(len(rows)):
        row, digest = rows[i], np.int64(0)
        for j in range(width):
            bits = np.float64(_feature(numbers, codes, row, j)).view(np.int64)
            # A sum, so that no cell waits for the one before it.
            mixed = ((bits ^ (bits >> 32)) + j) * _ODD_BITS
            mixed = (mixed ^ (mixed >> 29)) * _ODD_BITS
            digest += mixed ^ (mixed >> 32)
        slot = digest & last_slot
        while slots[slot, 0]:
            first, same = rows[slots[slot, 0] - 1], True
            for j in range(width):
                same &= _feature(numbers, codes, row, j) == _feature(numbers, codes, first, j)
            if same:
                break
            slot = (slot + 1) & last_slot
        if not slots[slot, 0]:
            slots[slot, 0] = n_kept + 1
        if slots[slot, 1] < copies:
            slots[slot, 1] += 1
            rows[n_kept] = row
            n_kept += 1
    return n_kept
