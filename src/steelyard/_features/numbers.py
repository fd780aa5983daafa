"""The contract of a column of numbers: its unit, its usual size, and the words that stray in."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real

import numpy as np
import polars as pl

from steelyard._core.arrays import Floats, Mask
from steelyard._core.tables import Column
from steelyard._core.words import listing, shown
from steelyard._features.categories import spelled
from steelyard._features.contract import (
    CellSource,
    ReadColumn,
    all_missing,
    first_of,
    kind_of,
    level_counts,
    rounded,
)
from steelyard._features.raw import finite
from steelyard._features.times import present_cells
from steelyard._features.unit_change import EXTREMES, QUANTILES, size_bins
from steelyard._io.cells.column_format import ColumnFormat
from steelyard._io.cells.numbers import number_facts, number_readings, signs_of
from steelyard._io.cells.readings import choose_readings
from steelyard._io.cells.spellings import PLACEHOLDERS
from steelyard._io.types.inference import infer_format
from steelyard.exceptions import DataError, Notice

_OTHER_SCALE = 8  # Units differ by a factor of 10 or more.
ROWS_TO_JUDGE = 10
_SURVEYED_ROWS, _ROWS_FOR_QUANTILES = 20_000, 30
_TAIL, _TAIL_LENGTHS = 0.05, 3  # A long tail has ordinary values well beyond those of training.
_FLAG_CODES = ((0.0, 1.0), (-1.0, 1.0), (1.0, 2.0))
_MANY_UNUSUAL = 0.3  # A change of unit takes more of a column's sizes than this out of their range.
_ISO_DURATION = re.compile(
    r"(-)?P(?:(\d{1,7})D)?(?:T(?:(\d{1,8})H)?(?:(\d{1,10})M)?(?:(\d{1,12}(?:\.\d+)?)S)?)?"
)
_SAME_SIGN = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹", "lbs": "lb", "sec": "s"}
_SAME_SIGN |= dict.fromkeys(("CNY", "RMB", "JPY", "元", "円"), "¥")


@dataclass(frozen=True)
class ParsedLevels:
    """The levels of a category column as numbers."""

    cells: pl.Series
    values: Floats  # NaN for a word, or for a spelling of a missing value.
    is_word: Mask
    form: ColumnFormat

    @classmethod
    def of(
        cls, column: Column, source: CellSource, decimal: str | None, *, bounds: bool
    ) -> ParsedLevels:
        """Parse the levels that are text. Those that are numbers already stay as they are.

        A `decimal` mark of None is inferred, as in training. With `bounds`, "<5" is read as 5.
        """
        levels, held = np.asarray(column.levels).tolist(), level_counts(column) > 0
        typed = np.array([_typed_number(level) for level in levels], np.float64)
        is_text = held & np.isnan(typed)
        texts = [
            spelled(level) if text else "" for level, text in zip(levels, is_text, strict=True)
        ]
        written = pl.Series(texts, dtype=pl.String)
        lower = written.str.to_lowercase()
        absent = lower.is_in(list(PLACEHOLDERS)) | written.is_in(list(source.missing))
        cells = written.zip_with(
            ~lower.is_in(["true", "false"]), (lower == "true").cast(pl.Int8).cast(pl.String)
        ).set(absent, None)
        if bounds:
            cells = cells.str.replace(r"^[<>≤≥]=?\s*", "")
        if decimal is None:
            decimal = _infer_decimal(cells, source)
        readings, units = number_readings(cells, decimal or ".")
        parsed = choose_readings(cells, readings, decimal or ".", source.name)
        values = np.where(is_text, parsed.to_numpy(), np.where(held, typed, np.nan))
        prefix, suffix = _shared_unit(units.set(parsed.is_null(), None), values, source).split("|")
        form = ColumnFormat("number", decimal=decimal, prefix=prefix, suffix=suffix)
        return cls(written, values, (parsed.is_null() & ~absent).to_numpy(), form)


def _typed_number(level: object) -> float:
    if not isinstance(level, str) and isinstance(level, Real | Decimal):
        with suppress(OverflowError):
            return float(level)
    return np.nan


def _infer_decimal(cells: pl.Series, source: CellSource) -> str:
    numerals = cells.filter(number_facts(cells)[1])
    form = infer_format(numerals, "number", (source.form and source.form.decimal) or ".")
    if form is None:
        raise _mixed_units(source)
    return form.decimal


def _shared_unit(units: pl.Series, values: Floats, source: CellSource) -> str:
    """Return the one unit of a column. Two currencies are not comparable, and nor are 5% and 5."""
    distinct = units.drop_nulls().unique(maintain_order=True).to_list()
    fullest: str = max(distinct, key=lambda unit: len(signs_of(unit)), default="|")
    signs, bare = signs_of(fullest), units.is_null().to_numpy() & (np.abs(values) > 0)
    if any(signs_of(unit) - signs for unit in distinct) or ("%" in signs and bare.any()):
        raise _mixed_units(source)
    return fullest


def _mixed_units(source: CellSource) -> DataError:
    finding = "mixes units or decimal marks, so its numbers cannot be compared."
    return source.error("mixed_units", finding, "Write them all in one way.")


@dataclass(frozen=True)
class NumberContract:
    """Reads a column of numbers, by the decimal mark and the unit that training had."""

    unit: str = ""  # A currency, a unit or "%", as a file wrote it. Percentages are fractions.
    decimal: str = ""
    word_share: float = 0.0  # Of the training rows: those with a word, which counts as missing.
    has_bounds: bool = False  # Such as "<5".
    small: float | None = None  # Few training values, zeros aside, lay beyond these sizes.
    large: float | None = None
    quantiles: tuple[float, ...] = ()  # Of the sizes, at `QUANTILES`.
    extremes: tuple[float, ...] = ()  # Likewise at `EXTREMES`, to one digit.
    codes: tuple[float, ...] = ()  # Of a flag: its only two values in training.
    fraction_limit: float | None = None  # Of percentages: well beyond the largest in training.
    limits: tuple[float, ...] = ()  # Round numbers well beyond the least and the largest value.

    @property
    def flag_codes(self) -> tuple[float, ...]:
        """The values of a flag. An older model knows only that it had no size but 0 and 1."""
        is_old_flag = self.small == self.large == 1
        return self.codes or ((0.0, -1.0, 1.0) if is_old_flag else ())

    @property
    def largest_fraction(self) -> float:
        """The size beyond which a number without its percent sign must be 32 for 32%."""
        return (self.fraction_limit or self.large or np.inf) if "%" in self.unit else np.inf

    def is_far(self, column: Column) -> Mask:
        """Say which values are far outside the training range."""
        low, high = self.limits or (-np.inf, np.inf)
        return ((column.values < low) | (column.values > high)) & ~column.missing

    def has_other_code(self, values: Floats) -> Mask:
        """Say which values of a flag are of another coding. After 1 and 2, a 3 may be a count."""
        if self.codes == (1, 2):
            return values < 1
        return ~np.isin(values, self.flag_codes)

    @classmethod
    def learn(cls, column: Column, source: CellSource) -> NumberContract:
        contract, form = cls(), source.form or ColumnFormat()
        if column.kind == "category":
            parsed = ParsedLevels.of(column, source, None, bounds=True)
            contract, form = (
                cls(
                    word_share=float(
                        level_counts(column)[parsed.is_word].sum() / len(column.values)
                    ),
                    has_bounds=bool(parsed.cells.str.contains("^[<>≤≥]").any()),
                ),
                parsed.form,
            )
        contract = replace(contract, unit=" ".join(sorted(_signs(form))), decimal=form.decimal)
        read = contract.read(column, source).column
        if not len(sizes := _sizes(read)):
            return contract
        present = read.values[~read.missing]
        ends = float(present.min()), float(present.max())
        if ends in _FLAG_CODES and not contract.unit and np.isin(present, ends).all():
            return replace(contract, codes=ends)
        some = sizes[:: max(1, len(sizes) // _SURVEYED_ROWS)]
        quantiles = np.quantile(some, QUANTILES, method="nearest").tolist()
        low, middle, high = quantiles[::2]
        small, large = min(middle / _OTHER_SCALE, 0.9 * low), max(middle * _OTHER_SCALE, 1.1 * high)
        kept = tuple(map(rounded, quantiles)) if len(sizes) >= _ROWS_FOR_QUANTILES else ()
        extremes = np.quantile(some, EXTREMES).tolist() if kept else []
        contract = replace(contract, extremes=tuple(rounded(size, 1) for size in extremes))
        contract = replace(contract, limits=_limits(present.astype(np.float64)))
        if "%" in contract.unit:
            limit = max(1.5 * float(sizes.max()), min(1.0, 100 * small))
            contract = replace(contract, fraction_limit=rounded(limit, 1))
        return replace(contract, small=rounded(small), large=rounded(large), quantiles=kept)

    def read(self, column: Column, source: CellSource) -> ReadColumn:
        if column.missing.all():
            return ReadColumn(all_missing(len(column.values), "float64"))
        form, violations = source.form, {}
        if column.kind == "category":
            decimal = (form and form.decimal) or self.decimal
            parsed = ParsedLevels.of(column, source, decimal, bounds=self.has_bounds)
            if parsed.is_word.any() and not self.word_share:
                word = parsed.cells[int(parsed.is_word.argmax())]
                raise source.error(
                    "other_type",
                    f"held numbers in training, but now text such as {shown(word)}.",
                    "Correct it, or make it a missing value.",
                )
            violations["words"] = int(level_counts(column)[parsed.is_word].sum())
            column = Column.of_array(np.append(parsed.values, np.nan)[column.values])
            form = parsed.form
        elif column.kind == "time":
            raise source.mistyped("numbers", f"{kind_of(column)}s")
        column = _without_marks(finite(column), source.missing)
        before, now = set(self.unit.split()), set() if form is None else _signs(form)
        bins: dict[int, int] = {}
        faulty = np.zeros(0, dtype=bool)
        if self.flag_codes:
            present = column.values[~column.missing]
            faulty = self.has_other_code(column.values) & ~column.missing
            violations["other_code"] = int(np.count_nonzero(faulty))
            violations["first_code"] = int(np.count_nonzero(present == self.flag_codes[0]))
        elif self.small is not None and self.large is not None:
            sizes = _sizes(column)
            small, large = (int(np.sum(far)) for far in (sizes < self.small, sizes > self.large))
            violations |= {"sized": len(sizes), "small": small, "large": large}
            if "%" in before - now:
                faulty = (np.abs(column.values) > self.largest_fraction) & ~column.missing
                violations["lost_percent"] = int(np.count_nonzero(faulty))
            elif "%" in now - before:
                violations["gained_percent"] = small
            if self.quantiles and max(small, large) > _MANY_UNUSUAL * len(sizes):
                bins = size_bins(sizes)
        far = self.is_far(column)
        violations["far"] = int(np.count_nonzero(far))
        notices = _other_unit(before, now, source)
        return ReadColumn(column, violations, notices, bins, first_of(faulty), first_of(far))


def _limits(values: Floats) -> tuple[float, ...]:
    """Return bounds half the range or more beyond the values, too coarse to show any of them."""
    least, most = float(values.min()), float(values.max())
    if len(values) < _ROWS_FOR_QUANTILES or not 1e-100 < most - least < 1e100:
        return ()
    low, high = np.quantile(values[:: max(1, len(values) // _SURVEYED_ROWS)], [_TAIL, 1 - _TAIL])
    below, above = (max((most - least) / 2, _TAIL_LENGTHS * t) for t in (low - least, most - high))
    step = 10.0 ** math.floor(math.log10(most - least))
    return math.floor((least - below) / step) * step, math.ceil((most + above) / step) * step


def _other_unit(before: set[str], now: set[str], source: CellSource) -> tuple[Notice, ...]:
    if not before or not now or before & now:
        return ()
    finding = f"was in {listing(sorted(before))} in training, but is now in {listing(sorted(now))}."
    return (source.refusal("other_unit", finding, "Convert it."),)


@dataclass(frozen=True)
class DurationContract:
    def read(self, column: Column, source: CellSource) -> ReadColumn:
        if column.missing.all():
            return ReadColumn(all_missing(len(column.values), "timedelta64[us]"))
        if (kind := kind_of(column)) == "text":
            seconds = [_iso_seconds(cell, source) for cell in present_cells(column, source)]
            ticks = (np.array([*seconds, np.nan]) * 1e6).round().astype("timedelta64[us]")
            return ReadColumn(Column.of_array(ticks[column.values]))
        if kind != "duration":
            raise source.mistyped("durations", f"{kind}s")
        return ReadColumn(column)


def _iso_seconds(text: str | None, source: CellSource) -> float:
    """Parse an ISO 8601 duration, such as PT1H30M, which is how JSON and CSV hold one."""
    if text is None:
        return np.nan
    if not (found := _ISO_DURATION.fullmatch(text)) or not any(found.groups()[1:]):
        raise source.mistyped("durations", f"text such as {shown(text)}, which is not like PT1H30M")
    parts = zip(found.groups()[1:], (86_400, 3600, 60, 1), strict=True)
    return (-1 if found[1] else 1) * sum(float(part or 0) * unit for part, unit in parts)


def _signs(form: ColumnFormat) -> set[str]:
    return {_SAME_SIGN.get(sign, sign) for sign in signs_of(f"{form.prefix}|{form.suffix}")}


def _sizes(column: Column) -> Floats:
    sizes = np.abs(column.values.astype(np.float64))
    return sizes[(sizes > 0) & ~column.missing]


def numeric_marks(missing: tuple[str, ...]) -> list[float]:
    """Return those of the user's marks for a missing value that are numbers, such as -999."""
    marks = []
    for mark in missing:
        with suppress(ValueError):
            marks.append(float(mark.replace(",", ".")))
    return marks


def _without_marks(column: Column, missing: tuple[str, ...]) -> Column:
    marks = numeric_marks(missing)
    if not marks or not (marked := np.isin(column.values, marks)).any():
        return column
    return Column.of_array(np.where(marked | column.missing, np.nan, column.values))
