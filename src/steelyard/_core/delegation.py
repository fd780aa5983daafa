"""Look inside a wrapped estimator, and get weights, groups and times to it, routed or not."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from steelyard.exceptions import InvalidParameterError, Remedy


def routing_enabled() -> bool:
    return get_config()["enable_metadata_routing"]


def explicit_requests_only() -> AbstractContextManager[Any]:
    """Switch off the requests that estimators make by themselves from scikit-learn 1.10."""
    setting = "enable_metadata_auto_requests"
    return config_context(**{setting: False}) if setting in get_config() else nullcontext()


def settings_in(
    value: Any, name: str = "", *, closed: Callable[[Any], bool] = lambda part: False
) -> Iterator[tuple[str, Any]]:
    """Yield an estimator and all that is set within it, each with the name of its parameter.

    That includes a pipeline's steps and a search's candidates, but not what a `closed` part holds.
    """
    yield name, value
    if closed(value) or isinstance(value, type):
        return
    inner: Any = ()
    if hasattr(value, "get_params"):
        inner = value.get_params(deep=False).items()
    elif isinstance(value, Mapping):
        inner = ((str(key).rpartition("__")[2], item) for key, item in value.items())
    elif isinstance(value, list | tuple):
        inner = ((name, item) for item in value)
    for own, item in inner:
        yield from settings_in(item, own, closed=closed)


def refuse_frozen(estimator: Any, why: str) -> None:
    """Refuse an estimator that is, or holds, an already fitted classifier."""
    for _, part in settings_in(estimator):
        if isinstance(part, FrozenEstimator) and hasattr(part.estimator, "classes_"):
            raise InvalidParameterError(
                f"A frozen {type(part.estimator).__name__} is already fitted, but {why}.",
                code="frozen_model",
                remedy=Remedy(
                    "Pass it unfitted, or keep its fit and give it to RareEventClassifier, "
                    "ThresholdClassifier or CalibratedClassifier. compare takes its scores as "
                    "score_column."
                ),
            )


def keyword_for(estimator: Any, name: str) -> str | None:
    """The keyword under which `fit` takes `name` when routing is off, or None if it does not."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        inner = keyword_for(last, name)
        return inner and f"{step}__{inner}"
    if has_fit_parameter(estimator, name):
        return name
    if not (hasattr(estimator, "fit") and inspect.getfullargspec(estimator.fit).varkw):
        return None
    # A search such as GridSearchCV gives groups to its splitter and the rest to its estimator.
    if name == "groups" and hasattr(estimator, "cv"):
        return name if get_routing_for_object(estimator.cv).consumes("split", [name]) else None
    return keyword_for(getattr(estimator, "estimator", None), name)


def declines(estimator: Any, name: str) -> bool:
    """Whether the final estimator has asked not to get `name`, or to get it under an alias."""
    if not routing_enabled():
        return False
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    routing = get_routing_for_object(estimator)
    request = routing.fit.requests.get(name) if isinstance(routing, MetadataRequest) else None
    return request not in (None, True, name)


def requests(estimator: Any, name: str) -> bool:
    return routing_enabled() and bool(get_routing_for_object(estimator).consumes("fit", [name]))


def takes(estimator: Any, name: str) -> bool:
    """Whether `fit_clone` can hand `name` to the estimator."""
    if requests(estimator, name):
        return True
    return keyword_for(estimator, name) is not None and not declines(estimator, name)


def fit_clone(estimator: Any, X: Any, y: Any, *, params: Mapping[str, Any], **offered: Any) -> Any:
    """Fit a clone, with whichever of the `offered` weights, groups and times it takes."""
    model = clone(estimator)
    given = {name: it for name, it in offered.items() if it is not None and takes(model, name)}
    if routing_enabled() and (params or not given or any(requests(model, name) for name in given)):
        model.fit(X, y, **given, **params)
        return model
    # Nothing in the estimator has said where these should go, so they go to its last step.
    with config_context(enable_metadata_routing=False):
        addressed = {str(keyword_for(model, name)): value for name, value in given.items()}
        model.fit(X, y, **(addressed | dict(params)))
    return model
