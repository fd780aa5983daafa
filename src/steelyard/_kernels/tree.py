"""A k-d tree whose leaves are float32 blocks, laid out for vector instructions."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.points import Points
from steelyard._kernels.threads import read_only, run_in_chunks

LANES = 64  # Rows in a leaf, queries in a group, and bits in a mask.
_SAMPLE = 2048
# In many dimensions boxes rule out little, so for few queries a fine tree does not repay its cost.
_WIDE, _FEW_QUERY_CELLS = 24, 100_000
_NODES_SPLIT_IN_TURN = 4  # Levels split before the subtrees go to separate threads.


class Tree(NamedTuple):
    """Nodes are in preorder: the left child follows its parent, and leaves split evenly."""

    rows: Indices  # The rows held, leaf by leaf.
    leaves: Floats  # (leaf, feature, lane)
    boxes: Floats  # (node, low or high, feature)
    first_leaf: Indices
    n_leaves: Indices
    split_feature: Indices
    split_value: Floats
    centre: Floats  # Leaves hold (number - centre) * scale, which float32 represents well.
    scale: float
    coarseness: int  # Nodes of no more leaves than this are halved in any order.


def build_tree(
    points: Points, rows: Indices, copies: int, n_queries: int, n_jobs: int | None
) -> Tree:
    """Index `rows`, which ascend. Of identical rows, only the first `copies` are held."""
    from steelyard._kernels import tree_loops as loops

    numbers, codes = read_only(points.numbers), read_only(points.codes)
    rows = _without_surplus_copies(numbers, codes, rows, copies)
    centre, scale = _frame_of(numbers[rows[:: len(rows) // LANES + 1]])
    n_leaves, width = -(-len(rows) // LANES), numbers.shape[1] + codes.shape[1]
    n_nodes = 2 * n_leaves - 1
    tree = Tree(
        rows,
        aligned_floats(n_leaves, width, LANES),
        np.empty((n_nodes, 2, width), np.float32),
        np.zeros(n_nodes, np.intp),
        np.full(n_nodes, n_leaves),
        np.zeros(n_nodes, np.intp),
        np.zeros(n_nodes),
        centre,
        scale,
        n_leaves // 6 if width >= _WIDE and n_queries * width <= _FEW_QUERY_CELLS else 1,
    )
    keys = np.empty(len(rows))

    def split(first: int, last: int) -> None:
        scratch = np.empty(width)
        loops.split_nodes(numbers, codes, points.mismatch, tree, first, last, keys, scratch)

    def finish(start: int, stop: int) -> None:
        for root in roots[start:stop]:
            end = root + 2 * tree.n_leaves[root] - 1
            split(root, end)
            loops.fill_nodes(numbers, codes, tree, root, end)

    top: list[int] = []
    roots = [0]
    while len(top) < _NODES_SPLIT_IN_TURN - 1 and tree.n_leaves[roots[0]] > LANES:
        node = roots.pop(0)
        split(node, node + 1)
        top.append(node)
        roots += [node + 1, node + 2 * tree.n_leaves[node + 1]]
    run_in_chunks(finish, len(roots), len(rows) * (width + 200) / len(roots), n_jobs)
    for node in reversed(top):
        loops.fill_nodes(numbers, codes, tree, node, node + 1)
    return tree


def aligned_floats(*shape: int) -> Floats:
    """An empty float32 array on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape))
    room = np.empty(size + 16, np.float32)
    start = -room.ctypes.data % 64 // 4
    return room[start : start + size].reshape(shape)


def _frame_of(sample: Array) -> tuple[Floats, float]:
    centre = np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
    with np.errstate(over="ignore"):
        spread = np.abs(sample - centre).max(initial=0.0)
    # A power of two scales without rounding.
    return centre, 2.0 ** -int(np.clip(np.frexp(spread)[1], -400, 400))


def _without_surplus_copies(numbers: Array, codes: Array, rows: Indices, copies: int) -> Indices:
    """Ties go to the lowest row, so later copies are never found, but each would be measured."""
    from steelyard._kernels.tree_loops import drop_surplus_copies

    def thinned(rows: Indices, copies: int) -> Indices:
        kept = rows.astype(np.intp)
        slots = np.zeros((1 << (2 * len(rows)).bit_length(), 2), np.int32)
        return kept[: drop_surplus_copies(numbers, codes, kept, copies, slots)]

    sample = rows[:: len(rows) // _SAMPLE + 1]
    if len(rows) <= _SAMPLE or len(thinned(sample, 1)) == len(sample):
        return rows.astype(np.intp)
    return thinned(rows, copies)
