"""Reads trees for many rows at once, with each set of rows as a bitmap.

As in QuickScorer (Lucchese et al., 2015), each feature is compared once with its sorted thresholds.
Here a bit stands for a row, not for a leaf, so trees may be of any depth: one AND takes a block of
512 rows through a split. Values are added in the order of the trees, as a walk adds them, and so
the sums are the same to the last digit.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.threads import read_only, run_in_chunks

if TYPE_CHECKING:
    from steelyard._core.kernels.forest import Nodes

BLOCK_ROWS, WORDS = 512, 8  # Of a bitmap.
_SIGN = np.uint32(2**31)


class Cuts(NamedTuple):
    """Each tested feature's distinct thresholds in rising order, after a place for lower values."""

    features: Indices
    starts: Indices  # Of each feature's places, and then the end of the last.
    thresholds: Floats


class Splits(NamedTuple):
    """Trees as lists of steps. All rows start in leaf 0, and step k moves some on to leaf k.

    A tree's step 0 is never taken, so it has as many steps as leaves.
    """

    starts: Indices  # Of each tree's steps, and then the end of the last.
    source: Indices  # The leaf that a step takes rows from.
    cut: Indices  # It takes those above the threshold at this place among the `Cuts`.
    value: Floats  # (class, step): the value of the leaf that has the step's number.


class BitmapForest(NamedTuple):
    cuts: Cuts
    splits: Splits

    @classmethod
    def of(cls, nodes: Nodes, roots: Indices) -> BitmapForest:
        feature, threshold, left, value = nodes
        tree, levels, level = np.empty(len(left), np.intp), [], roots
        tree[level] = np.arange(len(roots))
        while len(level):
            levels.append(inner := level[feature[level] >= 0])
            level = _children(left, inner)
            tree[level] = tree[inner].repeat(2)
        # A tree's steps go level by level, so that few must wait for the one before.
        inner = np.concatenate(levels)
        inner = inner[tree[inner].astype(np.min_scalar_type(len(roots))).argsort(kind="stable")]
        starts = np.append(0, np.cumsum(np.bincount(tree[inner], minlength=len(roots)) + 1))
        steps = np.arange(len(inner)) + tree[inner] + 1
        # A right child holds the rows that its parent's step moved, and a left one those it left.
        holder = np.empty(len(left), np.intp)
        holder[roots], holder[left[inner] + 1] = starts[:-1], steps
        for parents in levels:
            holder[left[parents]] = holder[parents]
        source, cut = np.zeros((2, starts[-1]), np.uint32)
        source[steps] = holder[inner] - starts[tree[inner]]
        cuts, cut[steps] = _sorted_cuts(feature[inner], threshold[inner])
        leaves = np.flatnonzero(feature < 0)
        values = np.empty((value.shape[1], starts[-1]))
        values[:, holder[leaves]] = value[leaves].T
        return cls(cuts, Splits(starts, source, cut, values))

    def sums(self, X: Floats, n_jobs: int | None) -> Floats:
        """Return each row's leaf values, summed over the trees."""
        from steelyard._core.kernels.forest_bitmap_loops import add_leaf_values

        cuts, splits = self
        columns, sums = read_only(np.ascontiguousarray(X.T)), np.zeros((len(splits.value), len(X)))
        n_above = 1 + np.minimum(np.diff(cuts.starts), BLOCK_ROWS)

        def read(start: int, stop: int) -> None:
            above, leaves = _bitmaps(n_above.sum()), _bitmaps(np.diff(splits.starts).max())
            ranks, places = np.empty(cuts.starts[-1], np.uint32), np.empty(BLOCK_ROWS, np.uint32)
            room = above, leaves, ranks, places, np.empty(BLOCK_ROWS, np.float32)
            add_leaf_values(columns, start, stop, *cuts, *splits, *room, sums)

        run_in_chunks(read, len(X), 10 * len(splits.starts), n_jobs, BLOCK_ROWS)
        return np.ascontiguousarray(sums.T)


def _children(left: Indices, parents: Indices) -> Indices:
    children = left[parents].astype(np.intp).repeat(2)
    children[1::2] += 1
    return children


def _sorted_cuts(feature: Indices, threshold: Floats) -> tuple[Cuts, Indices]:
    """Return the distinct cuts of float32 thresholds, and the place of each among them."""
    features, bits = np.flatnonzero(np.bincount(feature)), threshold.view(np.uint32)
    # With its sign flipped, and all bits if it is negative, a float sorts as an integer above 0.
    keys = feature.astype(np.int64) << 32 | np.where(bits & _SIGN, ~bits, bits ^ _SIGN)
    keys, places = np.unique(np.append(keys, features << 32), return_inverse=True)
    thresholds = np.zeros(len(keys), np.float32)
    thresholds[places[: len(feature)]] = threshold
    starts = np.append(places[len(feature) :], len(keys))
    return Cuts(features, starts, thresholds), places[: len(feature)]


def _bitmaps(count: int) -> Array:
    """Return room for bitmaps, end to end, each of which fills one cache line."""
    room = np.empty((count + 1) * WORDS, np.uint64)
    return room[-room.ctypes.data // 8 % WORDS :]
