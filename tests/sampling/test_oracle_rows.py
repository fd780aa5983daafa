"""With the same seed, every sampler returns imbalanced-learn's rows on tie-free data."""

import copy
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from tests.tables import CATEGORY, blobs, sampler_class

MANHATTAN = NearestNeighbors(n_neighbors=5, metric="manhattan")
WEIGHTED = KNeighborsClassifier(3, weights="distance")
CLUSTERS = {"cluster_balance_threshold": 0.1}
LINEAR = {"estimator": LogisticRegression()}
CODED = {"categorical_features": [CATEGORY]}

OPTIONS = {
    "RandomOverSampler": [{}, {"shrinkage": 0.7}, {"sampling_strategy": {1: 90}}],
    "SMOTE": [
        {},
        {"k_neighbors": 2, "sampling_strategy": "minority"},
        {"k_neighbors": NearestNeighbors(n_neighbors=4)},
        {"k_neighbors": MANHATTAN, "sampling_strategy": "all"},
    ],
    "SMOTENC": [CODED, {**CODED, "k_neighbors": 4, "categorical_encoder": OneHotEncoder()}],
    "ADASYN": [{}, {"n_neighbors": 8, "sampling_strategy": {1: 120}}, {"n_neighbors": MANHATTAN}],
    "BorderlineSMOTE": [
        {},
        {"kind": "borderline-2"},
        {"k_neighbors": 3, "m_neighbors": 7},
        {"m_neighbors": MANHATTAN},
    ],
    "SVMSMOTE": [{}, {"out_step": 0.2, "m_neighbors": 6, "svm_estimator": SVC(gamma=1.0)}],
    "KMeansSMOTE": [
        CLUSTERS,
        {**CLUSTERS, "kmeans_estimator": 3, "density_exponent": 2},
        {"kmeans_estimator": KMeans(12, random_state=1)},
        {"kmeans_estimator": 1},
    ],
    "RandomUnderSampler": [
        {},
        {"replacement": True},
        {"sampling_strategy": "all"},
        {"sampling_strategy": {0: 70}},
    ],
    "ClusterCentroids": [
        # The centre of a cluster of two rows is a tie, so hard voting needs larger clusters.
        {"sampling_strategy": {0: 9}},
        {"sampling_strategy": {0: 9, 1: 3}, "voting": "hard"},
        {"voting": "soft", "estimator": KMeans(random_state=3)},
    ],
    "NearMiss": [
        {},
        {"version": 2},
        {"version": 3},
        {"version": 3, "n_neighbors": 5, "n_neighbors_ver3": 6},
        {"n_neighbors": MANHATTAN, "sampling_strategy": "all"},
        {"n_neighbors": MANHATTAN, "version": 2},
    ],
    "InstanceHardnessThreshold": [
        LINEAR,
        {"estimator": DecisionTreeClassifier(max_depth=4, max_features=2), "cv": 3},
    ],
    "TomekLinks": [{}, {"sampling_strategy": "all"}, {"sampling_strategy": [1]}],
    "EditedNearestNeighbours": [
        {},
        {"kind_sel": "mode", "sampling_strategy": "all"},
        {"kind_sel": "mode", "n_neighbors": 4},
        {"n_neighbors": MANHATTAN},
    ],
    "RepeatedEditedNearestNeighbours": [
        {},
        {"kind_sel": "mode", "n_neighbors": 5},
        {"max_iter": 2},
        {"n_neighbors": 9},
        {"n_neighbors": MANHATTAN, "sampling_strategy": "majority"},
    ],
    "AllKNN": [
        {},
        {"kind_sel": "mode", "n_neighbors": 6},
        {"n_neighbors": 8},
        {"n_neighbors": 7, "allow_minority": True},
    ],
    "CondensedNearestNeighbour": [
        {},
        {"n_neighbors": 3, "n_seeds_S": 20},
        {"n_neighbors": 2},
        {"n_neighbors": WEIGHTED},
    ],
    "OneSidedSelection": [{}, {"n_neighbors": 3, "n_seeds_S": 5}, {"n_neighbors": WEIGHTED}],
    "NeighbourhoodCleaningRule": [
        {},
        {"n_neighbors": 4, "threshold_cleaning": 2.0},
        {"n_neighbors": NearestNeighbors(n_neighbors=6)},
        {"sampling_strategy": "all"},
    ],
    "SMOTEENN": [{}, {"sampling_strategy": "minority"}],
    "SMOTETomek": [{}, {"sampling_strategy": {1: 100}}],
}
CASES = [
    pytest.param(name, options, id=f"{name}-{i}")
    for name, all_options in OPTIONS.items()
    for i, options in enumerate(all_options)
]
ATTRIBUTES = (
    "sample_indices_",
    "sampling_strategy_",
    "n_features_in_",
    "n_iter_",
    "median_std_",
    "shrinkage_",
    "voting_",
    "classes_to_clean_",
    "in_danger_indices",
    "categorical_features_",
    "continuous_features_",
    "cluster_balance_threshold_",
)


