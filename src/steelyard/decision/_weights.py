"""Class weights, for any classifier that takes `sample_weight`."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from steelyard._core.delegation import explicit_requests_only, fit_clone, refuse_frozen, takes
from steelyard._core.labels import Labels
from steelyard._core.params import NONE, check_params, did_you_mean, instance, one_of, real
from steelyard._core.tables import collected
from steelyard._evaluation.decisions.costs import Costs
from steelyard._evaluation.stats.confusion import ratio
from steelyard._evaluation.validation.row_values import read_weights
from steelyard._evaluation.validation.target import positive_code, read_labels
from steelyard._evaluation.wrapper import CLASSIFIER, ClassifierWrapper
from steelyard.exceptions import InvalidParameterError

ClassCosts = Costs | Mapping[Any, float]

_COSTS = instance("Costs(...) or a dict from label to weight", Costs, Mapping) | NONE
_RULES = {"estimator": CLASSIFIER, "class_weight": one_of("balanced") | _COSTS}


def class_weights(
    y: Any, costs: ClassCosts | None = None, *, pos_label: Any = None
) -> dict[Any, float]:
    """A weight for each class, as scikit-learn's `class_weight` arguments take it.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        Class labels.
    costs : Costs or dict, optional
        By default a class weighs n / (classes × its count), so that all weigh the same in total.
        With `Costs`, it weighs what a mistake on one of its rows costs, averaged over the wrong
        answers in a matrix. A dict gives those costs by label; a class left out costs 1.
    pos_label : label, optional
        The class that `Costs.miss` applies to; of two, by default the one with fewer rows.

    Returns
    -------
    dict
        Weights by label, in sorted order.

    Examples
    --------
    >>> y = ["ok"] * 8 + ["fraud"] * 2
    >>> class_weights(y)
    {'fraud': 2.5, 'ok': 0.625}
    >>> class_weights(y, Costs(false_alarm=1, miss=20))
    {'fraud': 20.0, 'ok': 1.0}
    """
    _COSTS.check("costs", costs, "class_weights")
    target = read_labels(y)
    return _by_label(target, _weigh(target, target.counts, costs, pos_label))


def _by_label(target: Labels, weights: NDArray[np.float64]) -> dict[Any, float]:
    return dict(zip(target.classes.tolist(), weights.tolist(), strict=True))


def _weigh(
    target: Labels, totals: NDArray[Any], costs: ClassCosts | None, pos_label: Any
) -> NDArray[np.float64]:
    labels = target.classes.tolist()
    if costs is None:
        return ratio(totals.sum() * (totals > 0), np.count_nonzero(totals) * totals)
    if isinstance(costs, Costs):
        target.require_several()
        regrets = costs._regrets(len(labels), positive_code(target, pos_label))
        if costs.matrix is None:
            return regrets.max(axis=1)
        return regrets.sum(axis=1) / (len(labels) - 1)
    for label, cost in costs.items():
        real(0).check(f"weight of class {label}", cost)
        # A fold may lack a class, so a spare key is a mistake only if a class also goes without.
        if label not in labels and any(each not in costs for each in labels):
            raise InvalidParameterError(
                f"There is a weight for {label!r}, but the labels are {reprlib.repr(labels)}. "
                f"Key the weights by those labels.{did_you_mean(label, labels)}"
            )
    return np.array([costs.get(label, 1) for label in labels], dtype=np.float64)


class ClassWeightClassifier(ClassifierWrapper):
    """Fit a classifier with each row weighted by its class.

    The weights go in as `sample_weight`, so the estimator needs no `class_weight` of its own. Its
    probabilities then describe the weighted classes, and overstate a rare one.

    Parameters
    ----------
    estimator : classifier
        Any classifier that takes `sample_weight`, or a pipeline that ends in one.
    class_weight : "balanced", Costs, dict or None, default="balanced"
        "balanced" gives every class the same total weight. `Costs` and dicts are read as in
        `class_weights`. None weighs every class 1.

    Attributes
    ----------
    estimator_ : classifier
        The fitted clone of `estimator`.
    classes_ : ndarray of shape (n_classes,)
    class_weight_ : dict
        The weight of each label.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = [[0], [1], [2], [3], [4], [5], [6], [7]], [0, 0, 0, 0, 0, 0, 1, 1]
    >>> ClassWeightClassifier(GaussianNB()).fit(X, y).estimator_.class_prior_
    array([0.5, 0.5])
    """

    def __init__(
        self, estimator: Any, class_weight: Literal["balanced"] | ClassCosts | None = "balanced"
    ) -> None:
        self.estimator = estimator
        self.class_weight = class_weight

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Fit the estimator on weighted rows.

        Parameters
        ----------
        X : table of n_samples rows
            Anything that the estimator takes.
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), optional
            Multiplied by the class weights. "balanced" then balances the weighted classes.
        groups : array-like of shape (n_samples,), optional
            For an estimator that takes groups.
        **params
            For the estimator's `fit`.
        """
        X = collected(X)
        check_params(self, _RULES)
        refuse_frozen(self.estimator, "class weights act only on a fit")
        if not takes(self.estimator, "sample_weight"):
            raise InvalidParameterError(
                f"{type(self.estimator).__name__} does not take sample_weight, so its classes "
                "cannot be weighted. Use ThresholdClassifier or a sampler with it instead."
            )
        if clash := [name for name in params if name.endswith("__sample_weight")]:
            raise InvalidParameterError(
                f"{clash[0]} would replace the class weights. Pass it as sample_weight instead."
            )
        target = read_labels(y)
        given = read_weights(sample_weight, len(target))
        costs = None if isinstance(self.class_weight, str) else self.class_weight or {}
        weights = _weigh(target, np.bincount(target.codes, given), costs, None)
        row_weights = weights[target.codes] * (1 if given is None else given)
        with explicit_requests_only():  # Or a scaler would take the class weights too.
            self.estimator_ = fit_clone(
                self.estimator,
                X,
                target.values,
                sample_weight=row_weights,
                groups=groups,
                params=self._estimator_params(params),
            )
        self.classes_, self.class_weight_ = target.classes, _by_label(target, weights)
        return self

    def predict(self, X: Any, **params: Any) -> Any:
        """The weighted estimator's class for each row."""
        X = collected(X)
        return self._fitted().predict(X, **params)
