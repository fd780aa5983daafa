"""Trees as the `TreeEnsemble` operator, which alone of ONNX's tree operators gives doubles."""

from __future__ import annotations

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._export.onnx.graph import Tensor, side_by_side
from steelyard._models.arrays import Trees

_BRANCH_LEQ, _SUM = 0, 1


def leaf_sums(trees: Trees, X: Tensor) -> Tensor:
    """Each column of the leaves' values, summed over the trees."""
    leaves = np.flatnonzero(trees.feature < 0)
    values = trees.value[leaves].astype(np.float64)
    if (np.count_nonzero(values, axis=1) <= 1).all():  # The operator's leaves hold one number.
        classes = np.abs(values).argmax(axis=1)
        return _ensemble(trees, X, classes, values.sum(axis=1), values.shape[1])
    # Each tree says which values its leaf holds, and those are looked up.
    distinct, kinds = np.unique(trees.value[leaves], axis=0, return_inverse=True)
    tree_of = np.searchsorted(trees.roots, leaves, side="right") - 1
    reached = _ensemble(trees, X, tree_of, kinds.ravel().astype(float), len(trees.roots))
    reached = reached.cast(np.int64)
    return side_by_side([reached.take_from(column).reduce("Sum") for column in distinct.T])


def _ensemble(trees: Trees, X: Tensor, targets: Indices, weights: Floats, n_targets: int) -> Tensor:
    """Each leaf, in order, adds its weight to its target. Splits and leaves are numbered apart."""
    is_leaf = trees.feature < 0
    is_split = ~is_leaf
    is_split[trees.roots] = True  # A tree of one leaf needs a split, whose sides both lead to it.
    splits, split_number = np.flatnonzero(is_split), np.cumsum(is_split) - 1
    sides = np.array([trees.left[splits], trees.left[splits] + ~is_leaf[splits]])
    numbers, ends = np.where(is_leaf, np.cumsum(is_leaf) - 1, split_number)[sides], is_leaf[sides]
    # onnxruntime 1.22 and 1.23 misread a root whose sides have the same number, even if only one is
    # a leaf. Such a leaf gets a copy, with a number beyond all others.
    twins = np.flatnonzero(numbers[0] == numbers[1])
    copied = numbers[0, twins]
    numbers[ends[:, twins].argmax(axis=0), twins] = len(weights) + np.arange(len(twins))
    return X.apply(
        "TreeEnsemble",
        n_targets=n_targets,
        aggregate_function=_SUM,
        tree_roots=split_number[trees.roots].tolist(),
        nodes_featureids=trees.feature[splits].clip(0).tolist(),
        nodes_modes=np.full(len(splits), _BRANCH_LEQ, np.uint8),
        nodes_splits=trees.threshold[splits].astype(np.float64),
        nodes_truenodeids=numbers[0].tolist(),
        nodes_trueleafs=ends[0].astype(int).tolist(),
        nodes_falsenodeids=numbers[1].tolist(),
        nodes_falseleafs=ends[1].astype(int).tolist(),
        leaf_targetids=np.append(targets, targets[copied]).tolist(),
        leaf_weights=np.append(weights, weights[copied]),
    )
