"""Reads the `history` argument: earlier rows, with their labels."""

from __future__ import annotations

from typing import Any

from steelyard._core.arrays import Array
from steelyard._features.events import Events
from steelyard._features.schema import Schema
from steelyard._tables import as_table
from steelyard._validation.known_labels import known_codes
from steelyard.exceptions import DataError, InvalidParameterError


def read_past(schema: Schema, history: Any, classes: Array | None) -> Events | None:
    """`history` is a pair (X, y), a table alone, or a function that reads a file for a schema."""
    if history is None or isinstance(history, Events):
        return history
    if schema.history is None:
        raise InvalidParameterError("This model follows no entities, so it takes no history.")
    if callable(history):
        return history(schema, classes)
    X, y = history if isinstance(history, tuple) and len(history) == 2 else (history, None)
    if hasattr(X, "__len__") and not len(X):
        return None
    try:
        codes = None if classes is None else known_codes(y, classes, as_table(X).n_rows)
        return schema.events(X, codes)
    except DataError as error:
        raise DataError(f"In the history: {error}") from None
