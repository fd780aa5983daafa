import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.naive_bayes import GaussianNB

from steelyard.ensemble import BalancedBaggingClassifier, EasyEnsembleClassifier
from steelyard.exceptions import ComponentLimitWarning, InvalidParameterError
from steelyard.under_sampling import GaussianUnderSampler

CENTRES = [[0, 0], [12, 0], [0, 12], [6, 6]]
X, BLOB = make_blobs([400, 160, 40, 30], centers=CENTRES, random_state=0)
Y = np.where(BLOB == 3, "rare", "usual")
both = pytest.mark.parametrize(
    "kind", [EasyEnsembleClassifier, BalancedBaggingClassifier], ids=["easy", "bagging"]
)


def make(kind, draw="spread", **options):
    gus = GaussianUnderSampler(n_components=3, draw=draw)
    return kind(**{"estimator": GaussianNB(), "sampler": gus, "random_state": 0, **options})


def rows_of(model):
    members = zip(model.estimators_, model.estimators_samples_, strict=True)
    return [bag[member[0].sample_indices_] for member, bag in members]


@both
@pytest.mark.parametrize("draw", ["spread", "guided", "random"])
def test_every_member_learns_from_its_bags_share_of_each_mode(kind, draw):
    model = make(kind, draw).fit(X, Y)
    for member, bag, rows in zip(
        model.estimators_, model.estimators_samples_, rows_of(model), strict=True
    ):
        owed = np.bincount(BLOB[bag]) * [0.05, 0.05, 0.05, 1]
        assert np.abs(np.bincount(BLOB[rows], minlength=4) - owed).max() < 1
        assert np.allclose(member[1].theta_[1], X[rows[BLOB[rows] < 3]].mean(axis=0))


@both
def test_one_mixture_is_fitted_and_warns_once(kind):
    gus = GaussianUnderSampler(max_components=2)
    with pytest.warns(ComponentLimitWarning) as caught:
        model = make(kind, sampler=gus).fit(X, Y)
    assert len(caught) == 1
    assert model.estimator_[0].n_components_ == {1: 2}
    assert not hasattr(gus, "mixtures_")


def test_easy_ensemble_uses_every_common_row_equally_often():
    model = make(EasyEnsembleClassifier, n_estimators=40).fit(X, Y)
    assert_array_equal(np.bincount(np.concatenate(rows_of(model))), np.where(BLOB == 3, 40, 2))


@both
def test_the_subsets_depend_on_neither_threads_nor_warm_starts(kind):
    y, options = np.minimum(BLOB, 2), {"estimator": None, "draw": "random"}
    want = rows_of(make(kind, n_estimators=5, **options).fit(X, y))
    grown = make(kind, n_estimators=2, warm_start=True, n_jobs=2, **options).fit(X, y)
    assert_array_equal(rows_of(grown.set_params(n_estimators=5).fit(X, y)), want)


@both
def test_rows_and_classes_of_no_weight_are_never_drawn(kind):
    y, weights = np.minimum(BLOB, 2), (BLOB > 0) * (np.arange(len(X)) % 5 > 0)
    for rows in rows_of(make(kind, n_estimators=3).fit(X, y, sample_weight=weights)):
        assert weights[rows].all()
        assert np.sum(y[rows] == 1) == np.sum(y[rows] == 2) == weights[y == 2].sum()


@both
def test_a_strategy_names_the_callers_labels(kind):
    model = make(kind, sampling_strategy={"usual": 90}, n_estimators=2).fit(X, Y)
    assert [np.sum(Y[rows] == "usual") for rows in rows_of(model)] == [90, 90]


@pytest.mark.parametrize("table", ["sparse", "gaps"])
def test_bags_of_some_rows_and_columns_are_scored_out_of_bag(table):
    wide = np.tile(X, 2)
    if table == "gaps":
        wide[::50, 0] = np.nan
    options = {"max_samples": 0.5, "max_features": 3, "oob_score": True, "n_estimators": 15}
    model = make(BalancedBaggingClassifier, estimator=None, **options)
    assert model.fit(sparse.csr_matrix(wide) if table == "sparse" else wide, Y).oob_score_ > 0.9


def test_a_class_that_outgrows_another_only_in_a_bag_is_still_balanced():
    model = make(BalancedBaggingClassifier, max_samples=25, n_estimators=2)
    y = np.arange(100) % 2
    assert [np.bincount(y[rows]).tolist() for rows in rows_of(model.fit(X[:100], y))] == [
        [12] * 2
    ] * 2


@both
def test_the_samplers_arguments_are_checked(kind):
    with pytest.raises(InvalidParameterError, match="draw"):
        make(kind, "even").fit(X, Y)
