"""Parameter validation, done in `fit` as scikit-learn's conventions ask."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np

from steelyard.exceptions import InvalidParameterError

Seed = int | np.random.RandomState | None


@dataclass(frozen=True)
class Rule:
    """What an argument may be. Rules combine with `|`."""

    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: Rule) -> Rule:
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.accepts(value) or other.accepts(value),
        )

    def check(self, name: str, value: Any, owner: str = "") -> None:
        if not self.accepts(value):
            subject = f"The {name!r} parameter" + (f" of {owner}" if owner else "")
            raise InvalidParameterError(
                f"{subject} must be {self.description}, but is {reprlib.repr(value)}."
            )


Rules = Mapping[str, Rule]


def check_params(estimator: object, rules: Rules) -> None:
    """Raise for the first attribute of `estimator` that breaks its rule."""
    for name, rule in rules.items():
        rule.check(name, getattr(estimator, name), type(estimator).__name__)


def integer(low: int) -> Rule:
    return Rule(
        f"a whole number of at least {low}",
        lambda value: isinstance(value, Integral) and int(value) >= low,
    )


def real(
    low: float, high: float = math.inf, *, open_low: bool = False, open_high: bool = False
) -> Rule:
    """A finite number between `low` and `high`; the ends count unless they are open."""

    def accepts(value: Any) -> bool:
        if not isinstance(value, Real) or not math.isfinite(value):
            return False
        at_open_end = (open_low and value == low) or (open_high and value == high)
        return low <= float(value) <= high and not at_open_end

    left, right = "(" if open_low else "[", ")" if open_high or high == math.inf else "]"
    return Rule(f"a number in {left}{low:g}, {high:g}{right}", accepts)


def one_of(*options: str) -> Rule:
    listed = ", ".join(map(repr, options))
    return Rule(
        listed if len(options) == 1 else f"one of {listed}",
        lambda value: isinstance(value, str) and value in options,
    )


def instance(description: str, *types: type) -> Rule:
    return Rule(description, lambda value: isinstance(value, types))


def has_methods(*names: str) -> Rule:
    return Rule(
        f"an object with {' and '.join(names)}",
        lambda value: all(callable(getattr(value, name, None)) for name in names),
    )


def did_you_mean(word: object, options: Iterable[object]) -> str:
    """A sentence that suggests the option nearest to `word`, or "" if none is near."""
    spelled = {str(option).casefold().strip(): str(option) for option in options}
    near = get_close_matches(str(word).casefold().strip(), spelled, n=1)
    return f" Did you mean {spelled[near[0]]!r}?" if near else ""


NONE = Rule("None", lambda value: value is None)
BOOLEAN = instance("True or False", bool, np.bool_)
CALLABLE = Rule("a function", callable)
SEED = (
    Rule(
        "a whole number from 0 to 2**32 - 1",
        lambda value: isinstance(value, Integral) and 0 <= int(value) < 2**32,
    )
    | instance("a RandomState", np.random.RandomState)
    | NONE
)
N_JOBS = NONE | Rule(
    "a whole number other than 0", lambda value: isinstance(value, Integral) and value != 0
)
