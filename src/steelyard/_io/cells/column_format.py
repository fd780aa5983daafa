"""How one column of text is read, and the facts about single cells from which that is inferred.

A column is summed up by the first cell of which each fact holds. The summaries of two runs of rows
merge into that of both, so where a table is cut makes no difference.
"""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from steelyard._core.words import shown

DATE_ORDERS = ("dmy", "mdy", "ymd")
LAST_YEAR = 2068  # As in POSIX, a two-digit year from 69 up is in the twentieth century.

Fact = tuple[str, ...]
FirstRows = dict[Fact, int | None]
_HEAD = 100


@dataclass(frozen=True)
class ColumnFormat:
    """All that `parse_column` needs, and all that writing needs to follow the column's spelling."""

    type: str = "text"  # One of `options.TYPES`.
    missing: tuple[str, ...] = ()  # Spellings of a missing value, besides an empty cell.
    decimal: str = ""  # "." or ","; empty if no cell depends on it.
    prefix: str = ""  # A currency, as written before the digits.
    suffix: str = ""  # A currency, a unit or "%", as written after them.
    date_order: str = ""  # "dmy", "mdy", "ymd" or "serial"; empty if no cell depends on it.
    zone: str | None = None  # If any time has an offset: the zone that all follow, or else "UTC".
    date_pattern: str = "%Y-%m-%d"  # For writing.
    before_time: str = " "  # For writing.
    forced: bool = False  # By `--type`.
    last_year: int = LAST_YEAR  # The latest that a two-digit year can mean.


def type_flag(column: str, kind: str) -> str:
    """Return the option that sets a column's type, ready to paste."""
    setting = f"{column}={kind}"
    return f"--type {setting if column.isidentifier() else shown(setting, 80)}"


def first_true(mask: pl.Series) -> int | None:
    return mask.arg_max() if mask.any() else None


def first_match(cells: pl.Series, pattern: str, *, unless: str | None = None) -> int | None:
    """Find the first cell that holds `pattern`, looking at the top of the column first."""
    for some in (cells.head(_HEAD), cells) if len(cells) > _HEAD else (cells,):
        found = some.str.contains(pattern)
        if unless is not None:
            found &= ~some.str.contains(unless)
        if (row := first_true(found)) is not None:
            return row
    return None


def first_of_each(name: str, values: pl.Series) -> FirstRows:
    """Return a fact for each distinct value, with the first row that holds it."""
    rows = values.arg_unique()
    pairs = zip(values.gather(rows), rows, strict=True)
    return {(name, value): row for value, row in pairs if value is not None}
