"""Read numbers as people write them: 1.234,5  (12.50)  $1,200  45%  −3."""

from __future__ import annotations

import math
import re
from typing import TypeVar

import polars as pl

from steelyard._io.cells.column_format import (
    ColumnFormat,
    FirstRows,
    first_match,
    first_of_each,
    first_true,
)

Cells = TypeVar("Cells", pl.Series, pl.Expr)

_CURRENCY = (
    r"(?:US|NT|HK|[ACRS])?\p{Sc}|USD|EUR|GBP|CHF|CNY|RMB|JPY|INR|CAD|AUD|TWD|SEK|NOK|DKK|PLN"
)
_UNITS = r"%|元|円|kr\.?|zł|Kč|°[CF]?|[kmμ]?g|[kcmμ]?m|m[lLs2]|lbs?|km/h|kWh?|[KMG]B|min|sec|[sh]"
_PARTS = (
    rf"^(?P<open>\()?(?P<sign>[-+])?(?P<prefix>(?:{_CURRENCY}) ?)?(?P<inner>[-+(])?"
    r"(?P<digits>[0-9][0-9.,' ]*?|[.,][0-9]+)(?:[eE](?P<exponent>[-+]?[0-9]+))?"
    rf"(?P<minus>-)?(?P<suffix> ?(?:{_CURRENCY}|{_UNITS}))?(?P<close>\))?$"
)
# Digits that are a name, not an amount: 007, and telephone numbers.
CODE = r"^(?:0[0-9]+|\+[0-9]{9,})$"
INFINITY = r"(?i)^[-+]?(?:inf|infinity|∞)$"
WHOLE = r"^[-+]?[0-9]+$"
_OTHER_MARK = {".": ",", ",": "."}


def is_code(cell: str) -> bool:
    return re.match(CODE, cell) is not None


def plain_numbers(cells: pl.Series, decimal: str) -> pl.Series | None:
    """Parse numbers quickly, or return None if a cell has a unit or a mark of thousands."""
    if decimal == ",":
        if first_match(cells, r"\.") is not None:
            return None
        cells = cells.str.replace(",", ".", literal=True)
    whole = cast_numbers(cells, pl.Int64)
    return cast_numbers(cells, pl.Float64) if whole is None else whole


def cast_numbers(cells: pl.Series, dtype: type[pl.DataType]) -> pl.Series | None:
    """Cast text to numbers, or return None unless every cell is as a program writes one."""
    for some in (cells.slice(0, 20), cells):
        numbers = some.cast(dtype, strict=False)
        if numbers.null_count() > some.null_count():
            return None
    has_nan = dtype == pl.Float64 and math.isnan(numbers.sum()) and numbers.is_nan().any()
    return None if has_nan else numbers


def could_be_numbers(cells: pl.Series) -> pl.Series:
    """Mark the cells that may be numbers, by a quick test that every number passes."""
    return _normalised(cells).str.contains(f"(?:{_PARTS})|(?:{INFINITY})")


def number_facts(cells: pl.Series) -> tuple[FirstRows, pl.Series]:
    """Return the facts that decide a number format, and which cells are numbers in any."""
    parts = _parts(cells)
    plain = {decimal: _plain_text(parts, decimal) for decimal in _OTHER_MARK}
    fits = plain["."].is_not_null() | plain[","].is_not_null()
    facts = first_of_each("unit", parts["unit"].set(~fits, None))
    facts["code",] = first_match(cells, CODE)
    facts["no unit",] = first_true(parts["unit"].is_null() & (parts["digits"] != "0"))
    facts["differ", ".", ","] = first_match(parts["digits"], "[.,]")
    facts["too long",] = first_true(is_too_long(plain["."].fill_null(plain[","])))
    for clue, holds in grouping_clues(pl.col("digits")).items():
        facts[clue,] = first_true(parts.select(holds).to_series())
    for decimal, text in plain.items():
        facts["unfit", decimal] = first_true(text.is_null())
        facts["fraction", decimal] = first_match(text, ".", unless=WHOLE)
    return facts, fits


def grouping_clues(digits: pl.Expr) -> dict[str, pl.Expr]:
    """Return the tests of a cell that tell whether 1.200 is a thousand and more, or a fraction.

    Whoever pads 1.2 with zeros also writes 950.000, and not 950. Nines may mean a missing value.
    """
    size = digits.str.len_bytes()
    return {
        "tens": (size == 2) & (digits >= "10") & (digits < "99"),
        "hundreds": (size == 3) & (digits >= "100") & (digits < "999"),
        "padded": digits.str.ends_with("0") & digits.str.contains(".", literal=True),
    }


