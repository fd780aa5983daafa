"""Reads the ids of events. 1041, 1041.0 and "1041" are one id."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from steelyard._core.labels import is_missing
from steelyard._core.tables import Column
from steelyard._core.words import shown
from steelyard._features.categories import spelled
from steelyard._features.contract import CellSource
from steelyard._io.cells.spellings import is_unicode
from steelyard.exceptions import ConflictError, DataError

LONGEST_ID = 200


def ids_of(name: str, cells: Sequence[Any], first_row: int = 0) -> list[str]:
    return [_id_of(name, cell, row) for row, cell in enumerate(cells, first_row)]


def ids_in(name: str, column: Column, first_row: int = 0) -> list[str]:
    cells = list(column.values if column.kind == "float" else column.cells())  # Keeps float32.
    for row in np.flatnonzero(column.missing):
        cells[row] = None
    return ids_of(name, cells, first_row)


def _id_of(name: str, cell: Any, row: int) -> str:
    if isinstance(cell, bool | list | tuple | dict | set | np.ndarray):
        fault = f"a {type(cell).__name__}"
    elif is_missing(cell) or not (text := spelled(cell)):
        fault = "no value"
    elif isinstance(cell, float | np.floating) and not abs(np.spacing(cell)) <= 1:
        fault = "a float that has lost its last digits"
    elif len(text) > LONGEST_ID:
        fault = f"over {LONGEST_ID} characters"
    elif "\0" in text or not is_unicode(text):
        fault = "a character that cannot be stored"
    else:
        return text
    raise DataError(
        f"{CellSource(name).subject} holds the id, but has {fault} in row {row} (from 0).",
        code="bad_id",
        column=name,
        row=row,
        remedy="Give each event a short text or a whole number of its own.",
    )


def conflict(name: str, id: str, row: int) -> ConflictError:
    return ConflictError(
        f"Row {row} (from 0) has the id {shown(id)}, which an event with other values has too.",
        code="id_conflict",
        column=name,
        row=row,
        remedy="Give each event its own id, and send a row again only as it was.",
    )
