"""The options `--goal` and `--confidence`."""

from collections.abc import Callable
from typing import Any

from steelyard._app.workflows.options import GOAL_FORMS, GoalOptions
from steelyard._core.params import did_you_mean
from steelyard.exceptions import InvalidParameterError

_NAMES = {"mcc": "mcc", "f1": "f1", "prior": "prior", "g-mean": "g_mean", "gmean": "g_mean"}


def parse_goal(options: GoalOptions, column: Callable[[str], str] = str) -> Any:
    """The goal, or None. `column` gives the real name of a column of costs."""
    from steelyard._evaluation.decisions.costs import Costs
    from steelyard._evaluation.decisions.goals import FBeta
    from steelyard._evaluation.decisions.promises import Budget, MinPrecision, MinRecall

    word, equals, value = (part.strip() for part in (options.goal or "").partition("="))
    word = word.lower().replace("_", "-")
    promises = {"recall": MinRecall, "precision": MinPrecision}
    if options.confidence is not None and word not in promises:
        raise InvalidParameterError("--confidence needs --goal recall=R or precision=P.")
    if options.goal is None:
        return None
    if not equals and word in _NAMES:
        return _NAMES[word]
    if not equals and word[:1] == "f" and _number(word[1:]):
        return FBeta(float(word[1:]))
    if word in promises:
        confidence = 0.95 if options.confidence is None else options.confidence
        return promises[word](share(value, f"--goal {word}="), confidence)
    if word == "budget" and "/" in value:
        alerts, _, per = (part.strip() for part in value.partition("/"))
        if (count := _number(alerts)) is None:
            raise InvalidParameterError(
                f"--goal budget= takes alerts for each period, such as 20/day, but got {value!r}."
            )
        return Budget(count, per=per)
    if word == "budget":
        return Budget(share(value, "--goal budget="))
    if word in ("cost", "costs", "review"):
        parts = [part.strip() for part in value.split(":")]
        if len(parts) != 2 or not all(parts):
            raise InvalidParameterError(
                f"--goal {word}= takes the cost of an alert and of a miss, as numbers or "
                f"columns: {word}=1:20 or {word}=5:amount. It got {value!r}."
            )
        alert, miss = (column(p) if _number(p) is None else _number(p) for p in parts)
        return Costs(**{"review" if word == "review" else "false_alarm": alert}, miss=miss)
    near = did_you_mean(word, [*_NAMES, *promises, "budget", "cost", "review"])
    raise InvalidParameterError(f"There is no goal {options.goal!r}.{near} Use {GOAL_FORMS}.")


def share(text: str, option: str) -> float:
    value = _number(text.removesuffix("%"))
    value = value / 100 if value and text.endswith("%") else value
    if value is None or not 0 < value < 1:
        raise InvalidParameterError(
            f"{option} takes a share between 0 and 1, such as 0.05 or 5%, but got {text!r}."
        )
    return value


def _number(text: str) -> float | None:
    try:
        return int(text) if text.isdecimal() and len(text) < 16 else float(text)
    except ValueError:
        return None
