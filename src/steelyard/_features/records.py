"""Reads rows that come as dicts, and the earlier rows of a `history` argument."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from steelyard._core.arrays import Array
from steelyard._core.tables import Column, TypedTable, as_table, collected
from steelyard._core.tables.objects import column_of_objects, object_array
from steelyard._evaluation.validation.row_values import known_codes
from steelyard._features.contract import CellSource
from steelyard._features.events import Events
from steelyard._features.schema import Reading, Schema, first_failing_row, look_for
from steelyard._features.violations import ContractViolations
from steelyard._io.cells.spellings import is_unicode
from steelyard.exceptions import DataError, InvalidParameterError

Record = Mapping[Any, Any]
Result = TypeVar("Result")

_NESTED = (list, tuple, dict, set, np.ndarray)


def read_past(schema: Schema, history: Any, classes: Array | None) -> Events | None:
    """Read `history` as events. It is a pair (X, y), a table, or a function that reads a file."""
    if history is None or isinstance(history, Events):
        return history
    if schema.history is None:
        raise InvalidParameterError("This model follows no entities, so it takes no history.")
    if callable(history):
        return history(schema, classes)
    X, y = history if isinstance(history, tuple) and len(history) == 2 else (history, None)
    if hasattr(X := collected(X), "__len__") and not len(X):
        return None
    try:
        codes = None if classes is None else known_codes(y, classes, as_table(X).n_rows)
        return schema.events(X, codes)
    except DataError as error:
        raise error.within("In the history") from None


def keys_of(schema: Schema, positions: Sequence[int]) -> list[str]:
    """Return the keys of these fields in a row's dict: their names, or else their positions."""
    return [schema.name_of(j) if schema.is_named else str(j) for j in positions]


def table_of(schema: Schema, records: Sequence[Record], names: Sequence[str]) -> TypedTable:
    """Turn dicts into a table. Each must have all `names`, since an absent key is often a slip."""
    keys_by_layout, rows = dict[tuple[Any, ...], list[Any]](), []
    for record in records:
        if not isinstance(record, Mapping):
            raise DataError(
                f"A row must map the names of columns to values, but is a {type(record).__name__}."
            )
        if (layout := tuple(record)) not in keys_by_layout:
            key_of = {str(key): key for key in layout}
            keys_by_layout[layout] = [key_of[n] for n in schema.locate(list(key_of), names)]
        rows.append([record[key] for key in keys_by_layout[layout]])
    columns = map(_single_values, names, zip(*rows, strict=True))
    return TypedTable(list(map(column_of_objects, columns)), list(names))


def _single_values(name: str, cells: Sequence[Any]) -> Array:
    for cell in cells:
        if isinstance(cell, _NESTED):
            finding = f"holds a {type(cell).__name__}."
            raise CellSource(name).error("nested_value", finding, "Give a single value.")
        if isinstance(cell, str) and not is_unicode(cell):
            finding = "holds text that is not Unicode."
            raise CellSource(name).error("not_unicode", finding, "Correct it.")
    return object_array(list(cells))


def read_records(schema: Schema, records: Sequence[Record], past: Events | None) -> Reading:
    names = keys_of(schema, schema.needed)
    return naming_the_row(
        lambda some: schema.read(_timed_table(schema, some, names), past), records
    )


def read_record_columns(
    schema: Schema, records: Sequence[Record]
) -> tuple[dict[int, Column], ContractViolations]:
    names = keys_of(schema, schema.needed)
    return naming_the_row(
        lambda some: schema.read_columns(_timed_table(schema, some, names), schema.needed, None),
        records,
    )


def _timed_table(schema: Schema, records: Sequence[Record], names: list[str]) -> TypedTable:
    table = table_of(schema, records, names)
    for name in keys_of(schema, [schema.history.time] if schema.history else []):
        if table.column(names.index(name)).missing.any():
            raise CellSource(name).error(
                "missing_time", "holds the time, so it cannot be missing.", "Fill it in."
            )
    return table


def read_past_records(
    schema: Schema, history: Any, classes: Array, target: str | None
) -> Events | None:
    """Read `history` like `read_past`, or from dicts, which may hold their labels as `target`."""
    rows, labels = history if isinstance(history, tuple) and len(history) == 2 else (history, None)
    are_records = isinstance(rows, list) and any(isinstance(row, Mapping) for row in rows)
    if schema.history is None or not are_records:
        return read_past(schema, history, classes)
    names = keys_of(schema, schema.history.columns)

    def events(some: Sequence[Record]) -> Events:
        table = _timed_table(schema, some, names)
        own = labels if labels is not None and some is rows else _labels_in(some, target)
        return schema.events(table, known_codes(object_array(list(own)), classes, len(some)))

    try:
        return naming_the_row(events, rows)
    except DataError as error:
        raise error.within("In the history") from None


def _labels_in(records: Sequence[Record], target: str | None) -> list[Any]:
    key_of = {keys: look_for(target, list(map(str, keys))) for keys in set(map(tuple, records))}
    return [record.get(key_of[tuple(record)]) for record in records]


def naming_the_row(read: Callable[[Sequence[Record]], Result], records: Sequence[Record]) -> Result:
    """Return `read(records)`. If that fails, bisect the rows for the first that fails alone."""
    try:
        return read(records)
    except DataError as error:
        raise first_failing_row(lambda a, b: read(records[a:b]), len(records)) or error from None
