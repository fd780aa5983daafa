"""Walks trees with sets of rows, for rows that are mixtures of the same few values."""

from __future__ import annotations

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.kernels.forest import Nodes
from steelyard._core.kernels.jit import inlined, kernel, lowest_bit

_WORDS = 4
BLOCK_ROWS = 64 * _WORDS
_BLOCKS_AT_ONCE = 16  # They walk each tree while it is in the cache.


@kernel
def add_values_by_sets(X: Floats, nodes: Nodes, roots: Indices, sums: Floats) -> None:
    """The sums of `add_packed_values`, bit for bit. A node is visited once for a block of rows."""
    feature, threshold, left, value = nodes
    width, size = X.shape[1], BLOCK_ROWS * _BLOCKS_AT_ONCE
    starts = np.empty(_BLOCKS_AT_ONCE * width + 1, np.intp)
    levels = np.empty(min(size, len(X)) * width, X.dtype)
    reaching = np.empty((len(levels), _WORDS), np.uint64)
    # The waiting sets are disjoint and not empty, so there are no more of them than rows.
    waiting, sets = np.empty(BLOCK_ROWS, np.intp), np.empty((BLOCK_ROWS + 1, _WORDS), np.uint64)
    for first in range(0, len(X), size):
        n_blocks, starts[0] = -(-min(size, len(X) - first) // BLOCK_ROWS), 0
        for at in range(n_blocks * width):
            top = first + at // width * BLOCK_ROWS
            cells = X[top : top + BLOCK_ROWS, at % width]
            starts[at + 1] = _index(cells, levels, reaching, starts[at])
        for root in roots:
            for block in range(n_blocks):
                top, own = first + block * BLOCK_ROWS, block * width
                node, depth = np.intp(root), 0
                for w in range(_WORDS):
                    sets[0, w] = reaching[starts[own], w]
                while depth >= 0:
                    if feature[node] < 0:
                        _add_leaf(value, node, sets, depth, sums, top)
                        depth -= 1
                        node = waiting[max(depth, 0)]
                        continue
                    level, end = starts[own + feature[node]], starts[own + feature[node] + 1]
                    cut, node = threshold[node], np.intp(left[node])
                    if levels[end - 1] <= cut:
                        continue
                    if levels[level] > cut:
                        node += 1
                        continue
                    while levels[level] <= cut:
                        level += 1
                    above = below = np.uint64(0)
                    for w in range(_WORDS):
                        above |= sets[depth, w] & reaching[level, w]
                        below |= sets[depth, w] & ~reaching[level, w]
                    if above and below:
                        for w in range(_WORDS):
                            sets[depth + 1, w] = sets[depth, w] & ~reaching[level, w]
                            sets[depth, w] &= reaching[level, w]
                        waiting[depth] = node + 1
                        depth += 1
                    elif above:
                        node += 1


@inlined
def _index(cells: Floats, levels: Floats, reaching: Array, start: int) -> int:
    """From `start` to the end it returns: the distinct values, and the rows at or above each."""
    end = start
    for row in range(len(cells)):
        at = start
        for level in range(start, end):
            at += levels[level] < cells[row]
        if at == end or levels[at] != cells[row]:
            for later in range(end, at, -1):
                levels[later] = levels[later - 1]
                for w in range(_WORDS):
                    reaching[later, w] = reaching[later - 1, w]
            levels[at], end = cells[row], end + 1
            for w in range(_WORDS):
                reaching[at, w] = 0
        reaching[at, row >> 6] |= np.uint64(1) << np.uint64(row & 63)
    for at in range(end - 2, start - 1, -1):
        for w in range(_WORDS):
            reaching[at, w] |= reaching[at + 1, w]
    return end


@inlined
def _add_leaf(value: Floats, node: int, sets: Array, depth: int, sums: Floats, top: int) -> None:
    for c in range(value.shape[1]):
        amount = value[node, c]
        if amount != 0:  # Most of a forest's leaves hold no rare row.
            for w in range(_WORDS):
                rows = sets[depth, w]
                while rows:
                    sums[top + 64 * w + np.intp(lowest_bit(rows)), c] += amount
                    rows &= rows - np.uint64(1)
