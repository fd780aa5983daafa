"""How one column of text is read, as plain data."""

from __future__ import annotations

from dataclasses import dataclass

from steelyard._words import shown

DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True)
class ColumnFormat:
    """All that `parse_column` needs, and all that writing needs to follow the column's spelling."""

    type: str = "text"  # One of `options.TYPES`.
    missing: tuple[str, ...] = ()  # Spellings of a missing value, besides an empty cell.
    decimal: str = ""  # "." or ","; empty if no cell depends on it.
    prefix: str = ""  # A currency, as written before the digits.
    suffix: str = ""  # A currency, a unit or "%", as written after them.
    date_order: str = ""  # "dmy", "mdy", "ymd" or "serial"; empty if no cell depends on it.
    zone: str | None = None  # "UTC" if any time has an offset.
    date_pattern: str = "%Y-%m-%d"  # For writing.
    before_time: str = " "  # For writing.
    forced: bool = False  # By `--type`.


def type_flag(column: str, kind: str) -> str:
    """The option that sets a column's type, ready to paste."""
    setting = f"{column}={kind}"
    return f"--type {setting if column.isidentifier() else shown(setting, 80)}"
