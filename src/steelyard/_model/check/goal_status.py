"""Is the goal still met, on a check's rows or on a slice of them?"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from steelyard._evaluation.decisions.promises import Budget, Promise
from steelyard._evaluation.evaluate import Totals
from steelyard._evaluation.stats.intervals import Estimate
from steelyard._evaluation.stats.recalibration import MIN_CASES
from steelyard._model.model import Model
from steelyard._model.summary import GoalStatus


def goal_status(
    model: Model,
    measures: dict[str, Estimate],
    totals: Totals,
    rows_per_day: float | None,
    *,
    enough: bool,
    widening: float = 1.0,
) -> GoalStatus:
    """Say whether the goal is met. Without `enough` labelled cases, only a budget can be judged.

    One slice among many is judged by an interval that is `widening` times as wide.
    """
    goal, before = model.goal, model.summary.goal
    now, then = measures.get(before.measure), before.measures.get(before.measure)
    if now is not None and (now.low, now.high) != (0, 1):
        low, high = (now.value + widening * (end - now.value) for end in (now.low, now.high))
        now = Estimate(now.value, low, high)
    if isinstance(goal, Budget):
        # At the same alert rate, twice the rows would spend a daily budget twice.
        load = rows_per_day / goal._rows_per_day if rows_per_day and goal._rows_per_day else 1
        status = _within_budget(goal._share, now, then, load)
        return replace(before, measures=measures, status=status, target=goal._share / load)
    status = _met_or_missed(goal, now, then) if enough else "unknown"
    if before.measure == "precision" and status == "met":
        cells, flagged = totals.confusion, (slice(None), model.positive)
        alerts = cells.weights[flagged].sum() ** 2 / cells.squares[flagged].sum()
        status = status if round(alerts) >= MIN_CASES else "unknown"
    if status == "met" and before.measure != "precision" and _shows_no_miss(model, totals):
        # The figure is then as good as it can be, and only its bound says anything.
        assert now is not None
        worst = replace(now, value=now.high if before.measure == "cost" else now.low)
        status = "met" if _met_or_missed(goal, worst, then) == "met" else "unknown"
    return replace(before, measures=measures, status=status)


def _shows_no_miss(model: Model, totals: Totals) -> bool:
    cells = totals.confusion
    return cells.is_audit and model.positive is not None and not cells.missed(model.positive).weight


def _within_budget(share: float, now: Estimate | None, then: Estimate | None, load: float) -> Any:
    if now is None or then is None or (now.low, now.high) == (0, 1):
        return "unknown"
    least = now.low * load
    return "met" if least <= share else "missed" if least > max(share, then.high) else "unclear"


def _met_or_missed(goal: Any, now: Estimate | None, then: Estimate | None) -> Any:
    """Judge a recall or precision guarantee by its target, and other goals by the fit's result."""
    if now is None or (now.low, now.high) == (0, 1):
        return "unknown"
    if isinstance(goal, Promise):
        least = goal._least
        return "met" if now.value >= least else "missed" if now.high < least else "unclear"
    if then is None:
        return "unknown"
    if goal._measure_name == "cost":
        most = then.high
        return "met" if now.value <= most else "missed" if now.low > most else "unclear"
    least = then.low
    return "met" if now.value >= least else "missed" if now.high < least else "unclear"