def resample(library, name, options, X, y, seed):
    sampler = sampler_class(name, library)(**copy.deepcopy(options))
    if "random_state" in sampler.get_params():
        sampler.set_params(random_state=copy.deepcopy(seed))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        X_new, y_new = sampler.fit_resample(X, y)
    fitted = [key for key in vars(sampler) if key.endswith("_") and not key.startswith("_")]
    values = {key: getattr(sampler, key) for key in ATTRIBUTES if hasattr(sampler, key)}
    return X_new, y_new, values, fitted if library == "imblearn" else sampler


def assert_same_result(oracle, name, options, X, y, seed=0):
    X_want, y_want, want, attributes = oracle(resample, "imblearn", name, options, X, y, seed)
    X_got, y_got, got, sampler = resample("steelyard", name, options, X, y, seed)
    assert_array_equal(y_got, y_want)
    assert type(X_got) is type(X)
    assert X_got.dtype == X_want.dtype
    if sparse.issparse(X_want):
        X_got, X_want = X_got.toarray(), X_want.toarray()
    assert_allclose(X_got, X_want, rtol=0, atol=1e-12 if X.dtype == np.float64 else 1e-5)
    assert [key for key in attributes if not hasattr(sampler, key)] == []
    for key, value in want.items():
        if key == "median_std_":
            assert {label: got[key][label] for label in value} == pytest.approx(value, rel=1e-5)
        else:
            np.testing.assert_equal(got[key], value, err_msg=key)


@pytest.mark.parametrize("sizes", [(160, 45), (130, 55, 30)], ids=["binary", "multi"])
@pytest.mark.parametrize(("name", "options"), CASES)
def test_dense(oracle, name, options, sizes):
    assert_same_result(oracle, name, options, *blobs(sizes))


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_matrix, np.float32])
def test_other_containers(oracle, name, container):
    X, y = blobs((130, 55, 30), seed=1)
    X[np.arange(len(X)), np.arange(len(X)) % 3] = 0
    assert_same_result(oracle, name, OPTIONS[name][0], container(X), y)


@pytest.mark.parametrize("name", OPTIONS)
def test_shared_generator_and_a_minority_that_sorts_first(oracle, name):
    X, y = blobs((130, 55, 30), seed=2)
    assert_same_result(oracle, name, OPTIONS[name][0], X, 2 - y, np.random.RandomState(5))


@pytest.mark.parametrize("name", ["SMOTE", "RandomOverSampler", "RandomUnderSampler", "NearMiss"])
def test_float_ratio(oracle, name):
    assert_same_result(oracle, name, {"sampling_strategy": 0.62}, *blobs())


def test_smotenc_with_several_category_columns_out_of_order(oracle):
    X, y = blobs((160, 45))
    X = np.column_stack([np.arange(len(X)) % 5, X])
    assert_same_result(oracle, "SMOTENC", {"categorical_features": [4, 0]}, X, y)


@pytest.mark.parametrize("sizes", [(160, 45), (130, 55, 30)], ids=["binary", "multi"])
def test_smoten(oracle, sizes):
    _, y = blobs(sizes)
    X = np.random.default_rng(0).integers(0, 6, (len(y), 9)) + y[:, None]
    assert_same_result(oracle, "SMOTEN", {}, X, y)


def test_default_forest_of_instance_hardness(oracle):
    assert_same_result(oracle, "InstanceHardnessThreshold", {"cv": 2}, *blobs())
