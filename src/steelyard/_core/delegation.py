"""Get weights and groups to a wrapped estimator, with metadata routing on or off."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter


def routing_enabled() -> bool:
    return get_config()["enable_metadata_routing"]


def explicit_requests_only() -> AbstractContextManager[Any]:
    """Switch off the requests that estimators make by themselves from scikit-learn 1.10."""
    setting = "enable_metadata_auto_requests"
    return config_context(**{setting: False}) if setting in get_config() else nullcontext()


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


def fit_clone(
    estimator: Any, X: Any, y: Any, *, sample_weight: Any, groups: Any, params: Mapping[str, Any]
) -> Any:
    """Fit a clone, with whichever of the weights and groups it takes."""
    model = clone(estimator)
    offered = {"sample_weight": sample_weight, "groups": groups}
    given = {name: it for name, it in offered.items() if it is not None and takes(model, name)}
    if routing_enabled() and (params or not given or any(requests(model, name) for name in given)):
        model.fit(X, y, **given, **params)
        return model
    # Nothing in the estimator has said where these should go, so they go to its last step.
    with config_context(enable_metadata_routing=False):
        addressed = {str(keyword_for(model, name)): value for name, value in given.items()}
        model.fit(X, y, **(addressed | dict(params)))
    return model
