"""Spellings of a missing value. Far fewer are trusted among words than among numbers."""

from __future__ import annotations

import polars as pl

_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
_AMONG_WORDS = (
    "?",
    "N/A",
    "n/a",
    "NULL",
    "null",
    "NaN",
    "nan",
    "\\N",
    "<NA>",
    *_SPREADSHEET_ERRORS,
)

# In lower case. These mean missing in a column of numbers, dates or truth values.
PLACEHOLDERS = frozenset(word.lower() for word in _AMONG_WORDS) | {
    *("", "na", "n.a.", "none", "nil", "nat", "-nan", "missing", "#nv", "(null)", "(blank)"),
    *("-", "--", "---", "–", "—", ".", ".."),
}


def placeholders_in(distinct: pl.Series) -> list[str]:
    """Those of the `distinct` cells that would be missing among numbers."""
    return distinct.filter(distinct.str.to_lowercase().is_in(list(PLACEHOLDERS))).to_list()


def missing_words(cells: pl.Series) -> list[str]:
    """The spellings among `cells` that mean missing in a column of text."""
    found = sorted(cells.filter(cells.is_in([*_AMONG_WORDS, "NA"])).unique())
    if "NA" not in found:
        return found
    others = cells.filter(~cells.is_in(found)).unique()
    is_code = others.str.contains(r"^[A-Z]{2,5}$") & ~others.is_in(["YES", "TRUE", "FALSE"])
    # Among codes such as DE or EMEA, NA is Namibia or North America.
    if is_code.sum() > len(others) / 3:
        found.remove("NA")
    return found


def without(cells: pl.Series, spellings: list[str]) -> pl.Series:
    return cells.set(cells.is_in(spellings).fill_null(False), None) if spellings else cells
