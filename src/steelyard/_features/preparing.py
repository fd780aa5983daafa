"""From the arguments of `fit` or `compare` to a schema, and a problem in its terms."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from steelyard._core import sparse
from steelyard._core.arrays import Floats
from steelyard._core.labels import Labels
from steelyard._core.tables import Table, TypedTable, as_table
from steelyard._core.words import counted, listed
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.target import ClassTarget
from steelyard._features.durations import in_words, read_duration
from steelyard._features.events import Events
from steelyard._features.leakage_checks import (
    copies_warning,
    find_leaks,
    find_records,
    question_about,
)
from steelyard._features.raw import read_features
from steelyard._features.roles import checked_role
from steelyard._features.row_times import RowTimes
from steelyard._features.schema import Formats, Schema
from steelyard._features.schema_learning import (
    ColumnOptions,
    column_warnings,
    find_time_column,
    learn_schema,
    read_order,
)
from steelyard._features.selection import with_selection
from steelyard._features.split.applying import candidates_in, describe_split, following
from steelyard._features.split.choice import Choice, choose_split
from steelyard._features.split.row_split import RowSplit
from steelyard._features.times import zone_of
from steelyard._features.weight_columns import take_weights
from steelyard.exceptions import DataError, InvalidParameterError, Notice, Remedy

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
    left_out: Any = None  # Dropped columns that are not in `X`, but may still group or date it.
    screens: bool = True  # False for a refit on rows whose split and leaks are settled.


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
    split: RowSplit
    dates: Floats | None = None  # Of the problem's rows on their local clock, if any are known.
    events: Events | None = None  # With entities: those rows.


def prepare(
    X: Any,
    y: Any,
    options: ColumnOptions,
    *,
    time: Any = None,
    history: Any = None,
    class_sizes: Any = None,
    merges_strays: bool = False,
    left_out: Any = None,
    screens: bool = True,
    learns: bool = True,
    **about_rows: Any,
) -> Prepared:
    """Learn the schema, read the rows and, if it `screens`, choose their split and refuse a leak.

    `time` is a column's name, a vector, or False for no order. `about_rows` go to `Problem.read`.
    Unless a model `learns` from the columns, none of them can be a leak, and none is remarked on.
    """
    ignores_time, by_time = time is False, time is None
    time = None if ignores_time else time
    table = read_features(X)
    problem = Problem.read(table, y, time=None if isinstance(time, str) else time, **about_rows)
    if sparse.issparse(table.native):
        if options.roles or options.entities or isinstance(time, str):
            raise InvalidParameterError(
                "A wide sparse matrix takes no roles or entities. Leave them out."
            )
        problem = problem.without_weightless_rows()
        return Prepared(problem, None, problem.table, [], describe_split(Choice(problem)))
    times, dated = (None, False) if time is None else read_order(table, time, options)
    problem = replace(problem, time=times)
    problem, selected = with_selection(
        table, problem, is_named=about_rows.get("positive") is not None
    )
    problem, options, weighted = take_weights(table, problem, options)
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
        label_delay=_label_delay(options, problem, dated),
    ).without_weightless_rows()
    used = TypedTable([columns[j] for j in schema.needed], None)
    if problem.kept is not None:
        kept = np.flatnonzero(problem.kept)
        table, used = as_table(table.take(kept)), used.take(kept)
    if learns or used.n_columns > 1:  # Equal scores alone are ties, and no copies.
        problem = problem.with_records(find_records(used, problem.labels))
    choice, roles = Choice(problem), _roles_by_name(schema, options)
    entities = tuple(map(schema.name_of, schema.history.entities if schema.history else ()))
    candidates = {}
    if screens:
        candidates = candidates_in(schema, columns, left_out, options.formats, problem.kept)
        choice = choose_split(problem, candidates, {*roles, *entities}, by_time=by_time)
    ordering = None if position is None else schema.name_of(position)
    zone = "" if position is None else zone_of(schema.fields[position].contract)
    schema, problem = following(choice, schema, ordering, roles)
    warnings = selected + weighted + strays
    if learns:
        warnings += _warnings(schema, problem, roles if screens else None, choice.varied)
    delay = in_words(problem.label_delay, dated=dated and problem.label_delay > 0)
    stated = None if options.label_delay is None else delay
    split = describe_split(choice, ordering, entities, stated, ignores_time=ignores_time)
    dates = None
    if time is not None and problem.time is not None:
        dates = RowTimes(problem.time, dated, zone).dates
    elif dating := candidates.get(split.dated_by or ""):
        dates = RowTimes.of(dating.field, dating.column).dates
    events = own if own is None or problem.kept is None else own.take(problem.kept)
    return Prepared(problem, schema, table, warnings, split, dates, events)


def require_label_delay(options: ColumnOptions) -> None:
    """Refuse entities without a label delay, since only the user knows when labels arrive."""
    if options.entities and options.label_delay is None:
        advice = "How long is it until a row's class is known? {}, or 0 if it is known at once."
        raise InvalidParameterError(
            "An entity's history uses earlier labels, so it needs a label delay.",
            code="no_label_delay",
            remedy=Remedy(
                advice.format("Pass label_delay, such as '7d'"),
                advice.format("Give --label-delay, such as 7d"),
            ),
        )


def _label_delay(options: ColumnOptions, problem: Problem, dated: bool) -> float:
    require_label_delay(options)
    if options.label_delay is None:
        return 0.0
    if problem.time is None:
        raise InvalidParameterError(
            "label_delay needs the rows' times.",
            code="delay_without_time",
            remedy=Remedy("Pass time.", "Give --time COL."),
        )
    return read_duration(options.label_delay, "label_delay", dated=dated)


def _roles_by_name(schema: Schema, options: ColumnOptions) -> set[str]:
    """Return the columns that are meant as they are: those with any given role but an id's."""
    names = list(map(schema.name_of, range(len(schema.fields))))
    return {
        str(key) if str(key) in names else names[key]
        for key, role in (options.roles or {}).items()
        if checked_role(role, key) != "id"
    }


def _warnings(
    schema: Schema, problem: Problem, meant: Collection[str] | None, units: Collection[str]
) -> list[Notice]:
    """Ask about the columns that are in doubt and not `meant`, and return the other notices.

    Nothing is asked if `meant` is None. `units` are no leak, since the split allows for them.
    """
    found = column_warnings(schema)
    if problem.records is not None:
        n_copies = problem.n_rows - len(np.unique(problem.records))
        found.append(copies_warning(n_copies, problem.n_rows))
    if meant is None:
        return found
    found = [n for n in found if n.code != "dates_as_category" or n.column not in meant]
    for notice in found:
        if notice.code == "dates_as_category" and schema.is_named:
            advice = f"{notice.remedy.python} If not, give it the role of a category."  # type: ignore[union-attr]
            raise DataError(replace(notice, remedy=Remedy(advice)))
    for j, leak in find_leaks(schema, problem).items():
        if (name := schema.name_of(j)) in meant or name in units:
            continue
        if schema.is_named and (role := schema.fields[j].role) in ("number", "category"):
            raise question_about(leak, role)
        found.append(leak)
    return found
