"""Inference rests on facts that hold of single cells, such as "has a fraction" or "is no date".

A column is summed up by the first cell of which each fact holds. The summaries of two runs of rows
merge into that of both, so where a table is cut makes no difference.
"""

from __future__ import annotations

import polars as pl

Fact = tuple[str, ...]
FirstRows = dict[Fact, int | None]
_HEAD = 100


def first_true(mask: pl.Series) -> int | None:
    return mask.arg_max() if mask.any() else None


def first_match(cells: pl.Series, pattern: str, *, unless: str | None = None) -> int | None:
    """The first cell that holds `pattern`. It is usually near the top, if there is one."""
    for some in (cells.head(_HEAD), cells) if len(cells) > _HEAD else (cells,):
        found = some.str.contains(pattern)
        if unless is not None:
            found &= ~some.str.contains(unless)
        if (row := first_true(found)) is not None:
            return row
    return None


def first_of_each(name: str, values: pl.Series) -> FirstRows:
    """A fact for each distinct value."""
    rows = values.arg_unique()
    pairs = zip(values.gather(rows), rows, strict=True)
    return {(name, value): row for value, row in pairs if value is not None}
