"""Judge the slices of a check, and say in words what they and the rows' times show."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING

from steelyard._core.words import counted, listed, shown
from steelyard._evaluation.decisions.promises import Budget
from steelyard._evaluation.evaluate import evaluate
from steelyard._model.check.breakdown import BY_PERIOD, Breakdown, dating_column
from steelyard._model.check.evidence import Evidence
from steelyard._model.check.goal_status import goal_status
from steelyard._model.check.labels import flagged_are_labelled
from steelyard._model.check.slices import Slice, compared, slice_of, stricter, within
from steelyard._model.model import Model

if TYPE_CHECKING:
    from steelyard._model.check.judging import Check

_MOST_NAMED = 10


def judge_slices(
    model: Model, evidence: Evidence, effect: float, *, picked: bool
) -> tuple[Slice, ...]:
    """Measure every slice. Labels that were `picked` by their scores give only the precision."""
    families, period = list(evidence.breakdown.families()), evidence.breakdown.period
    n_slices = sum(len(slices) for _, _, slices in families)
    code, widening = min(model.judged, key=model.prior.__getitem__), stricter(n_slices)
    judged: list[Slice] = []
    for by, is_period, slices in families:
        family, is_clustered = [], False
        for value, totals, rows in slices:
            scored, counted = within(evidence.scored, rows), totals
            is_clustered |= scored.groups is not None  # Not if the slices are the clusters.
            if picked:
                counted = replace(totals, labelled_rows=0)
            found = evaluate(scored, model.goal, model.positive, counted)
            own = slice_of(by, value, found, code, model.names)
            measures = own.goal.measures
            if picked and model.positive is not None and flagged_are_labelled(model, totals):
                measures["precision"] = totals.confusion.precision(model.positive)
            pace = totals.weight / period.days if is_period and period and period.unit else None
            enough = picked or bool(own.ranking)
            goal = goal_status(model, measures, totals, pace, enough=enough, widening=widening)
            if isinstance(model.goal, Budget) and not is_period:  # All subgroups share one budget.
                goal = replace(goal, status="unknown")
            family.append(replace(own, goal=goal, labelled_rows=totals.labelled_rows))
        judged += compared(family, n_slices, effect if is_clustered else 1.0)
    return tuple(judged)


def slice_problems(found: Check) -> Iterator[str]:
    differing = [own for own in found.slices if own.finding == "differs"]
    for own in differing[:_MOST_NAMED]:
        line = next(line for line in own.recalibration if line.fault)
        name = f"The period from {own.value}"
        if own.by != BY_PERIOD:
            name = f"Subgroup {shown(own.value)} of {own.by!r}"
        of_class = f" for {line.label!r}" if len(found.prevalence) > 1 else ""
        yield f"{name} differs from the others{of_class}: {line.fault}."
    if rest := differing[_MOST_NAMED:]:
        yield f"So do {listed(own.value for own in rest)}."


def notes_on_breakdown(found: Check, model: Model, breakdown: Breakdown) -> Iterator[str]:
    delay = model.summary.split.label_delay
    delay = None if delay == "0" else delay
    if found.young_rows:
        age = f"younger than the label delay of {delay}" if delay else "later than the as-of date"
        yield f"Rows that are {age} count as unlabelled: {found.young_rows:,} of {found.rows:,}."
    elif delay and found.labelled_rows and not breakdown.has_times:
        column = repr(name) if (name := dating_column(model)) else "the rows' times"
        yield f"Labels take {delay}, but without {column} every label here was taken as final."
    expected = found.impact.expected_precision
    if expected is not None and (found.young_rows or "precision" not in found.goal.measures):
        yield (
            f"The expected precision is {expected:.3g}. That is the mean probability of the "
            "flagged rows, and assumes that the calibration still holds."
        )
    for grouping in breakdown.groupings:
        if not grouping.names:
            yield f"No value of {grouping.column!r} is common enough to be a subgroup."
    for by, family in groupby(found.slices, key=lambda own: own.by):
        yield from _on_one_column(by, list(family), found)


def _on_one_column(by: str, slices: list[Slice], found: Check) -> Iterator[str]:
    noun, of = ("period", "") if by == BY_PERIOD else ("subgroup", f" of {by!r}")
    findings = [own.finding for own in slices]
    if "alike" in findings and "differs" not in findings:
        yield (
            f"None of {counted(findings.count('alike'), noun)}{of} differs from the others by more "
            "than noise and its mix of rows."
        )
    if unknown := [own.value for own in slices if own.finding == "unknown"]:
        which = (
            f"any {noun}{of}" if len(unknown) == len(slices) else f"{noun} {listed(unknown, 5)}{of}"
        )
        yield f"These rows cannot tell whether {which} differs: that takes 10 cases in each of two."
    missed = [own.value for own in slices if own.goal.status == "missed"]
    if missed and found.goal.status != "missed":
        yield f"The goal is for all rows together, and is missed in {noun} {listed(missed)}{of}."
