"""Read one sheet of an .xlsx or .xls workbook."""

from __future__ import annotations

import io
import re
import struct
import zipfile
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import polars as pl

from steelyard._io import limits as _limits
from steelyard._io.cells import Cells, Log, first_line, listed, shown
from steelyard._io.grid import grid_of
from steelyard._io.layout import find_table
from steelyard._io.names import fold
from steelyard._io.options import ReadOptions
from steelyard._io.values import column_of, text_of
from steelyard._params import did_you_mean
from steelyard.exceptions import DataError

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

Rows = list[list[Any]]

_CELL_ADDRESS = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,7})([0-9]{1,10})"[^>]*(?<!/)>')
# A sheet this many times smaller than the largest is taken for notes or a legend.
_SIDE_SHEET_RATIO = 10
# Kinds of record in an .xls workbook. Each that holds a cell begins with its row and column.
_NEW_SHEET, _SHARED_TEXTS, _CONTINUED, _SHARED_CELL = 0x809, 0xFC, 0x3C, 0xFD
_CELLS = {_SHARED_CELL, 0x06, 0xBD, 0xD6, 0x203, 0x204, 0x205, 0x27E}


def read_excel(data: bytes, options: ReadOptions, log: Log) -> Cells:
    from python_calamine import CalamineWorkbook

    with _as_data_error():
        if data.startswith(b"PK"):
            _check_size(data)
        elif data.startswith(b"\xd0\xcf\x11\xe0"):
            # What cannot be measured is damaged, and the reader says how.
            with suppress(struct.error, LookupError):
                _check_xls_size(_workbook_stream(data))
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            name, rows = _choose_sheet(book, options.sheet, log)
    log.notes.insert(0, f"Read as an Excel workbook, sheet {shown(name)}.")
    skipped = options.skip_rows or 0
    rows = rows[skipped:]
    records = (
        (number, [text_of(value) or "" for value in row])
        for number, row in enumerate(rows, skipped + 1)
    )
    table = find_table(grid_of(records, "row"), options, log)
    body = [rows[position] for position in table.rows]
    table.cells.frame = pl.DataFrame(
        {
            name: column_of([row[position] for row in body])
            for name, position in zip(table.cells.frame.columns, table.columns, strict=True)
        }
    )
    return table.cells


