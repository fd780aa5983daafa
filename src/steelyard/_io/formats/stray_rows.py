"""Recognise rows inside a table that are not data: units, totals, footers and the like."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from steelyard._core.arrays import Indices
from steelyard._core.words import counted, listed
from steelyard._io.formats.grid import Grid
from steelyard._io.formats.header import Row, is_value, weigh
from steelyard._io.options import EveryRow, ReadOptions, advice
from steelyard._io.raw_table import ReadLog
from steelyard.exceptions import DataError

_TOTAL_WORDS = (
    r"(grand |sub-?)?totals?|sum|summe|gesamt(summe|ergebnis)?|totale|totaal|total général"
    r"|итого|[合总總][计計]"
)
_TOTAL = re.compile(rf"(?i)({_TOTAL_WORDS})\s*[:：]?")
_SUMMARY = re.compile(rf"(?i)({_TOTAL_WORDS}|average|mean|median|count)\b")
_LABEL = re.compile(rf"{_SUMMARY.pattern}\s*[:：]?")
_REMARK = r"^(#|```|\(\d+ rows?( affected)?\)\s*$)"
_MAX_FOOTNOTES = 10
_BOUND = re.compile(r"[<>≤≥~]=? ?-?[.,]?\d")
_UNIT = re.compile(
    r"(?i)-?|[\[(].*[\])]|[\w^*µ]{0,8}/[a-zµ][\w²³/]{0,4}|[%$€£¥‰°]|°[cf]|[kmµuncd]?[glmsvw][23²³]?"
    r"|mmhg|bpm|k?pa|k?hz|kwh|h|min|sec|(year|month|day|hour|unit)s?|yrs?|lbs?|usd|eur|gbp|cny|元"
    r"|int(eger)?|float|double|number|numeric|string|text|date|bool(ean)?"
)
# What a printer adds to a page: its number, the date and the time.
_PAGE = r"(?i)^((page|seite|pagina|página|strona) \d+( ?(of|von|de|di|z|/) ?\d+)?$|第 ?\d+ ?页)"
_PRINTED = (_PAGE, r"^\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b", r"^\d{1,2}:\d\d(:\d\d)?( ?[AaPp][Mm])?$")


def texts(grid: Grid, rows: Indices) -> list[Row]:
    """Return the trimmed cells of a few rows, with "" for an absent one."""
    return [[(cell or "").strip() for cell in row] for row in grid.cells[rows].rows()]


def drop_stray_rows(
    grid: Grid,
    rows: Indices,
    header: Row | None,
    options: ReadOptions,
    log: ReadLog,
    *,
    at_top: bool = True,
    at_end: bool = True,
) -> Indices:
    """Return `rows` without those that are no data, and warn of each kind that is dropped.

    A warning quotes no cell, since it goes into reports and the row may be someone's after all.
    """
    if options.skip_rows == 0:
        return rows
    finders: dict[str, Callable[[Grid, Indices, Row | None], Indices]] = {
        "a remark": _remarks,
        "a repeat of the column names": _repeated_names,
        "a footnote": _footnotes,
        "the footer of a printed page": _page_footers,
        "units or a second row of names": _units,
        "totals": _totals if at_top else partial(_totals, whole=False),
        "totals or notes": _closing_rows,
    }
    elsewhere = [] if at_end else [_footnotes, _page_footers, _closing_rows, finders["totals"]]
    if not at_top:
        elsewhere.append(_units)
    for kind, find in finders.items():
        stray = find(grid, rows, header) if len(rows) and find not in elsewhere else rows[:0]
        if len(stray):
            more = f" and {counted(len(stray) - 1, 'more row')}" if len(stray) > 1 else ""
            keep = "skip_rows", 0
            if isinstance(options, EveryRow) and not _is_certain(find, grid, rows, stray):
                cells = listed(filter(None, texts(grid, stray[:1])[0]), 4)
                raise DataError(
                    f"Cannot tell whether to take {grid.place(stray[0])} ({cells}){more} as data "
                    f"or as {kind}.",
                    code="doubtful_row",
                    remedy=advice("If it is data, give {}. Otherwise delete it.", keep),
                )
            remedy = advice("{} keeps every row.", keep)
            if find is _units:
                names = "skip_rows", int(grid.lines[stray[0]]) - 1
                remedy = advice("{} keeps every row, and {} takes the names from it.", keep, names)
            log.warn("stray_row", f"Left out {grid.place(stray[0])}{more} as {kind}.", remedy)
            rows = rows[~np.isin(rows, stray)]
            if at_top and not len(rows):
                raise DataError("The file has column names but no rows of data. Export it again.")
    return rows


def _is_certain(find: object, grid: Grid, rows: Indices, stray: Indices) -> bool:
    """Say whether the `stray` rows that `find` found cannot be data, and not merely look odd."""
    if find in (_remarks, _repeated_names, _footnotes):
        return True
    data = np.setdiff1d(rows, stray)
    for row, cells in zip(stray, texts(grid, stray), strict=True):
        if find is _units:
            certain = all(map(_UNIT.fullmatch, cells))
        elif find is _page_footers:
            marks = [mark for mark in _PRINTED if any(re.match(mark, cell) for cell in cells)]
            certain = _PAGE in marks or len(marks) > 1
        else:
            label, whole = next(filter(None, cells)), np.append(data, row)
            certain = bool(_TOTAL.fullmatch(label)) and _holds_a_sum(grid, whole, cells)
        if not certain and grid.widths[row] >= grid.widths[data].min(initial=grid.cells.width):
            return False
    return True


def _page_footers(grid: Grid, rows: Indices, header: Row | None) -> Indices:
    """Find the last page's footer, and then those of the other pages, which have its shape.

    A footer has many gaps, and a date, a time or a page number in a column that holds none.
    """
    *above, last = texts(grid, rows[-50:])
    shape = list(map(bool, last))
    others = [row for row in above if list(map(bool, row)) != shape]
    if len(others) < max(3, 0.8 * len(above)):
        return rows[:0]
    columns = [list(filter(None, column)) for column in zip(*others, strict=True)]
    always_filled = [at for at, column in enumerate(columns) if len(column) == len(others)]
    foreign = [
        (at, mark)
        for at, cell in enumerate(last)
        for mark in _PRINTED
        if re.match(mark, cell)
        and (columns[at] or mark == _PAGE)
        and not any(re.match(mark, other) for other in columns[at])
    ]
    if not foreign or 3 * sum(not last[at] for at in always_filled) < max(1, len(always_filled)):
        return rows[:0]
    at, mark = foreign[0]
    cells = grid.cells.to_series(at).gather(rows).fill_null("").str.strip_chars()
    alike = rows[cells.str.contains(mark).to_numpy()]
    return alike[np.array([list(map(bool, row)) == shape for row in texts(grid, alike)], bool)]


def _remarks(grid: Grid, rows: Indices, header: Row | None) -> Indices:
    widths = grid.widths[rows]
    lone = rows[widths == 1]
    if not len(lone) or np.median(widths) <= 1:
        return rows[:0]
    return lone[grid.cells.to_series(0).gather(lone).str.contains(_REMARK).to_numpy()]


def _repeated_names(grid: Grid, rows: Indices, header: Row | None) -> Indices:
    if header is None or sum(map(bool, header)) < 2 or any(map(is_value, header)):
        return rows[:0]
    for column, name in zip(grid.cells.iter_columns(), header, strict=True):
        if len(rows) > 1000:  # A search for the name is quicker than trimming every cell.
            found = column.str.contains(name, literal=True).fill_null(not name)
            rows = rows[found.to_numpy()[rows]] if found.any() else rows[:0]
        cells = column.gather(rows).fill_null("").str.strip_chars().str.strip_prefix("\ufeff")
        rows = rows[(cells == name).to_numpy()]
        if not len(rows):
            break
    return rows


def _footnotes(grid: Grid, rows: Indices, header: Row | None) -> Indices:
    """Find footnotes: lone phrases at the end that a blank row sets apart from the table."""
    tail = rows[-_MAX_FOOTNOTES - 1 :]
    cells = [list(filter(None, row)) for row in texts(grid, tail)]
    for start in range(1, len(tail)):
        if (
            tail[start] - tail[start - 1] > 1
            and len(cells[start - 1]) > 1
            and all(len(row) == 1 and not is_value(row[0]) for row in cells[start:])
        ):
            return tail[start:]
    return rows[:0]


def _closing_rows(grid: Grid, rows: Indices, header: Row | None) -> Indices:
    """Find closing rows, such as totals: each has a label foreign to its column, and gaps."""
    if len(rows) < 4 or not _could_close(texts(grid, rows[-1:])[0]):
        return rows[:0]
    tail = texts(grid, rows[-50 - _MAX_FOOTNOTES :])
    for start in range(max(3, len(tail) - _MAX_FOOTNOTES), len(tail)):
        if all(_closes(row, tail[:start]) for row in tail[start:]):
            return rows[start - len(tail) :]
    return rows[:0]


def _could_close(row: Row) -> bool:
    words = [cell for cell in row if cell and not is_value(cell)]
    return len(words) == 1 and words[0] == next(filter(None, row)) and not all(row)


def _closes(row: Row, above: list[Row]) -> bool:
    if not _could_close(row):
        return False
    at, label = next((at, cell) for at, cell in enumerate(row) if cell)
    column = [other[at] for other in above if other[at]]
    always_filled = [j for j in range(len(row)) if j != at and all(other[j] for other in above)]
    if label in column or all(row[j] for j in always_filled):
        return False
    is_summary, is_alone = bool(_SUMMARY.match(label)), sum(map(bool, row)) == 1
    is_phrase = bool(re.search(r"[^\W\d]{2}.*[ :：]", label[:200]))
    if all(map(is_value, column)):
        return is_summary or (is_alone and is_phrase)
    # In a column of names, "Total Energies" is a name and not a total.
    has_colon, spaced = ":" in label or "：" in label, any(" " in cell for cell in column)
    return bool(_LABEL.fullmatch(label)) or (
        is_phrase
        and (is_summary or is_alone)
        and not any(":" in cell for cell in column)
        and (has_colon or (is_alone and not spaced and label.count(" ") > 1))
    )


def _units(grid: Grid, rows: Indices, header: Row | None) -> Indices:
    if header is None or len(rows) < 4:
        return rows[:0]
    first, *below = texts(grid, rows[:100])
    evidence = weigh(first, below)
    others = sum(cell not in ("", "-") for cell in first) - evidence.words_over_values
    enough = evidence.words_over_values > (1 if others else 0)
    # A word that returns further down, such as "unknown", stands for a value.
    returns = any(
        cell not in ("", "-") and cell == other
        for row in below
        for cell, other in zip(first, row, strict=True)
    )
    like_data = evidence.like_data or any(map(_BOUND.match, first))
    return rows[: int(enough and not like_data and not returns)]


def _totals(grid: Grid, rows: Indices, header: Row | None, *, whole: bool = True) -> Indices:
    if len(rows) < 3:
        return rows[:0]
    *above, last = texts(grid, rows[-50:])
    words = [cell for cell in last if cell and not is_value(cell)]
    label = next(filter(None, last))
    labelled = bool(_TOTAL.fullmatch(label)) and all(label not in row for row in above)
    has_gap = any(not cell and all(row[at] for row in above) for at, cell in enumerate(last))
    if labelled:
        found = (len(words) == 1 and has_gap) or _holds_a_sum(grid, rows, last, whole=whole)
    else:
        found = not words and has_gap and len(rows) > 5 and _holds_a_sum(grid, rows, last)
    return rows[-1:] if found else rows[:0]


def _holds_a_sum(grid: Grid, rows: Indices, last: Row, *, whole: bool = True) -> bool:
    """Say whether the last row sums a column. Of part of a table, any larger number may."""
    for column, cell in zip(grid.cells.iter_columns(), last, strict=True):
        if is_value(cell):
            cells = column.gather(rows).str.strip_chars().str.replace(",", ".", literal=True)
            numbers = cells.cast(pl.Float64, strict=False)
            parts, total = numbers[:-1], numbers[-1]
            if not total or (parts != 0).sum() < 2:
                continue
            if math.isclose(parts.sum(), total, rel_tol=1e-6) or (
                not whole and total > parts.sum() > 0
            ):
                return True
    return False
