"""What the ensembles share."""

from __future__ import annotations

from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags

from steelyard._core.arrays import Array
from steelyard._core.delegation import refuse_frozen
from steelyard._core.params import Rules, check_params
from steelyard.ensemble._training import TrainingSet, read_training


class BalancedEnsemble:
    """Base class that validates input. Subclasses name a default classifier and fit members."""

    _rebalances = True
    _rules: ClassVar[Rules]
    _default_classifier: ClassVar[Any]
    estimator: Any
    classes_: Array

    def _fit_members(self, training: TrainingSet, classifier: Any) -> None:
        raise NotImplementedError

    def _classifier(self) -> Any:
        return self._default_classifier() if self.estimator is None else clone(self.estimator)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit every member on a balanced sample of its own.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight, groups : array-like of shape (n_samples,), optional
            They follow their rows to members that take them. A row of weight 0 is never drawn.
        """
        check_params(self, self._rules)
        refuse_frozen(self.estimator, "each member must learn from its own rows and columns")
        training = read_training(self, X, y, sample_weight, groups)
        self._fit_members(training, self._classifier())
        return self

    def get_metadata_routing(self) -> Any:
        """Request weights and groups for the ensemble itself, which hands them to its members."""
        return BaseEstimator.get_metadata_routing(self)


class VotingEnsemble(BalancedEnsemble):
    """Predicts from its own `predict_proba`, and takes whatever input its members take."""

    predict_proba: Any

    def predict(self, X: Any, **params: Any) -> Array:
        """The class with the highest score."""
        scores = self.predict_proba(X, **params)
        return self.classes_[scores.argmax(axis=1)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        inner = get_tags(self._classifier()).input_tags
        tags.input_tags.allow_nan, tags.input_tags.sparse = inner.allow_nan, inner.sparse
        return tags
