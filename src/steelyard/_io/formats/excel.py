"""Read one sheet of an .xlsx or .xls workbook."""

from __future__ import annotations

import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

import polars as pl

from steelyard._core.params import did_you_mean
from steelyard._core.runner import free_memory
from steelyard._core.words import listed, shown
from steelyard._io import limits
from steelyard._io.cells.spellings import fold
from steelyard._io.formats.grid import grid_of
from steelyard._io.formats.layout import find_table
from steelyard._io.options import ReadOptions, advice
from steelyard._io.raw_table import RawTable, ReadLog, column_of, first_line, text_of
from steelyard.exceptions import DataError

SheetRows = list[list[Any]]

# A sheet this many times smaller than the largest is taken for notes or a legend.
_SIDE_SHEET_RATIO = 10


def read_excel(data: bytes, options: ReadOptions, log: ReadLog) -> RawTable:
    name, rows = _choose_sheet(data, options.sheet, log)
    log.notes.insert(0, f"Read as an Excel workbook, sheet {shown(name)}.")
    skipped = options.skip_rows or 0
    rows = rows[skipped:]
    records = (
        (number, [text_of(value) or "" for value in row])
        for number, row in enumerate(rows, skipped + 1)
    )
    raw, region, kept = find_table(grid_of(records, "row"), options, log)
    body = [rows[position] for position in kept]
    raw.frame = pl.DataFrame(
        {
            name: column_of([row[position] for row in body])
            for name, position in zip(region.names, region.columns, strict=True)
        }
    )
    return raw


def _read_sheets(data: bytes, wanted: str) -> tuple[list[str], dict[str, SheetRows]]:
    limit = min(limits.MAX_WORKBOOK_BYTES, free_memory() // 2)
    script = Path(__file__).with_name("workbook_process.py")
    command = [sys.executable, "-P", str(script), str(limit), wanted]
    done = subprocess.run(command, input=data, capture_output=True, check=False)
    complaint = done.stderr.decode(errors="replace").strip()
    if done.returncode < 0 or "MemoryError" in complaint or "memory allocation" in complaint:
        raise DataError(
            "Once unpacked, the workbook is beyond the memory limit for one. Delete any stray "
            "cell far from the table, or save the sheet as CSV."
        )
    if done.returncode:
        reason = first_line(complaint.rpartition("\n")[2].split(": ", 1)[-1])
        raise DataError(
            f"The file cannot be opened as an Excel workbook ({reason}). If it is a zip archive, "
            "unpack it; otherwise save it again as .xlsx, without a password."
        )
    names, sheets = pickle.loads(done.stdout)  # Made by our own script, not taken from the file.
    for rows in sheets.values():
        limits.check_shape(len(rows), len(rows[0]) if rows else 0, sparse=True)
        for row in rows:
            row[:] = map(_value, row)
    return names, sheets


def _choose_sheet(data: bytes, wanted: str | int | None, log: ReadLog) -> tuple[str, SheetRows]:
    if wanted is not None:
        names = _read_sheets(data, "none")[0]
        name = _find_sheet(wanted, names)
        return name, _read_sheets(data, str(names.index(name)))[1][name]
    contents = _read_sheets(data, "visible")[1]
    sizes = {name: _table_size(rows) for name, rows in contents.items() if rows}
    if not sizes:
        raise DataError("The workbook holds no values. Export it again.")
    largest = max(sizes, key=sizes.__getitem__)
    names = _first_of_table(contents[largest])
    # However short, a sheet that begins with the same names continues the table.
    tables = [
        name
        for name, size in sizes.items()
        if size * _SIDE_SHEET_RATIO > sizes[largest]
        or (size and _first_of_table(contents[name]) == names)
    ]
    if len(tables) > 1:
        raise DataError(
            f"The workbook has tables on several sheets: {listed(tables, 20)}.",
            code="several_sheets",
            remedy=advice("Choose one with {}.", "sheet"),
        )
    if others := [name for name in sizes if name != largest]:
        text = f"Read the sheet {shown(largest)} and not the much smaller {listed(others)}."
        if any(sizes[name] for name in others):
            log.warn("other_sheets", text, advice("{} chooses another.", "sheet"))
        else:
            log.notes.append(text)
    return largest, contents[largest]


def _find_sheet(wanted: str | int, names: list[str]) -> str:
    if isinstance(wanted, str):
        for name in names:
            if fold(name) == fold(wanted):
                return name
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise DataError(
        f"There is no sheet {shown(wanted)}.{did_you_mean(wanted, names)} "
        f"The sheets are {listed(names, 20)}.",
        code="absent_sheet",
        remedy=advice("Give {} one of them, or its position from 1.", "sheet"),
    )


def _value(cell: Any) -> Any:
    # A sheet stores every number as a float, and gives empty and error cells as "".
    if type(cell) is float and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell


def _first_of_table(rows: SheetRows) -> list[Any]:
    """Return the values of the first row that has several."""
    values = ([cell for cell in row if cell is not None] for row in rows)
    return next((row for row in values if len(row) > 1), [])


def _table_size(rows: SheetRows) -> int:
    """Count the values in the rows that have several."""
    counts = (len(row) - row.count(None) for row in rows)
    return sum(count for count in counts if count > 1)
