"""Published figures, and the papers' behaviour."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification
from sklearn.svm import LinearSVC

from steelyard.exceptions import ShortfallWarning
from steelyard.over_sampling import ADASYN, SMOTE, SMOTEN, BorderlineSMOTE
from tests.tables import blobs, make, others_by_distance


@pytest.mark.filterwarnings("ignore::steelyard.exceptions.ShortfallWarning")
@pytest.mark.parametrize(
    ("name", "want"),
    [("RandomOverSampler", [4674] * 3), ("SMOTE", [4674] * 3), ("ADASYN", [4673, 4662, 4674])],
)
def test_the_standard_example(name, want):
    X, y = make_classification(
        5000, 2, n_informative=2, n_redundant=0, n_classes=3, n_clusters_per_class=1,
        weights=[0.01, 0.05, 0.94], class_sep=0.8, random_state=0,
    )  # fmt: skip
    X_new, y_new = make(name).fit_sample(X, y)
    assert np.bincount(y_new).tolist() == want
    assert set(LinearSVC().fit(X_new, y_new).predict(X)) == {0, 1, 2}


def test_a_class_that_offers_nothing_to_work_on():
    X, y = blobs(gap=40)
    with pytest.warns(ShortfallWarning, match="None of its rows is in danger"):
        assert len(BorderlineSMOTE().fit_resample(X, y)[1]) == len(y)
    with pytest.raises(RuntimeError, match="Use SMOTE instead"):
        ADASYN().fit_resample(X, y)


@pytest.mark.parametrize(("as_published", "mean"), [(False, 1 / 8), (True, 1 / 4)])
def test_borderline_2_steps_towards_another_class(as_published, mean):
    X, y = blobs((3000, 300), gap=0.8)
    seed = np.random.RandomState(0)
    sampler = BorderlineSMOTE(kind="borderline-2", as_published=as_published, random_state=seed)
    sampler.fit_resample(X, y)
    plan = sampler.plan_
    assert plan.step[y[plan.partner] != y[plan.source]].mean() == pytest.approx(mean, abs=0.015)


def test_smoten_as_published_favours_no_category():
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 4, (2500, 12)), np.arange(2500) < 500
    for as_published, low, high in ((False, 1.0, 1.4), (True, 1.44, 1.56)):
        X_new, _ = SMOTEN(as_published=as_published, random_state=0).fit_resample(X, y)
        assert low < X_new[2500:].mean() < high


def test_the_neighbours_attribute_is_a_working_estimator():
    X, y = blobs()
    smote = SMOTE()
    assert not hasattr(smote, "nn_k_")
    smote.fit_resample(X, y)
    assert_array_equal(
        smote.nn_k_.kneighbors(X[y == 1])[1][:, 1:], others_by_distance(X[y == 1])[:, :5]
    )