def parse_numbers(cells: pl.Series, form: ColumnFormat) -> pl.Series:
    """Parse cells by `form`. One that does not fit is null."""
    dtype, decimal = pl.Int64 if form.type == "integer" else pl.Float64, form.decimal or "."
    percent = form.suffix.endswith("%")
    numbers = None if percent else plain_numbers(cells, decimal)
    if numbers is None:
        parts = _parts(cells)
        allowed = list(signs_of(f"{form.prefix}|{form.suffix}"))
        prefix, suffix = (parts[side].str.strip_chars() for side in ("prefix", "suffix"))
        fits = prefix.is_in(allowed).fill_null(True) & suffix.is_in(allowed).fill_null(True)
        if percent:
            fits &= suffix.is_not_null() | (parts["digits"] == "0").fill_null(True)
        text = _plain_text(parts, decimal).set(~fits, None)
        numbers = plain_numbers(text, ".")
        if numbers is None:
            numbers = text.cast(pl.Float64, strict=False)
    converted = numbers.cast(dtype, strict=False)
    if dtype == pl.Int64 and numbers.dtype.is_float():
        return converted.set((numbers % 1 != 0).fill_null(False), None)
    return converted


def number_readings(cells: pl.Series, learned: str) -> tuple[dict[str, pl.Series], pl.Series]:
    """Return the cells as numbers by each decimal mark, and each cell's unit if it has one."""
    bare = cells.cast(pl.Float64, strict=False)
    if learned == "." and bare.count() == cells.count():
        return {".": bare}, cells.clear(len(cells))
    parts = _parts(cells)
    point, comma = (_plain_text(parts, mark).cast(pl.Float64, strict=False) for mark in ".,")
    return {".": bare.fill_null(point), ",": comma}, parts["unit"]


def signs_of(unit: str) -> set[str]:
    """Return the signs of a unit, which is written as "prefix|suffix"."""
    return {sign.strip() for sign in unit.split("|")} - {""}


def spell_numbers(numbers: pl.Series, form: ColumnFormat) -> pl.Series:
    if not (form.prefix or form.suffix or form.decimal == ","):
        return numbers.cast(pl.String)
    if form.suffix.endswith("%"):
        numbers = (numbers.cast(pl.Float64) * 100).round_sig_figs(15)
    digits = numbers.cast(pl.String).str.replace(".", form.decimal or ".", literal=True)
    spelled = form.prefix + digits + form.suffix
    return spelled.zip_with(digits.str.contains("[0-9]").fill_null(True), digits)


def is_too_long(text: Cells) -> Cells:
    return text.str.contains(WHOLE) & text.cast(pl.Int64, strict=False).is_null()


def _normalised(cells: pl.Series) -> pl.Series:
    return cells.str.normalize("NFKC").str.replace_many(["−", "–", "’"], ["-", "-", "'"])


def _parts(cells: pl.Series) -> pl.DataFrame:
    cells = _normalised(cells)
    sides = pl.col("prefix", "suffix")
    unit = pl.concat_str(sides.fill_null(""), separator="|")
    return (
        cells.str.extract_groups(_PARTS)
        .struct.unnest()
        .with_columns(
            unit=pl.when(pl.any_horizontal(sides.is_not_null())).then(unit),
            infinity=pl.when(cells.str.contains(INFINITY)).then(cells.str.replace("∞", "inf")),
        )
    )


def _plain_text(parts: pl.DataFrame, decimal: str) -> pl.Series:
    """Rewrite each number as a program would, or as null if it does not fit this decimal mark."""
    group = _OTHER_MARK[decimal]
    bracketed = pl.col("open").is_not_null() | pl.col("inner").eq_missing("(")
    negative = bracketed | pl.any_horizontal(pl.col("sign", "inner", "minus").eq_missing("-"))
    valid = (
        (pl.sum_horizontal(pl.col("open", "sign", "inner", "minus").is_not_null()) <= 1)
        & (bracketed == pl.col("close").is_not_null())
        & pl.col("digits").str.contains(_digits_pattern(decimal, group))
    )
    # Shifting the exponent is exact, where dividing by 100 is not.
    shifted = (pl.col("exponent").fill_null("0").cast(pl.Int64, strict=False) - 2).cast(pl.String)
    exponent = pl.when(pl.col("suffix").str.ends_with("%")).then(shifted).otherwise("exponent")
    plain = pl.concat_str(
        pl.when(negative).then(pl.lit("-")),
        pl.col("digits").str.replace_all(f"[{group}' ]", "").str.replace(",", "."),
        "e" + exponent,
        ignore_nulls=True,
    )
    return parts.select(pl.when(valid).then(plain).otherwise("infinity")).to_series()


def _digits_pattern(decimal: str, group: str) -> str:
    grouped = "|".join(rf"[1-9][0-9]{{0,2}}(?:[{gap}][0-9]{{3}})+" for gap in (group, " ", "'"))
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if decimal == "." else ""
    return rf"^(?:(?:[0-9]+|{grouped}{lakhs})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)$"
