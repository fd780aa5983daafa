"""Work out what one column of text could be: its type, under each way of reading it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import polars as pl

from steelyard._io import dates as _dates
from steelyard._io import numbers as _numbers
from steelyard._io.missing import missing_words, placeholders_in, without

Style = _numbers.NumberStyle | _dates.DateStyle | None
Reading = tuple[pl.Series, Style]

# "numeric" is a file's own declaration: integers or not, as the cells turn out. Likewise
# "dated", with a time of day or without.
_NUMERIC = (None, "integer", "number", "numeric")
_SAMPLE = 200
_NEARLY_ALL = 0.8


@dataclass
class Column:
    """A column's possible readings, keyed by the decimal mark or date order that each assumes.

    The key is "" where nothing had to be assumed. `unfit` is the first row that kept the
    column from being of the type `nearly`.
    """

    kind: str
    readings: dict[str, Reading]
    missing: list[str] = field(default_factory=list)
    nearly: str | None = None
    unfit: int = 0


def trimmed(written: pl.Series, missing: list[str]) -> pl.Series:
    return without(written.str.strip_chars(), ["", *missing])


def read_column(
    cells: pl.Series, wanted: str | None, decimal: str | None, order: str | None
) -> Column:
    """Read trimmed `cells` as the type `wanted`, or as the first type that all of them fit."""
    if wanted == "text" or (wanted is None and cells.null_count() == len(cells)):
        return Column("text", {"": (tidy_text(cells), None)})
    if wanted in _NUMERIC and (column := _plain(cells, wanted, decimal)):
        return column

    short = cells.filter(cells.str.len_bytes() < 10).unique(maintain_order=True)
    missing = placeholders_in(short)
    values = without(cells, missing)
    if missing and wanted in _NUMERIC:  # noqa: SIM102
        if values.null_count() < len(values) and (column := _plain(values, wanted, decimal)):
            if column.kind != "text":
                column.missing = missing
                return column
            return _text(cells)

    readers: dict[str, Callable[[pl.Series], Mapping[str, Reading]]] = {
        "boolean": lambda some: _booleans(some, forced=wanted is not None),
        "number": lambda some: _marked_numbers(some, decimal),
        "date": lambda some: _spelled_dates(some, order, forced=wanted is not None),
    }
    if wanted:
        kind = {"integer": "number", "numeric": "number", "datetime": "date", "dated": "date"}.get(
            wanted, wanted
        )
        return _judge(kind, readers[kind](values), values, missing)
    present = values.drop_nulls()
    sample = present.gather_every(max(1, len(present) // _SAMPLE))
    if len(sample) and sample.str.contains(r"(?i)\d|^(true|false)$").any():
        for kind, read in readers.items():
            if _best_share(read(sample)) < _NEARLY_ALL / 2:
                continue
            if kind == "number" and _numbers.holds_codes(values):
                break
            readings = _once_each(read, values)
            column = _judge(kind, readings, values, missing)
            if column.nearly is None:
                return column
            # Cells that all fit one reading or the other are a column of mixed conventions.
            if _share_of_any(readings, len(present)) >= _NEARLY_ALL:
                return _text(cells, kind, column.unfit)
    return _text(cells)


def tidy_text(cells: pl.Series) -> pl.Series:
    """Text without the differences that cannot be seen."""
    if (cells.str.len_bytes() != cells.str.len_chars()).any():
        cells = cells.str.normalize("NFC").str.replace_all("[\xa0\u202f]", " ")
    return cells


def _text(cells: pl.Series, nearly: str | None = None, unfit: int = 0) -> Column:
    cells = tidy_text(cells)
    missing = missing_words(cells)
    return Column("text", {"": (without(cells, missing), None)}, missing, nearly, unfit)


def _plain(cells: pl.Series, wanted: str | None, decimal: str | None) -> Column | None:
    numbers = _numbers.plain_numbers(cells)
    if numbers is None:
        numbers = None if decimal == "." else _numbers.comma_numbers(cells)
        if numbers is None:
            return None
        return Column("number", {",": (numbers, _numbers.NumberStyle(","))})
    if not wanted and (_numbers.holds_codes(cells) or _numbers.loses_digits(cells, numbers)):
        return _text(cells)
    mark = ""
    if numbers.dtype.is_float():
        if numbers.is_nan().any():
            return None
        if cells.str.contains(".", literal=True).any():
            mark = "."
            if decimal == "," or (
                not decimal and _numbers.all_match(cells, _numbers.AMBIGUOUS_POINT)
            ):
                return None
    return Column("number", {mark: (numbers, _numbers.NumberStyle())})


def _once_each(
    read: Callable[[pl.Series], Mapping[str, Reading]], cells: pl.Series
) -> Mapping[str, Reading]:
    """Read each distinct cell once: the slow readers meet the same days and prices many times."""
    distinct = cells.unique(maintain_order=True)
    if len(distinct) > len(cells) / 2:
        return read(cells)
    positions = cells.replace_strict(distinct, pl.int_range(len(distinct), eager=True))
    return {
        key: (values.gather(positions), style) for key, (values, style) in read(distinct).items()
    }


def _booleans(cells: pl.Series, *, forced: bool) -> Mapping[str, Reading]:
    words = {"true": True, "false": False}
    if forced:
        words |= dict.fromkeys(("yes", "y", "t", "1", "是"), True)
        words |= dict.fromkeys(("no", "n", "f", "0", "否"), False)
    truth = cells.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)
    return {"": (truth, None)}


def _marked_numbers(cells: pl.Series, decimal: str | None) -> Mapping[str, Reading]:
    readings = _numbers.read_numbers(cells)
    return {decimal: readings[decimal]} if decimal else readings


def _spelled_dates(cells: pl.Series, order: str | None, *, forced: bool) -> Mapping[str, Reading]:
    if iso := _dates.iso_dates(cells):
        return {"": iso}
    readings = _dates.read_dates(cells, order)
    if forced and not readings:
        return {"": (_dates.dates_from_numbers(cells), _dates.DateStyle())}
    return readings


def _best_share(readings: Mapping[str, Reading]) -> float:
    return max((values.count() / len(values) for values, _ in readings.values()), default=0)


def _share_of_any(readings: Mapping[str, Reading], present: int) -> float:
    fits = pl.select(pl.any_horizontal(values.is_not_null() for values, _ in readings.values()))
    return int(fits.to_series().sum()) / present


def _judge(
    kind: str, readings: Mapping[str, Reading], cells: pl.Series, missing: list[str]
) -> Column:
    """Keep the readings that every cell fits."""
    whole = {
        key: reading
        for key, reading in readings.items()
        if reading[0].null_count() == cells.null_count()
    }
    if not whole:
        best = min((values for values, _ in readings.values()), key=pl.Series.null_count)
        unfit = (best.is_null() & cells.is_not_null()).arg_true()[0]
        return Column("text", {}, nearly=kind, unfit=unfit)
    first, *others = whole.values()
    if others and all(values.equals(first[0]) for values, _ in others):
        whole = {"": first}
    return Column(kind, whole, missing)
