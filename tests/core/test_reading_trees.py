import pickle

import numpy as np
import pytest

from steelyard._core.kernels import forest
from steelyard._core.kernels.forest_bitmaps import BitmapForest
from steelyard._model.arrays import Trees

EXTREMES = [0.0, -0.0, 1e-45, -1e-45, 1e38, -1e38, np.inf, -np.inf]


def random_tree(rng, n_leaves, cuts, n_classes, *, chain=False):
    """Split random leaves, or always the newest, on any of five features but the third."""
    size, leaves = 2 * n_leaves - 1, [0]
    feature, left = np.full(size, -1), np.zeros(size, int)
    for child in range(1, size, 2):
        node = leaves.pop(-1 if chain else rng.integers(len(leaves)))
        feature[node], left[node] = rng.choice([0, 1, 3, 4]), child
        leaves += [child, child + 1]
    value = rng.normal(size=(size, n_classes)).astype(np.float32)
    return forest.Nodes(feature, rng.choice(cuts, size).astype(float), left, value)


def walked(nodes, roots, X):
    feature, threshold, left = (array.tolist() for array in nodes[:3])
    sums = np.zeros((len(X), nodes.value.shape[1]))
    for row, total in zip(X.tolist(), sums, strict=True):
        for node in roots.tolist():
            while feature[node] >= 0:
                node = left[node] + (row[feature[node]] > threshold[node])
            total += nodes.value[node]
    return sums


@pytest.mark.parametrize(
    ("n_rows", "n_cuts", "n_classes"), [(1, 3, 1), (511, 0, 1), (512, 40, 3), (2100, 5000, 1)]
)
def test_every_way_of_reading_trees_gives_the_digits_of_a_plain_walk(n_rows, n_cuts, n_classes):
    rng = np.random.default_rng(n_rows)
    cuts = np.append(rng.normal(size=n_cuts), EXTREMES).astype(np.float32)
    trees = [random_tree(rng, n, cuts, n_classes) for n in (1, 2, 3, 4, 5, 1, 64, 65, 257, 3000)]
    trees.append(random_tree(rng, 300, cuts, n_classes, chain=True))
    nodes, roots = forest.pack_nodes(trees)
    X = rng.choice(np.append(cuts, np.float32([np.nan, 0.5, -0.5])), (n_rows, 5))
    expected, by_walks = walked(nodes, roots, X), np.zeros((n_rows, n_classes))
    arrays = map(forest.read_only, (X, *nodes, roots))
    forest.compiled_loops().add_packed_values(*arrays, by_walks)
    assert np.array_equal(by_walks, expected)
    assert np.array_equal(forest._sum_without_numba(nodes, roots, X), expected)
    for rows in (X, np.asfortranarray(X)):
        assert np.array_equal(BitmapForest.of(nodes, roots).sums(rows, 1), expected)


def test_a_row_scores_alike_in_any_batch_and_bitmaps_stay_out_of_pickles():
    forest.compiled_loops()
    forest.load_bitmap_loop()
    rng = np.random.default_rng(0)
    grown = [random_tree(rng, 30, rng.normal(size=50), 2) for _ in range(100)]
    trees, X = Trees.pack(grown, "logits"), rng.normal(size=(5000, 5)).astype(np.float32)
    before, alone = pickle.dumps(trees), [trees.outputs(row[None], 1)[0] for row in X[-40:]]
    assert "_bitmaps" not in vars(trees._reader)
    together = trees.outputs(X, 2)
    assert "_bitmaps" in vars(trees._reader)
    assert np.array_equal(together[-40:], alone)
    assert np.array_equal(together[700:800], trees.outputs(X[700:800], 1))
    assert len(pickle.dumps(trees)) == len(before)
