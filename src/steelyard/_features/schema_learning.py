"""Learns a schema from a table, and from what the user says about its columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from steelyard._core.arrays import Floats
from steelyard._core.params import NONE, Rule, instance
from steelyard._core.tables import Column, Table, column_positions
from steelyard._core.words import percent
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.row_values import (
    as_column,
    in_seconds,
    read_time,
    require_times,
)
from steelyard._features.amounts import choose_amounts
from steelyard._features.contract import CellSource
from steelyard._features.durations import has_unit, read_duration
from steelyard._features.events import Events
from steelyard._features.fields import Field, Role
from steelyard._features.history import (
    MAX_ENTITIES,
    MAX_WINDOWS,
    History,
    choose_windows,
    unlabelled_share,
)
from steelyard._features.numbers import NumberContract
from steelyard._features.records import read_past
from steelyard._features.roles import (
    CONSTANT,
    LIKE_AN_ID,
    NOTHING_RECURS,
    PERSONAL,
    checked_role,
    learn_entity,
    learn_field,
    unused_field,
)
from steelyard._features.schema import Formats, Schema, names_of
from steelyard._features.times import are_compact_dates, are_unix_times
from steelyard.exceptions import DataError, InvalidParameterError, Notice, Remedy

_DAY_OR_MONTH_FIRST = re.compile(r"(0?[1-9]|1[0-2])([-/.])(0?[1-9]|1[0-2])\2(19|20)\d\d\b")
_MAX_RATED_CLASSES = 3
COLUMN_RULES: dict[str, Rule] = {
    "roles": instance("a dict of columns and their roles", Mapping) | NONE,
    "entities": instance("a list of columns", list, tuple, str) | NONE,
}


@dataclass(frozen=True)
class ColumnOptions:
    """What the user says about the columns, which are given by name or position."""

    roles: Mapping[Any, str] | None = None
    drop: Any = None
    entities: Any = None
    label_delay: Any = None
    amounts: Any = None
    windows: Any = None
    formats: Formats = field(default_factory=dict)  # How a file's text was parsed.
    missing: tuple[str, ...] = ()


class TimeColumn(NamedTuple):
    """The column that holds the rows' times, and whether the user gave its name or its values."""

    position: int
    is_named: bool


def learn_schema(
    table: Table,
    problem: Problem | None,
    options: ColumnOptions,
    time: TimeColumn | None,
    history: Any,
) -> tuple[Schema, dict[int, Column], Events | None, Events | None]:
    """Return the schema, the columns as read and, with entities, the rows and past as events."""
    entities = positions_of(table, options.entities, "entities")
    position, is_named = time or (None, False)
    if history is not None and not entities:
        raise InvalidParameterError(
            "history needs entities: the columns to follow.",
            code="history_without_entities",
            remedy=Remedy("Name them with entities.", "Name them with --entity COL."),
        )
    if entities and position is None:
        raise InvalidParameterError(
            "entities need each row's time as a column of X, so that new rows have it too.",
            code="entities_without_time",
            remedy=Remedy("Name it with time.", "Name it with --time COL."),
        )
    if len(entities) > MAX_ENTITIES:
        raise InvalidParameterError(f"There can be at most {MAX_ENTITIES} entities. Name fewer.")
    if position in entities:
        raise InvalidParameterError("The time cannot also be an entity. Name another column.")
    ordering = position if is_named or entities else None
    fields, columns = learn_fields(table, options, entities, ordering)
    schema = Schema(tuple(fields), options.missing)
    if not entities and not schema.features:
        raise DataError(
            "No column is left to learn from: each is dropped, empty, an id, or has no value "
            "that recurs.",
            code="no_features",
            remedy="Add columns that describe the rows, or give one a role.",
        )
    if not entities:
        return schema, columns, None, None
    assert position is not None
    history, own, past = _learn_history(
        schema, columns, position, entities, table, problem, options, history
    )
    return replace(schema, history=history), columns, own, past


