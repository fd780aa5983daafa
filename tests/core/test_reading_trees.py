import numpy as np
import pytest

from steelyard._core.kernels import forest


@pytest.mark.parametrize("n_classes", [2, 4])
def test_every_way_of_reading_trees_gives_the_same_digits(n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 5)).round(1).astype(np.float32)
    codes, growth = rng.integers(n_classes, size=900), forest.Growth(2, 3)
    trees = forest.grow_forest(X, codes, n_classes, None, list(range(21)), 1, growth)
    nodes, roots = forest.pack_nodes(trees)
    together = forest.sum_packed_values(nodes, roots, X, 1)
    singly = [forest.sum_packed_values(nodes, roots, row[None], 1)[0] for row in X[:50]]
    assert np.array_equal(together[:50], singly)
    assert np.array_equal(together, forest._sum_without_numba(nodes, roots, X))
