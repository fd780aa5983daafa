"""Metadata routing: which arguments of `fit` go to which step."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from steelyard._core.delegation import routing_enabled
from steelyard._core.params import did_you_mean
from steelyard.exceptions import InvalidParameterError
from steelyard.pipeline._steps import is_passthrough, is_sampler

#: A step's arguments, by the method that they are for.
Arguments = Mapping[str, Mapping[str, Any]]

#: The arguments that have one entry per row, in the order that samplers return them.
ROW_ARGUMENTS = ("sample_weight", "groups")

#: It depends on scikit-learn's version.
DEFAULT_TRANSFORM_INPUT = Pipeline([]).transform_input

_FITTING = ("fit", "fit_transform", "fit_predict")
_APPLYING = ("predict", "predict_proba", "predict_log_proba", "decision_function", "score")


def build_router(pipeline: Any) -> MetadataRouter:
    router = MetadataRouter(owner=type(pipeline).__name__)
    for position, (name, step) in enumerate(pipeline.steps, 1):
        if not is_passthrough(step):
            mapping = MethodMapping()
            for caller, callee in _calls(step, last=position == len(pipeline.steps)):
                mapping.add(caller=caller, callee=callee)
            router.add(method_mapping=mapping, **{name: _requests_of(step)})
    return router


def _calls(step: Any, *, last: bool) -> list[tuple[str, str]]:
    """Pairs of a method of the pipeline and a method of `step` that it calls."""
    if is_sampler(step):
        # scikit-learn does not route to fit_resample, so a sampler's metadata travels as fit's.
        return [(caller, "fit") for caller in _FITTING]
    fitting = ["fit_transform"] if hasattr(step, "fit_transform") else ["fit", "transform"]
    both_ways = [(method, method) for method in ("transform", "inverse_transform")]
    if last:
        same = [(method, method) for method in ("fit", "fit_predict", *_APPLYING)]
        return [*same, *(("fit_transform", callee) for callee in fitting), *both_ways]
    return [
        *((caller, callee) for caller in _FITTING for callee in fitting),
        *((caller, "transform") for caller in _APPLYING),
        *both_ways,
    ]


def _requests_of(step: Any) -> Any:
    routing = get_routing_for_object(step)
    if is_sampler(step) and isinstance(routing, MetadataRequest):
        # imbalanced-learn, once imported, gives every estimator requests for fit_resample.
        own = routing.fit_resample.requests if hasattr(routing, "fit_resample") else {}
        for name, alias in own.items():
            if routing.fit.requests.get(name) is None:
                routing.fit.add_request(param=name, alias=alias)
        # The pipeline carries these itself, so a sampler need not be told to decline them.
        for name in ROW_ARGUMENTS:
            if routing.fit.requests.get(name, False) is None:
                routing.fit.add_request(param=name, alias=False)
    return routing


def route(pipeline: Any, method: str, params: Mapping[str, Any]) -> dict[str, Arguments]:
    """The arguments of every step, for a call of one of the pipeline's fitting methods."""
    names = [name for name, _ in pipeline.steps]
    if routing_enabled():
        routed = process_routing(pipeline, method, **params) if params else {}
        return {name: routed.get(name, {}) for name in names}
    if pipeline.transform_input and pipeline.transform_input != DEFAULT_TRANSFORM_INPUT:
        raise InvalidParameterError(
            "The `transform_input` parameter can only be set if metadata routing is enabled. "
            "Call sklearn.set_config(enable_metadata_routing=True)."
        )
    by_step: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in params.items():
        name, separator, argument = key.partition("__")
        if not separator:
            raise InvalidParameterError(
                f"Pipeline.{method} does not accept the {key} parameter. Address it to a step, "
                f"as {names[-1]}__{key}, or enable metadata routing."
            )
        if name not in names:
            raise InvalidParameterError(
                f"{key} is addressed to no step: the steps are {names}.{did_you_mean(name, names)}"
            )
        by_step[name][argument] = value
    return {name: dict.fromkeys(_FITTING, by_step[name]) for name in names}


def is_row_argument(key: str, step: Any) -> bool:
    """Whether `step`, or an estimator inside it, takes `key` as weights, groups or times."""
    if key.rpartition("__")[2] in (*ROW_ARGUMENTS, "time"):
        return True
    return routing_enabled() and _is_row_alias(key, get_routing_for_object(step))


def _is_row_alias(key: str, routing: Any) -> bool:
    if isinstance(routing, MetadataRouter):
        return any(_is_row_alias(key, route.router) for _, route in routing)
    methods = routing.fit, routing.transform, routing.score, routing.split
    return any(method.requests.get(name) == key for method in methods for name in ROW_ARGUMENTS)
