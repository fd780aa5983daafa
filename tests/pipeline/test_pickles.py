"""A pickled pipeline stays small, and keeps its samplers' plans but no training rows."""

import importlib
import io
import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.naive_bayes import GaussianNB

from steelyard.over_sampling import SMOTE
from tests.tables import CATEGORY, SAMPLERS, blobs, make, sampler_class

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")

OPTIONS = {
    "SMOTE": {},
    "ADASYN": {},
    "BorderlineSMOTE": {},
    "SMOTENC": {"categorical_features": [CATEGORY]},
    "KMeansSMOTE": {"cluster_balance_threshold": 0.01, "kmeans_estimator": 3},
    "SMOTETomek": {},
    "RandomOverSampler": {},
    "RandomUnderSampler": {},
}


def pickled_size(library, name, seed):
    sampler = sampler_class(name, library)(random_state=seed, **OPTIONS[name])
    model = importlib.import_module(f"{library}.pipeline").make_pipeline(sampler, GaussianNB())
    with warnings.catch_warnings(action="ignore"):
        return len(pickle.dumps(model.fit(*blobs((8000, 120)))))


@pytest.mark.parametrize("seed", [0, None])
@pytest.mark.parametrize("name", OPTIONS)
def test_it_is_at_most_twice_the_size_of_imbalanced_learns(oracle, name, seed):
    assert pickled_size("steelyard", name, seed) <= 2 * oracle(pickled_size, "imblearn", name, seed)


def assert_plan_survives(sampler, X, y):
    sampler.fit_resample(X, y)
    plan, restored = sampler.plan_, pickle.loads(pickle.dumps(sampler)).plan_
    if plan.offsets is not None:  # They are differences from training rows.
        assert restored is None
        return
    for name in ("n_input", "source", "partner", "step", "synthetic", "offsets", "inclusion"):
        assert_array_equal(getattr(restored, name), getattr(plan, name), strict=True)
    np.testing.assert_equal(restored.donors, plan.donors)


@pytest.mark.parametrize("name", SAMPLERS)
def test_every_plan_comes_back_bit_for_bit(name):
    assert_plan_survives(make(name), *blobs((130, 55, 30)))


@pytest.mark.parametrize(
    "seed", [None, np.random.RandomState(1), np.random.RandomState(np.random.PCG64(1))]
)
@pytest.mark.parametrize("name", ["SMOTE", "ADASYN", "SMOTENC", "KMeansSMOTE"])
def test_with_any_generator(name, seed):
    assert_plan_survives(make(name, random_state=seed), *blobs((130, 55, 30)))


def test_with_categories_and_with_nothing_to_add():
    X, y = blobs()
    rows = [[a, b, "xyz"[int(category)]] for a, b, _, category in X.tolist()]
    assert_plan_survives(SMOTE(random_state=0), rows, y)
    assert_plan_survives(SMOTE(sampling_strategy={1: 40}), X, y)


@pytest.mark.parametrize("name", SAMPLERS)
def test_no_table_of_numbers_is_pickled(name):
    sampler, tables = make(name), []
    sampler.fit_resample(*blobs((130, 55, 30)))

    class Spy(pickle.Pickler):
        def persistent_id(self, value):
            if value is getattr(sampler, "log_odds_offset_", None):  # Scores, and no columns.
                return
            if isinstance(value, np.ndarray) and value.ndim > 1 and value.dtype.kind in "fOU":
                tables.append(value)

    before = set(vars(sampler))
    Spy(io.BytesIO()).dump(sampler)
    assert not tables
    assert set(vars(sampler)) == before
