"""Keeps a budget when rows come a few at a time, with no memory of earlier calls.

A budget flags every nth tied row, so the ties of a small call earn a fraction of an alert, which
would always be lost. A hash of the first tied row rounds it up or down, which is right on average.
"""

from __future__ import annotations

import datetime as dt
import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from steelyard._core import sparse
from steelyard._core.labels import is_missing
from steelyard._core.tables import Column, as_table, take_rows
from steelyard._evaluation.decisions.rules import DecisionRule, Scores, TieSplittingRule, TopKRule
from steelyard._io.cells.spellings import fold, iso_time, name_key
from steelyard.exceptions import Notice, Remedy

Cells = Mapping[Any, Any]  # One row, by the names or positions of its columns.

SMALL_CALL_ROWS = 1000
ENOUGH_ALERTS = 10  # Rounding these down loses under a tenth of them.
_FINE_DIGITS = 3
_ALIKE = Notice(
    "inseparable_ties",
    "Some rows are tied at the budget's threshold, and have nothing that tells them apart from "
    "the rows of other calls, so the budget would not hold.",
    remedy=Remedy(
        f"Add a column such as an id or a time, or decide {SMALL_CALL_ROWS:,} rows or more at once."
    ),
    refusing=True,
)


@dataclass(frozen=True)
class TieBreaker:
    """Decides by a hash of a row's cells whether a small call's ties earn an alert."""

    # For each column that the model reads, by its `name_key`: whether it holds categories.
    is_category: Mapping[str, bool] = field(default_factory=dict)
    reads_all: bool = False
    rows_repeat: bool = False  # Many training rows were copies of each other.

    def start(
        self, rule: DecisionRule, scores: Scores, cells_of: Callable[[int], Cells]
    ) -> tuple[float, list[Notice]]:
        """Return the count of ties that a whole call begins with, and any notice of the budget."""
        if isinstance(rule, TopKRule):
            return 0, _rounding_warnings(rule.share, len(scores))
        if not isinstance(rule, TieSplittingRule) or len(scores) >= SMALL_CALL_ROWS:
            return 0, []
        tied = np.flatnonzero(rule.tied(scores))
        alerts = len(tied) * rule.tie_share
        above = np.count_nonzero(scores[:, rule.positive] > rule.threshold)
        if not alerts or alerts + above >= ENOUGH_ALERTS:
            return 0, []
        cells = spelled_cells(cells_of(int(tied[0])))
        digest = hashlib.sha256(ascii(cells).encode()).digest()
        left_over = alerts - int(alerts + 1e-9)
        rounds_up = int.from_bytes(digest[:6]) / 2**48 < left_over
        start = (1 - left_over) / rule.tie_share if rounds_up else 0
        return start, [] if alerts >= 1 or self._tells_apart(cells) else [_ALIKE]

    def _tells_apart(self, cells: list[tuple[str, str]]) -> bool:
        """Say whether a row has a cell that is likely its own: an id, a time or a long number."""
        for name, text in cells:
            is_read = self.reads_all or name in self.is_category
            enough = sum(map(str.isdigit, text)) >= (_FINE_DIGITS if is_read else 1)
            if enough and not self.is_category.get(name):
                return not self.rows_repeat
        return False


def rows_repeat(X: Any, n_rows: int) -> bool:
    """Say whether a sample of the rows shows that they often recur."""
    rows = range(0, n_rows, max(1, n_rows // 100))
    return len({ascii(spelled_cells(cells_at(X, row))) for row in rows}) < 0.8 * len(rows)


def cells_at(X: Any, row: int) -> Cells:
    """Return the cells of one row, from any container that a classifier takes."""
    one = take_rows(X, np.array([row]))
    if sparse.issparse(one):
        one = one.tocoo()
        return dict(zip(one.col.tolist(), one.data.tolist(), strict=True))
    if not hasattr(one, "columns"):
        return dict(enumerate(np.asarray(one, dtype=object).ravel().tolist()))
    table = as_table(one)
    return {name: _cell_of(table.column(j)) for j, name in enumerate(table.names or ())}


def _cell_of(column: Column) -> Any:
    if column.kind == "time":  # As a Python object, a time in nanoseconds would be an integer.
        return column.values[0]
    return column.cells()[0]


def spelled_cells(cells: Cells) -> list[tuple[str, str]]:
    """Spell a row's cells for hashing, alike in any container and in a file."""
    texts = ((name_key(str(name)), _text_of(cell)) for name, cell in cells.items())
    return sorted((name, text) for name, text in texts if text)


def _text_of(cell: Any) -> str:
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[us]")
    cell = _value_of(cell) if isinstance(cell, str) else cell
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(cell, Integral):
        return str(int(cell))
    if isinstance(cell, Real | Decimal):
        number = float(cell)
        return str(int(number)) if number.is_integer() else f"{number:.12g}".replace("nan", "")
    if isinstance(cell, dt.datetime) and not is_missing(cell):
        return str(cell - dt.datetime(1970, 1, 1, tzinfo=dt.UTC if cell.tzinfo else None))
    if type(cell) is dt.date:
        return str(cell - dt.date(1970, 1, 1))
    return "" if cell is None else str(cell)


def _value_of(text: str) -> Any:
    text = fold(text)
    for parse in (int, float):
        with suppress(ValueError):
            return parse(text)
    return iso_time(text.upper()) or {"true": 1, "false": 0}.get(text, text)


def _rounding_warnings(share: float, n_rows: int) -> list[Notice]:
    wanted = share * n_rows
    if (flagged := int(wanted + 1e-9)) > 0.9 * wanted:
        return []
    text = (
        f"An exact budget flags the top {100 * share:g}% of each call's rows, rounded down, which "
        f"is {flagged} of these {n_rows:,}."
    )
    advice = "Decide more rows at once, or use {}, which has a threshold and splits ties."
    remedy = Remedy(advice.format(f"Budget({share:g})"), advice.format(f"--goal budget={share:g}"))
    return [Notice("budget_rounded_down", text, remedy=remedy)]
