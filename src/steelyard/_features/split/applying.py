"""Offers a schema's columns to the choice of a split, and follows and describes that choice."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Mask
from steelyard._core.tables import Column, TypedTable
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.splits import forward_gap
from steelyard._features.contract import CellSource
from steelyard._features.fields import Field
from steelyard._features.raw import read_features
from steelyard._features.roles import LIKE_AN_ID, learn_field, unused_field
from steelyard._features.schema import Formats, Schema
from steelyard._features.split.choice import Candidate, Choice
from steelyard._features.split.row_split import RowSplit
from steelyard.exceptions import DataError

_ROWS_TO_RISE = 20  # Fewer whole numbers may rise by chance.


def candidates_in(
    schema: Schema,
    columns: Mapping[int, Column],
    left_out: Any,
    formats: Formats,
    kept: Mask | None,
) -> dict[str, Candidate]:
    """Return every column by its name. A dropped one may still group or date the rows."""
    places = {j: place for place, j in enumerate(schema.features)}
    found = {
        schema.name_of(j): Candidate(own, columns[j], places.get(j))
        for j, own in enumerate(schema.fields)
    }
    if left_out is not None:
        more = read_features(left_out)
        for j, name in enumerate(more.names or ()):
            own = unused_field(name, more.column(j), "dropped")
            found[name] = Candidate(own, more.column(j), None)
    for name, (own, column, place) in found.items():
        if own.unused == "dropped":
            source = CellSource.of(own.name, 0, schema.missing, formats.get(name))
            with suppress(DataError):  # It may have been dropped because it cannot be read.
                own, column = learn_field(own.name, column, source, None, needed=True)
        if kept is not None:
            column = TypedTable([column], None).take(np.flatnonzero(kept)).column(0)
        found[name] = Candidate(own, column, place)
    return found


def following(
    choice: Choice, schema: Schema, time: str | None, meant: Collection[str]
) -> tuple[Schema, Problem]:
    """Treat the columns that were found as if the user had named them, as `time` is named.

    Later rows lie beyond every training date, so a column that dates the rows never is a trend.
    """
    problem, fields = choice.problem, list(schema.fields)
    dating = [name] if (name := time or choice.time) else choice.dates
    for place, j in enumerate(schema.features):
        own, name, column = fields[j], schema.name_of(j), problem.table.column(place)
        if name in meant or name == time or (schema.history and j in schema.history.columns):
            continue
        if name == choice.group and not own.has_words:
            fields[j] = unused_field(own.name, column, "grouping", "id")
        elif name in dating and own.role != "time":
            fields[j] = unused_field(own.name, column, "ordering", "time")
        elif _rises(own, column):
            fields[j] = unused_field(own.name, column, LIKE_AN_ID, "id")
    narrower = replace(schema, fields=tuple(fields))
    if 0 < len(narrower.inputs) < len(schema.inputs):
        gone = [place for place, j in enumerate(schema.features) if j not in narrower.features]
        left = [problem.table.column(p) for p in range(len(schema.inputs)) if p not in gone]
        schema, names = narrower, [own.name for own in narrower.inputs]
        problem = replace(problem, X=TypedTable(left, names), fields=schema.inputs)
    places = (place for place, j in enumerate(schema.features) if schema.name_of(j) in dating)
    return schema, replace(problem, dating=tuple(places))


def _rises(field: Field, column: Column) -> bool:
    """Whether whole numbers rise with every row, so that they tell only the order of the file."""
    enough = len(column.values) >= _ROWS_TO_RISE
    return bool(field.may_be_code and enough and (np.diff(column.floats()) > 0).all())


def describe_split(
    choice: Choice,
    time: str | None = None,
    entities: tuple[str, ...] = (),
    label_delay: str | None = None,
    *,
    ignores_time: bool = False,
) -> RowSplit:
    """Record the split. `time` is the column that the user named, if any."""
    problem, sentences = choice.problem, []
    if choice.time:
        sentences.append(
            f"The folds go forward in {choice.time!r}, since later rows are harder to predict than "
            "shuffled ones."
        )
    elif problem.time is not None:
        sentences.append(f"The folds go forward in {repr(time) if time else 'time'}, as asked.")
    if choice.group:
        sentences.append(
            f"The rows of each {choice.group!r} stay together, since the class hardly varies "
            "within one."
        )
    elif problem.groups is not None and not choice.unit:
        sentences.append("The rows of each group stay together, as asked.")
    if choice.unit:
        sentences.append(
            f"Known values of {choice.unit!r} score better than new ones, so half of its values "
            "are held out whole, and the figures are for new values."
        )
    dated_by = time or choice.time or next(iter(choice.dates), None)
    if problem.time is None and dated_by:
        sentences.append(
            f"The folds mix all dates, since later rows by {dated_by!r} proved no harder."
        )
    if ignores_time:
        sentences.append("The folds mix all dates, as asked.")
    if not sentences:
        sentences.append("The rows are shuffled, since no time or recurring unit proved to matter.")
    found = {"time": choice.time, "group": choice.group, "unit": choice.unit}
    return RowSplit(
        " ".join(sentences),
        time=time or choice.time,
        group=choice.group,
        unit=choice.unit,
        found=tuple(kind for kind, name in found.items() if name),
        dated_by=dated_by,
        ignores_time=ignores_time,
        entities=entities,
        label_delay=label_delay,
        keeps_gap=forward_gap(problem) == problem.label_delay,
    )
