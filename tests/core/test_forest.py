import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from steelyard._core.kernels.forest import Growth, bootstrap_counts, grow_forest
from steelyard._model.arrays import Trees
from tests.tables import blobs


def forest_shares(X, y, seeds, fresh):
    trees = grow_forest(np.asfortranarray(X, np.float32), y, y.max() + 1, None, seeds, 1)
    return Trees.pack(trees, "shares").outputs(np.float32(fresh), 1)


@pytest.mark.parametrize("sizes", [(200, 60), (150, 60, 40)])
def test_with_one_column_a_tree_is_scikit_learns_on_the_same_bootstrap(sizes):
    X, y = blobs(sizes)
    X = X[:, :1].round(1)
    drawn = bootstrap_counts(len(y), None, 7)
    fresh = np.linspace(-4, 4, 777)[:, None] + 1e-4
    want = DecisionTreeClassifier().fit(X, y, drawn).predict_proba(fresh)
    assert_allclose(forest_shares(X, y, [7], fresh), want, atol=1e-6)


@pytest.mark.parametrize("sizes", [(400, 60), (300, 100, 40)])
def test_the_forest_is_as_close_to_scikit_learns_as_that_is_to_itself(sizes):
    X, y = blobs(sizes)
    X = np.column_stack([X, X[:, 0] > 1, X[:, 1] > 0, np.zeros((len(y), 3))])
    ours = forest_shares(X[::2], y[::2], list(range(200)), X[1::2])
    models = (RandomForestClassifier(200, random_state=seed) for seed in (0, 1))
    theirs, again = (model.fit(X[::2], y[::2]).predict_proba(X[1::2]) for model in models)
    assert np.abs(ours - theirs).mean() < 1.25 * np.abs(again - theirs).mean()


def test_more_values_than_bins_still_cut_in_order():
    X = np.random.default_rng(0).normal(size=(9000, 1))
    shares = forest_shares(X, np.intp(X[:, 0] > 1), list(range(5)), [[-3], [0.98], [1.02], [9]])
    assert shares.argmax(axis=1).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("least_leaf", [1, 4])
@pytest.mark.parametrize("scale", [1, 2**14])
def test_two_classes_give_the_trees_of_the_general_search_however_heavy_the_rows(least_leaf, scale):
    X, y = blobs((300, 80))
    X = np.asfortranarray(np.column_stack([X.round(1), X[:, 0] > 1]), np.float32)

    def trees(n_classes, scale):
        def draw(seed):
            return scale * bootstrap_counts(len(y), None, seed)

        return grow_forest(X, y, n_classes, None, [0, 1, 2], 1, Growth(2, least_leaf), draw)

    for ours, general in zip(trees(2, scale), trees(3, 1), strict=True):
        assert np.array_equal(ours.threshold, general.threshold)
        assert np.array_equal(ours.value, general.value[:, :2])
