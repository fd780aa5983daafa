"""Decides from the table which column groups the rows, which orders them, and which recurs."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._core.tables import Column
from steelyard._core.words import listed
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.splits import partition
from steelyard._features.fields import Field
from steelyard._features.split.candidates import Unit, times_in, unit_in
from steelyard._features.split.screen import FEWEST_CASES, Screen
from steelyard.exceptions import DataError, Remedy

_FEWEST_UNITS, _LEAST_SHARE = 5, 0.1  # Of values with a case that recur, and of the cases.
_LEAST_CLUSTERING, _MOST_TRIED = 0.01, 2
_SAME_ORDER = 0.95  # The correlation of two columns' ranks.


class Candidate(NamedTuple):
    """A column as read, whether or not the model learns from it."""

    field: Field
    column: Column
    input: int | None  # Its place among the model's inputs.


@dataclass(frozen=True)
class Choice:
    """What the table shows about its split. Columns go by the keys of the candidates."""

    problem: Problem  # With the groups, times or new values that were found.
    group: str | None = None
    time: str | None = None
    unit: str | None = None
    dates: list[str] = field(default_factory=list)  # They date the rows, the likeliest first.
    varied: list[str] = field(default_factory=list)  # Units within which the class varies.


def choose_split(
    problem: Problem, candidates: Mapping[str, Candidate], meant: Collection[str], *, by_time: bool
) -> Choice:
    """Find what the user has not said of the split. The columns that are `meant` are no units."""
    labels = problem.labels
    truth = labels.codes != labels.counts.argmax()
    if problem.positive is not None:
        truth = labels.codes == problem.positive
    dates = {
        name: times
        for name, (own, column, _) in candidates.items()
        if by_time and (times := times_in(own, column)) is not None
    }
    choice = Choice(problem, dates=sorted(dates, key=lambda n: candidates[n].column.missing.sum()))
    if truth.all() or not truth.any():
        return choice
    units = _units(problem, truth, {n: c for n, c in candidates.items() if n not in dates})
    coded = [place for name in units if (place := candidates[name].input) is not None]
    choice = replace(choice, varied=[n for n, u in units.items() if not u.is_steady])
    units = {n: u for n, u in units.items() if n not in meant and problem.groups is None}
    if steady := [name for name, unit in units.items() if unit.is_steady]:
        # The coarsest, such as a household, holds the others whole.
        group = min(steady, key=lambda name: len(units[name].sizes))
        problem = replace(problem, groups=units[group].codes).with_records(problem.records)
        choice, units = replace(choice, problem=problem, group=group), {}
    if problem.time is not None or min(truth.sum(), (~truth).sum()) < FEWEST_CASES:
        return choice
    screen = Screen(problem, truth, coded)
    if time := _time_that_matters({name: dates[name] for name in choice.dates}, screen):
        return replace(choice, problem=replace(problem, time=dates[time]), time=time)
    if unit := _unit_that_matters(units, screen):
        return replace(choice, problem=_with_new_values(problem, units[unit].codes), unit=unit)
    return choice


def _units(problem: Problem, truth: Mask, candidates: Mapping[str, Candidate]) -> dict[str, Unit]:
    weights = np.ones(problem.n_rows)
    if problem.inclusion is not None:
        weights /= problem.inclusion[problem.labels.codes]
    if problem.records is not None:
        weights *= problem.records == np.arange(problem.n_rows)
    if not weights @ truth or not weights @ ~truth:
        return {}
    found = {name: unit_in(c.field, c.column, truth, weights) for name, c in candidates.items()}
    return {
        name: unit
        for name, unit in found.items()
        if unit and unit.recurring_cases >= _FEWEST_UNITS and unit.recurring_share >= _LEAST_SHARE
    }


def _time_that_matters(dates: dict[str, Floats], screen: Screen) -> str | None:
    """Return the date by which later rows are harder. Ask if the dates order the rows otherwise."""
    orders: list[str] = []
    for name, times in dates.items():
        if not any(_same_order(times, dates[other]) for other in orders):
            orders.append(name)
    if not any(screen.later_rows_are_harder(dates[name]) for name in orders):
        return None
    if orders[1:]:
        advice = "Name the one that tells when a row is to be scored, as in {}, or else say {}."
        raise DataError(
            f"Later rows are harder to predict than shuffled ones, but {listed(orders)} could each "
            "date the rows, and they disagree.",
            code="several_times",
            column=orders[0],
            remedy=Remedy(
                advice.format(f"time={orders[0]!r}", "time=False"),
                advice.format(f"--time {orders[0]!r}", "--no-time"),
            ),
        )
    return orders[0]


def _same_order(first: Floats, second: Floats) -> bool:
    ranks = [np.searchsorted(np.sort(times), times) for times in (first, second)]
    return bool(np.min(np.corrcoef(np.array(ranks))) >= _SAME_ORDER)


def _unit_that_matters(units: dict[str, Unit], screen: Screen) -> str | None:
    """Return the unit whose new values are harder. Only one in which the class clusters can be."""
    clustering = {name: unit.agreement * unit.recurring_share for name, unit in units.items()}
    for name in sorted(units, key=lambda name: -clustering[name])[:_MOST_TRIED]:
        if clustering[name] >= _LEAST_CLUSTERING and screen.new_values_are_harder(
            units[name].codes
        ):
            return name
    return None


def _with_new_values(problem: Problem, codes: Indices) -> Problem:
    """Hold out half of the values whole and the rest by row, so one cross-fit tests both."""
    rows, whole = np.arange(problem.n_rows), replace(problem, groups=codes)
    units = whole.with_records(problem.records).units
    assert units is not None
    is_new = np.bincount(codes)[codes] == 1
    is_new[partition(replace(problem, units=units), rows[~is_new], 2, 0)[0]] = True
    alone = units.max() + 1 + (rows if problem.records is None else problem.records)
    groups = np.where(is_new, units, alone)
    return replace(problem, groups=groups, units=groups, is_new=is_new)