def _learn_history(
    schema: Schema,
    columns: dict[int, Column],
    position: int,
    entities: list[int],
    table: Table,
    problem: Problem | None,
    options: ColumnOptions,
    history: Any,
) -> tuple[History, Events, Events | None]:
    fields = schema.fields
    amounts = tuple(j for j, role in _roles(table, options).items() if role == "amount")
    if options.amounts is not None:
        amounts = tuple(positions_of(table, options.amounts, "amounts"))
    if not amounts and options.amounts is None:
        amounts = choose_amounts(fields, columns)
    else:
        if unfit := [j for j in amounts if not isinstance(fields[j].contract, NumberContract)]:
            raise CellSource.of(fields[unfit[0]].name, unfit[0]).error(
                "unfit_amounts", "holds no amounts.", "Name a column of numbers that vary."
            )
    dated = columns[position].kind == "time"
    delay = read_duration(options.label_delay or 0, "label_delay", dated=dated)
    classes = () if problem is None else _rated_classes(problem)
    names = tuple(f"class {problem.labels.label(code)}" for code in classes if problem)
    spec = History(position, dated, tuple(entities), amounts, (), delay, classes, names)
    own = spec.events(columns, None if problem is None else problem.labels.codes)
    labels = None if problem is None else problem.labels.classes
    past = read_past(replace(schema, history=spec), history, labels)
    every = own if past is None else Events.stack([own, past.take(past.time < own.start)])
    lead = float(np.median(own.time[own.time >= own.start]) - every.start)
    windows = choose_windows(every, lead, dated=dated)
    if options.windows is not None:
        given = sorted({read_duration(w, "windows", dated=dated) for w in options.windows} - {0})
        if not 0 < len(given) <= MAX_WINDOWS:
            raise InvalidParameterError(
                f"windows takes 1 to {MAX_WINDOWS} durations, such as ['1d', '7d']."
            )
        windows = (tuple(given),) * len(entities)
    spec = replace(spec, windows=windows)
    unlabelled = unlabelled_share(spec, own, past)
    return replace(spec, lead=min(spec.reach, lead), unlabelled_share=unlabelled), own, past


def _rated_classes(problem: Problem) -> tuple[int, ...]:
    if problem.positive is not None:
        return (problem.positive,)
    return tuple(
        np.argsort(-problem.labels.counts, kind="stable")[1:][:_MAX_RATED_CLASSES].tolist()
    )


def learn_fields(
    table: Table, options: ColumnOptions, entities: Sequence[int], time: int | None
) -> tuple[list[Field], dict[int, Column]]:
    names: list[Any] = names_of(table) or [None] * table.n_columns
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise DataError(
            f"Several columns are named {repeated[0]!r}.",
            code="repeated_column",
            column=repeated[0],
            remedy="Give each its own name.",
        )
    roles = _roles(table, options)
    dropped = set(positions_of(table, options.drop, "drop"))

    def learn(j: int, *, needed: bool = False) -> tuple[Field, Column]:
        name, column = names[j], table.column(j)
        source = CellSource.of(name, j, options.missing, options.formats.get(name))
        wanted = j not in dropped and roles.get(j) != "id"
        if j in entities:
            return learn_entity(name, column, source, stored=wanted and roles.get(j) == "category")
        if j == time:
            is_number = column.kind in ("integer", "float")
            order, column = learn_time(name, column, source, roles.get(j), options)
            if wanted and (j in roles or (order.role == "time" and not is_number)):
                return order, column
            if entities:
                return replace(order, role="time", is_feature=False), column
            return unused_field(name, column, "ordering", "time"), column
        if j in dropped:
            return unused_field(name, column, "dropped"), column
        return learn_field(name, column, source, roles.get(j), needed=needed)

    learned = [learn(j) for j in range(table.n_columns)]
    if not entities and not any(field.is_feature for field, _ in learned):
        # Keep one constant column, so that a tiny fold of a parameter search can still be fitted.
        constant = [j for j, (field, _) in enumerate(learned) if field.unused == CONSTANT]
        for j in constant[:1]:
            learned[j] = learn(j, needed=True)
    return [field for field, _ in learned], {j: column for j, (_, column) in enumerate(learned)}


