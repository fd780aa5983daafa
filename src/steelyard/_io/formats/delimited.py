"""Read CSV, TSV and their relatives."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from steelyard._core.words import shown
from steelyard._io.formats.dialect import ONE_COLUMN, find_dialect
from steelyard._io.formats.grid import Grid, cut
from steelyard._io.formats.header import is_value
from steelyard._io.formats.layout import TableRegion, find_table, later_cells
from steelyard._io.formats.records import BadQuoteError, Dialect
from steelyard._io.formulas import unguard
from steelyard._io.options import DELIMITER_NAMES, ReadOptions, advice
from steelyard._io.raw_table import PlainRows, RawTable, ReadLog
from steelyard.exceptions import DataError


@dataclass(frozen=True)
class DelimitedLayout:
    """What the start of a file has settled for the rest of it."""

    dialect: Dialect
    region: TableRegion


def continue_delimited(
    text: str,
    first_line: int,
    layout: DelimitedLayout,
    options: ReadOptions,
    log: ReadLog,
    *,
    at_end: bool,
) -> RawTable:
    grid = _cut_forgivingly(text, layout.dialect, first_line, options, log)
    cells = later_cells(grid, layout.region, options, log, at_end=at_end)
    _finish(cells, grid, layout.dialect)
    _refuse_swallowed_rows(grid, layout.dialect, options)
    return cells


def start_delimited(
    text: str, first_line: int, options: ReadOptions, log: ReadLog, *, at_end: bool = True
) -> tuple[RawTable, DelimitedLayout]:
    declared = re.match(r'(?i)"?sep=([^\r\n"])"?[,;\t]*\r?\n', text)
    if declared:
        text, first_line = text[declared.end() :], first_line + 1
    dialect = find_dialect(text, options, declared[1] if declared else None)
    if dialect.delimiter != ONE_COLUMN:
        name = DELIMITER_NAMES.get(dialect.delimiter, repr(dialect.delimiter))
        log.notes.insert(0, f"Read as {name}-separated text.")
    if dialect.quote == "'":
        log.notes.append("Cells are quoted with apostrophes.")

    grid = _cut_forgivingly(text, dialect, first_line, options, log)
    cells, region, _ = find_table(grid, options, log, at_end=at_end)
    bare_names = unguard(pl.Series(cells.frame.columns))
    if bare_names.is_unique().all():
        cells.frame.columns = bare_names.to_list()
    _finish(cells, grid, dialect)
    if cells.frame.width == 1:
        log.warn(
            "one_column",
            "The table has only one column.",
            advice("If it has more, give {}.", "delimiter"),
        )
    else:
        _refuse_swallowed_rows(grid, dialect, options)
    return cells, DelimitedLayout(dialect, replace(region, names=cells.frame.columns))


def _cut_forgivingly(
    text: str, dialect: Dialect, first_line: int, options: ReadOptions, log: ReadLog
) -> Grid:
    try:
        return cut(text, dialect, first_line)
    except BadQuoteError:
        # Tab-separated exports often do not quote at all, so a cell may begin with a quote.
        if options.quote or dialect.delimiter in ",;":
            raise
        grid = replace(cut(text, Dialect(dialect.delimiter, ""), first_line), regular=False)
        if len(np.unique(grid.widths[grid.widths > 1])) != 1:
            raise
    log.notes.append("The quotes do not pair up, so they were read as text.")
    return grid


def _finish(cells: RawTable, grid: Grid, dialect: Dialect) -> None:
    """Take off any padding, or else note whether the table is simply the grid's last lines."""
    padded, lines = cells.frame, cells.lines
    cells.delimiter, cells.frame = dialect.delimiter, _without_padding(padded)
    if (
        grid.regular
        and cells.frame is padded
        and lines is not None
        and padded.width == grid.cells.width
        and lines[-1] == grid.lines[-1] == lines[0] + len(lines) - 1
    ):
        cells.plain = PlainRows(int(lines[0]), padded.columns, dialect.delimiter, dialect.quote)


def _without_padding(frame: pl.DataFrame) -> pl.DataFrame:
    """Remove a space that follows every delimiter, since it is no part of the values."""
    later = frame.get_columns()[1:]
    if later and all(column.head(50).str.starts_with(" ").all() for column in later):
        return frame.with_columns(column.str.strip_prefix(" ") for column in later)
    return frame


def _refuse_swallowed_rows(grid: Grid, dialect: Dialect, options: ReadOptions) -> None:
    """Refuse a quoted cell that seems to hold whole rows, as happens between two stray quotes."""
    spans = np.flatnonzero(np.diff(grid.lines, append=grid.lines[-1] + 2) > 1)[:1000].tolist()
    records = {row: [cell or "" for cell in grid.cells.row(row)] for row in spans}
    broken = {row: cells for row, cells in records.items() if "\n" in "".join(cells)}
    like_rows = [row for row, cells in broken.items() if _splits_evenly(cells, dialect.delimiter)]
    # Among many cells of prose, one will have the right delimiters by chance.
    if len(like_rows) > len(broken) / 2 and not options.quote:
        cell = next(cell for cell in broken[like_rows[0]] if "\n" in cell)
        raise DataError(
            f"The quoted cell {shown(cell)} on {grid.place(like_rows[0])} spans lines that look "
            "like rows.",
            code="swallowed_rows",
            remedy=advice(
                "If they are, give {}, and otherwise {}.",
                ("quote", "none"),
                ("quote", dialect.quote),
            ),
        )


def _splits_evenly(cells: list[str], delimiter: str) -> bool:
    """Say whether each line of a record would be a row by itself, with values where it has them."""
    rows = [line.split(delimiter) for line in delimiter.join(cells).split("\n")]
    values = [at for at, cell in enumerate(cells) if is_value(cell)]
    return all(
        len(row) == len(cells) and all(is_value(row[at].strip() or "0") for at in values)
        for row in rows
    )
