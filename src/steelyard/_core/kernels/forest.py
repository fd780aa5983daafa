"""Breiman's (2001) trees as plain arrays: bootstrap rows, random features, Gini, full depth."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from functools import cache, cached_property, partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.kernels.forest_bitmaps import BLOCK_ROWS, BitmapForest
from steelyard._core.threads import read_only, run_in_chunks

MAX_BINS = 4096  # 64 words of 64 bits. Cuts are exact in a column with no more distinct values.
_WALKS_TO_START_NUMBA, _WALKS_FOR_A_CALL = 6_000_000, 5_000
_WALKS_TO_LOAD_BITMAPS, _ROWS_TO_PREPARE_BITMAPS = 4_000_000, 1_000
# What bitmaps cost, in walks: each tree and node once a block, and each feature once a row.
_TREE_COST, _NODE_COST, _FEATURE_COST = 24, 1 / 24, 1 / 8
_BLOCK_WALKS, _MIN_MOVING_SHARE = 2**14, 0.6


class Nodes(NamedTuple):
    """A row goes to `left`, or to `left + 1` if its `feature` is above `threshold`."""

    feature: Indices  # -1 in a leaf.
    threshold: Floats
    left: Indices
    value: Floats  # (node, class)


class Sample(NamedTuple):
    rows: Indices  # Those that were drawn.
    codes: Indices  # Of every row of the table.
    weights: Indices  # How often each row of the table was drawn.


class Growth(NamedTuple):
    n_tried: int  # Features for each node.
    least_leaf: int = 1  # In distinct rows.
    random_cuts: bool = False  # One cut at random for each feature (Geurts et al., 2006).


class Workspace(NamedTuple):
    counts: Indices
    sizes: Indices
    occupied: Indices
    totals: Floats
    features: Indices
    stack: Indices
    row_tallies: Indices
    bin_tallies: Indices


def bootstrap_counts(n_rows: int, weights: Floats | None, seed: int) -> Indices:
    """How often a tree draws each row. Weights set the chances, as in scikit-learn's forests."""
    rng = np.random.default_rng(seed)
    if weights is None:
        return np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows)
    return rng.multinomial(n_rows, weights / weights.sum())


def grow_forest(
    X: Floats,
    codes: Indices,
    n_classes: int,
    weights: Floats | None,
    seeds: list[int],
    n_jobs: int | None,
    growth: Growth | None = None,
    draw: Callable[[int], Indices] | None = None,
) -> list[Nodes]:
    """One tree for each seed, on a float32 matrix without missing values.

    `draw(seed)` says how often a tree takes each row; by default that is a bootstrap.
    """
    from steelyard._core.kernels.forest_loops import grow_tree

    (n_rows, width), (bins, edges) = X.shape, _ranked(X)
    trees: dict[int, Nodes] = {}
    small_codes = codes.astype(np.uint16)
    growth = growth or Growth(math.isqrt(width))
    draw = draw or partial(bootstrap_counts, n_rows, weights)

    def grow(start: int, stop: int) -> None:
        size = 2 * n_rows
        room = Nodes(
            np.empty(size, np.int32),
            np.empty(size),
            np.empty(size, np.int32),
            np.empty((size, n_classes), np.float32),
        )
        counts, occupied = np.zeros((MAX_BINS, n_classes), np.int32), np.zeros(64, np.int64)
        stack, sizes = np.empty((n_rows + 1, 4), np.intp), np.zeros(MAX_BINS, np.int32)
        tallies = np.empty(n_rows, np.int64), np.zeros(MAX_BINS, np.int64)
        for position in range(start, stop):
            drawn = draw(seeds[position])
            rows = np.flatnonzero(drawn > 0)  # A mask is searched several times faster.
            sample = Sample(rows.astype(np.uint32), small_codes, drawn.astype(np.int32))
            work = Workspace(
                counts, sizes, occupied, np.empty((2, n_classes)), np.arange(width), stack, *tallies
            )
            used = grow_tree(bins, edges, sample, growth, seeds[position], work, room)
            grown: list[Array] = [array[:used].copy() for array in room]
            trees[position] = Nodes(*grown)

    run_in_chunks(grow, len(seeds), 100 * n_rows * math.isqrt(width), n_jobs)
    return [trees[position] for position in range(len(seeds))]


def pack_nodes(trees: list[Nodes]) -> tuple[Nodes, Array]:
    """The trees end to end, as a `TreeReader` takes them, and the position of each root."""
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
    feature, exact, left, value = map(np.concatenate, zip(*trees, strict=True))
    leaf = feature < 0
    left = np.where(leaf, np.arange(len(left)), left + np.repeat(roots, sizes))
    # Rounded down, it splits float32 values exactly as before.
    threshold = exact.clip(-1e38, 1e38).astype(np.float32)
    threshold = np.where(threshold > exact, np.nextafter(threshold, -np.inf), threshold)
    value = value * leaf[:, None]
    return Nodes(feature.astype(np.int32), threshold, left.astype(np.int32), value), roots


