"""Out-of-bag scores across several fits."""

import importlib
import pickle
import warnings

import pytest
from numpy.testing import assert_array_equal

from steelyard import ensemble
from tests.tables import blobs

NAMES = ["BalancedBaggingClassifier", "BalancedRandomForestClassifier"]


def refuses_a_warm_start(library, name):
    kind = getattr(importlib.import_module(f"{library}.ensemble"), name)
    try:
        with warnings.catch_warnings(action="ignore"):
            kind(n_estimators=5, bootstrap=True, oob_score=True, warm_start=True).fit(*blobs())
    except ValueError as error:
        return "only available if warm_start=False" in str(error)
    return False


@pytest.mark.parametrize("name", NAMES)
def test_a_warm_start_is_treated_as_in_imbalanced_learn(oracle, name):
    assert refuses_a_warm_start("steelyard", name) == oracle(refuses_a_warm_start, "imblearn", name)


@pytest.mark.parametrize("warm_start", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_no_score_outlives_its_fit(name, warm_start):
    model = getattr(ensemble, name)(n_estimators=15, bootstrap=True, oob_score=True, random_state=0)
    assert model.fit(*blobs()).oob_score_ > 0.5
    model.set_params(oob_score=False, warm_start=warm_start, n_estimators=17).fit(*blobs())
    assert not hasattr(model, "oob_score_")
    assert not hasattr(model, "oob_decision_function_")


def test_a_pickle_keeps_the_bags():
    model = ensemble.BalancedBaggingClassifier(n_estimators=3).fit(*blobs())
    restored = pickle.loads(pickle.dumps(model))
    assert_array_equal(restored.estimators_samples_, model.estimators_samples_)
