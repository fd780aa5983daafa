import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from steelyard._kernels.forest import bootstrap_counts
from steelyard.ensemble._plain_forest import Forest
from tests.tables import blobs


@pytest.mark.parametrize("sizes", [(200, 60), (150, 60, 40)])
def test_with_one_column_a_tree_is_scikit_learns_on_the_same_bootstrap(sizes):
    X, y = blobs(sizes)
    X = X[:, :1].round(1)
    forest = Forest(1, random_state=0).fit(X, y)
    drawn = bootstrap_counts(len(y), None, forest.seeds_[0])
    fresh = np.linspace(-4, 4, 777)[:, None] + 1e-4
    want = DecisionTreeClassifier().fit(X, y, drawn).predict_proba(fresh)
    assert_allclose(forest.predict_proba(fresh), want, atol=1e-6)


@pytest.mark.parametrize("sizes", [(400, 60), (300, 100, 40)])
def test_the_forest_is_as_close_to_scikit_learns_as_that_is_to_itself(sizes):
    X, y = blobs(sizes)
    X = np.column_stack([X, X[:, 0] > 1, X[:, 1] > 0, np.zeros((len(y), 3))])
    models = (
        Forest(200, random_state=0),
        *(RandomForestClassifier(200, random_state=s) for s in (0, 1)),
    )
    ours, theirs, again = (m.fit(X[::2], y[::2]).predict_proba(X[1::2]) for m in models)
    assert np.abs(ours - theirs).mean() < 1.25 * np.abs(again - theirs).mean()


def test_more_values_than_bins_still_cut_in_order():
    X = np.random.default_rng(0).normal(size=(9000, 1))
    forest = Forest(5, random_state=0).fit(X, X[:, 0] > 1)
    assert forest.predict([[-3], [0.98], [1.02], [9]]).tolist() == [False, False, True, True]
