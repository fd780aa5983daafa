"""The index of balanced accuracy (García, Mollineda and Sánchez, 2009)."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

from steelyard._core.params import BOOLEAN, CALLABLE, real
from steelyard.exceptions import InvalidParameterError
from steelyard.metrics._scores import sensitivity_specificity_support

Score = Callable[..., Any]

_SCORE_ARGUMENTS = {"y_score", "y_prob", "y_proba", "pred_decision", "y2"}
_SHARED_ARGUMENTS = ("y_true", "y_pred", "labels", "pos_label", "average", "sample_weight")


class NotALabelMetricError(InvalidParameterError, AttributeError):
    """Raised for a metric that takes no labels. It is an AttributeError, as in imbalanced-learn."""


def weigh_by_dominance(score: Any, sensitivity: Any, specificity: Any, alpha: float) -> Any:
    return (1 + alpha * (sensitivity - specificity)) * score


class IndexBalancedMetric:
    """A metric weighted by dominance. It is a class because a closure cannot be pickled."""

    def __init__(self, metric: Score, *, alpha: float, squared: bool) -> None:
        CALLABLE.check("metric", metric)
        functools.update_wrapper(self, metric, updated=())
        self.metric, self.alpha, self.squared = metric, alpha, squared

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        shared = self._shared_arguments(*args, **kwargs)
        score = self.metric(*args, **kwargs)
        sensitivity, specificity, _ = sensitivity_specificity_support(**shared)
        return weigh_by_dominance(
            score**2 if self.squared else score, sensitivity, specificity, self.alpha
        )

    def _shared_arguments(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The arguments of this call that also say how to take sensitivity and specificity."""
        name = getattr(self.metric, "__name__", repr(self.metric))
        signature = inspect.signature(self.metric)
        names = signature.parameters.keys()
        if names & _SCORE_ARGUMENTS or not names >= {"y_true", "y_pred"}:
            raise NotALabelMetricError(
                f"The index of balanced accuracy needs a metric of predicted labels, which {name} "
                "is not. Use one that takes y_true and y_pred, such as geometric_mean_score."
            )
        call = signature.bind(*args, **kwargs)
        call.apply_defaults()
        given = kwargs | call.arguments
        shared = {key: given[key] for key in _SHARED_ARGUMENTS if key in given}
        if name in ("accuracy_score", "jaccard_score"):
            shared["average"] = "binary"
        elif shared.get("average") == "multiclass":
            shared["average"] = "macro"
        return shared

    def __reduce__(self) -> str | tuple[Any, ...]:
        # Used with `@`, this object has taken over the name that pickle knows the metric by.
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        return functools.partial(type(self), alpha=self.alpha, squared=self.squared), (self.metric,)

    def __repr__(self) -> str:
        options = f"alpha={self.alpha}, squared={self.squared}"
        return f"make_index_balanced_accuracy({options})({getattr(self, '__name__', self.metric)})"


def make_index_balanced_accuracy(
    *, alpha: float = 0.1, squared: bool = True
) -> Callable[[Score], Score]:
    """Make a decorator that tilts a metric towards finding the positive class.

    The new metric is (1 + alpha × (sensitivity − specificity)) × score². Both rates are taken
    with the metric's own `labels`, `pos_label`, `average` and `sample_weight`. "multiclass"
    counts as "macro", `accuracy_score` and `jaccard_score` count as "binary", and any other
    metric without an `average` gives one value per class.

    Parameters
    ----------
    alpha : float, default=0.1
        How much the difference between sensitivity and specificity counts.
    squared : bool, default=True
        Whether to square the score first.

    Returns
    -------
    callable
        Takes a metric of `y_true` and `y_pred`, and returns one that can be pickled.

    Examples
    --------
    >>> from steelyard.metrics import geometric_mean_score
    >>> score = make_index_balanced_accuracy(alpha=0.5)(geometric_mean_score)
    >>> score([0, 0, 1, 1], [0, 1, 1, 1], average=None)
    array([0.375, 0.625])
    """
    real(-float("inf")).check("alpha", alpha)
    BOOLEAN.check("squared", squared)
    return functools.partial(IndexBalancedMetric, alpha=alpha, squared=squared)
