import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from tests.decision.helpers import blobs, either_routing, routed

__all__ = ["EveryOther", "Recorder", "Untraced", "blobs", "either_routing", "routed"]


class Recorder(ClassifierMixin, BaseEstimator):
    """A last step that remembers what it was fitted on."""

    def fit(self, X, y, sample_weight=None, groups=None, X_val=None):
        self.X_, self.y_, self.weights_, self.groups_ = X, y, sample_weight, groups
        self.X_val_, self.classes_ = X_val, np.unique(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.classes_[0])


class EveryOther:
    """A user's sampler that is no estimator. It keeps every other row, backwards."""

    def fit_resample(self, X, y, note=None):
        self.sample_indices_ = np.arange(len(y))[::-2]
        return X[::-2], y[::-2], *([] if note is None else [note])


class Untraced(BaseEstimator):
    """Reverses the rows without saying so, which no check of lengths could notice."""

    def fit_resample(self, X, y):
        return X[::-1], y[::-1]
