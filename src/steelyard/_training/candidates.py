"""The recipes that a fit tries."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from steelyard._evaluation.validation.problem import Problem
from steelyard._training.learners.builtin import MODELS
from steelyard._training.recipes.methods import METHODS, find_method
from steelyard._training.recipes.recipe import Recipe
from steelyard._training.recipes.resolving import (
    configured,
    full_name,
    takes_model,
    treated,
    untreated,
)
from steelyard.exceptions import InvalidParameterError

# The methods, with their ratios, that treatment="auto" tries on a model that was named.
_FOR_FORESTS = (("balanced-forest", None), ("self-paced", None))
_FOR_ANY_MODEL = (("weights", None), ("rus", 0.25))


def make_candidates(
    model: Any, treatment: Any, ratio: float | None, problem: Problem
) -> list[Recipe]:
    """List the recipes to try. `model` and `treatment` are "auto", a name, or an estimator."""
    any_model, any_treatment = (isinstance(it, str) and it == "auto" for it in (model, treatment))
    method = find_method(treatment) if isinstance(treatment, str) and not any_treatment else None
    if ratio is not None and not (method and method.takes_ratio):
        raise InvalidParameterError(
            "ratio sets the class sizes of a named method, such as 'smote' or 'rus'. Name one, or "
            "leave the ratio out."
        )
    models = [model]
    if any_model:
        models = [method.own_model] if method and method.own_model else _default_models()
    bases = [untreated(each, problem) for each in models]
    if any_treatment and bases[0].spec.readable:
        recipes = bases  # Rebalancing would bias the figures that people read.
    elif any_treatment:
        recipes = [*bases, *_rebalanced(None if any_model else bases[0], problem)]
    elif method is None:
        recipes = [configured(base, treatment, problem) for base in bases]
    elif takes_model(method, bases[0].spec):
        recipes = [treated(base, method, ratio, problem) for base in bases]
    elif bases[0].spec.readable:
        raise InvalidParameterError(
            f"The {bases[0].model} is one model, and {method.name} an ensemble. "
            "Use a method such as 'rus'."
        )
    else:
        raise InvalidParameterError(
            f"{method.name} needs a forest, not {bases[0].model}. Use 'easy' for any other model."
        )
    return [replace(recipe, name=full_name(recipe.model, recipe.method)) for recipe in recipes]


def _default_models() -> list[str]:
    ranked = [(spec.default_rank, spec.name) for spec in MODELS.values() if spec.default_rank]
    return [name for _, name in sorted(ranked)]


def _rebalanced(base: Recipe | None, problem: Problem) -> list[Recipe]:
    """Return the treated forms of `base`, or without one those that join the default models."""
    tried: tuple[tuple[str, float | None], ...]
    if base is None:  # Beside so many models, the other treatments add only time.
        base, tried = untreated("forest", problem), _FOR_FORESTS[:1]
    else:
        tried = _FOR_FORESTS + _FOR_ANY_MODEL if base.spec.forest else _FOR_ANY_MODEL
    have = problem.labels.counts.min() / problem.labels.counts.max()
    # With classes that are nearly even already, a treatment only repeats the untreated model.
    return [
        treated(base, METHODS[method], ratio, problem)
        for method, ratio in tried
        if have < (ratio or 0.5) / 2
    ]
