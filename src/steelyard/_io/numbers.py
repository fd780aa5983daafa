"""Read numbers as people write them: 1.234,5  (12.50)  $1,200  45%  −3."""

from __future__ import annotations

import re
from dataclasses import dataclass

import polars as pl

_CURRENCY = (
    r"(?:US|NT|HK|[ACRS])?\p{Sc}|USD|EUR|GBP|CHF|CNY|RMB|JPY|INR|CAD|AUD|TWD|SEK|NOK|DKK|PLN"
)
_UNITS = r"%|元|円|kr\.?|zł|Kč|°[CF]?|[kmμ]?g|[kcmμ]?m|m[lLs2]|lbs?|km/h|kWh?|[KMG]B|min|sec|[sh]"
_PARTS = (
    rf"^(?P<open>\()?(?P<sign>[-+])?(?P<prefix>(?:{_CURRENCY}) ?)?(?P<inner>[-+(])?"
    r"(?P<digits>[0-9][0-9.,' ]*?|[.,][0-9]+)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"(?P<minus>-)?(?P<suffix> ?(?:{_CURRENCY}|{_UNITS}))?(?P<close>\))?$"
)
# Digits that are a name, not an amount: 007, and telephone numbers.
_CODE = r"^(?:0[0-9]+|\+[0-9]{9,})$"
_INFINITY = r"(?i)^[-+]?(?:inf|infinity|∞)$"
AMBIGUOUS_POINT = r"^[-+]?[1-9][0-9]{0,2}(?:\.[0-9]{3})?$"


@dataclass(frozen=True)
class NumberStyle:
    """How a column spells its numbers."""

    decimal: str = "."
    prefix: str = ""
    suffix: str = ""

    @property
    def percent(self) -> bool:
        return self.suffix.endswith("%")

    def spell(self, numbers: pl.Series) -> pl.Series:
        if self.percent:
            numbers = (numbers.cast(pl.Float64) * 100).round_sig_figs(15)
        digits = numbers.cast(pl.String).str.replace(".", self.decimal, literal=True)
        spelled = self.prefix + digits + self.suffix
        return spelled.zip_with(digits.str.contains("[0-9]").fill_null(True), digits)


def holds_codes(cells: pl.Series) -> bool:
    return bool(cells.str.contains(_CODE).any())


def plain_numbers(cells: pl.Series) -> pl.Series | None:
    """The fast path: the column as numbers if every cell is one as programs write them."""
    for dtype in (pl.Int64, pl.Float64):
        if cells.head(20).cast(dtype, strict=False).null_count() == cells.head(20).null_count():
            numbers = cells.cast(dtype, strict=False)
            if numbers.null_count() == cells.null_count():
                return numbers
    return None


def comma_numbers(cells: pl.Series) -> pl.Series | None:
    """The fast path for decimal commas, where one cell proves that they are not thousands."""
    if (
        all_match(cells, r"^-?(?:[0-9]+,[0-9]+(?:[eE][-+]?[0-9]+)?|0|[1-9][0-9]*)$")
        and cells.str.contains(r",(?:[0-9]{1,2}|[0-9]{4,})$").any()
    ):
        return cells.str.replace(",", ".", literal=True).cast(pl.Float64)
    return None


def all_match(cells: pl.Series, pattern: str) -> bool:
    return bool(cells.head(20).str.contains(pattern).all() and cells.str.contains(pattern).all())


def loses_digits(cells: pl.Series, numbers: pl.Series) -> bool:
    """Whether these are whole numbers too long for an integer, as identifiers are."""
    return (
        numbers.dtype.is_float()
        and bool((numbers.abs() >= 2.0**63).any())
        and bool(cells.str.contains(r"^-?[0-9]+$").all())
    )


def read_numbers(cells: pl.Series) -> dict[str, tuple[pl.Series, NumberStyle]]:
    """The column as read with each decimal mark. A cell that does not fit is null."""
    cells = cells.str.normalize("NFKC").str.replace_many(["−", "–", "’"], ["-", "-", "'"])
    parts = cells.str.extract_groups(_PARTS).struct.unnest()
    prefix, suffix = _commonest(parts["prefix"]), _commonest(parts["suffix"])
    bracketed = pl.col("open").is_not_null() | pl.col("inner").eq_missing("(")
    signs = pl.sum_horizontal(pl.col("open", "sign", "inner", "minus").is_not_null())
    negative = bracketed | pl.any_horizontal(pl.col("sign", "inner", "minus").eq_missing("-"))
    # Amounts in two currencies or units are not comparable, so only the commonest is read.
    fits = (
        (signs <= 1)
        & (bracketed == pl.col("close").is_not_null())
        & (pl.col("prefix").str.strip_chars() == prefix.strip()).fill_null(True)
        & (pl.col("suffix").str.strip_chars() == suffix.strip()).fill_null(
            pl.lit("%" not in suffix) | (pl.col("digits") == "0")
        )
    )
    exponent = pl.col("exponent").str.slice(1).cast(pl.Int64, strict=False)
    if "%" in suffix:
        # Shifting the exponent is exact, where dividing by 100 is not.
        exponent = exponent.fill_null(0) - 2
    infinite = cells.str.contains(_INFINITY).fill_null(False)
    readings = {}
    for decimal, group in ((".", ","), (",", ".")):
        plain = pl.concat_str(
            pl.when(negative).then(pl.lit("-")),
            pl.col("digits").str.replace_all(f"[{group}' ]", "").str.replace(",", "."),
            "e" + exponent.cast(pl.String),
            ignore_nulls=True,
        )
        valid = fits & pl.col("digits").str.contains(_digits_pattern(decimal, group))
        text = parts.select(pl.when(valid).then(plain)).to_series()
        text = cells.str.replace("∞", "inf").zip_with(infinite, text)
        numbers = plain_numbers(text)
        if numbers is None:
            numbers = text.cast(pl.Float64, strict=False)
        readings[decimal] = numbers.alias(cells.name), NumberStyle(decimal, prefix, suffix)
    return readings


def _digits_pattern(decimal: str, group: str) -> str:
    mark, group = re.escape(decimal), re.escape(group)
    grouped = "|".join(rf"[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+" for gap in (group, " ", "'"))
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if decimal == "." else ""
    return rf"^(?:(?:[0-9]+|{grouped}{lakhs})(?:{mark}[0-9]*)?|{mark}[0-9]+)$"


def _commonest(marks: pl.Series) -> str:
    return min(marks.drop_nulls().mode().to_list(), default="")
