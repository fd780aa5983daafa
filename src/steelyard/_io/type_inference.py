"""Decide the type of every column, settle what is ambiguous, and say what was decided."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from dataclasses import dataclass

import polars as pl

from steelyard._io import limits as _limits
from steelyard._io.cells import Cells, Log, listed, shown, type_flag
from steelyard._io.formulas import unguard
from steelyard._io.names import find_column
from steelyard._io.numbers import NumberStyle
from steelyard._io.options import ReadOptions
from steelyard._io.readings import Column, Style, read_column, trimmed
from steelyard._io.type_warnings import warn_of_doubts
from steelyard.exceptions import DataError

_ASSUMPTIONS = {
    ",": "Numbers have a decimal comma",
    "dmy": "Dates are day first",
    "mdy": "Dates are month first",
    "ymd": "Dates are year first",
}
_NOUNS = {"number": "a number", "date": "a date", "boolean": "true or false"}


@dataclass
class Typed:
    frame: pl.DataFrame
    styles: dict[str, Style]
    forced: dict[str, str]
    conventions: frozenset[str]


def decide_types(cells: Cells, options: ReadOptions, log: Log, *, guess: bool = True) -> Typed:
    """Type the text columns. Without `guess`, only those that `options.types` names."""
    forced = {find_column(name, cells.frame.columns): kind for name, kind in options.types.items()}
    wanted = cells.declared_types | forced
    typed: dict[str, pl.Series] = {}
    columns: dict[str, Column] = {}
    for written in cells.frame.iter_columns():
        name = written.name
        is_text = written.dtype == pl.String
        if name not in forced and not (is_text and guess):
            typed[name] = without_missing(written, options)
            continue
        text = bare_text(written, cells, options)
        decimal = (cells.decimal or options.decimal) if is_text else "."
        columns[name] = read_column(text, wanted.get(name), decimal, options.date_order)
        if columns[name].nearly:
            report_unfit(name, columns[name], cells, log, refuse=name in wanted)

    proven = {next(iter(c.readings)) for c in columns.values() if len(c.readings) == 1}
    styles: dict[str, Style] = {}
    conventions = set(filter(None, (options.date_order, options.decimal)))
    said: defaultdict[str, list[str]] = defaultdict(list)
    for name, column in columns.items():
        key = settle(name, column, proven, cells, log)
        conventions.add(key)
        values, styles[name] = column.readings[key]
        typed[name] = as_wanted(values.alias(name), wanted.get(name), cells)
        for decision in decisions_of(key, column, styles[name], cells.frame[name]):
            said[decision].append(name)
    log.notes += [f"{decision} in {listed(names)}." for decision, names in said.items()]
    frame = pl.DataFrame([typed[name] for name in cells.frame.columns])
    warn_of_doubts(frame, [name for name in frame.columns if name not in wanted], log)
    return Typed(frame, styles, forced, frozenset(conventions - {""}))


def bare_text(written: pl.Series, cells: Cells, options: ReadOptions) -> pl.Series:
    """A column of `cells` as trimmed text, with nulls for empty cells and for `--missing`."""
    text = written if written.dtype == pl.String else _as_text(written)
    sizes = text.str.len_bytes()
    if (longest := sizes.arg_max()) is not None:
        _limits.check_cell(sizes[longest], cells.place(longest))
    text = trimmed(text, list(options.missing))
    return unguard(text) if cells.delimiter else text


def _as_text(values: pl.Series) -> pl.Series:
    try:
        return values.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise DataError(
            f"Column {shown(values.name)} holds {values.dtype}, which --type cannot convert. "
            "Leave it out of --type."
        ) from None


def without_missing(values: pl.Series, options: ReadOptions) -> pl.Series:
    """Apply `--missing` to a column that came typed, where NaN is missing too."""
    if values.dtype.is_float() and math.isnan(values.sum()):  # The sum is far quicker.
        values = values.fill_nan(None)
    if options.missing and (values.dtype.is_numeric() or values.dtype == pl.String):
        marks = pl.Series(options.missing).cast(values.dtype, strict=False).drop_nulls()
        absent = pl.lit(values).is_in(marks.implode())
        return pl.select(pl.when(~absent).then(values).alias(values.name)).to_series()
    return values


def report_unfit(name: str, column: Column, cells: Cells, log: Log, *, refuse: bool) -> None:
    value = shown(str(cells.frame[name][column.unfit]).strip())
    noun = _NOUNS[column.nearly or "number"]
    found = f"{value} on {cells.place(column.unfit)}"
    fix = f"Correct it, or give --missing {value} or {type_flag(name, 'text')}."
    if refuse:
        raise DataError(f"Column {shown(name)} holds {found}, which is not {noun}. {fix}")
    log.warnings.append(
        f"Column {shown(name)} was read as text, because {found} is not {noun} spelled like "
        f"the others. {fix}"
    )


def settle(name: str, column: Column, proven: set[str], cells: Cells, log: Log) -> str:
    """Choose among a column's readings by what the other columns prove, or ask."""
    keys = list(column.readings)
    if len(keys) == 1:
        return keys[0]
    supported = [key for key in keys if key in proven]
    if len(supported) == 1 and not (supported == [","] and cells.delimiter == ","):
        return supported[0]
    if len(usual := cells.usual.intersection(keys)) == 1 and not supported:
        (key,) = usual
        log.warnings.append(
            f"Column {shown(name)} can be read in two ways, and was read as earlier rows were: "
            f"{_ASSUMPTIONS.get(key, 'numbers have a decimal point').lower()}. If that is wrong, "
            f"give {'--date-order' if column.kind == 'date' else '--decimal'}."
        )
        return key
    first, second = (column.readings[key][0] for key in keys[:2])
    row = first.ne_missing(second).arg_max() or 0
    value = str(cells.frame[name][row]).strip()
    found = f"{shown(value)} on {cells.place(row)} of column {shown(name)}"
    if column.kind == "date":
        choices = " or ".join(f"--date-order {key}" for key in keys)
        raise DataError(f"The date {found} may be {first[row]} or {second[row]}. Give {choices}.")
    if "," not in proven and cells.delimiter != ";":
        if "," not in value:
            return "."
        if cells.delimiter == ",":
            log.warnings.append(
                f"Read {found} as {first[row]}. If its comma is a decimal mark, give --decimal ','."
            )
            return "."
    raise DataError(
        f"The number {found} may be {first[row]} or {second[row]}. "
        "Give --decimal '.' or --decimal ','."
    )


