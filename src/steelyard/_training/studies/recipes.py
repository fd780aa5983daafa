"""The recipes that a study sets side by side."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from steelyard._evaluation.validation.problem import Problem
from steelyard._training.learners.builtin import AVERAGED
from steelyard._training.recipes.methods import Method, find_method
from steelyard._training.recipes.recipe import Recipe
from steelyard._training.recipes.resolving import (
    configured,
    full_name,
    takes_model,
    treated,
    untreated,
)


@dataclass(frozen=True)
class Lineup:
    asked: list[Recipe]  # Model by model, each starting with the untreated one.
    baseline_of: dict[str, str]  # For each of those, the untreated one that it is measured against.
    references: list[Recipe]  # The untreated models that every study measures, if not asked for.

    @property
    def recipes(self) -> list[Recipe]:
        return [*self.asked, *self.references]

    def only(self, names: Collection[str]) -> Lineup:
        return Lineup([r for r in self.asked if r.name in names], self.baseline_of, [])


def line_up(
    methods: Sequence[Any], models: Sequence[Any], ratios: Sequence[float], problem: Problem
) -> Lineup:
    """List a study's recipes. Without `models`, methods use a forest, and ensembles their own."""
    uses: Counter[str] = Counter()

    def unique(recipe: Recipe) -> Recipe:
        uses[recipe.name] += 1
        if uses[recipe.name] == 1:
            return recipe
        name = f"{recipe.name}#{uses[recipe.name]}"
        return replace(recipe, name=name, method=name if recipe.given else recipe.method)

    asked, baseline_of, seen = list[Recipe](), dict[str, str](), set[Any]()
    for model in models or ["forest"]:
        base, first = untreated(model, problem), len(asked)
        for key, recipe in _with_methods(base, bool(models), methods, ratios, problem):
            if key in seen:
                continue
            seen.add(key)
            if len(models) > 1 and recipe.name != recipe.model:
                recipe = replace(recipe, name=full_name(recipe.model, recipe.name))
            asked.append(unique(recipe))
            baseline_of[asked[-1].name] = asked[first].name
    references = [
        unique(replace(untreated(name, problem), name=name))
        for name in AVERAGED
        if (name, "none") not in seen
    ]
    return Lineup(asked, baseline_of, references)


def _with_methods(
    base: Recipe, named: bool, methods: Sequence[Any], ratios: Sequence[float], problem: Problem
) -> Iterator[tuple[Any, Recipe]]:
    """Yield `base` under each method, with a key that is equal for recipes that fit the same."""
    model = base.model if base.given_model is None else id(base.given_model)
    yield (model, "none"), base
    for position, entry in enumerate(methods):
        if not isinstance(entry, str):
            recipe = configured(base, entry, problem)
            yield (model if recipe.sampler else None, position), recipe
        elif (method := find_method(entry)).name != "none":
            own = method.own_model is not None and not (named and takes_model(method, base.spec))
            under = untreated(method.own_model, problem) if own else base
            for recipe in _at_each_ratio(under, method, ratios, problem):
                yield (under.model if own else model, recipe.name), recipe


def _at_each_ratio(
    base: Recipe, method: Method, ratios: Sequence[float], problem: Problem
) -> Iterator[Recipe]:
    if method.family == "rule" and not base.gives_probabilities:
        reason = f"{base.model} gives no probabilities to rescale. See its tuned metrics."
        yield replace(treated(base, method, None, problem), obstacle=reason)
    elif len(ratios) > 1 and method.takes_ratio:
        for ratio in ratios:
            yield replace(treated(base, method, ratio, problem), name=f"{method.name}@{ratio:g}")
    else:
        yield treated(base, method, ratios[0] if ratios else None, problem)
