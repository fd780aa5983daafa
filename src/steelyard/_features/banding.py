"""What the user asks of a scorecard's bands: a monotonic direction, edges and special codes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

from steelyard._core.params import NONE, Rule, did_you_mean, instance
from steelyard._core.words import shown
from steelyard._features.schema import Schema, look_for
from steelyard.exceptions import InvalidParameterError, Remedy

if TYPE_CHECKING:
    from steelyard._evaluation.validation.problem import Problem

BANDING_RULES: dict[str, Rule] = {
    "monotonic": instance("a dict of columns and their directions", Mapping) | NONE,
    "bands": instance("a dict of columns and their edges", Mapping) | NONE,
    "special": instance("a list of codes, or a dict of columns and theirs", Mapping, list, tuple)
    | NONE,
}
_DIRECTIONS = {1: 1, "up": 1, -1: -1, "down": -1, 0: 0}
_MAX_VALUES = 100


@dataclass(frozen=True)
class Banding:
    direction: int = (
        0  # 1 if the second class's odds may only rise with the value, -1 if only fall.
    )
    edges: tuple[float, ...] = ()
    special: tuple[float, ...] = ()


def with_bandings(problem: Problem, schema: Schema, model: Any, **given: Any) -> Problem:
    """Check the parameters `monotonic`, `bands` and `special`, and add them to the problem."""
    if not (given := {name: value for name, value in given.items() if value}):
        return problem
    if not isinstance(model, str) or model.strip().lower() != "scorecard":
        raise InvalidParameterError(
            f"Only a scorecard takes {' and '.join(given)}.",
            code="not_a_scorecard",
            remedy=Remedy("Pass model='scorecard'.", "Give --model scorecard."),
        )
    found = [Banding()] * len(schema.inputs)
    special = given.get("special", {})
    if not isinstance(special, Mapping):
        special = {field.name: special for field in schema.inputs if field.kind == "number"}
    for key, codes in special.items():
        j = _input(schema, key, "special", ("number",))
        found[j] = replace(found[j], special=_numbers(codes, "special", key))
    for key, edges in given.get("bands", {}).items():
        j = _input(schema, key, "bands", ("number",))
        found[j] = replace(found[j], edges=_numbers(edges, "bands", key))
    for key, direction in given.get("monotonic", {}).items():
        j = _input(schema, key, "monotonic", ("number", "boolean", "duration", "date"))
        found[j] = replace(found[j], direction=_direction(direction, key, problem))
    return replace(problem, bandings=tuple(found))


def _input(schema: Schema, key: Any, parameter: str, kinds: tuple[str, ...]) -> int:
    """Return the place among the inputs of a column, which is given by name or position."""
    columns = list(map(schema.name_of, range(len(schema.fields))))
    inputs = [str(field.name) for field in schema.inputs]
    name = look_for(str(key), list(dict.fromkeys([*columns, *inputs])))
    if name is None and isinstance(key, int) and 0 <= key < len(columns):
        name = columns[key]
    if name is None:
        raise InvalidParameterError(
            f"{parameter} names {shown(key)}, which is no column that the model learns from."
            + did_you_mean(key, inputs),
            code="absent_column",
        )
    if name not in inputs:
        reason = schema.fields[columns.index(name)].why_unused or "it serves only the history"
        raise InvalidParameterError(
            f"{parameter} names {name!r}, which has no bands, since {reason}.",
            code="unused_column",
            column=name,
            remedy="Leave it out.",
        )
    if schema.inputs[inputs.index(name)].kind not in kinds:
        raise InvalidParameterError(
            f"{parameter} is for numbers, and {name!r} was not read as one.",
            code="not_a_number",
            column=name,
            remedy="Leave it out, or give it the role of a number.",
        )
    return inputs.index(name)


def _numbers(given: Any, parameter: str, key: Any) -> tuple[float, ...]:
    values = list(given) if isinstance(given, Iterable) else [given]
    finite = all(isinstance(value, Real) and math.isfinite(value) for value in values)
    if not finite or not 0 < len(values) <= _MAX_VALUES:
        raise InvalidParameterError(
            f"{parameter} takes 1 to {_MAX_VALUES} finite numbers for a column, but {shown(key)} "
            f"has {shown(given)}."
        )
    return tuple(sorted(set(map(float, values))))


def _direction(given: Any, key: Any, problem: Problem) -> int:
    if not isinstance(given, str | Real) or given not in _DIRECTIONS:
        raise InvalidParameterError(
            f"monotonic takes 'up' or 1 where the risk rises with a column, and 'down' or -1 "
            f"where it falls, but {shown(key)} has {shown(given)}."
        )
    if problem.labels.n_classes > 2:
        raise InvalidParameterError(
            f"monotonic needs two classes, and the target has {problem.labels.n_classes}.",
            code="many_classes",
            remedy="Fit one class against the rest.",
        )
    return _DIRECTIONS[given] * (1 if problem.positive == 1 else -1)
