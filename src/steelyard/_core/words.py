"""Small pieces of sentences."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def percent(share: float, decimals: int = 1) -> str:
    """Format a share as a percentage, with more `decimals` where it would round to 0 or 100%."""
    gap = min(abs(share), abs(1 - share))
    if 1e-12 < gap < 0.01:  # Any closer is an error of rounding.
        decimals = max(decimals, -1 - math.floor(math.log10(gap)))
    return f"{100 * share:.{decimals}f}%"


def listing(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def with_verb(names: Sequence[str], singular: str, plural: str) -> str:
    return f"{listing(names)} {singular if len(names) == 1 else plural}"


def shown(value: object, width: int = 40) -> str:
    """`value` quoted for a message: short, and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def listed(values: Iterable[object], most: int = 8) -> str:
    items = list(values)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(shown, items[:most])) + rest


def name_words(name: object) -> list[str]:
    """Split a column's name into its words, in lower case: `paidAt_2` has "paid" and "at"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", str(name or ""))
    return re.findall(r"[^\W\d_]+", spaced.lower())
