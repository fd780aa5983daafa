"""Published figures, the papers' behaviour, and the wording of refusals."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from steelyard import FunctionSampler
from steelyard.combine import SMOTEENN
from steelyard.exceptions import DataError, ShortfallWarning
from steelyard.over_sampling import ADASYN, SMOTE, SMOTEN, BorderlineSMOTE
from steelyard.under_sampling import (
    CondensedNearestNeighbour,
    EditedNearestNeighbours,
    NeighbourhoodCleaningRule,
    RandomUnderSampler,
    RepeatedEditedNearestNeighbours,
)
from steelyard.under_sampling.base import BaseUnderSampler
from steelyard.utils import check_sampling_strategy
from tests.tables import blobs, counts, make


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


def others_by_distance(X, metric="euclidean"):
    return NearestNeighbors(metric=metric).fit(X).kneighbors(n_neighbors=9, return_distance=False)


def test_wilsons_rule_drops_a_row_when_two_of_three_disagree():
    X, y = blobs()
    enn = EditedNearestNeighbours(kind_sel="mode", sampling_strategy="all")
    enn.fit_resample(X, y)
    against = (y[others_by_distance(X)[:, :3]] != y[:, None]).sum(axis=1)
    assert_array_equal(enn.plan_.dropped, np.flatnonzero(against >= 2))


@pytest.mark.parametrize(
    ("name", "params", "want"),
    [
        ("ADASYN", {"n_neighbors": 3}, {0: 111, 1: 111}),
        ("KMeansSMOTE", {"kmeans_estimator": 6}, {0: 111, 1: 111}),
        ("SVMSMOTE", {"m_neighbors": 1}, {0: 111, 1: 111}),
        ("InstanceHardnessThreshold", {"estimator": DecisionTreeClassifier()}, {0: 40, 1: 40}),
    ],
)
def test_a_missed_total_warns_and_exact_counts_mends_it(name, params, want):
    X, y = blobs((111, 40))
    with pytest.warns(ShortfallWarning, match="exact_counts=True"):
        assert counts(make(name, **params).fit_resample(X, y)[1]) != want
    assert counts(make(name, **params, exact_counts=True).fit_resample(X, y)[1]) == want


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


@pytest.mark.parametrize("classifier", [None, KNeighborsClassifier(1, metric="manhattan")])
def test_harts_store_gets_every_row_of_its_class_right(classifier):
    X, y = blobs((600, 80))
    cnn = CondensedNearestNeighbour(
        n_neighbors=classifier, n_seeds_S=60, as_published=True, random_state=0
    )
    X_new, y_new = cnn.fit_resample(X, y)
    assert (cnn.estimators_[0].fit(X_new, y_new).predict(X) == y).all()
    assert len(set(cnn.sample_indices_)) == len(y_new) < 400


@pytest.mark.parametrize("name", ["CondensedNearestNeighbour", "OneSidedSelection"])
def test_condensing_all_classes_spares_the_minority(name):
    assert counts(make(name, sampling_strategy="all").fit_resample(*blobs(gap=5))[1])[1] == 40


def test_repeated_editing_can_undo_the_pass_that_goes_too_far():
    X, y = blobs((80, 70), gap=0.4)
    assert counts(RepeatedEditedNearestNeighbours().fit_resample(X, y)[1])[0] < 70
    assert counts(RepeatedEditedNearestNeighbours(as_published=True).fit_resample(X, y)[1])[0] >= 70


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_neighbourhood_cleaning_as_published_in_the_users_metric(metric):
    X, y = blobs()
    search = NearestNeighbors(n_neighbors=4, metric=metric)
    ncr = NeighbourhoodCleaningRule(n_neighbors=search, as_published=True)
    ncr.fit_resample(X, y)
    near = others_by_distance(X, metric)[:, :3]
    outvoted = (y[near] != y[:, None]).sum(axis=1) >= 2
    suspects = {*np.flatnonzero(outvoted), *near[outvoted & (y == 1)].ravel()}
    assert set(ncr.plan_.dropped) == {row for row in suspects if y[row] == 0}


@pytest.mark.parametrize("n_neighbors", [1, NearestNeighbors(n_neighbors=2, metric="manhattan")])
def test_a_twin_of_another_class_counts_whichever_comes_first(n_neighbors):
    X, y = np.array([[5.0], [5], [0], [1], [2], [9], [9.5]]), np.array([0, 1, 0, 0, 0, 1, 1])
    for order in (slice(None), slice(None, None, -1)):
        X_new, y_new = EditedNearestNeighbours(n_neighbors=n_neighbors).fit_resample(
            X[order], y[order]
        )
        assert sorted(X_new[y_new == 0, 0]) == [0, 1, 2]


def test_the_neighbours_attribute_is_a_working_estimator():
    X, y = blobs()
    smote = SMOTE()
    assert not hasattr(smote, "nn_k_")
    smote.fit_resample(X, y)
    assert_array_equal(
        smote.nn_k_.kneighbors(X[y == 1])[1][:, 1:], others_by_distance(X[y == 1])[:, :5]
    )


def test_users_subclasses_get_arrays_and_return_the_callers_containers():
    class EveryOther(BaseUnderSampler):
        def _fit_resample(self, X, y):
            self.sample_indices_ = np.arange(0, len(y), 2)
            return X[::2] + 0.75, y[::2]

    class ShiftedSMOTE(SMOTE):
        def _fit_resample(self, X, y):
            X, y = super()._fit_resample(X, y)
            return X + 100, y

    X, y = blobs()
    frame, target = (
        pd.DataFrame({"n": np.arange(150), "x": X[:, 0]}),
        pd.Series(y, name="t", dtype="category"),
    )
    X_new, y_new, weights = EveryOther().fit_resample(frame, target, sample_weight=X[:, 1])
    assert X_new["n"].tolist() == list(range(1, 150, 2))
    assert (y_new.name, y_new.dtype) == ("t", target.dtype)
    assert_array_equal(weights, X[::2, 1])
    assert ShiftedSMOTE().fit_resample(frame, target)[0]["x"].min() > 90


def test_a_function_sampler_can_take_a_regression_target():
    sampler = FunctionSampler(
        func=lambda X, y, cut: (X[y > cut], y[y > cut]), kw_args={"cut": 0.3}, validate=False
    )
    assert sampler.fit_resample(np.eye(3), np.array([0.1, 0.5, 0.9]))[1].tolist() == [0.5, 0.9]


@pytest.mark.parametrize(
    ("strategy", "kind", "want"),
    [
        (0.29, "over-sampling", {"b": 9}),
        (0.2, "over-sampling", {"b": 0}),
        (0.3, "under-sampling", {"a": 66}),
        ("all", "over-sampling", {"a": 0, "b": 80}),
        ("majority", "under-sampling", {"a": 20}),
        ({"b": 25}, "over-sampling", {"b": 5}),
        (lambda y: {"a": len(y) // 2}, "under-sampling", {"a": 60}),
        (["b", "a"], "clean-sampling", {"a": 20, "b": 20}),
    ],
)
def test_forms_of_strategy(strategy, kind, want):
    assert list(check_sampling_strategy(strategy, ["b"] * 20 + ["a"] * 100, kind).items()) == list(
        want.items()
    )


LABELS = ["ok"] * 9 + ["fraud"] * 4


@pytest.mark.parametrize(
    ("sampler", "y", "message"),
    [
        (
            SMOTE(),
            LABELS,
            "SMOTE needs at least 6 rows of class 'fraud' for k_neighbors=5, but found 4. Use "
            "k_neighbors=3 or lower",
        ),
        (SMOTEENN(), LABELS, "class 'fraud' for k_neighbors=5, but found 4"),
        (
            EditedNearestNeighbours(n_neighbors=13),
            LABELS,
            "14 rows in the table for n_neighbors=13",
        ),
        (SMOTE(), ["ok"] * 13, r"1 class \('ok'\)"),
        (SMOTE(), [*LABELS[1:], None], "missing labels in 1 of 13 rows, first at position 12"),
        (SMOTE(), [*LABELS[1:], float("nan")], "missing labels"),
        (SMOTE(), [*LABELS[1:], 1], "mix int and str"),
        (SMOTE(), np.linspace(0, 1, 13), "continuous"),
        (SMOTE(), np.ones((13, 2)), "multilabel"),
        (SMOTE(), LABELS[1:], "13 and 12"),
        (SMOTE(sampling_strategy=0.1), LABELS, "below the ratio that the data has"),
        (SMOTE(sampling_strategy=0.9), [*LABELS[1:], "odd"], r"Ratio\(0.9\)"),
        (SMOTE(sampling_strategy={"fraud": 2}), LABELS, "Ask for at least 4"),
        (
            RandomUnderSampler(sampling_strategy={"Ok": 2}),
            LABELS,
            "class 'Ok', which the target does not have",
        ),
    ],
)
def test_refusals_name_the_cause(sampler, y, message):
    with pytest.raises(DataError, match=message):
        sampler.fit_resample(np.arange(26.0).reshape(13, 2), y)
