"""Prepares the recent rows of a recalibration: those whose labels are final, with their weights."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._core.labels import Labels
from steelyard._core.tables import TypedTable, as_table
from steelyard._core.words import counted
from steelyard._evaluation.decisions.goals import Goal
from steelyard._evaluation.decisions.promises import Promise
from steelyard._evaluation.evaluate import Totals
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.stats.recalibration import CASES_TO_RECALIBRATE
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.row_values import read_groups
from steelyard._evaluation.validation.target import ClassTarget
from steelyard._features.leakage_checks import find_records
from steelyard._features.preparing import Prepared
from steelyard._features.schema import Formats
from steelyard._features.schema_learning import ColumnOptions
from steelyard._features.weight_columns import audit_weights, take_weights
from steelyard._model.audit import score_for_check
from steelyard._model.check.breakdown import Slicing, dating_column, label_delay_of
from steelyard._model.check.histograms import sum_scores
from steelyard._model.check.labels import are_all_alerts, groups_in, picked_by_score
from steelyard._model.model import Model
from steelyard._model.scorer import Scorer
from steelyard._training.fitting import folds_for
from steelyard.exceptions import DataError, Notice, Remedy

_FEWEST_OF_OTHERS = 5  # One for each fold.


@dataclass(frozen=True)
class RecentRows:
    """The arguments of a recalibration. The last two are known only to the command line."""

    X: Any
    labels: Indices  # The model's codes, and -1 for none.
    weights: Floats | None = None
    groups: Any = None
    time: Any = None
    as_of: Any = None
    chances: Floats | None = None  # If the rows are a sample, drawn class by class.
    formats: Formats | None = None


def prepare_recent(scorer: Scorer, given: RecentRows, goal: Goal) -> Prepared:
    """Read the rows as the model does, and keep those that can calibrate it."""
    table = as_table(given.X)
    scorer = scorer.watching(table)
    model, scorer = scorer.model, scorer.changed(ties_before=0)
    reading, scored = score_for_check(
        scorer, table, given.labels, given.weights, audit_weights(table), given.formats
    )
    notices = [*scorer.screened(scored.notices), *scorer.notices(reading)]
    schema, codes = model.schema, scored.row_labels
    times = Slicing(as_of=given.as_of, time=given.time).times_of(model, reading, table)
    groups = read_groups(groups_in(model, table, given.groups), table.n_rows)
    _require_split(model, goal, has_times=times is not None, has_groups=groups is not None)
    is_final = np.ones(table.n_rows, dtype=bool)
    if times is not None:
        is_final = ~times.too_young(label_delay_of(model), given.as_of)
    weights = np.ones(table.n_rows) if given.weights is None else given.weights
    kept = is_final & (codes >= 0) & (weights > 0)
    left_out = _left_out(is_final, codes)
    _require_cases(model, codes[kept], left_out)

    rows = np.flatnonzero(kept)
    labels = Labels(model.labels, codes[rows], np.bincount(codes[rows], None, len(model.classes)))
    inputs, own = reading.table.take(rows), as_table(table.take(rows))
    problem = Problem(
        inputs,
        ClassTarget(labels, model.positive),
        None if given.weights is None else weights[rows],
        None if groups is None else groups[rows],
        fields=schema.inputs,
        dating=tuple(p for p, f in enumerate(schema.inputs) if f.name == dating_column(model)),
        kept=kept,
    )
    if given.chances is not None:
        problem = replace(
            problem, inclusion=np.bincount(labels.codes, given.chances[rows]) / labels.counts
        )
    features = [inputs.column(place) for place in range(len(schema.features))]
    records = find_records(TypedTable(features, None), labels) if features[1:] else None
    read = ColumnOptions(drop=schema.places(own, schema.needed)[0])
    problem, _, weighted = take_weights(own, problem.with_records(records), read)

    weights = weights.copy()
    weights[rows] = 1 if problem.weights is None else problem.weights
    weights /= 1 if given.chances is None else given.chances
    _refuse_picked_rows(model, replace(scored, weights=weights).take(is_final))
    if (stand_for := weights[is_final].sum() / weights[rows].sum()) > 1 + 1e-9:
        # The counts a day are of all rows, with or without a label.
        own_weights = np.ones(len(rows)) if problem.weights is None else problem.weights
        problem = replace(problem, weights=stand_for * own_weights)
    if times is not None and model.summary.scheme == "time":
        problem = _in_order(problem, times.values[rows], goal)
    notices += [replace(each, remedy=None) for each in weighted]  # No role can be given here.
    if left_out:
        notices.append(Notice("rows_left_out", left_out))
    split = replace(model.summary.split, reason=_reason(problem), found=(), keeps_gap=True)
    split = replace(split, group=split.group or split.unit, unit=None)
    dates = None if times is None else times.take(rows).dates
    events = reading.events and reading.events.take(rows)
    return Prepared(problem, schema, own, notices, split, dates, events)


def _require_split(model: Model, goal: Goal, *, has_times: bool, has_groups: bool) -> None:
    """Refuse rows without the times or the groups that the model's delay or promise rests on."""
    scheme, is_promise = model.summary.scheme, isinstance(goal, Promise)
    is_delayed = label_delay_of(model) not in (None, "0")
    if not has_times and (is_delayed or (is_promise and scheme == "time")):
        raise DataError(
            f"The model's {'label delay' if is_delayed else 'promise'} needs each row's time.",
            code="no_time",
            remedy=Remedy("Pass time.", "Give --time COL."),
        )
    if not has_groups and is_promise and scheme == "grouped":
        raise DataError(
            "The model's promise is for new groups, so it needs each row's group.",
            code="promise_needs_groups",
            remedy=Remedy("Pass groups.", "Give --group COL."),
        )


