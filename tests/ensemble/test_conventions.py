import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import cross_validate
from sklearn.utils.estimator_checks import parametrize_with_checks

from steelyard import ensemble
from tests.tables import blobs

SHORT = AdaBoostClassifier(n_estimators=5)
MODELS = [
    ensemble.BalancedBaggingClassifier(n_estimators=4, random_state=0),
    ensemble.BalancedRandomForestClassifier(5, random_state=0),
    ensemble.EasyEnsembleClassifier(2, SHORT, random_state=0),
    ensemble.EasyEnsembleClassifier(2, SHORT, vote="paper", partition=True, random_state=0),
    ensemble.BalanceCascadeClassifier(3, SHORT, random_state=0),
    ensemble.RUSBoostClassifier(n_estimators=10, random_state=0),
    ensemble.SelfPacedEnsembleClassifier(n_estimators=4, random_state=0),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def random_by_design(model):
    reason = "repeating a row changes the random draw, as in scikit-learn's own forests"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(MODELS, expected_failed_checks=random_by_design)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each_model
def test_spelling_of_labels_and_container_change_nothing(model):
    X, y = blobs((90, 35, 25))
    names = np.array(["ash", "birch", "cedar"])
    sizes = {0: 40, 1: 30}
    coded = clone(model).set_params(sampling_strategy=sizes).fit(X, y)
    named = clone(model).set_params(sampling_strategy={names[c]: n for c, n in sizes.items()})
    named = pickle.loads(pickle.dumps(named.fit(X.tolist(), names[y].tolist())))
    assert_allclose(named.predict_proba(X), coded.predict_proba(X))
    assert_array_equal(named.predict(sparse.csr_matrix(X)), names[coded.predict(X)])


@each_model
def test_rows_of_weight_zero_are_as_if_absent(model):
    X, y = blobs()
    weights = (np.arange(len(y)) % 3 > 0) * 1.0
    weighted = clone(model).fit(X, y, sample_weight=weights)
    without = clone(model).fit(X[weights > 0], y[weights > 0])
    assert_allclose(weighted.predict_proba(X), without.predict_proba(X))


class Inspector(ClassifierMixin, BaseEstimator):
    """Fails unless each row still has the weight and group that its first column spells."""

    def fit(self, X, y, sample_weight=None, groups=None):
        assert_allclose(sample_weight, X[:, 0] + 1)
        assert_array_equal(groups, X[:, 0] % 7)
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.classes_[0])


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "kind",
    [
        ensemble.BalancedBaggingClassifier,
        ensemble.EasyEnsembleClassifier,
        ensemble.BalanceCascadeClassifier,
        ensemble.SelfPacedEnsembleClassifier,
    ],
)
def test_weights_and_groups_follow_their_rows(kind, routing):
    X, y = blobs()
    X[:, 0] = np.arange(len(y))
    params = {"sample_weight": X[:, 0] + 1, "groups": X[:, 0] % 7}
    with sklearn.config_context(enable_metadata_routing=routing):
        model = kind(estimator=Inspector(), n_estimators=2, random_state=0)
        if routing:
            model.set_fit_request(sample_weight=True, groups=True).set_score_request(
                sample_weight=False
            )
        result = cross_validate(model, X, y, params=params, cv=2, error_score="raise")
    assert len(result["test_score"]) == 2


@pytest.mark.parametrize("model", MODELS[:3], ids=lambda model: type(model).__name__)
def test_warm_start_and_jobs_give_the_same_ensemble(model):
    X, y = blobs()
    whole = clone(model).set_params(n_estimators=5, n_jobs=2).fit(X, y)
    grown = clone(model).set_params(n_estimators=2, warm_start=True).fit(X, y)
    first = grown.estimators_[0]
    grown.set_params(n_estimators=5).fit(X, y)
    assert grown.estimators_[0] is first
    assert_allclose(grown.predict_proba(X), whole.predict_proba(X))
    with pytest.raises(ValueError, match="n_estimators=3"):
        grown.set_params(n_estimators=3).fit(X, y)
