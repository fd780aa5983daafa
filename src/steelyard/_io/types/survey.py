"""Sum up what a column of text could be, in a form that merges over partitions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from steelyard._cells.column_format import DATE_ORDERS
from steelyard._cells.dates import date_facts
from steelyard._cells.facts import Fact, FirstRows, first_true
from steelyard._cells.missing import placeholders_in, without
from steelyard._cells.numbers import INFINITY, number_facts, plain_number_facts
from steelyard._cells.parsing import TRUTH_WORDS

# The ways to read each kind of column.
READINGS = {"boolean": ("boolean",), "number": (".", ","), "date": DATE_ORDERS}
# A file or a model may declare "numeric", integers or not as the cells turn out. Likewise "dated",
# with a time of day or without.
KINDS = {
    **dict.fromkeys(("integer", "number", "numeric"), "number"),
    **dict.fromkeys(("date", "datetime", "dated"), "date"),
    "boolean": "boolean",
}
NEARLY_ALL = 0.8
_SAMPLE = _MAX_WORDS = 200


class Example(NamedTuple):
    text: str
    place: str


@dataclass(frozen=True)
class ColumnSurvey:
    n_values: int = 0  # Cells that are neither empty nor a placeholder.
    n_fitting: Counter[str] = field(default_factory=Counter)  # By kind; 0 for a hopeless one.
    first: dict[Fact, Example] = field(default_factory=dict)
    placeholders: tuple[str, ...] = ()
    words: tuple[str, ...] = ()  # The first distinct ones, to judge whether NA is a code.

    def __add__(self, later: ColumnSurvey) -> ColumnSurvey:
        new = {fact: cell for fact, cell in later.first.items() if fact not in self.first}
        return ColumnSurvey(
            self.n_values + later.n_values,
            self.n_fitting + later.n_fitting,
            self.first | new,
            tuple(dict.fromkeys(self.placeholders + later.placeholders)),
            tuple(dict.fromkeys(self.words + later.words))[:_MAX_WORDS],
        )

    def values_of(self, name: str) -> list[str]:
        """The distinct values of a fact that has one, such as the units."""
        return [fact[1] for fact in self.first if fact[0] == name]


def survey_column(
    written: pl.Series, wanted: str | None, missing: list[str], place: Callable[[int], str]
) -> ColumnSurvey:
    """With a `wanted` type, no other is looked for."""
    if wanted == "text":
        return ColumnSurvey()
    cells = without(written.str.strip_chars(), ["", *missing])
    kinds = [KINDS[wanted]] if wanted else list(READINGS)
    placeholders, words, n_fitting = list[str](), list[str](), Counter[str]()
    facts = plain_number_facts(cells) if "number" in kinds else None
    if facts is None and (placeholders := placeholders_in(cells)):
        cells = without(cells, placeholders)
        facts = plain_number_facts(cells) if "number" in kinds else None
    if (top := first_true(cells.is_not_null())) is None:
        return ColumnSurvey(placeholders=tuple(placeholders))
    if facts is None:
        facts, n_fitting, words = _examine(cells, kinds, forced=wanted is not None)
    else:
        n_fitting["number"] = cells.count()
    # No cell is of two kinds, so a kind that was not examined fails at the top.
    for kind in set(kinds) - set(n_fitting):
        facts |= {("unfit", reading): top for reading in READINGS[kind]}
    rows = {fact: row for fact, row in facts.items() if row is not None} | {("value",): top}
    examples = {row: Example(cells[row][:200], place(row)) for row in set(rows.values())}
    first = {fact: examples[row] for fact, row in rows.items()}
    return ColumnSurvey(cells.count(), n_fitting, first, tuple(placeholders), tuple(words))


def _examine(
    cells: pl.Series, kinds: list[str], *, forced: bool
) -> tuple[FirstRows, Counter[str], list[str]]:
    """Each distinct cell is read once, and only as the kinds that a sample leaves a chance."""
    rows = cells.arg_unique()
    rows = rows.filter(cells.gather(rows).is_not_null())
    distinct, present = cells.gather(rows), cells.drop_nulls()
    sample = present.gather_every(max(1, len(present) // _SAMPLE))
    facts: FirstRows = {}
    n_fitting = Counter[str]()
    for kind in kinds:
        if not (forced or _is_likely(kind, sample)):
            continue
        found, fits = _facts(kind, distinct, forced=forced)
        facts |= {fact: rows[row] for fact, row in found.items() if row is not None}
        unfit = distinct.filter(~fits)
        n_fitting[kind] = len(present) - int(present.is_in(unfit.implode()).sum())
        if unfit.is_empty():
            break
    words = distinct.filter(distinct.str.contains(r"^\pL") & ~distinct.str.contains(INFINITY))
    short = words.str.slice(0, 10).unique(maintain_order=True).head(_MAX_WORDS)
    return facts, n_fitting, short.to_list()


def _is_likely(kind: str, sample: pl.Series) -> bool:
    if kind != "boolean" and not sample.str.contains(r"(?i)\d|inf|∞").any():
        return False
    return _facts(kind, sample, forced=False)[1].sum() >= len(sample) * NEARLY_ALL / 2


def _facts(kind: str, cells: pl.Series, *, forced: bool) -> tuple[FirstRows, pl.Series]:
    if kind == "number":
        return number_facts(cells)
    if kind == "date":
        return date_facts(cells, serials=forced)
    fits = cells.str.to_lowercase().is_in(list(TRUTH_WORDS) if forced else ["true", "false"])
    return {("unfit", "boolean"): first_true(~fits)}, fits