@contextmanager
def _as_data_error() -> Iterator[None]:
    try:
        yield
    except (DataError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # A panic in the Rust reader is not an Exception.
        raise DataError(
            f"The file cannot be opened as an Excel workbook ({first_line(error)}). If it is a zip "
            "archive, unpack it; otherwise save it again as .xlsx, without a password."
        ) from None


def _check_size(data: bytes) -> None:
    """The reader allocates the whole rectangle that a sheet's values span, so measure it first."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _limits.check_bytes(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            height, letters, tail = 0, {b"A"}, b""
            with archive.open(member) as file:
                while chunk := file.read(2**22):
                    addresses = _CELL_ADDRESS.findall(tail + chunk)
                    letters.update(column for column, _ in addresses)
                    height = max(height, 0, *(int(row) for _, row in addresses))
                    tail = chunk[-256:]
            _limits.check_shape(height, max(map(_column_number, letters)), sparse=True)


def _column_number(letters: bytes) -> int:
    return sum((code - ord("A") + 1) * 26**place for place, code in enumerate(reversed(letters)))


def _check_xls_size(stream: bytes) -> None:
    """The reader opens every sheet at once, and copies a shared text into each cell that has it."""
    position, previous, texts, uses = 0, 0, list[bytes](), Counter[int]()
    spans = [[0, 0]]
    while position + 4 <= len(stream):
        kind, length = struct.unpack_from("<HH", stream, position)
        body, position = stream[position + 4 : position + 4 + length], position + 4 + length
        previous = previous if kind == _CONTINUED else kind
        if previous == _SHARED_TEXTS:
            texts.append(body)
        elif kind == _NEW_SHEET:
            spans.append([0, 0])
        elif kind in _CELLS and len(body) >= 8:
            row, column = struct.unpack_from("<HH", body)
            spans[-1] = [max(spans[-1][0], row + 1), max(spans[-1][1], column + 1)]
            if kind == _SHARED_CELL:
                uses[int.from_bytes(body[6:10], "little")] += 1
    widest = max(width for _, width in spans) or 1
    _limits.check_shape(sum(rows * width for rows, width in spans) // widest, widest, sparse=True)
    _limits.check_bytes(sum(uses[at] * size for at, size in enumerate(_text_sizes(texts))))


def _text_sizes(records: list[bytes]) -> Iterator[int]:
    """In bytes. A text that runs into the next record says there again how wide its letters are."""
    data, ends, position = b"".join(records), list(accumulate(map(len, records))), 8
    while position + 3 <= len(data):
        letters, flags = struct.unpack_from("<HB", data, position)
        position, trailing, size = position + 3, 0, 0
        for flag, width, unit in ((8, 2, 4), (4, 4, 1)):  # Runs of formatting, and phonetics.
            if flags & flag:
                trailing += unit * int.from_bytes(data[position : position + width], "little")
                position += width
        while letters and position < len(data):
            if ends[bisect_right(ends, position) - 1] == position:
                flags, position = data[position], position + 1
            width, room = 1 + (flags & 1), ends[bisect_right(ends, position - 1)] - position
            taken = min(letters * width, room)
            letters -= -(-taken // width)
            position, size = position + taken, size + taken
        position += trailing
        yield size


def _workbook_stream(data: bytes) -> bytes:
    """An .xls file is a small file system, in which tables chain each stream's sectors."""
    size = 1 << data[30]
    directory_at, small_table_at, more_at = struct.unpack_from("<I8xI4xI", data, 48)

    def numbers(raw: bytes) -> tuple[int, ...]:
        return struct.unpack_from(f"<{len(raw) // 4}I", raw)

    def chain(sectors: bytes, step: int, table: tuple[int, ...], at: int) -> bytes:
        parts: dict[int, bytes] = {}
        while at < len(table) and at not in parts:
            parts[at], at = sectors[at * step : (at + 1) * step], table[at]
        return b"".join(parts.values())

    sectors, table_at, seen = data[size:], list(numbers(data[76:512])), set()
    while more_at * size < len(sectors) and more_at not in seen:
        seen.add(more_at)
        *more, more_at = numbers(sectors[more_at * size : (more_at + 1) * size])
        table_at += more
    table = numbers(
        b"".join(sectors[at * size : (at + 1) * size] for at in dict.fromkeys(table_at))
    )
    directory = chain(sectors, size, table, directory_at)
    entries = [
        struct.unpack_from("<64s52xII", directory, at) for at in range(0, len(directory), 128)
    ]
    named = {name.decode("utf-16-le", "replace").split("\0")[0]: rest for name, *rest in entries}
    start, length = named.get("Workbook") or named["Book"]
    if length >= 4096:
        return chain(sectors, size, table, start)[:length]
    small_table = numbers(chain(sectors, size, table, small_table_at))
    return chain(chain(sectors, size, table, entries[0][1]), 64, small_table, start)[:length]


def _choose_sheet(book: CalamineWorkbook, wanted: str | int | None, log: Log) -> tuple[str, Rows]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    if wanted is not None:
        name = _find_sheet(wanted, book.sheet_names)
        return name, _rows(book, name)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    visible = [sheet for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or sheets
    contents = {sheet.name: _rows(book, sheet.name) for sheet in visible}
    sizes = {name: _table_size(rows) for name, rows in contents.items() if rows}
    if not sizes:
        raise DataError("The workbook holds no values. Export it again.")
    largest = max(sizes, key=sizes.__getitem__)
    tables = [name for name, size in sizes.items() if size * _SIDE_SHEET_RATIO > sizes[largest]]
    if len(tables) > 1:
        raise DataError(
            f"The workbook has tables on several sheets: {listed(tables, 20)}. "
            "Choose one with --sheet."
        )
    if others := [name for name in sizes if name != largest]:
        (log.warnings if any(sizes[name] for name in others) else log.notes).append(
            f"Read the sheet {shown(largest)} and not the much smaller {listed(others)}. "
            "--sheet chooses another."
        )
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
        f"Give --sheet one of {listed(names, 20)}, or its position from 1."
    )


def _rows(book: CalamineWorkbook, name: str) -> Rows:
    sheet = book.get_sheet_by_name(name)
    if sheet.end is None:
        return []
    _limits.check_shape(sheet.end[0] + 1, sheet.end[1] + 1, sparse=True)
    return [list(map(_value, row)) for row in sheet.to_python(skip_empty_area=False)]


def _value(cell: Any) -> Any:
    # A sheet stores every number as a float, and gives empty and error cells as "".
    if type(cell) is float and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell


def _table_size(rows: Rows) -> int:
    """The number of values in rows that have several."""
    counts = (len(row) - row.count(None) for row in rows)
    return sum(count for count in counts if count > 1)