def as_wanted(values: pl.Series, wanted: str | None, cells: Cells) -> pl.Series:
    if wanted == "integer" and values.dtype.is_float():
        whole = values.cast(pl.Int64, strict=False)
        if len(unfit := whole.cast(pl.Float64).ne_missing(values).arg_true()):
            raise DataError(
                f"Column {shown(values.name)} holds {values[unfit[0]]} on {cells.place(unfit[0])}, "
                f"which is not an integer. Give {type_flag(values.name, 'number')}."
            )
        return whole
    if wanted == "number" or (wanted == "numeric" and not values.count()):
        return values.cast(pl.Float64)
    if wanted == "date":
        return values.cast(pl.Date)
    if wanted == "datetime" and values.dtype == pl.Date:
        return values.cast(pl.Datetime("us"))
    return values


def decisions_of(key: str, column: Column, style: Style, written: pl.Series) -> list[str]:
    decisions = [_ASSUMPTIONS[key]] if key in _ASSUMPTIONS else []
    decisions += [f"{shown(word)} means missing" for word in column.missing]
    if isinstance(style, NumberStyle):
        if style.percent:
            decisions.append("Percentages are fractions (12% is 0.12)")
        elif unit := (style.prefix + style.suffix).strip():
            decisions.append(f"The sign {shown(unit)} is left off the numbers")
    elif column.kind == "date":
        if getattr(column.readings[key][0].dtype, "time_zone", None):
            decisions.append("Times are converted to UTC")
        if not re.search(r"\d{4}", str(written.drop_nulls().first())):
            decisions.append("Two-digit years are 1969 to 2068")
    elif column.kind == "text" and written.dtype == pl.String:
        values = column.readings[key][0]
        if (values == "NA").any():
            decisions.append("'NA' is a value (--missing NA makes it missing)")
        if values.head(100).str.contains(r"^\+?[0-9]+$").all() and values.count():
            decisions.append("Digits are kept as text")
    return decisions
