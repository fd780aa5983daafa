"""Forests, rotation trees and boosted trees, fitted and then packed as arrays.

They rotate the table anew for each tree. Here a few rotations stand side by side, with the columns
themselves, and every tree draws from them all.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask, row_blocks
from steelyard._core.kernels.forest import Growth, Nodes, grow_forest
from steelyard._model.arrays import Basis, Trees
from steelyard._sampling.seeding import MAX_SEED
from steelyard._training.learners.scaling import (
    for_all_columns,
    informative_columns,
    learn_scaling,
    sample_of,
    scaled_columns,
)
from steelyard._training.learners.training_rows import TrainingRows

MIN_LEAF = 3
_MANY_RARE = 2000
_LINES = (
    *("split_feature", "threshold", "left_child", "right_child"),
    *("leaf_value", "internal_count", "leaf_count"),
)

_GROUP, _ROWS_FOR_AXES = 4, 200
_MOST_ROTATIONS, _MOST_COLUMNS, _MOST_CELLS = 6, 200, 20_000_000
_CELLS_TRIED = 200_000  # How many cells a tree's root may try.


def grow_trees(
    rows: TrainingRows,
    n_trees: int,
    rng: np.random.RandomState,
    *,
    random_cuts: bool = False,
    sizes: Indices | None = None,
    n_tried: int | None = None,
) -> list[Nodes]:
    """Grow a forest. With `sizes`, every tree draws that many rows of each class."""
    width = rows.X.shape[1]
    if n_tried is None:
        n_tried = max(
            math.isqrt(width), math.ceil(width / 3) if random_cuts and width <= 300 else 1
        )
    least = MIN_LEAF if rows.n_rare < _MANY_RARE else 5
    if random_cuts:
        # Leaves stay tiny, since no other model notices a near copy of a rare row.
        least = min(1 + rows.n_rare // _MANY_RARE, 5)
    seeds = rng.randint(MAX_SEED, size=n_trees).tolist()
    draw = None if sizes is None else _balanced_draw(rows, sizes)
    if draw is None and random_cuts and rows.weights is None:
        draw = _every_row(len(rows.codes))  # Random cuts need no bootstrap.
    growth = Growth(n_tried, least, random_cuts)
    X = np.asfortranarray(rows.X)
    return grow_forest(X, rows.codes, rows.n_classes, rows.weights, seeds, 1, growth, draw)


def _every_row(n_rows: int) -> Callable[[int], Indices]:
    return lambda seed: np.ones(n_rows, np.intp)


def _balanced_draw(rows: TrainingRows, sizes: Indices) -> Callable[[int], Indices]:
    pools = [np.flatnonzero(rows.codes == code) for code in range(rows.n_classes)]
    w = rows.weights
    chances = [None if w is None else w[pool] / w[pool].sum() for pool in pools]

    def draw(seed: int) -> Indices:
        rng = np.random.default_rng(seed)
        drawn = [
            rng.choice(pool, size, p=p) for pool, size, p in zip(pools, sizes, chances, strict=True)
        ]
        return np.bincount(np.concatenate(drawn), minlength=len(rows.codes))

    return draw


def boost(
    rows: TrainingRows, rng: np.random.RandomState, *, deep: bool, effort: float = 1.0
) -> Trees:
    """Fit LightGBM in many small steps, with trees sized by the number of rare rows.

    That suits noisy labels. `deep` is for clean ones: large trees, whose leaves are hardly shrunk.
    """
    import lightgbm

    n_classes, plenty = rows.n_classes, rows.n_rare >= _MANY_RARE // 2
    rounds = max(10, int(effort * (120 if deep else 250) / max(1, n_classes / 3)))
    options: dict[str, Any] = {
        "objective": "binary" if n_classes == 2 else "multiclass",
        "num_class": 1 if n_classes == 2 else n_classes,
        "learning_rate": min(0.2, (12.0 if plenty else 7.0) / rounds),
        "num_leaves": int(np.clip(np.sqrt(rows.n_rare), 6, 31)),
        "min_data_in_leaf": int(np.clip(len(rows.codes) // 50, MIN_LEAF, 20)),
        # A leaf of rare rows has almost no curvature, so its plain Newton step would be huge.
        "lambda_l2": 1.0,
        "max_delta_step": 4.0,
        "feature_fraction": 0.5 if rows.X.shape[1] > 12 else 0.75,
        "bagging_fraction": 0.8 if len(rows.codes) >= 50 else 1.0,
        "bagging_freq": 1,
        "use_missing": False,
        "feature_pre_filter": False,
        "force_row_wise": True,
        "deterministic": True,
        "num_threads": 1,
        "verbosity": -1,
        "seed": rng.randint(MAX_SEED),
    }
    if deep:
        options |= {
            "learning_rate": min(0.2, 12.0 / rounds),
            "num_leaves": 63 if plenty else 31,
            "min_data_in_leaf": 20 if plenty else 4,
            "lambda_l2": 1e-3,
            "max_delta_step": 3.0,
            "feature_fraction": 1.0,
            "bagging_fraction": 1.0,
            "extra_trees": not plenty,  # Random cuts keep it from memorising a few rare rows.
        }
    data = lightgbm.Dataset(rows.X, rows.codes, weight=rows.unit_weights, params=options)
    return from_lightgbm(lightgbm.train(options, data, rounds).model_to_string(), n_classes)


def from_lightgbm(text: str, n_classes: int, least_leaf: int = MIN_LEAF) -> Trees:
    """Read LightGBM's text model, whose trees take turns among many classes.

    LightGBM only estimates the size of a leaf while it grows, so some are too small.
    """
    trees = []
    for number, block in enumerate(text.partition("end of trees")[0].split("\nTree=")[1:]):
        lines = dict(line.split("=", 1) for line in block.splitlines() if "=" in line)
        feature, threshold, left, right, leaves, *sizes = (
            np.array(lines.get(name, "").split(), dtype=np.float64) for name in _LINES
        )
        children = np.column_stack([left, right]).astype(np.intp)
        # LightGBM numbers leaf j as ~j, which counts from the end.
        small = np.concatenate([sizes[0], sizes[1][::-1]])[children] < least_leaf
        kept, held = _without_small_leaves(children, small)
        feature, threshold = feature[kept], threshold[kept]
        split = np.where(held >= 0, held, -1)
        value = np.zeros((len(held), n_classes))
        value[held < 0, 1 if n_classes == 2 else number % n_classes] = leaves[~held[held < 0]]
        features = np.append(feature, -1).astype(np.int32)
        trees.append(Nodes(features[split], np.append(threshold, 0)[split], 2 * split + 1, value))
    return Trees.pack(trees, "logits")


def _without_small_leaves(children: Indices, small: Mask) -> tuple[Mask, Indices]:
    """Prune each split that has a small side, and put its other side in its place.

    Returns the splits that stay, and what each node holds: a split's new number, or a leaf's. The
    children of split i are the nodes 2i + 1 and 2i + 2.
    """
    kept = ~(small[:, 0] | small[:, 1])
    held = np.append(0 if len(children) else -1, children[kept])
    for split in np.flatnonzero(~kept):  # Parents come before their children.
        held[held == split] = children[split, int(small[split, 0])]
    held[held >= 0] = np.cumsum(kept)[held[held >= 0]] - 1
    return kept, held


def rotate(rows: TrainingRows, rng: np.random.RandomState) -> tuple[Basis, TrainingRows, int]:
    """Return random rotations, the rotated rows, and how many features a node should try."""
    basis, (n_rows, width) = learn_scaling(sample_of(rows)), rows.X.shape
    columns = informative_columns(basis, rows, _MOST_COLUMNS, rng)
    plain = scaled_columns(basis, rows.X, columns)
    room = min(2 * _MOST_COLUMNS, _MOST_CELLS // n_rows) // len(columns)
    common = rows.codes == rows.counts.argmax()
    rare = plain if common.all() else plain[~common]
    turns = [_rotation(plain, rare, rng) for _ in range(np.clip(room, 1, _MOST_ROTATIONS))]
    directions = for_all_columns(np.hstack([np.eye(len(columns)), *turns]), columns, width)
    basis = replace(
        basis, shape="line", directions=directions, phases=np.zeros(directions.shape[1], np.float32)
    )
    turned = np.empty((n_rows, directions.shape[1]), np.float32, order="F")
    for block in row_blocks(n_rows, width + directions.shape[1]):
        turned[block] = basis.coordinates(rows.X[block])
    n_tried = max(math.isqrt(len(columns)) + 1, min(len(columns) // 2, _CELLS_TRIED // n_rows))
    return basis, replace(rows, X=turned), n_tried


def _rotation(plain: Floats, rare: Floats, rng: np.random.RandomState) -> Floats:
    """Rotate random groups of columns to the principal axes of some rows, often rare ones."""
    width = plain.shape[1]
    turn, order = np.zeros((width, width)), rng.permutation(width)
    for first in range(0, width, _GROUP):
        group, pool = order[first : first + _GROUP], rare if rng.uniform() < 1 / 3 else plain
        some = pool[rng.randint(len(pool), size=min(_ROWS_FOR_AXES, len(pool)))][:, group]
        some = some - some.mean(axis=0, dtype=np.float64)
        turn[np.ix_(group, group)] = np.linalg.eigh(some.T @ some)[1]
    return turn
