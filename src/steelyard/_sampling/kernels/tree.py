"""A k-d tree whose leaves are blocks of rounded rows, laid out for vector instructions."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices, Mask, row_dtype
from steelyard._core.points import Points
from steelyard._core.threads import read_only, run_in_chunks, threads_for
from steelyard._sampling.kernels.frame import LANES, Frame, aligned_floats, frame_of

_SAMPLE = 2048  # Rows that are checked for copies...
_COSTLY_TO_HASH = 128  # ...or an eighth as many, from this many columns.
# In many dimensions boxes rule out little, so for few queries a fine tree does not repay its cost.
_WIDE, _FEW_QUERIES, _FEW_QUERY_CELLS = 24, 500, 100_000
_NARROW, _QUERIES_PER_CELL = 16, 16  # In few dimensions, a query visits only a few cells.

Span: TypeAlias = tuple[int, int]  # A range of nodes.


class Splits(NamedTuple):
    """Nodes are in preorder: the left child follows its parent, and leaves split evenly."""

    rows: Indices  # The rows held, leaf by leaf.
    first_leaf: Indices
    n_leaves: Indices
    children: Indices  # (node, left or right). A leaf is its own child.
    column: Indices
    value: Floats


class Tree(NamedTuple):
    splits: Splits
    frame: Frame
    leaves: Floats  # (leaf, cell, lane)
    squares: Floats  # (leaf, lane): a row's squared length in the frame.
    boxes: Floats  # (node, low or high, feature)
    present: Indices  # For each leaf, a bit for each lane whose row may be found.


def lane_bits(flags: Mask) -> Indices:
    """`Tree.present`, from a flag for each row that is held."""
    packed = np.packbits(flags, bitorder="little").tobytes()
    return np.frombuffer(packed + bytes(-len(packed) % 8), "<i8")


def build_tree(points: Points, rows: Indices, n_queries: int, n_jobs: int | None) -> Tree:
    """Index `rows`, which ascend."""
    from steelyard._sampling.kernels.tree_loops import fill_nodes

    numbers, codes = read_only(points.numbers), read_only(points.codes)
    rows = rows.astype(row_dtype(len(numbers)))
    splits, top, subtrees = _split(numbers, codes, points.mismatch, rows, n_queries, n_jobs)
    frame = frame_of(points, rows, n_queries)
    leaves = aligned_floats(splits.n_leaves[0], frame.n_cells, LANES)
    boxes = np.empty((len(splits.value), 2, frame.width), np.float32)
    squares = aligned_floats(len(leaves), LANES)
    tree = Tree(splits, frame, leaves, squares, boxes, lane_bits(np.ones(len(rows), dtype=bool)))

    def fill(spans: list[Span]) -> None:
        held, values = np.empty(LANES, np.intp), aligned_floats(frame.width, LANES)
        values[:] = 0
        for first, last in spans:
            fill_nodes(numbers, codes, tree, first, last, held, values)

    cost = len(rows) * (8 * frame.width + 100) / len(subtrees)
    run_in_chunks(lambda start, stop: fill(subtrees[start:stop]), len(subtrees), cost, n_jobs)
    if top:
        fill(top[::-1])
    return tree


def _split(
    numbers: Array, codes: Array, mismatch: float, rows: Indices, n_queries: int, n_jobs: int | None
) -> tuple[Splits, list[Span], list[Span]]:
    """Reorder `rows` into leaves. Also give the top nodes, and the subtrees under them."""
    from steelyard._sampling.kernels.tree_loops import split_nodes

    n_leaves, width = -(-len(rows) // LANES), numbers.shape[1] + codes.shape[1]
    n_nodes = 2 * n_leaves - 1
    splits = Splits(
        rows,
        np.zeros(n_nodes, np.intp),
        np.full(n_nodes, n_leaves),
        np.empty((n_nodes, 2), np.intp),
        np.zeros(n_nodes, np.intp),
        np.zeros(n_nodes),
    )
    coarseness = _coarseness(n_leaves, width, n_queries)
    keys = np.empty_like(rows)

    def split(spans: list[Span], cost: float) -> None:
        def split_some(start: int, stop: int) -> None:
            sums = np.empty(width)
            for first, last in spans[start:stop]:
                split_nodes(numbers, codes, mismatch, splits, first, last, coarseness, keys, sums)

        run_in_chunks(split_some, len(spans), cost / len(spans), n_jobs)

    # The top is split level by level, until there are subtrees enough for the threads to share.
    top: list[Span] = []
    roots, cost = [0], len(rows) * (width + 200)
    n_threads = threads_for(cost, n_jobs)
    n_subtrees = n_threads if n_threads.bit_count() == 1 else 2 * n_threads
    while len(roots) < n_subtrees and splits.n_leaves[roots].min() > 1:
        top += (level := [(root, root + 1) for root in roots])
        split(level, 40 * len(rows))
        roots = splits.children[roots].ravel().tolist()
    subtrees = [(root, root + 2 * int(splits.n_leaves[root]) - 1) for root in roots]
    split(subtrees, cost)
    return splits, top, subtrees


def _coarseness(n_leaves: int, width: int, n_queries: int) -> int:
    """The most leaves of a node whose rows are not worth sorting for so few queries."""
    if width < _NARROW:
        return n_leaves * _QUERIES_PER_CELL // max(1, n_queries)
    few_queries = n_queries <= _FEW_QUERIES or n_queries * width <= _FEW_QUERY_CELLS
    return n_leaves // 6 if width >= _WIDE and few_queries else 1


def stand_ins_of(points: Points, rows: Indices, copies: int, n_jobs: int | None) -> Indices | None:
    """For each of `rows`, itself, or past the first `copies` of a row, the last of those.

    Ties go to the lowest row, so later copies are never found, but each would be measured. None
    if copies are too rare to matter.
    """
    from steelyard._sampling.kernels.tree_loops import digest_rows, find_stand_ins

    numbers, codes = read_only(points.numbers), read_only(points.codes)
    dtype = row_dtype(len(numbers))

    def search(rows: Indices, copies: int) -> Indices:
        rows, digests = rows.astype(dtype), np.empty(len(rows), np.uint32)
        stand_ins, cost = np.empty_like(rows), 100 + 8 * (numbers.shape[1] + codes.shape[1])
        run_in_chunks(partial(digest_rows, numbers, codes, rows, digests), len(rows), cost, n_jobs)
        n_parts = threads_for(len(rows) * cost, n_jobs)
        match = partial(find_stand_ins, numbers, codes, rows, digests, copies, stand_ins, n_parts)
        run_in_chunks(match, n_parts, len(rows) * cost / n_parts, n_jobs)
        return stand_ins

    size = _SAMPLE if numbers.shape[1] < _COSTLY_TO_HASH else _SAMPLE // 8
    sample = rows[:: len(rows) // size + 1]
    if len(rows) <= _SAMPLE or (search(sample, 1) == sample).all():
        return None
    return search(rows, copies)
