"""Read JSON Lines: one object for each row. One JSON array of objects is read too.

The `json` module parses the records. polars refuses the NaN that Python writes and columns of mixed
types, and drops a repeated key without a word.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from steelyard._core.words import listed, shown
from steelyard._io import limits
from steelyard._io.names import unique_names
from steelyard._io.options import advice
from steelyard._io.raw_table import RawTable, ReadLog, column_of
from steelyard.exceptions import DataError

_BETWEEN_RECORDS = re.compile(r"(?:[\s,\ufeff]++|(?://|#|```)[^\n]*+)*+")


class _RepeatedKeyError(ValueError):
    pass


def read_json_lines(text: str, first_line: int, log: ReadLog) -> RawTable:
    columns: dict[str, list[Any]] = {}
    lines: list[int] = []
    for line, record in _records(text, first_line):
        for key, value in record.items():
            if key not in columns:
                columns[key] = []
            column = columns[key]
            column += [None] * (len(lines) - len(column))
            column.append(value)
        lines.append(line)
        limits.check_shape(len(lines), len(columns), sparse=len(columns) > 2 * len(record))
    if len(lines) == 1 and any(isinstance(column[0], list) for column in columns.values()):
        raise DataError(
            f"The file is one JSON object with the keys {listed(columns)}, not a list of rows. "
            "Export it with one object on each line."
        )
    log.notes.insert(0, "Read as JSON Lines.")
    try:
        series = {
            name: column_of(values + [None] * (len(lines) - len(values)))
            for name, values in zip(unique_names(list(columns), log), columns.values(), strict=True)
        }
        frame = pl.DataFrame(series)
    except UnicodeError:
        raise DataError(
            "The file holds half of a \\u surrogate pair, which is no character. Export it again."
        ) from None
    return RawTable(frame, np.array(lines, np.int64))


def _records(text: str, line: int) -> Iterator[tuple[int, dict[str, Any]]]:
    decoder = json.JSONDecoder(object_pairs_hook=_flattened, strict=False)
    position, counted_to = _next_record(text, 0), 0
    in_array = text.startswith("[", position)
    position = _next_record(text, position + in_array)
    while position < len(text):
        line += text.count("\n", counted_to, position)
        counted_to = position
        if in_array and text[position] == "]":
            in_array, position = False, _next_record(text, position + 1)
            continue
        try:
            record, end = decoder.raw_decode(text, position)
        except _RepeatedKeyError as error:
            raise DataError(f"Line {line} has the key {error} twice. Rename one.") from None
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "too long or too deeply nested")
            raise DataError(
                f"The record on line {line} is not valid JSON ({reason}).",
                code="not_in_format",
                remedy=advice("Correct it, or give {} if the file is not JSON Lines.", "format"),
            ) from None
        if not isinstance(record, dict):
            raise DataError(
                f"Line {line} holds {shown(text[position:end])}, where a row was expected. "
                'Write each row as an object, such as {"amount": 12}.'
            )
        yield line, record
        position = _next_record(text, end)
    if in_array:
        raise DataError("The JSON array is not closed, so the file is cut short. Export it again.")


def _next_record(text: str, position: int) -> int:
    gap = _BETWEEN_RECORDS.match(text, position)
    return gap.end() if gap else position


def _flattened(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Flatten an object, so that inner objects become keys such as "address.city"."""
    flat: dict[str, Any] = {}
    for key, value in pairs:
        nested = isinstance(value, dict)
        for name, leaf in value.items() if nested else (("", value),):
            path = f"{key}.{name}" if nested else key
            if path in flat:
                raise _RepeatedKeyError(shown(path))
            flat[path] = leaf
    return flat