def _left_out(is_final: Mask, codes: Indices) -> str:
    counts = {
        "younger than the label delay": np.count_nonzero(~is_final),
        "without a label": np.count_nonzero(is_final & (codes < 0)),
    }
    parts = [f"{counted(int(n), 'row')} {why}" for why, n in counts.items() if n]
    return f"Left out: {', and '.join(parts)}." if parts else ""


def _require_cases(model: Model, codes: Indices, left_out: str) -> None:
    counts = np.bincount(codes, minlength=len(model.classes))
    for code in np.argsort(counts, kind="stable").tolist():
        is_judged = code in model.judged or code == model.commonest_other
        if counts[code] < (needed := CASES_TO_RECALIBRATE if is_judged else _FEWEST_OF_OTHERS):
            raise DataError(
                f"Recalibrating takes at least {needed} labelled rows of class "
                f"{model.names[code]!r}, but there are {counts[code]}. {left_out}".strip(),
                code="too_few_cases",
                remedy="Use a longer period, or wait for more outcomes.",
            )


def _refuse_picked_rows(model: Model, scored: Scored) -> None:
    """Refuse labels that were picked by score, since they give neither the rate nor the recall."""
    totals, weights = Totals.of(scored, None, model.positive), scored.row_weights
    bins = (
        sum_scores(scored.probabilities, model.prior, own)
        for own in (weights, weights * (scored.row_labels >= 0))
    )
    if picked_by_score(model, totals, *bins) or are_all_alerts(model, totals):
        advice = "Label a random sample of all rows, or those that {} draws."
        raise DataError(
            "The labelled rows were picked by their scores, as alerts are, so they cannot tell the "
            "rate of cases or the recall.",
            code="labels_picked",
            remedy=Remedy(advice.format("audit"), advice.format("`steelyard audit`")),
        )


def _in_order(problem: Problem, times: Floats, goal: Goal) -> Problem:
    """Put the rows in order of time, unless they span too few times and nothing is promised."""
    timed = replace(problem, time=np.where(np.isnan(times), np.nanmin(times), times))
    try:
        folds_for(timed, 1, 0)
    except DataError:
        return timed if isinstance(goal, Promise) else problem
    return timed


def _reason(problem: Problem) -> str:
    order = "are shuffled" if problem.time is None else "go forward in time"
    groups = "" if problem.groups is None else ", and each group stays together"
    return f"To test the calibration, the rows {order}{groups}."