def column_warnings(schema: Schema) -> list[Notice]:
    """Return a notice for each column that is not read as a user may expect."""
    found = []
    for j, each in enumerate(schema.fields):
        notice = CellSource.of(each.name, j).notice
        if each.unused in (LIKE_AN_ID, NOTHING_RECURS):
            finding = f"is not used: {each.why_unused}."
            found.append(notice("unused_column", finding, "If it should be, give it a role."))
        if each.unused == PERSONAL:
            remedy = "Follow it as an entity, or give it the role of a category to store them."
            found.append(notice("personal_column", f"is not used: {each.why_unused}.", remedy))
        if isinstance(each.contract, NumberContract) and (share := each.contract.word_share):
            finding = (
                f"holds numbers, but words in {percent(share)} of the rows, which count as missing."
            )
            remedy = "If its values are all codes, give it the role of a category."
            found.append(notice("words_for_numbers", finding, remedy))
        if each.levels and all(map(_DAY_OR_MONTH_FIRST.match, each.levels[:100])):
            finding = f"is used as a category, though {each.levels[0]!r} looks like a date."
            remedy = (
                "If it is one, convert the column, since its day and month cannot be told apart."
            )
            found.append(notice("dates_as_category", finding, remedy))
    return found


def ordering_times(table: Table, name: str) -> Floats:
    return read_order(table, name, ColumnOptions())[0]


def read_order(table: Table, time: Any, options: ColumnOptions) -> tuple[Floats, bool]:
    """Return the times that `time` names or holds, and whether they are dates, in seconds."""
    if isinstance(time, str):
        position = positions_of(table, time, "time")[0]
        name, column, role = time, table.column(position), _roles(table, options).get(position)
    else:
        name, column, role = "time", as_column("time", time, table.n_rows), None
        if options.roles and (found := find_time_column(table, time)):
            role = _roles(table, options).get(found.position)
    column = learn_time(name, column, CellSource.of(name, 0), role, options)[1]
    require_times(column)
    return in_seconds(column), column.kind == "time"


def learn_time(
    name: str | None, column: Column, source: CellSource, role: Role | None, options: ColumnOptions
) -> tuple[Field, Column]:
    dated = column.kind not in ("integer", "float") or _are_dates(column, role, options)
    return learn_field(name, column, source, "time" if dated else "number", needed=True)


def _are_dates(numbers: Column, role: Role | None, options: ColumnOptions) -> bool:
    """Say whether the numbers that order the rows are dates, like 20240131, or Unix times.

    Unix times are evenly spaced, so they stay numbers if the user gives durations as numbers.
    """
    durations = [each for each in (options.label_delay, *(options.windows or ())) if each]
    if role == "number":
        return False
    if role == "time" or any(map(has_unit, durations)):
        return are_compact_dates(numbers, share=0.5) or are_unix_times(numbers)
    return are_compact_dates(numbers) or (not durations and are_unix_times(numbers))


def _roles(table: Table, options: ColumnOptions) -> dict[int, Role]:
    return {
        positions_of(table, [column], "roles")[0]: checked_role(role, column)
        for column, role in (options.roles or {}).items()
    }


def positions_of(table: Table, columns: Any, parameter: str) -> list[int]:
    listed = [columns] if isinstance(columns, str) else [] if columns is None else list(columns)
    # A column that is named by a number is not the one at that position.
    named = {name: j for j, name in enumerate(table.names or ()) if not isinstance(name, str)}
    is_mask = any(isinstance(column, bool | np.bool_) for column in listed)
    return column_positions(
        table, listed if is_mask else [named.get(c, c) for c in listed], parameter
    )


def find_time_column(table: Table, time: Any) -> TimeColumn | None:
    """Return the column that `time` names, or the one that holds the same times as that vector."""
    if time is None:
        return None
    if isinstance(time, str):
        return TimeColumn(positions_of(table, time, "time")[0], is_named=True)
    given, seconds = as_column("time", time, table.n_rows), read_time(time, table.n_rows)
    assert seconds is not None
    for j in range(table.n_columns):
        if (column := table.column(j)).kind != "category":
            same = np.array_equal(in_seconds(column), seconds)
        else:
            same = given.kind == "category" and np.array_equal(column.cells(), given.cells())
        if same:
            return TimeColumn(j, is_named=False)
    return None
