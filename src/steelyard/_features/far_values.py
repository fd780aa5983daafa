"""Notes each number that is far outside the training range, such as an age of 220."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from steelyard._core.tables import Table
from steelyard._features.contract import CellSource
from steelyard._features.numbers import NumberContract
from steelyard._features.schema import Schema
from steelyard.exceptions import Notice


def far_values(schema: Schema, inputs: Table, accepted: Collection[str]) -> list[Notice]:
    """Return a notice for each such cell of rows that have been read, column by column."""
    found = []
    for place, j in enumerate(schema.features):
        field = schema.fields[j]
        if not isinstance(field.contract, NumberContract) or (field.name or str(j)) in accepted:
            continue
        column, source = inputs.column(place), CellSource.of(field.name, j)
        for row in np.flatnonzero(field.contract.is_far(column)).tolist():
            way = "above" if column.values[row] > field.contract.limits[1] else "below"
            text = f"{source.subject} is far {way} the training range."
            found.append(Notice("far_value", text, str(source.name), row))
    return found


def notes_by_row(notices: Iterable[Notice]) -> dict[int, str]:
    notes: dict[Any, str] = {}
    for notice in notices:
        notes[notice.row] = f"{notes.get(notice.row, '')} {notice.text}".lstrip()
    return notes
