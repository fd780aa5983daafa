"""A user's sampler can request any metadata for `fit_resample`."""

import pickle

import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import cross_validate

from steelyard import FunctionSampler
from steelyard.base import BaseSampler
from steelyard.pipeline import make_pipeline
from tests.pipeline.helpers import Recorder, blobs, routed

X, Y = blobs()


class Private(BaseSampler):
    _sampling_type = "bypass"

    def _fit_resample(self, X, y, cost=None):
        self.cost_ = cost
        return X, y


class Public(BaseSampler):
    _sampling_type = "bypass"

    def fit_resample(self, X, y, cost=None):
        self.cost_ = cost
        return X, y

    def _fit_resample(self, X, y):
        raise NotImplementedError


class ByDefault(Private):
    __metadata_request__fit_resample = {"cost": True}  # noqa: RUF012


@pytest.mark.parametrize("kind", [Private, Public])
@pytest.mark.parametrize(("request_", "key"), [(True, "cost"), ("price", "price")])
def test_a_request_is_routed_also_after_cloning_and_pickling(kind, request_, key):
    with routed():
        model = make_pipeline(kind().set_fit_resample_request(cost=request_), Recorder())
        for twin in (model, clone(model), pickle.loads(pickle.dumps(model))):
            assert twin.fit(X, Y, **{key: 3})[0].cost_ == 3
        head = clone(model[:1])
        head.fit_resample(X, Y, **{key: 4})
    assert head[0].cost_ == 4


def test_cross_validation_gives_each_fold_its_part():
    with routed():
        model = make_pipeline(Private().set_fit_resample_request(cost=True), Recorder())
        found = cross_validate(model, X, Y, cv=2, params={"cost": X[:, 0]}, return_estimator=True)
    for fitted in found["estimator"]:
        assert fitted[0].cost_.tolist() == fitted[-1].X_[:, 0].tolist()


def test_a_function_gets_its_request():
    with routed():
        first = FunctionSampler(func=lambda X, y, n: (X[n:], y[n:]))
        model = make_pipeline(first.set_fit_resample_request(n=True), Recorder()).fit(X, Y, n=5)
    assert len(model[-1].X_) == len(X) - 5


@pytest.mark.skipif(sklearn.__version__.startswith("1.6."), reason="it refuses the attribute")
def test_a_class_can_request_by_default():
    with routed():
        assert make_pipeline(ByDefault(), Recorder()).fit(X, Y, cost=3)[0].cost_ == 3


def test_mistakes_are_refused():
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        Private().set_fit_resample_request(cost=True)
    with routed():
        with pytest.raises(TypeError, match="does not take costs"):
            Private().set_fit_resample_request(costs=True)
        with pytest.raises(UnsetMetadataPassedError, match="cost"):
            make_pipeline(Private(), Recorder()).fit(X, Y, cost=3)


def test_a_sampler_written_for_imbalanced_learn(oracle):
    def cost_received():
        import imblearn.pipeline  # noqa: F401
        from sklearn.base import BaseEstimator

        class Theirs(BaseEstimator):
            def fit_resample(self, X, y, cost=None):
                self.cost_ = cost
                return X, y

        with routed():
            model = make_pipeline(Theirs().set_fit_resample_request(cost=True), Recorder())
            return model.fit(X, Y, cost=3)[0].cost_

    assert oracle(cost_received) == 3
