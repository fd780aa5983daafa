"""Sum up what a column of text could be, in a form that merges over partitions."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from steelyard._io.cells.column_format import DATE_ORDERS, Fact, FirstRows, first_true
from steelyard._io.cells.dates import could_be_dates, date_facts, iso_date_facts
from steelyard._io.cells.numbers import INFINITY, could_be_numbers, number_facts
from steelyard._io.cells.parsing import TRUTH_WORDS
from steelyard._io.cells.spellings import placeholders_in, without
from steelyard._io.formulas import unguard
from steelyard._io.types.blocks import NONE, Block
from steelyard._io.types.plain import PlainColumns, Tidy, bare_numbers, bare_truths, plain_columns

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
# What a cell of each kind must hold.
_SIGNS = {
    "boolean": re.compile(r"(?i)true|false"),
    "number": re.compile(r"(?i)\d|inf|∞"),
    "date": re.compile(r"\d"),
}
_SAMPLE = _MAX_WORDS = 200
_MANY_ROWS = 10_000


class Example(NamedTuple):
    """A cell, where the user finds it in the file, and its row in the table, from 0."""

    text: str
    place: str
    row: int


@dataclass(frozen=True)
class ColumnSurvey:
    n_values: int = 0  # Cells that are neither empty nor a placeholder.
    n_fitting: Counter[str] = field(default_factory=Counter)  # By kind; 0 for a hopeless one.
    first: dict[Fact, Example] = field(default_factory=dict)
    placeholders: tuple[str, ...] = ()
    words: tuple[str, ...] = ()  # The first distinct ones, to judge whether NA is a code.
    n_rows: int = 0

    def __add__(self, later: ColumnSurvey) -> ColumnSurvey:
        new = {fact: cell for fact, cell in later.first.items() if fact not in self.first}
        if self.n_rows:
            new = {fact: cell._replace(row=self.n_rows + cell.row) for fact, cell in new.items()}
        return ColumnSurvey(
            self.n_values + later.n_values,
            self.n_fitting + later.n_fitting,
            self.first | new,
            tuple(dict.fromkeys(self.placeholders + later.placeholders)),
            tuple(dict.fromkeys(self.words + later.words))[:_MAX_WORDS],
            self.n_rows + later.n_rows,
        )

    def values_of(self, name: str) -> list[str]:
        """Return the distinct values of a fact that has one, such as the units."""
        return [fact[1] for fact in self.first if fact[0] == name]


def survey_columns(
    written: Block,
    wanted: Sequence[str | None],
    missing: list[str],
    place: Callable[[int], str],
    *,
    guarded: bool,
) -> list[ColumnSurvey]:
    """Survey each column of a block. One with a `wanted` type is tested only for that type."""
    surveys = [ColumnSurvey()] * written.width
    waiting = np.array([own != "text" for own in wanted])
    if not waiting.any() or not written.height:
        return surveys
    allowed = {
        kind: np.array([own is None or KINDS.get(own) == kind for own in wanted])
        for kind in ("number", "boolean")
    }
    numeric = not missing and allowed["number"].all()
    if numeric and (bare := bare_numbers(written, may_be_codes=None in wanted)):
        return list(_of_plain(bare, "number", place))
    if not missing and list(wanted) == ["numeric"] and (bare := bare_truths(written)):
        return list(_of_plain(bare, "boolean", place))
    if (
        written.width == 1
        and not missing
        and (dated := _of_iso_dates(written.cells, wanted[0], place))
    ):
        return [dated]

    def tidy(cells: pl.Series) -> pl.Series:
        return without((unguard(cells) if guarded else cells).str.strip_chars(), ["", *missing])

    for kind in allowed:
        if (plain := plain_columns(written, tidy, kind, waiting & allowed[kind])) is None:
            continue
        waiting[plain.positions] = False
        for at, survey in zip(plain.positions, _of_plain(plain, kind, place), strict=True):
            surveys[at] = survey
    for at in np.flatnonzero(waiting).tolist():
        cells = written.cells.slice(at * written.height, written.height)
        ids = None if wanted[at] else _of_many_words(cells, tidy, place)
        surveys[at] = ids or _survey_column(cells, tidy, wanted[at], place)
    return surveys


def _failing(kinds: Iterable[str]) -> list[Fact]:
    """Return the facts which record that a column fits no reading of these kinds."""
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
            fact: Example(text[:200], places[row], row)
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


def _of_many_words(
    written: pl.Series, tidy: Tidy, place: Callable[[int], str]
) -> ColumnSurvey | None:
    """Survey a long column of ids or prose without finding its distinct cells, which is slow."""
    top = written.slice(0, 5 * _MAX_WORDS)
    if len(written) < _MANY_ROWS or top.n_unique() < _MAX_WORDS or not _words(top.head(5)):
        return None
    placeholders = placeholders_in(cells := tidy(written))
    cells = without(cells, placeholders)
    words, present = _words(cells.slice(0, len(top))), cells.drop_nulls()
    if len(words) < _MAX_WORDS or any(_likely_kinds(_sample_of(present))):
        return None
    first = _examples(cells, {}, set(READINGS), place)
    return ColumnSurvey(len(present), Counter(), first, tuple(placeholders), tuple(words))


def _sample_of(present: pl.Series) -> pl.Series:
    return present.gather_every(max(1, len(present) // _SAMPLE))


def _survey_column(
    written: pl.Series, tidy: Tidy, wanted: str | None, place: Callable[[int], str]
) -> ColumnSurvey:
    """Survey a column by its distinct cells, testing only the kinds that a sample suggests."""
    rows = written.arg_unique()
    spellings = written.gather(rows)
    placeholders = placeholders_in(cells := tidy(spellings))
    is_value = without(cells, placeholders).is_not_null()
    if not is_value.any():
        return ColumnSurvey(placeholders=tuple(placeholders))
    present = without(written, spellings.filter(~is_value).drop_nulls().to_list()).drop_nulls()
    rows, spellings, cells = (each.filter(is_value) for each in (rows, spellings, cells))
    kinds = [KINDS[wanted]] if wanted else list(READINGS)
    if wanted == "numeric":  # A model takes true and false for 1 and 0.
        kinds.append("boolean")
    facts: FirstRows = {}
    n_fitting = Counter[str]()
    for kind in kinds if wanted else _likely_kinds(tidy(_sample_of(present))):
        found, fits = _facts(kind, cells, forced=wanted is not None)
        facts |= found
        unfit = spellings.filter(~fits)
        n_fitting[kind] = len(present) - int(present.is_in(unfit.implode()).sum())
        if unfit.is_empty():
            break
    first = _examples(cells, facts, set(kinds) - set(n_fitting), place, rows)
    words = _words(cells.head(2 * _MAX_WORDS))
    if len(words) < _MAX_WORDS < len(cells) / 2:
        words = _words(cells)
    return ColumnSurvey(len(present), n_fitting, first, tuple(placeholders), tuple(words))


def _examples(
    cells: pl.Series,
    facts: FirstRows,
    failing: set[str],
    place: Callable[[int], str],
    rows: pl.Series | None = None,
) -> dict[Fact, Example]:
    """Return the first cell of each fact. `rows` are those of `cells`, if some were left out."""
    facts = facts | dict.fromkeys([*_failing(failing), ("value",)], first_true(cells.is_not_null()))
    row_of = {at: at if rows is None else rows[at] for at in facts.values() if at is not None}
    examples = {at: Example(cells[at][:200], place(row), row) for at, row in row_of.items()}
    return {fact: examples[at] for fact, at in facts.items() if at is not None}


def _words(cells: pl.Series) -> list[str]:
    values = cells.str.contains(f"{INFINITY}|^(?:true|false)$")
    words = cells.filter(cells.str.contains(r"^\pL") & ~values)
    return words.str.slice(0, 10).unique(maintain_order=True).head(_MAX_WORDS).to_list()


def _likely_kinds(sample: pl.Series) -> Iterator[str]:
    enough, distinct = len(sample) * NEARLY_ALL / 2, set(sample.to_list())
    quick_tests = {"number": could_be_numbers, "date": could_be_dates}
    for kind in READINGS:
        if (
            any(map(_SIGNS[kind].search, distinct))
            and (kind not in quick_tests or quick_tests[kind](sample).sum() >= enough)
            and _facts(kind, sample, forced=False)[1].sum() >= enough
        ):
            yield kind


def _facts(kind: str, cells: pl.Series, *, forced: bool) -> tuple[FirstRows, pl.Series]:
    if kind == "number":
        return number_facts(cells)
    if kind == "date":
        return date_facts(cells, serials=forced)
    fits = cells.str.to_lowercase().is_in(list(TRUTH_WORDS) if forced else ["true", "false"])
    return {("unfit", "boolean"): first_true(~fits)}, fits