class TreeReader:
    """Sums each row's leaf values over trees that lie end to end. A leaf is its own `left`.

    It takes whichever way is quickest for the rows, and all ways give the same digits.
    """

    def __init__(self, nodes: Nodes, roots: Indices) -> None:
        self._nodes, self._roots = Nodes(*map(read_only, nodes)), read_only(roots)
        self._rows_seen = 0

    def sums(self, X: Floats, n_jobs: int | None) -> Floats:
        nodes, roots = self._nodes, self._roots
        if _BEFORE_NUMBA.will_do(len(X) * len(roots)):
            return _sum_without_numba(nodes, roots, X)
        loops = compiled_loops()
        if len(X) > _TREE_COST and self._suit_bitmaps(min(len(X), BLOCK_ROWS)):
            self._rows_seen += len(X)
            is_early = _BEFORE_BITMAPS.will_do(len(X) * len(roots))
            if self._rows_seen >= _ROWS_TO_PREPARE_BITMAPS and not is_early:
                return self._bitmaps.sums(X, n_jobs)
        X, sums = read_only(np.ascontiguousarray(X)), np.zeros((len(X), nodes.value.shape[1]))

        def read(start: int, stop: int) -> None:
            loops.add_packed_values(X[start:stop], *nodes, roots, sums[start:stop])

        run_in_chunks(read, len(X), 100 * len(roots), n_jobs)
        return sums

    def _suit_bitmaps(self, n_rows: int) -> bool:
        """Whether bitmaps beat walks on a block: not with huge trees, or few on many features."""
        n_trees, n_nodes = len(self._roots), len(self._nodes.left)
        cost = _TREE_COST * n_trees + _NODE_COST * n_nodes + _FEATURE_COST * self._n_tested * n_rows
        return cost < n_rows * n_trees

    @cached_property
    def _n_tested(self) -> int:
        return int(np.count_nonzero(np.bincount(self._nodes.feature + 1)[1:]))

    @cached_property
    def _bitmaps(self) -> BitmapForest:
        return BitmapForest.of(self._nodes, self._roots)


def sum_packed_values(nodes: Nodes, roots: Indices, X: Floats, n_jobs: int | None) -> Floats:
    return TreeReader(nodes, roots).sums(X, n_jobs)


@cache
def compiled_loops() -> Any:
    return import_module("steelyard._core.kernels.forest_loops")


def load_bitmap_loop() -> None:
    """Compile or load the loop that reads many rows, by reading a tree of one leaf."""
    root, zero = np.zeros(1, np.int32), np.zeros((1, 1), np.float32)
    BitmapForest.of(Nodes(root - 1, zero[0], root, zero), root).sums(zero, 1)


class _SlowerWay:
    """Trees are read without a module of loops until that has taken about as long as loading it."""

    def __init__(self, module: str, n_walks: int) -> None:
        self._module, self._left = f"{__package__}.{module}", n_walks

    def will_do(self, n_walks: int) -> bool:
        """Count a call's walks, each of which is that of one row down one tree."""
        if self._module in sys.modules:
            return False
        self._left -= max(n_walks, _WALKS_FOR_A_CALL)
        return self._left > 0


_BEFORE_NUMBA = _SlowerWay("forest_loops", _WALKS_TO_START_NUMBA)
_BEFORE_BITMAPS = _SlowerWay("forest_bitmap_loops", _WALKS_TO_LOAD_BITMAPS)


def _sum_without_numba(nodes: Nodes, roots: Indices, X: Floats) -> Floats:
    """The same sums to the last digit. Walks go down a level at a time, a block of them at once."""
    feature, threshold, left, value = nodes
    cells, sums = X.ravel(), np.zeros((len(X), value.shape[1]))
    n_trees = max(1, _BLOCK_WALKS // len(X))
    for first in range(0, len(roots), n_trees):
        some = roots[first : first + n_trees]
        at = np.repeat(some.astype(np.intp), len(X))
        leaves, walks = at.copy(), np.arange(len(at))
        starts = np.tile(np.arange(len(X)) * X.shape[1], len(some))
        while len(at):
            tested = feature.take(at)
            inner = tested >= 0
            if np.count_nonzero(inner) < _MIN_MOVING_SHARE * len(at):
                leaves[walks], moving = at, np.flatnonzero(inner)
                at, walks, starts = at.take(moving), walks.take(moving), starts.take(moving)
                tested, inner = tested.take(moving), inner[moving]
            above = cells.take(starts + tested) > threshold.take(at)
            at = np.add(left.take(at), above & inner, dtype=np.intp)
        for values in value.take(leaves, axis=0).reshape(len(some), len(X), -1):
            sums += values
    return sums


def _ranked(X: Floats) -> tuple[Array, Floats]:
    """`bins[feature, row]`, and `edges[feature, bin]`: the least and greatest value in a bin.

    The edges of unused bins are infinite.
    """
    bins = np.empty(X.shape[::-1], np.uint16)
    edges = np.full((X.shape[1], min(len(X) + 2, MAX_BINS), 2), np.inf)
    for j, column in enumerate(X.T):
        low, high = column.min(), column.max()
        if np.count_nonzero(column == low) + np.count_nonzero(column == high) == len(column):
            bins[j], edges[j, :2] = column == high, [[low, low], [high, high]]
            continue
        values, rank = np.unique(column, return_inverse=True)
        n_bins = min(len(values), MAX_BINS)
        bins[j] = rank * n_bins // len(values)
        firsts = -(-np.arange(n_bins + 1) * len(values) // n_bins)
        edges[j, :n_bins] = np.column_stack([values[firsts[:-1]], values[firsts[1:] - 1]])
    return bins, edges
