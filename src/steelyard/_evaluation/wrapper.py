"""What a classifier that wraps another one passes straight through."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from steelyard._core.delegation import routing_enabled, settings_in
from steelyard._core.params import Rule
from steelyard._core.tables import collected

CLASSIFIER = Rule(
    "a classifier, such as LogisticRegression()",
    lambda value: hasattr(value, "fit") and not isinstance(value, type),
)


# The parameters by which scikit-learn and the boosting libraries reweigh classes, when they do not.
_UNWEIGHTED = {
    "class_weight": None,
    "class_weights": None,
    "auto_class_weights": None,
    "scale_pos_weight": 1,
    "is_unbalance": False,
    "pos_bagging_fraction": 1,
    "neg_bagging_fraction": 1,
    "sampling_strategy": None,
    "priors": None,
    "class_prior": None,
    "fit_prior": True,
}
_CALIBRATED = {"CalibratedClassifier", "CalibratedClassifierCV", "RareEventClassifier"}


def rebalances(estimator: Any) -> bool:
    """Whether a sampler or class weights, at any depth, move the estimator's probabilities."""

    def corrects_itself(part: Any) -> bool:
        calibrated = any(kind.__name__ in _CALIBRATED for kind in type(part).__mro__)
        return calibrated or getattr(type(part), "_weights_rows", False)

    for name, part in settings_in(estimator, closed=corrects_itself):
        if part is None or corrects_itself(part):
            continue
        if name in _UNWEIGHTED and not (np.isscalar(part) and part == _UNWEIGHTED[name]):
            return True
        is_sampler = hasattr(part, "fit_resample") and not hasattr(part, "steps")
        if is_sampler or getattr(part, "_rebalances", False):
            return True
    return False


def estimator_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class ClassifierWrapper(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Subclasses fit a clone of `estimator` as `estimator_`.

    The keyword arguments of the scoring methods, such as `history`, go to that estimator.
    """

    estimator: Any
    estimator_: Any

    # These are requested by default, since a search that dropped the groups would leak silently.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}

    @available_if(estimator_has("predict_proba"))
    def predict_proba(self, X: Any, **params: Any) -> Any:
        """The estimator's own probabilities, one column per class."""
        return self._fitted().predict_proba(collected(X), **params)

    @available_if(estimator_has("predict_log_proba"))
    def predict_log_proba(self, X: Any, **params: Any) -> Any:
        """The logarithms of the estimator's own probabilities."""
        return self._fitted().predict_log_proba(collected(X), **params)

    @available_if(estimator_has("decision_function"))
    def decision_function(self, X: Any, **params: Any) -> Any:
        """The estimator's own decision values."""
        return self._fitted().decision_function(collected(X), **params)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the estimator was fitted on."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        """The names of the columns that the estimator was fitted on, if they had any."""
        return self.estimator_.feature_names_in_

    def get_metadata_routing(self) -> MetadataRouter:
        """Say where `fit` sends metadata when routing is enabled."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        to_fit = MethodMapping().add(caller="fit", callee="fit")
        return router.add(estimator=self.estimator, method_mapping=to_fit)

    def _fitted(self) -> Any:
        check_is_fitted(self, "estimator_")
        return self.estimator_

    def _estimator_params(self, params: dict[str, Any]) -> dict[str, Any]:
        if not routing_enabled():
            return params
        return process_routing(self, "fit", **params)["estimator"]["fit"]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator)
        tags.input_tags = copy(inner.input_tags)
        if inner.classifier_tags is not None:
            tags.classifier_tags.multi_class = inner.classifier_tags.multi_class
        return tags
