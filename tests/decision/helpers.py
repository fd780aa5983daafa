import numpy as np
import pytest
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin

either_routing = pytest.mark.parametrize("routing", [False, True], ids=["plain", "routed"])


def routed(enabled=True):
    return sklearn.config_context(enable_metadata_routing=enabled)


def blobs(sizes=(90, 15), gap=1.0, seed=0):
    rng = np.random.RandomState(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return rng.normal(size=(len(y), 2)) + gap * y[:, None], y


class Echo(ClassifierMixin, BaseEstimator):
    """Takes the rows of X as its probabilities, and remembers the arguments of `fit`."""

    def fit(self, X, y, sample_weight=None, groups=None, note=None):
        self.classes_ = np.unique(y)
        self.X_, self.weights_, self.groups_, self.note_ = X, sample_weight, groups, note
        return self

    def predict_proba(self, X):
        return np.asarray(X)
