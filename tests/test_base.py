"""What all samplers share: subclassing, strategies, and the wording of refusals."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.tree import DecisionTreeClassifier

from steelyard import FunctionSampler
from steelyard.combine import SMOTEENN
from steelyard.exceptions import DataError, ShortfallWarning
from steelyard.over_sampling import SMOTE
from steelyard.under_sampling import (
    EditedNearestNeighbours,
    RandomUnderSampler,
)
from steelyard.under_sampling.base import BaseUnderSampler
from steelyard.utils import check_sampling_strategy
from tests.tables import blobs, counts, make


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
            "SMOTE needs at least 6 rows of class 'fraud' to find 5 neighbours, but found 4. Use "
            "k_neighbors=3 or lower",
        ),
        (SMOTEENN(), LABELS, "class 'fraud' to find 5 neighbours, but found 4"),
        (
            EditedNearestNeighbours(n_neighbors=13),
            LABELS,
            "14 rows in the table to find 13 neighbours",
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
