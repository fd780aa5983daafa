"""Sum up what a column of text could be, in a form that merges over partitions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from steelyard._cells.column_format import DATE_ORDERS
from steelyard._cells.dates import could_be_dates, date_facts, iso_date_facts
from steelyard._cells.facts import Fact, FirstRows, first_true
from steelyard._cells.missing import placeholders_in, without
from steelyard._cells.numbers import INFINITY, could_be_numbers, number_facts
from steelyard._cells.parsing import TRUTH_WORDS
from steelyard._io.formulas import unguard
from steelyard._io.types.blocks import NONE, Block
from steelyard._io.types.plain import PlainColumns, bare_numbers, plain_columns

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


def survey_columns(
    written: Block,
    wanted: Sequence[str | None],
    missing: list[str],
    place: Callable[[int], str],
    *,
    guarded: bool,
) -> list[ColumnSurvey]:
    """For a column with a `wanted` type, no other is looked for."""
    surveys = [ColumnSurvey()] * written.width
    waiting = np.array([own != "text" for own in wanted])
    if not waiting.any() or not written.height:
        return surveys
    allowed = {
        kind: np.array([own is None or KINDS.get(own) == kind for own in wanted])
        for kind in ("number", "boolean")
    }
    if not missing and allowed["number"].all() and (bare := bare_numbers(written)):
        return list(_of_plain(bare, "number", place))
    if (
        written.width == 1
        and not missing
        and (dated := _of_iso_dates(written.cells, wanted[0], place))
    ):
        return [dated]
    cells = unguard(written.cells) if guarded else written.cells
    block = Block(without(cells.str.strip_chars(), ["", *missing]), written.width)
    for kind in allowed:
        if (plain := plain_columns(block, kind, waiting & allowed[kind])) is None:
            continue
        waiting[plain.positions] = False
        for at, survey in zip(plain.positions, _of_plain(plain, kind, place), strict=True):
            surveys[at] = survey
    for at in np.flatnonzero(waiting).tolist():
        cells = block.cells.slice(at * block.height, block.height)
        surveys[at] = _survey_column(cells, wanted[at], place)
    return surveys


def _failing(kinds: Iterable[str]) -> list[Fact]:
    """No cell is of two kinds, so a kind that was not examined fails at the top."""
    return [("unfit", reading) for kind in kinds for reading in READINGS[kind]]


def _of_plain(
    plain: PlainColumns, kind: str, place: Callable[[int], str]
) -> Iterator[ColumnSurvey]:
    block = plain.block
    present = block.by_column(block.cells.is_not_null())
    at_top = [*_failing(set(READINGS) - {kind}), ("value",)]
    facts = plain.facts | dict.fromkeys(at_top, present.argmax(axis=1))
    rows = np.column_stack(list(facts.values()))
    cells = np.maximum(rows, 0) + block.height * np.arange(block.width)[:, None]
    texts = iter(block.cells.gather(cells.ravel()).to_list())
    places = {row: place(row) for row in np.unique(rows[rows != NONE]).tolist()}
    counts = np.count_nonzero(present, axis=1).tolist()
    for count, own, placeholders in zip(counts, rows.tolist(), plain.placeholders, strict=True):
        first = {
            fact: Example(text[:200], places[row])
            for fact, row, text in zip(facts, own, texts, strict=False)
            if row != NONE and count
        }
        yield ColumnSurvey(count, Counter({kind: count}), first, tuple(placeholders))


def _of_iso_dates(
    cells: pl.Series, wanted: str | None, place: Callable[[int], str]
) -> ColumnSurvey | None:
    if (wanted and KINDS[wanted] != "date") or not cells.count():
        return None
    if (facts := iso_date_facts(cells, serials=wanted is not None)) is None:
        return None
    first = _examples(cells, facts, {"boolean", "number"}, place)
    return ColumnSurvey(cells.count(), Counter(date=cells.count()), first)


def _survey_column(
    cells: pl.Series, wanted: str | None, place: Callable[[int], str]
) -> ColumnSurvey:
    kinds, rows = [KINDS[wanted]] if wanted else list(READINGS), cells.arg_unique()
    if wanted == "numeric":  # A model takes true and false for 1 and 0.
        kinds.append("boolean")
    distinct = cells.gather(rows)
    placeholders = placeholders_in(distinct)
    rows = rows.filter(without(distinct, placeholders).is_not_null())
    if rows.is_empty():
        return ColumnSurvey(placeholders=tuple(placeholders))
    cells = without(cells, placeholders)
    facts, n_fitting, words = _examine(cells, rows, kinds, forced=wanted is not None)
    first = _examples(cells, facts, set(kinds) - set(n_fitting), place)
    return ColumnSurvey(cells.count(), n_fitting, first, tuple(placeholders), tuple(words))


def _examples(
    cells: pl.Series, facts: FirstRows, failing: set[str], place: Callable[[int], str]
) -> dict[Fact, Example]:
    facts = facts | dict.fromkeys([*_failing(failing), ("value",)], first_true(cells.is_not_null()))
    rows = {fact: row for fact, row in facts.items() if row is not None}
    examples = {row: Example(cells[row][:200], place(row)) for row in set(rows.values())}
    return {fact: examples[row] for fact, row in rows.items()}


def _examine(
    cells: pl.Series, rows: pl.Series, kinds: list[str], *, forced: bool
) -> tuple[FirstRows, Counter[str], list[str]]:
    """Only the distinct cells, at `rows`, are read, as the kinds that a sample leaves a chance."""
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
    words = _words(distinct.head(2 * _MAX_WORDS))
    return facts, n_fitting, words if len(words) == _MAX_WORDS else _words(distinct)


def _words(cells: pl.Series) -> list[str]:
    values = cells.str.contains(f"{INFINITY}|^(?:true|false)$")
    words = cells.filter(cells.str.contains(r"^\pL") & ~values)
    return words.str.slice(0, 10).unique(maintain_order=True).head(_MAX_WORDS).to_list()


def _is_likely(kind: str, sample: pl.Series) -> bool:
    enough = len(sample) * NEARLY_ALL / 2
    could_be = {"number": could_be_numbers, "date": could_be_dates}.get(kind)
    if could_be and (
        not sample.str.contains(r"(?i)\d|inf|∞").any() or could_be(sample).sum() < enough
    ):
        return False
    return _facts(kind, sample, forced=False)[1].sum() >= enough


def _facts(kind: str, cells: pl.Series, *, forced: bool) -> tuple[FirstRows, pl.Series]:
    if kind == "number":
        return number_facts(cells)
    if kind == "date":
        return date_facts(cells, serials=forced)
    fits = cells.str.to_lowercase().is_in(list(TRUTH_WORDS) if forced else ["true", "false"])
    return {("unfit", "boolean"): first_true(~fits)}, fits
