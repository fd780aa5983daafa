"""From the arguments of `fit` or `compare` to a schema, and a problem in its terms."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from steelyard._core import sparse
from steelyard._core.labels import Labels
from steelyard._core.tables import Column, Table, TypedTable, as_table
from steelyard._core.words import counted, listed
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.row_values import as_column
from steelyard._evaluation.validation.splits import forward_gap
from steelyard._evaluation.validation.target import ClassTarget
from steelyard._features.durations import read_duration
from steelyard._features.leakage_checks import copies_warning, find_leaks, find_records
from steelyard._features.raw import read_features
from steelyard._features.schema import Formats, Schema
from steelyard._features.schema_learning import (
    ColumnOptions,
    column_warnings,
    find_time_column,
    learn_schema,
    ordering_times,
)
from steelyard.exceptions import InvalidParameterError, Notice, Remedy

_FEWEST_ROWS = 5  # One for each fold.


@dataclass(frozen=True)
class Training:
    """The arguments of a fit. The fields after `history` are known only to the command line."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None
    time: Any = None
    history: Any = None
    class_sizes: dict[Any, int] | None = None  # Of the table that the rows are a sample of.
    class_names: dict[Any, str] = field(default_factory=dict)  # As the file spells them.
    formats: Formats = field(default_factory=dict)
    missing: tuple[str, ...] = ()


def merge_strays(problem: Problem) -> tuple[Problem, list[Notice]]:
    """Merge negative classes too small to cross-validate into the commonest negative one."""
    labels, positive = problem.labels, problem.positive
    if positive is None or labels.n_classes == 2:
        return problem, []
    stray = labels.counts < _FEWEST_ROWS
    for units, fewest in ((problem.groups, 2), (problem.time, 3)):
        if units is not None:
            stray |= [len(np.unique(units[labels.rows(c)])) < fewest for c in range(len(stray))]
    host = int(np.where(np.arange(len(stray)) == positive, -1, labels.counts).argmax())
    stray[[positive, host]] = False
    if not stray.any():
        return problem, []
    new_codes = np.cumsum(~stray) - 1
    new_codes[stray] = new_codes[host]
    codes = new_codes[labels.codes]
    merged = Labels(
        labels.classes[~stray], codes, np.bincount(codes, minlength=int(np.sum(~stray)))
    )
    target = ClassTarget(merged, int(new_codes[positive]))
    inclusion = None if problem.inclusion is None else problem.inclusion[~stray]
    remark = (
        f"There is too little of {listed(labels.classes[stray].tolist())} to learn from, so "
        f"{counted(int(labels.counts[stray].sum()), 'row')} counted as {labels.label(host)!r}."
    )
    return replace(problem, target=target, inclusion=inclusion), [Notice("merged_classes", remark)]


@dataclass(frozen=True)
class Prepared:
    problem: Problem  # Its table holds the schema's inputs.
    schema: Schema | None  # None for a sparse matrix that is too large to make dense.
    given: Table  # The same rows with the user's own columns, some of which may hold costs.
    warnings: list[Notice]


def prepare(
    X: Any,
    y: Any,
    options: ColumnOptions,
    *,
    time: Any = None,
    history: Any = None,
    class_sizes: Any = None,
    merges_strays: bool = False,
    **about_rows: Any,
) -> Prepared:
    """Learn the schema and read the rows. `time` is a column's name or a vector.

    `about_rows` are passed to `Problem.read`.
    """
    table = read_features(X)
    problem = Problem.read(table, y, time=None if isinstance(time, str) else time, **about_rows)
    if sparse.issparse(table.native):
        if options.roles or options.entities or isinstance(time, str):
            raise InvalidParameterError(
                "A wide sparse matrix takes no roles or entities. Leave them out."
            )
        problem = problem.without_weightless_rows()
        return Prepared(problem, None, problem.table, [])
    if isinstance(time, str):
        problem = replace(problem, time=ordering_times(table, time))
    problem, strays = problem.drawn_from(class_sizes), list[Notice]()
    if merges_strays:
        problem, strays = merge_strays(problem)
    time_column = find_time_column(table, time)
    schema, columns, own, past = learn_schema(table, problem, options, time_column, history)
    position = None if time_column is None else time_column.position
    problem = replace(
        problem,
        X=schema.table_of(columns, own, past),
        fields=schema.inputs,
        time_column=schema.features.index(position) if position in schema.features else None,
        label_delay=_label_delay(
            options, problem, time, columns.get(-1 if position is None else position)
        ),
    ).without_weightless_rows()
    used = TypedTable([columns[j] for j in schema.needed], None)
    if problem.kept is not None:
        kept = np.flatnonzero(problem.kept)
        table, used = as_table(table.take(kept)), used.take(kept)
    problem = problem.with_records(find_records(used, problem.labels))
    return Prepared(problem, schema, table, strays + _warnings(schema, problem, options))


def _label_delay(
    options: ColumnOptions, problem: Problem, time: Any, column: Column | None
) -> float:
    if options.label_delay is None:
        return 0.0
    if problem.time is None:
        raise InvalidParameterError(
            "label_delay needs the rows' times.",
            code="delay_without_time",
            remedy=Remedy("Pass time.", "Give --time COL."),
        )
    if isinstance(time, str) and column is not None:
        dated = column.kind == "time"
    else:
        dated = as_column("time", time, problem.n_rows).kind in ("time", "category")
    return read_duration(options.label_delay, "label_delay", dated=dated)


def _warnings(schema: Schema, problem: Problem, options: ColumnOptions) -> list[Notice]:
    found = column_warnings(schema)
    if problem.records is not None:
        found.append(
            copies_warning(problem.n_rows - len(np.unique(problem.records)), problem.n_rows)
        )
    found += find_leaks(
        schema,
        problem.table,
        problem.labels,
        grouped=problem.groups is not None or problem.time is not None,
    )
    if schema.history is not None and options.label_delay is None:
        advice = "If labels come later, give {}, or the results will be better than any in use."
        remedy = Remedy(advice.format("label_delay"), advice.format("--label-delay"))
        text = "The history counts each label as known at once."
        found.append(Notice("no_label_delay", text, remedy=remedy))
    if forward_gap(problem) < problem.label_delay:
        text = (
            "The rows span too short a time for the folds to leave a gap of the label delay, so "
            "they leave none, and held-out figures may be a little high. The features still "
            "respect it."
        )
        found.append(Notice("no_gap", text))
    return found
