"""Classify and validate the steps of a pipeline."""

from __future__ import annotations

from typing import Any

from sklearn import pipeline as plain
from sklearn.frozen import FrozenEstimator

from steelyard.exceptions import InvalidParameterError


def is_passthrough(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def is_sampler(step: Any) -> bool:
    """Whether a step is a sampler, and so skipped after fitting. A nested pipeline is not."""
    nested = isinstance(step, plain.Pipeline)
    return hasattr(step, "fit_resample") and not hasattr(step, "transform") and not nested


def resamples(step: Any) -> bool:
    """Whether the step is a sampler, or a pipeline with one inside."""
    if isinstance(step, plain.Pipeline):
        return any(resamples(inner) for _, inner in step.steps)
    return hasattr(step, "fit_resample") and not isinstance(step, FrozenEstimator)


def check_steps(pipeline: Any, own_kind: type) -> None:
    names = [name for name, _ in pipeline.steps]
    reserved = pipeline.get_params(deep=False)
    for name, step in pipeline.steps:
        if names.count(name) > 1 or "__" in name or name in reserved:
            raise InvalidParameterError(
                f"Rename the step {name!r}: names must be unique, hold no '__', and differ from "
                f"{', '.join(reserved)}."
            )
        if is_passthrough(step):
            continue
        if problem := _why_invalid(step, own_kind, last=name == names[-1]):
            raise InvalidParameterError(f"Step {name!r} {problem}")


def _why_invalid(step: Any, own_kind: type, *, last: bool) -> str | None:
    if isinstance(step, type):
        return f"is a class. Pass an instance: {step.__name__}()."
    if last:
        fits = hasattr(step, "fit") or hasattr(step, "fit_resample")
        return None if fits else "has no fit. End in an estimator, a sampler or 'passthrough'."
    if isinstance(step, plain.Pipeline) and resamples(step):
        if not isinstance(step, own_kind):
            return "is another library's pipeline with a sampler in it. Use steelyard.pipeline."
    elif resamples(step) and hasattr(step, "transform"):
        return "has both transform and fit_resample. Split it into a transformer and a sampler."
    fits = hasattr(step, "fit") or hasattr(step, "fit_transform")
    if is_sampler(step) or (fits and hasattr(step, "transform")):
        return None
    return (
        "is neither a transformer (with fit and transform) nor a sampler (with fit_resample). "
        "Every step but the last must be one of these, or 'passthrough'."
    )
