"""Type the columns of a table that comes in parts, as if all its cells had been seen at once.

Each part reports what a column of text could be. The reports are merged into one `Rule`, by
which every part is then read.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace

import polars as pl

from steelyard._io.cells import Cells, Log, listed, shown
from steelyard._io.missing import missing_words, placeholders_in, without
from steelyard._io.numbers import NumberStyle
from steelyard._io.options import ReadOptions
from steelyard._io.readings import Column, Style, read_column, tidy_text
from steelyard._io.type_inference import as_wanted, bare_text, decisions_of, report_unfit, settle
from steelyard.exceptions import DataError

_MOST_WORDS = 1000  # Distinct cells kept to judge whether NA is a code.
_DECLARED = {"number": "numeric", "date": "dated", "boolean": "boolean"}


@dataclass(frozen=True)
class Evidence:
    """What one or more parts show of a column."""

    kind: str  # "empty", "number", "date", "boolean" or "text".
    readings: dict[str, tuple[pl.DataType, Style]] = field(default_factory=dict)
    example: Cells | None = None  # One telling cell, and its place.
    nearly: str | None = None  # The kind that `example` kept the column from being.
    missing: tuple[str, ...] = ()
    words: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rule:
    """How to read a column of text."""

    kind: str
    dtype: pl.DataType
    key: str = ""  # The decimal mark or the order of dates.
    style: Style = None
    missing: tuple[str, ...] = ()
    forced: str | None = None

    def apply(self, written: pl.Series, cells: Cells, options: ReadOptions) -> pl.Series:
        if (numbers := self._as_plain_numbers(written, options)) is not None:
            return numbers
        text = bare_text(written, cells, options)
        if self.kind == "text":
            return without(tidy_text(text), list(self.missing))
        text = without(text, list(self.missing))
        if not text.count():
            return pl.Series(text.name, [], self.dtype).clear(len(text))
        decimal = self.key if self.kind == "number" else None
        order = self.key if self.kind == "date" else None
        wanted = self.forced or _DECLARED[self.kind]
        column = read_column(
            text, wanted, decimal or _decimal(written, options), order or options.date_order
        )
        if column.nearly:
            report_unfit(written.name, column, cells, Log(), refuse=True)
        values = (column.readings.get(self.key) or next(iter(column.readings.values())))[0]
        return as_wanted(values.alias(written.name), self.forced, cells).cast(self.dtype)

    def _as_plain_numbers(self, written: pl.Series, options: ReadOptions) -> pl.Series | None:
        """The fast path, where every cell is empty or a number as programs write them."""
        plain = self.kind == "number" and self.key != "," and self.style == NumberStyle()
        if not plain or options.missing or written.dtype != pl.String:
            return None
        numbers = written.cast(self.dtype, strict=False)
        if numbers.null_count() > written.null_count():
            return None
        return numbers.fill_nan(None) if self.missing and self.dtype.is_float() else numbers


def _decimal(written: pl.Series, options: ReadOptions) -> str | None:
    return options.decimal if written.dtype == pl.String else "."


def evidence_of(
    written: pl.Series, cells: Cells, options: ReadOptions, forced: str | None, file: str
) -> Evidence:
    name, text = written.name, bare_text(written, cells, options)
    column = read_column(text, forced, _decimal(written, options), options.date_order)
    if column.nearly and forced:
        report_unfit(name, column, cells, Log(), refuse=True)
    values = [values for values, _ in column.readings.values()]
    placeholders, words, present = list[str](), list[str](), values[0].is_not_null()
    if column.kind == "text":
        short = text.filter(text.str.len_bytes() < 10).unique(maintain_order=True)
        placeholders = placeholders_in(short)
        present = without(text, placeholders).is_not_null()
        distinct = text.head(20 * _MOST_WORDS).drop_nulls().unique(maintain_order=True)
        words = distinct.head(_MOST_WORDS).str.slice(0, 10).to_list()
    missing = (*placeholders, *column.missing)
    if not present.any():
        return Evidence("empty", missing=missing)
    telling = values[0].ne_missing(values[1]) if len(values) > 1 else present
    row = column.unfit if column.nearly else telling.arg_max() or 0
    unit, _, line = cells.place(row).rpartition(" ")
    example = Cells(
        pl.DataFrame({name: [text[row]]}),
        pl.Series([int(line)]).to_numpy(),
        f"{file!r} {unit}",
        delimiter=cells.delimiter,
    )
    readings = {
        key: (as_wanted(values.alias(name), forced, cells).dtype, style)
        for key, (values, style) in column.readings.items()
    }
    return Evidence(column.kind, readings, example, column.nearly, missing, tuple(words))


def merged(old: Evidence, new: Evidence) -> Evidence:
    missing = tuple(dict.fromkeys((*old.missing, *new.missing)))
    words = old.words if len(old.words) >= _MOST_WORDS else (*{*old.words, *new.words},)
    return replace(_merged_kind(old, new), missing=missing, words=words)


def _merged_kind(old: Evidence, new: Evidence) -> Evidence:
    if "empty" in (old.kind, new.kind):
        return new if old.kind == "empty" else old
    if old.kind == new.kind == "text":
        return new if new.nearly and not old.nearly else old
    if "text" in (old.kind, new.kind):
        text, other = (old, new) if old.kind == "text" else (new, old)
        is_code = _cell(text).lstrip("+-").isdigit()
        return text if text.nearly or is_code else replace(text, nearly=other.kind)
    # A part whose cells need no assumption agrees with any.
    keys = [key for key in old.readings if key in new.readings or "" in new.readings]
    keys = list(new.readings) if "" in old.readings else keys
    if old.kind != new.kind or not keys or _differ_in_unit(old, new):
        return replace(new, kind="text", nearly=old.kind)
    readings = {}
    for key in keys:
        sides = sorted((old, new), key=lambda side: key not in side.readings)
        dtypes, styles = zip(*(s.readings.get(key) or s.readings[""] for s in sides), strict=True)
        style = styles[0]
        if isinstance(style, NumberStyle) and not _unit(style):
            style = replace(styles[1], decimal=style.decimal)
        readings[key] = max(dtypes, key=_breadth), style
    return replace(new if "" in old.readings else old, readings=readings)


def _cell(evidence: Evidence) -> str:
    return "" if evidence.example is None else str(evidence.example.frame.item())


def _unit(style: Style) -> str:
    return (style.prefix + style.suffix).strip() if isinstance(style, NumberStyle) else ""


def _differ_in_unit(*sides: Evidence) -> bool:
    units = {_unit(next(iter(side.readings.values()))[1]) for side in sides if _cell(side) != "0"}
    return len(units - {""}) > 1 or units == {"", "%"}


def _breadth(dtype: pl.DataType) -> tuple[bool, bool]:
    return dtype.is_float() or dtype == pl.Datetime, bool(getattr(dtype, "time_zone", None))


def rules_from(
    evidence: dict[str, Evidence],
    options: ReadOptions,
    forced: dict[str, str],
    usual: frozenset[str],
    log: Log,
) -> dict[str, Rule]:
    """Settle what is still ambiguous, and say what was decided."""
    typed = [found for found in evidence.values() if found.kind != "text"]
    proven = {next(iter(found.readings)) for found in typed if len(found.readings) == 1}
    rules, said = {}, defaultdict[str, list[str]](list)
    for name, found in evidence.items():
        wanted = forced.get(name)
        cells = replace(found.example or Cells(pl.DataFrame({name: [""]})), usual=usual)
        cell = cells.frame[name]
        if found.kind == "text" or (found.kind == "empty" and wanted in (None, "text")):
            if found.nearly:
                column = Column("text", {}, nearly=found.nearly)
                report_unfit(name, column, cells, log, refuse=wanted is not None)
            words = pl.Series([*found.words, *found.missing], dtype=pl.String)
            missing = [] if wanted else missing_words(words)
            rules[name] = Rule("text", pl.String(), missing=tuple(missing), forced=wanted)
            column, cell = Column("text", {"": (without(words, missing), None)}, missing), words
        elif found.kind == "empty":
            column = read_column(cell.clear(1), wanted, None, options.date_order)
            dtype = as_wanted(next(iter(column.readings.values()))[0], wanted, cells).dtype
            rules[name] = Rule(column.kind, dtype, missing=found.missing, forced=wanted)
            continue
        else:
            readings = {key: (_example_as(found, key, wanted), None) for key in found.readings}
            column = Column(found.kind, dict(readings), list(found.missing))
            key = settle(name, column, proven, cells, log)
            dtype, style = found.readings[key]
            rules[name] = Rule(found.kind, dtype, key, style, found.missing, wanted)
        for decision in decisions_of(rules[name].key, column, rules[name].style, cell):
            said[decision].append(name)
    log.notes += [f"{decision} in {listed(names)}." for decision, names in said.items()]
    return rules


def _example_as(found: Evidence, key: str, forced: str | None) -> pl.Series:
    assert found.example is not None
    rule = Rule(found.kind, found.readings[key][0], key, forced=forced)
    return rule.apply(found.example.frame.to_series(), found.example, ReadOptions())


def common_dtype(old: pl.DataType, new: pl.DataType) -> pl.DataType | None:
    """The type that holds the values of two stored types, if they are of one kind."""
    if old == new or pl.Null in (old, new):
        return new if old == pl.Null else old
    texts = (pl.String, pl.Categorical, pl.Enum)
    if old in texts and new in texts:
        return pl.String() if pl.String in (old, new) else pl.Categorical()
    zones = {getattr(dtype, "time_zone", None) for dtype in (old, new)}
    times = old.base_type() == new.base_type() and old.is_temporal() and len(zones) == 1
    if not (times or (old.is_numeric() and new.is_numeric())):
        return None
    if times:
        return max(old, new, key=lambda dtype: "mun".index(getattr(dtype, "time_unit", "n")[0]))
    frames = [pl.DataFrame(schema={"": dtype}) for dtype in (old, new)]
    return pl.concat(frames, how="vertical_relaxed").dtypes[0]


def widened(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A stored column in the table's common type, which must not change any value."""
    if values.dtype == dtype:
        return values
    if not values.count() or (values.dtype.is_float() and values.is_nan().all()):
        return pl.Series(values.name, [], dtype).clear(len(values))
    wide = (values.cast(pl.String) if values.dtype == pl.Enum else values).cast(dtype, strict=False)
    exact = values.dtype.is_integer() or values.dtype.is_temporal()
    if exact and not wide.cast(values.dtype, strict=False).equals(values):
        raise DataError(
            f"Column {shown(values.name)} holds {values.dtype} values that do not fit {dtype}, its "
            "type in other files. Export all the files with one type."
        )
    return wide
