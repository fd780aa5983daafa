"""What every reader hands over: named cells whose types are still to be decided."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time
from typing import Any

import polars as pl

from steelyard._core.arrays import Indices
from steelyard._core.words import shown
from steelyard.exceptions import Notice, Remedy

_AMBIGUOUS_POINT = r"-?[1-9][0-9]{0,2}\.[0-9]{3}$"


@dataclass
class ReadLog:
    """What the user is told: decisions in `notes`, doubtful ones in `warnings`."""

    notes: list[str] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)

    def warn(
        self, code: str, text: str, remedy: Remedy | None = None, column: str | None = None
    ) -> None:
        self.warnings.append(Notice(code, text, column, remedy=remedy))


@dataclass(frozen=True)
class PlainRows:
    """Text that was found to have a row on each line from `first_line` on, and nothing to mend."""

    first_line: int
    names: list[str]
    delimiter: str
    quote: str


@dataclass
class RawTable:
    """A table before parsing: string columns are as written, and the others are typed already."""

    frame: pl.DataFrame
    lines: Indices | None = None
    unit: str = "line"
    declared_types: dict[str, str] = field(default_factory=dict)
    declared_target: str | None = None
    delimiter: str | None = None
    decimal_points: bool = False  # The format allows no other mark.
    marked_encoding: bool = False
    below_names: tuple[int, list[str]] | None = None  # The line and cells of a second header.
    plain: PlainRows | None = None  # With it, reading the same text again needs no checks.

    def place(self, row: int) -> str:
        """Say where the user finds `row` in the file, such as "line 7"."""
        return f"{self.unit} {row + 1 if self.lines is None else self.lines[row]}"

    def select(self, names: Sequence[str]) -> RawTable:
        return replace(self, frame=pl.DataFrame([self.frame[name] for name in names]))

    def take(self, rows: Indices) -> RawTable:
        lines = rows + 1 if self.lines is None else self.lines[rows]
        return replace(self, frame=detached(self.frame, rows), lines=lines)


def detached(frame: pl.DataFrame, rows: Indices) -> pl.DataFrame:
    """Copy these rows, so that their text does not keep the partition's buffer in memory."""
    taken = frame[rows]
    pointing = any(kind in (pl.String, pl.Binary) or kind.is_nested() for kind in frame.dtypes)
    if pointing and 2 * len(rows) < frame.height:
        return pl.DataFrame.deserialize(io.BytesIO(taken.serialize()))
    return taken


def first_line(error: object) -> str:
    """Shorten a library's error to fit inside one of our messages."""
    return shown(str(error).strip().partition("\n")[0], 120)


def column_of(values: Sequence[Any]) -> pl.Series:
    """Make a typed column if all values agree in type, or else text to be parsed like CSV."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    if kinds == {date}:
        return pl.Series(values, dtype=pl.Date)
    if kinds and kinds <= {date, datetime}:
        moments = [datetime.combine(v, time()) if type(v) is date else v for v in values]
        return pl.Series(moments, dtype=pl.Datetime("us"))
    if kinds and kinds <= {int, float} and all(abs(v) < 2**63 for v in values if type(v) is int):
        return pl.Series(values, dtype=pl.Int64 if kinds == {int} else pl.Float64)
    return pl.Series([text_of(value) for value in values], dtype=pl.String)


def text_of(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False)
    text = str(value)
    # A stored 1.234 must not be taken for a thousand; one more zero rules that out.
    return text + "0" if isinstance(value, float) and re.match(_AMBIGUOUS_POINT, text) else text
