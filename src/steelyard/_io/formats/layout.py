"""Find the table in a grid: below its titles, under its names, and without its blank rows."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steelyard._core.arrays import Indices
from steelyard._core.words import counted, listed, shown
from steelyard._io.formats.grid import Grid
from steelyard._io.formats.header import Row, is_header, is_value, weigh
from steelyard._io.formats.stray_rows import drop_stray_rows, texts
from steelyard._io.names import numbered, unique_names
from steelyard._io.options import EveryRow, ReadOptions, advice
from steelyard._io.raw_table import RawTable, ReadLog
from steelyard.exceptions import DataError, Notice, Remedy

DOUBTFUL_HEADER = "doubtful_header"
_MAX_TITLE_ROWS = 50
_SAMPLE_ROWS = 150
_MEND_ROW = "Complete the row, or put quotes around cells that hold the delimiter."


class NoRowsError(DataError):
    """Raised for a file without rows, which is allowed if the table has other files."""

    def __init__(
        self, message: str | Notice, remedy: Remedy | None = None, header: Row = ()
    ) -> None:
        super().__init__(message, code="no_rows", remedy=remedy)
        self.header = header


@dataclass(frozen=True)
class TableRegion:
    """The columns of a grid that hold a table."""

    names: list[str]
    columns: list[int]
    header: Row | None
    width: int


def find_table(
    grid: Grid, options: ReadOptions, log: ReadLog, *, at_end: bool = True
) -> tuple[RawTable, TableRegion, Indices]:
    """Find the table in a grid. Return its cells, and the columns and rows that they came from."""
    filled = _filled_rows(grid)
    if not len(filled):
        raise NoRowsError(
            "The file holds no values.", advice("Export it again, or check {}.", "skip_rows")
        )
    head = texts(grid, filled[: _MAX_TITLE_ROWS + _SAMPLE_ROWS])
    widths = grid.widths[filled[: len(head)]].tolist()
    start = _count_titles(head, widths, np.diff(filled) > 1) if options.skip_rows is None else 0
    named = options.header
    if named is None:
        named = _has_header(head[start:], grid.place(filled[start]), log)
    if start:
        skipped = f"{counted(start, 'title row')} above {grid.place(filled[start])}"
        title = shown(next(filter(None, head[0])))
        if named or (grid.widths[filled[:start]] < grid.widths[filled[start]]).all():
            log.notes.append(f"Skipped {skipped}, beginning {title}.")
        else:  # With no names below it, a title may be a row that is nearly empty.
            if isinstance(options, EveryRow):
                text = f"There may be {skipped}, beginning {title}."
                choice = advice(
                    "Give {} or {}.",
                    ("skip_rows", 0),
                    ("skip_rows", int(grid.lines[filled[start]]) - 1),
                )
                raise DataError(text, code="doubtful_row", remedy=choice)
            log.warn(
                "stray_row",
                f"Skipped {skipped}, beginning {title}.",
                advice("If that is data, give {}.", ("skip_rows", 0)),
            )

    first, rows = int(filled[start]), filled[start + named :]
    if not len(rows):
        raise NoRowsError(
            "The file has column names but no rows.",
            advice("Export it again, or give {} if its only line is data.", ("header", False)),
            head[start],
        )
    if blank := int(rows[-1] - first + 1 - named - len(rows)):
        log.notes.append(f"Skipped {counted(blank, 'blank row')}.")
    header = list(head[start]) if named else None
    rows = drop_stray_rows(grid, rows, header, options, log, at_end=at_end)
    rows = _with_empty_rows(grid, rows, filled, options, first, at_end=at_end)
    cells = _take(grid.cells, rows)
    width = int(grid.widths[first])
    if header and _has_row_names(grid, rows, width, cells, header[0]):
        log.warn(
            "row_names",
            "Every row has one cell more than the header, so the first was taken as a row name, "
            "as R writes it.",
            Remedy("If the last name is missing instead, add it."),
        )
        header, width = ["", *header[:-1]], width + 1
    columns = _used_columns(cells, header)
    _check_widths(grid, rows, first, width, columns[-1] + 1)

    if header:
        names = unique_names([header[position] for position in columns], log)
    else:
        names = [numbered(position) for position in range(len(columns))]
    series = cells.get_columns()
    frame = pl.DataFrame({name: series[at] for name, at in zip(names, columns, strict=True)})
    below = None
    if named and len(head) > start + 2 and _is_names(head[start + 1], head[start + 2 :]):
        below = int(grid.lines[filled[start + 1]]), list(head[start + 1])
    return (
        RawTable(frame, grid.lines[rows], grid.unit, below_names=below),
        TableRegion(names, columns, header, width),
        rows,
    )


def later_cells(
    grid: Grid, table: TableRegion, options: ReadOptions, log: ReadLog, *, at_end: bool
) -> RawTable:
    """Return the cells of a grid that continues `table`."""
    filled, names = _filled_rows(grid), table.names
    header = table.header and [*table.header, *[""] * grid.cells.width][: grid.cells.width]
    rows = drop_stray_rows(grid, filled, header, options, log, at_top=False, at_end=at_end)
    rows = _with_empty_rows(grid, rows, filled, options, -1, at_end=at_end)
    ragged = grid.widths[rows] < min(table.width, table.columns[-1] + 1)
    for position in set(range(grid.cells.width)) - set(table.columns):
        ragged |= _has_content(grid.cells.to_series(position).gather(rows)).to_numpy()
    if ragged.any():
        row = rows[ragged.argmax()]
        raise DataError(
            f"{grid.place(row).capitalize()} has {counted(grid.widths[row], 'cell')}, which do not "
            f"fit the table's {len(names)} columns.",
            code="ragged_row",
            remedy=_MEND_ROW,
        )
    if not len(rows):
        return RawTable(pl.DataFrame(schema=dict.fromkeys(names, pl.String)))
    series = _take(grid.cells, rows).get_columns()
    frame = pl.DataFrame({name: series[at] for name, at in zip(names, table.columns, strict=True)})
    return RawTable(frame, grid.lines[rows], grid.unit)


def _with_empty_rows(
    grid: Grid, rows: Indices, filled: Indices, options: ReadOptions, after: int, *, at_end: bool
) -> Indices:
    """Add the rows of empty cells that lie inside the table, if `options` ask for every row."""
    if not isinstance(options, EveryRow) or len(filled) == grid.cells.height or not len(rows):
        return rows
    empty = np.setdiff1d(np.arange(after + 1, rows[-1] if at_end else grid.cells.height), filled)
    return np.union1d(rows, empty[grid.widths[empty] >= grid.widths[rows].min()])


def _is_names(row: Row, below: list[Row]) -> bool:
    return sum(map(is_value, row)) <= len(row) / 2 and bool(is_header(weigh(row, below)))


def _take(cells: pl.DataFrame, rows: Indices) -> pl.DataFrame:
    """Take rising `rows`, without a copy if they are consecutive."""
    return cells[rows] if len(rows) < rows[-1] - rows[0] + 1 else cells.slice(rows[0], len(rows))


def _has_content(column: pl.Series) -> pl.Series:
    # The same blanks as str.strip, which counts four separator codes that polars does not.
    return column.str.contains(r"[^\s\x1c-\x1f]").fill_null(False)


def _filled_rows(grid: Grid) -> Indices:
    blank = np.arange(grid.cells.height)
    for column in grid.cells.iter_columns():
        cells = column if len(blank) == len(column) else column.gather(blank)
        # A comparison clears most cells far sooner than a pattern: they start with visible ASCII.
        blank = blank[~((cells >= "!") & (cells < "\x7f")).fill_null(False).to_numpy()]
        blank = blank[~_has_content(column.gather(blank)).to_numpy()]
        if not len(blank):
            break
    return np.delete(np.arange(grid.cells.height, dtype=np.int64), blank)


def _count_titles(head: list[Row], widths: list[int], blank_follows: NDArray[np.bool_]) -> int:
    """Count the rows above the table. A doubtful row stays, to be read or reported as data."""
    sizes = [sum(map(bool, row)) for row in head]
    lower = len(head) // 2
    width = Counter(reversed(widths[lower:])).most_common(1)[0][0]
    used = sum(map(any, zip(*head[lower:], strict=True)))
    plain_titles = 0
    for start, row in enumerate(head[: min(_MAX_TITLE_ROWS, len(head) - 1)]):
        evidence = weigh(row, head[start + 1 :])
        comment = row[0].startswith(("#", "```")) and widths[start] != width
        sparse = sizes[start] <= max(1, used / 2) or (sizes[start] == 2 and widths[start] < width)
        sparse = sparse and sizes[start] < used
        if blank_follows[start] and not sparse:
            # In a narrow table a title may fill its row, and shows by the names that follow it.
            after = weigh(head[start + 1], head[start + 2 :])
            sparse = after.words_over_values > 0 and not after.like_data
        if not (comment or sparse):
            if not start or (is_header(evidence) and widths[start] >= width - 1):
                return start
            break
        lone = widths[start] == 1 < width and not is_value(row[0])
        if plain_titles == start and (comment or lone):
            plain_titles += 1
        elif evidence.like_data > 1 and widths[start] == width:
            break
    return plain_titles


def _has_header(rows: list[Row], place: str, log: ReadLog) -> bool:
    evidence = weigh(rows[0], rows[1:])
    verdict = is_header(evidence)
    cells = listed(filter(None, rows[0]), 5)
    lone_name = verdict and sum(map(bool, rows[0])) == 1 and sum(map(bool, rows[-1])) > 2
    if verdict is None or lone_name:
        raise DataError(
            f"Cannot tell whether {place} holds column names or data: {cells}.",
            code="ambiguous_header",
            remedy=advice(
                "Give {} or {}, or {} if the table begins further down.",
                ("header", True),
                ("header", False),
                "skip_rows",
            ),
        )
    if not verdict:
        text = (
            f"The first row looks like data, so the columns are called {numbered(0)}, "
            f"{numbered(1)} and so on."
        )
        # A word found nowhere else in its column may be a name, or only a rare value.
        if evidence.new_words and not evidence.repeated_words:
            log.warn("no_header", text, advice("If it holds names, give {}.", ("header", True)))
        else:
            log.notes.append(text)
    elif evidence.words_over_values or (evidence.new_words and not evidence.like_data):
        log.notes.append(f"The column names are on {place}.")
    else:
        remedy = advice("If it is data, give {}.", ("header", False))
        log.warn(DOUBTFUL_HEADER, f"Took {place} as the column names: {cells}.", remedy)
    return verdict


def _has_row_names(grid: Grid, rows: Indices, width: int, cells: pl.DataFrame, name: str) -> bool:
    """Say whether rows begin with a name of their own, and not with the column `name`."""
    return bool(
        len(rows) > 1
        and (grid.widths[rows] == width + 1).all()
        and _has_content(cells.to_series(width)).all()
        and cells.to_series(0).is_unique().all()
        and not cells.to_series(0).str.contains(r"^-?[0-9]+[.,][0-9]+$").all()
        and not re.fullmatch(r"(?i)(.*[ _])?id", name)
    )


def _used_columns(cells: pl.DataFrame, header: list[str] | None) -> list[int]:
    """Find the columns with a name or a value; without a header, also empty ones between them."""
    used = [
        position
        for position, column in enumerate(cells.iter_columns())
        if (header and header[position]) or (column[0] or "").strip() or _has_content(column).any()
    ]
    return used if header else list(range(used[0], used[-1] + 1))


def _check_widths(grid: Grid, rows: Indices, first: int, width: int, needed: int) -> None:
    widths = grid.widths[rows]
    ragged = widths < min(width, needed)
    for column in grid.cells.get_columns()[width:needed]:
        ragged |= _has_content(column.gather(rows)).to_numpy()
    # A spare delimiter is harmless on every row. On a few, it may have pushed cells along.
    if 0.5 < (widths == width).mean() < 1 and needed == width:
        last_is_optional = not _has_content(grid.cells.to_series(width - 1).gather(rows)).all()
        ragged |= (widths > width) & last_is_optional
    if ragged.any():
        row, others = rows[ragged.argmax()], int(ragged.sum()) - 1
        raise DataError(
            f"{grid.place(row).capitalize()} has {counted(grid.widths[row], 'cell')}, but "
            f"{grid.place(first)} has {width}"
            + (f" ({counted(others, 'more row')} also differ)" if others > 1 else "")
            + ".",
            code="ragged_row",
            remedy=advice(
                _MEND_ROW + " If the table was misjudged, give {} or {}.", "delimiter", "skip_rows"
            ),
        )
