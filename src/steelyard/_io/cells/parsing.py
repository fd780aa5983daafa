"""Read a column of text in a given format."""

from __future__ import annotations

from collections.abc import Callable

import polars as pl

from steelyard._core.words import shown
from steelyard._io.cells.column_format import ColumnFormat, type_flag
from steelyard._io.cells.dates import is_iso, parse_dates
from steelyard._io.cells.numbers import cast_numbers, parse_numbers, plain_numbers
from steelyard._io.cells.spellings import without
from steelyard.exceptions import DataError, Remedy

TRUTH_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "是"), True),
    **dict.fromkeys(("false", "no", "n", "f", "0", "否"), False),
}
NOUNS = {
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "date": "a date",
    "datetime": "a date",
}


def parse_column(
    written: pl.Series, form: ColumnFormat, place: Callable[[int], str] = "row {}".format
) -> pl.Series:
    """Parse a column of text. A cell that does not fit is an error, at `place(row)`."""
    if form.type in ("integer", "number") and not (
        form.missing or form.suffix or form.decimal == ","
    ):
        bare = cast_numbers(written, pl.Int64 if form.type == "integer" else pl.Float64)
        if bare is not None:
            return bare
    if form.type in ("date", "datetime") and not form.missing and is_iso(written.head(100)):
        moments = parse_dates(written, form)
        if moments.count() == written.count():
            return moments.alias(written.name)
    cells = without(written.str.strip_chars(), ["", *form.missing])
    if form.type == "text":
        return tidy_text(cells)
    if form.type == "boolean":
        values = _truth_values(cells)
    elif form.type in ("date", "datetime"):
        values = _once_each(parse_dates, cells, form)
    elif plain_numbers(cells.head(100), form.decimal) is None:
        values = _once_each(parse_numbers, cells, form)
    else:
        values = parse_numbers(cells, form)
    if values.null_count() > cells.null_count():
        row = (values.is_null() & cells.is_not_null()).arg_true()[0]
        raise unfit_error(written.name, cells[row], place(row), form.type)
    return values.alias(written.name)


def unfit_error(name: str, cell: str, place: str, kind: str, row: int | None = None) -> DataError:
    return DataError(
        f"Column {shown(name)} holds {shown(cell)} on {place}, which is not {NOUNS[kind]}.",
        code="other_type",
        column=name,
        row=row,
        remedy=unfit_remedy(name, cell, "number" if kind == "integer" else "text"),
    )


def unfit_remedy(name: str, cell: str, kind: str = "text") -> Remedy:
    return Remedy(
        f"Correct it, or pass missing=[{shown(cell)}] or types={{{shown(name)}: {kind!r}}} in "
        "ReadOptions.",
        f"Correct it, or give --missing {shown(cell)} or {type_flag(name, kind)}.",
    )


def tidy_text(cells: pl.Series) -> pl.Series:
    """Normalise the differences in text that cannot be seen."""
    if (cells.str.len_bytes() != cells.str.len_chars()).any():
        cells = cells.str.normalize("NFC").str.replace_all("[\xa0\u202f]", " ")
    return cells


def _truth_values(cells: pl.Series) -> pl.Series:
    spellings = {word: TRUTH_WORDS.get(word.lower()) for word in cells.unique().drop_nulls()}
    true, false = ([word for word in spellings if spellings[word] is it] for it in (True, False))
    values = cells.is_in(true)
    return (
        values
        if len(true + false) == len(spellings)
        else values.set(~cells.is_in(true + false).fill_null(True), None)
    )


def _once_each(
    parse: Callable[[pl.Series, ColumnFormat], pl.Series], cells: pl.Series, form: ColumnFormat
) -> pl.Series:
    """Parse each distinct cell once, since days and prices often recur."""
    distinct = cells.unique()
    if len(distinct) >= len(cells) / 2:
        return parse(cells, form)
    positions = cells.replace_strict(distinct, pl.int_range(len(distinct), eager=True))
    return parse(distinct, form).gather(positions)
