"""The treatments that a study sets side by side."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from scipy.sparse import issparse
from sklearn.base import clone

from steelyard._delegation import takes
from steelyard._recipes.registry import METHODS, Family, Method, find_method, make_model
from steelyard._sampling.planned import only_plans
from steelyard._validation.problem import Problem
from steelyard.decision import ClassWeightClassifier
from steelyard.ensemble._training import in_codes
from steelyard.exceptions import InvalidParameterError

_FAMILY_OF_TYPE: dict[str, Family] = {"over-sampling": "over", "under-sampling": "under"}


@dataclass(frozen=True, eq=False)
class Treatment:
    name: str  # Unique within a study.
    method: str
    family: Family
    model_name: str
    model: Any
    sampler: Any = None
    ratio: float | None = None
    obstacle: str | None = None  # Why it cannot run, where that is known in advance.


def make_treatments(
    methods: Sequence[Any], model: Any, ratios: Sequence[float], problem: Problem
) -> list[Treatment]:
    """`none` comes first, whether or not it was asked for: all else is measured against it."""
    named = model is None or isinstance(model, str)
    classifier = (
        make_model(model or "forest", None, sparse=issparse(problem.table.native))
        if named
        else model
    )
    model_name = (model or "forest") if named else type(model).__name__
    if problem.weights is not None and not takes(classifier, "sample_weight"):
        raise InvalidParameterError(f"{model_name} does not take sample_weight. Use another model.")
    base = Treatment("none", "none", "baseline", model_name, classifier)
    treatments, seen = [base], {"none"}
    for entry in methods:
        if not isinstance(entry, str):
            treatments.append(_configured(entry, base, problem))
        elif (method := find_method(entry)).name not in seen:
            seen.add(method.name)
            treatments += _registered(method, base, model is not None, ratios, problem)
    return list(_with_unique_names(treatments))


def _registered(
    method: Method, base: Treatment, model_given: bool, ratios: Sequence[float], problem: Problem
) -> Iterator[Treatment]:
    plain = replace(base, name=method.name, method=method.name, family=method.family)
    if method.family == "rule" and not hasattr(base.model, "predict_proba"):
        reason = f"{base.model_name} gives no probabilities to rescale. See its tuned metrics."
        yield replace(plain, obstacle=reason)
    elif method.make is None:
        yield (
            replace(plain, model=ClassWeightClassifier(base.model))
            if method.family == "weights"
            else plain
        )
    else:
        have = problem.labels.counts.min() / problem.labels.counts.max()
        tried: Sequence[float | None] = ratios if ratios and method.takes_ratio else [None]
        for ratio in tried:
            estimator = method.build(ratio)
            treatment = replace(plain, ratio=ratio)
            if len(ratios) > 1 and ratio is not None:
                treatment = replace(treatment, name=f"{method.name}@{ratio:g}")
            if ratio is not None and ratio <= have:
                reason = f"The table's own ratio, {have:.3g}, already meets {ratio:g}."
                if problem.inclusion is not None:
                    reason = f"The sample's ratio, {have:.3g}, meets {ratio:g}. Raise --sample."
                yield replace(treatment, obstacle=reason)
            elif method.resamples:
                yield replace(treatment, sampler=estimator)
            elif model_given and "estimator" in estimator.get_params(deep=False):
                yield replace(treatment, model=estimator.set_params(estimator=base.model))
            else:
                yield replace(treatment, model=estimator, model_name=method.own_model or "")


def _configured(entry: Any, base: Treatment, problem: Problem) -> Treatment:
    name, estimator = (
        entry if isinstance(entry, tuple) and len(entry) == 2 else (type(entry).__name__, entry)
    )
    if isinstance(estimator, type) or not (
        hasattr(estimator, "fit_resample") or hasattr(estimator, "predict")
    ):
        raise InvalidParameterError(
            f"A method must be a name, a sampler such as SMOTE(), a classifier, or a (name, "
            f"sampler) pair, but got {entry!r}. The names are {', '.join(METHODS)}."
        )
    estimator = clone(estimator, safe=False)
    params = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
    strategy = params.get("sampling_strategy")
    if isinstance(strategy, dict | list) and not only_plans(estimator):
        estimator.set_params(sampling_strategy=in_codes(strategy, problem.labels))
    if hasattr(estimator, "predict"):
        return Treatment(name, name, "ensemble", type(estimator).__name__, estimator)
    if only_plans(estimator) and params.get("metric") == "auto":
        estimator.set_params(metric="mixed")
    family = _FAMILY_OF_TYPE.get(getattr(estimator, "_sampling_type", ""), "clean")
    return replace(base, name=name, method=name, family=family, sampler=estimator)


def _with_unique_names(treatments: list[Treatment]) -> Iterator[Treatment]:
    seen: Counter[str] = Counter()
    for treatment in treatments:
        seen[treatment.name] += 1
        name = f"{treatment.name}#{seen[treatment.name]}"
        yield treatment if seen[treatment.name] == 1 else replace(treatment, name=name, method=name)
