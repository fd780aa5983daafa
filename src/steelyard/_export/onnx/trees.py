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
    # A tree of one leaf needs a split, both of whose sides lead to it.
    is_split = ~is_leaf
    is_split[trees.roots] = True
    splits, split_number = np.flatnonzero(is_split), np.cumsum(is_split) - 1
    number = np.where(is_leaf, np.cumsum(is_leaf) - 1, split_number)
    left = trees.left[splits]
    right = left + ~is_leaf[splits]
    return X.apply(
        "TreeEnsemble",
        n_targets=n_targets,
        aggregate_function=_SUM,
        tree_roots=split_number[trees.roots].tolist(),
        nodes_featureids=trees.feature[splits].clip(0).tolist(),
        nodes_modes=np.full(len(splits), _BRANCH_LEQ, np.uint8),
        nodes_splits=trees.threshold[splits].astype(np.float64),
        nodes_truenodeids=number[left].tolist(),
        nodes_trueleafs=is_leaf[left].astype(int).tolist(),
        nodes_falsenodeids=number[right].tolist(),
        nodes_falseleafs=is_leaf[right].astype(int).tolist(),
        leaf_targetids=targets.tolist(),
        leaf_weights=weights,
    )
