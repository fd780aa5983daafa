"""Turns a model and a method, each a name or a user's estimator, into a `Recipe`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from scipy.sparse import issparse
from sklearn.base import clone

from steelyard._core.delegation import refuse_frozen, takes
from steelyard._core.params import has_methods, instance, real
from steelyard._core.strategy import in_codes
from steelyard._core.threads import lightgbm_obstacle
from steelyard._evaluation.validation.problem import Problem
from steelyard._sampling.planned import only_plans, refuse_lost_weights
from steelyard._training.learners.builtin import BuiltinClassifier, ModelSpec, find_model
from steelyard._training.recipes.methods import METHODS, Family, Method
from steelyard._training.recipes.recipe import Recipe
from steelyard.decision import ClassWeightClassifier
from steelyard.exceptions import InvalidParameterError

MODEL = instance("a model's name", str) | has_methods("fit", "predict")
RATIO = real(0, 1, open_low=True)
_FAMILY_OF_TYPE: dict[str, Family] = {"over-sampling": "over", "under-sampling": "under"}
_ENCODED = "here it would get encoded columns, and not those that it was fitted on"


def untreated(model: Any, problem: Problem) -> Recipe:
    if isinstance(model, type):
        raise InvalidParameterError(f"model takes an instance: write {model.__name__}().")
    if not isinstance(model, str):
        refuse_frozen(model, _ENCODED)
        recipe = Recipe("none", "none", "baseline", type(model).__name__, model, given_model=model)
    else:
        spec = find_model(model)
        obstacle = lightgbm_obstacle() if spec.needs_lightgbm else None
        sparse = issparse(problem.table.native)
        classifier = BuiltinClassifier(spec.name) if obstacle else spec.build(sparse=sparse)
        recipe = Recipe(
            "none", "none", "baseline", spec.name, classifier, smooth=spec.smooth, obstacle=obstacle
        )
    if problem.weights is not None and not takes(recipe.classifier, "sample_weight"):
        raise InvalidParameterError(
            f"{recipe.model} does not take sample_weight. Use another model."
        )
    return recipe


def treated(base: Recipe, method: Method, ratio: float | None, problem: Problem) -> Recipe:
    """Apply a named method to `base`. A ratio that the table already meets is an `obstacle`."""
    ratio = ratio if method.takes_ratio else None
    recipe = replace(base, name=method.name, method=method.name, family=method.family, ratio=ratio)
    have = problem.labels.counts.min() / problem.labels.counts.max()
    if ratio is not None and ratio <= have:
        whose = "table's own" if problem.inclusion is None else "sample's"
        reason = f"The {whose} ratio, {have:.3g}, already meets {ratio:g}. Use a higher one."
        return replace(recipe, obstacle=reason)
    if method.family == "weights":
        return replace(recipe, classifier=ClassWeightClassifier(base.classifier))
    if method.make is None:
        return recipe
    if method.resamples:
        return replace(recipe, sampler=method.build(ratio, n_jobs=1))
    return replace(recipe, classifier=_ensemble(base, method, ratio), smooth=False)


def takes_model(method: Method, spec: ModelSpec) -> bool:
    """Return whether the method can use this model, or must use its own."""
    if spec.readable:  # A vote among formulas is no longer one formula.
        return method.family != "ensemble"
    return method.name != "balanced-forest" or spec.forest


def _ensemble(base: Recipe, method: Method, ratio: float | None) -> Any:
    member, ensemble = base.classifier, method.build(ratio)
    builtin = isinstance(member, BuiltinClassifier)
    if method.name == "balanced-forest":
        return clone(member).set_params(ratio=ratio or 1.0) if builtin else ensemble
    if base.model == method.own_model:  # The ensemble fits its default member the quickest.
        return ensemble
    if builtin:
        member = clone(member).set_params(n_peers=ensemble.n_estimators)
    return ensemble.set_params(estimator=member)


def configured(base: Recipe, entry: Any, problem: Problem) -> Recipe:
    """Apply a user's sampler to `base`. A user's classifier replaces `base` altogether."""
    named = isinstance(entry, tuple) and len(entry) == 2
    name, estimator = entry if named else (type(entry).__name__, entry)
    if isinstance(estimator, type) or not (
        hasattr(estimator, "fit_resample") or hasattr(estimator, "predict")
    ):
        raise InvalidParameterError(
            f"A method must be a name, a sampler such as SMOTE(), a classifier, or a (name, "
            f"sampler) pair, but got {entry!r}. The names are {', '.join(METHODS)}."
        )
    if hasattr(estimator, "predict"):
        refuse_frozen(estimator, _ENCODED)
    else:
        refuse_lost_weights(estimator, "A treatment", takes_own=True)
    given, estimator = estimator, clone(estimator, safe=False)
    params = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
    strategy = params.get("sampling_strategy")
    if isinstance(strategy, dict | list) and not only_plans(estimator):
        estimator.set_params(sampling_strategy=in_codes(strategy, problem.labels))
    if hasattr(estimator, "predict"):
        model = type(estimator).__name__
        return Recipe(name, name, "ensemble", model, estimator, given_model=given, given=given)
    if only_plans(estimator) and params.get("metric") == "auto":
        estimator.set_params(metric="mixed")
    family = _FAMILY_OF_TYPE.get(getattr(estimator, "_sampling_type", ""), "clean")
    return replace(base, name=name, method=name, family=family, sampler=estimator, given=given)


def full_name(model: str, method: str) -> str:
    return model if method == "none" else f"{model} + {method}"
