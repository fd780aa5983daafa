"""The recipes that a fit tries."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from steelyard._evaluation.validation.problem import Problem
from steelyard._training.learners.builtin import FORESTS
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

# Under a time budget they are tried in this order, so unlike ones come first.
_UNTREATED = (
    "lightgbm",
    "logistic",
    "rotation-trees",
    "neural-net",
    "deep-lightgbm",
    "extra-trees",
    "forest",
    "spline-logistic",
)
_TREATED: tuple[tuple[str, str, float | None], ...] = (
    ("forest", "balanced-forest", None),
    ("extra-trees", "self-paced", None),
    ("lightgbm", "weights", None),
    ("lightgbm", "rus", 0.25),
)


def make_candidates(
    model: Any, treatment: Any, ratio: float | None, problem: Problem
) -> list[Recipe]:
    """Either of `model` and `treatment` may be "auto", a name, or an estimator."""
    any_model, any_treatment = (isinstance(it, str) and it == "auto" for it in (model, treatment))
    method = find_method(treatment) if isinstance(treatment, str) and not any_treatment else None
    if ratio is not None and not (method and method.takes_ratio):
        raise InvalidParameterError(
            "ratio sets the class sizes of a named method, such as 'smote' or 'rus'. Name one, or "
            "leave the ratio out."
        )
    models = [model]
    if any_model:
        models = [method.own_model] if method and method.own_model else list(_UNTREATED)
    bases = [untreated(each, problem) for each in models]
    if any_treatment and bases[0].banded:  # Untreated, its figures are the table's odds ratios.
        recipes = bases
    elif any_treatment:
        recipes = [*bases, *_rebalanced(None if any_model else bases[0], problem)]
    elif method is None:
        recipes = [configured(base, treatment, problem) for base in bases]
    elif takes_model(method, bases[0].model):
        recipes = [treated(base, method, ratio, problem) for base in bases]
    elif bases[0].banded:
        raise InvalidParameterError(
            f"A scorecard is one model, and {method.name} an ensemble. Use a method such as 'rus'."
        )
    else:
        raise InvalidParameterError(
            f"{method.name} needs a forest, not {bases[0].model}. Use 'easy' for any other model."
        )
    return [replace(recipe, name=full_name(recipe.model, recipe.method)) for recipe in recipes]


def _rebalanced(base: Recipe | None, problem: Problem) -> list[Recipe]:
    if base is None:  # Beside so many models, the other treatments add only time.
        tried = [
            (untreated(model, problem), method, ratio) for model, method, ratio in _TREATED[:1]
        ]
    else:
        own = [entry for entry in _TREATED if entry[0] not in FORESTS or base.model in FORESTS]
        tried = [(base, method, ratio) for _, method, ratio in own]
    have = problem.labels.counts.min() / problem.labels.counts.max()
    # With classes that are nearly even already, a treatment only repeats the untreated model.
    return [
        treated(model, METHODS[method], ratio, problem)
        for model, method, ratio in tried
        if have < (ratio or 0.5) / 2
    ]
