"""A k-d tree whose leaves are blocks of rounded rows, laid out for vector instructions."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.points import Points
from steelyard._kernels.frame import LANES, Frame, aligned_floats, frame_of
from steelyard._kernels.threads import read_only, run_in_chunks

_SAMPLE = 2048
# In many dimensions boxes rule out little, so for few queries a fine tree does not repay its cost.
_WIDE, _FEW_QUERY_CELLS = 24, 100_000
_NODES_SPLIT_IN_TURN = 4  # Levels split before the subtrees go to separate threads.


class Tree(NamedTuple):
    """Nodes are in preorder: the left child follows its parent, and leaves split evenly."""

    rows: Indices  # The rows held, leaf by leaf.
    leaves: Floats  # (leaf, cell, lane)
    boxes: Floats  # (node, low or high, feature)
    first_leaf: Indices
    n_leaves: Indices
    children: Indices  # (node, left or right). A leaf is its own child.
    split_column: Indices
    split_value: Floats
    frame: Frame
    coarseness: int  # Nodes of no more leaves than this are halved in any order.


def build_tree(
    points: Points, rows: Indices, copies: int, n_queries: int, n_jobs: int | None
) -> Tree:
    """Index `rows`, which ascend. Of identical rows, only the first `copies` are held."""
    from steelyard._kernels import tree_loops as loops

    numbers, codes = read_only(points.numbers), read_only(points.codes)
    rows = _without_surplus_copies(numbers, codes, rows, copies)
    frame = frame_of(points, rows)
    n_leaves, width = -(-len(rows) // LANES), numbers.shape[1] + codes.shape[1]
    n_nodes = 2 * n_leaves - 1
    tree = Tree(
        rows,
        aligned_floats(n_leaves, frame.n_cells, LANES),
        np.empty((n_nodes, 2, frame.width), np.float32),
        np.zeros(n_nodes, np.intp),
        np.full(n_nodes, n_leaves),
        np.empty((n_nodes, 2), np.intp),
        np.zeros(n_nodes, np.intp),
        np.zeros(n_nodes),
        frame,
        n_leaves // 6 if width >= _WIDE and n_queries * width <= _FEW_QUERY_CELLS else 1,
    )
    keys = np.empty(len(rows))

    def split(first: int, last: int) -> None:
        scratch = np.empty(width)
        loops.split_nodes(numbers, codes, points.mismatch, tree, first, last, keys, scratch)

    def fill(first: int, last: int) -> None:
        values = aligned_floats(frame.width, LANES)
        values[:] = 0
        loops.fill_nodes(numbers, codes, tree, first, last, np.empty(LANES, np.intp), values)

    def finish(start: int, stop: int) -> None:
        for root in roots[start:stop]:
            end = root + 2 * tree.n_leaves[root] - 1
            split(root, end)
            fill(root, end)

    top: list[int] = []
    roots = [0]
    while len(top) < _NODES_SPLIT_IN_TURN - 1 and tree.n_leaves[roots[0]] > LANES:
        node = roots.pop(0)
        split(node, node + 1)
        top.append(node)
        roots += tree.children[node].tolist()
    run_in_chunks(finish, len(roots), len(rows) * (width + 200) / len(roots), n_jobs)
    for node in reversed(top):
        fill(node, node + 1)
    return tree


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
