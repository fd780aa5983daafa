"""Write a workbook in which text is always text, never a formula or a link."""

from __future__ import annotations

import io
import tempfile
from datetime import date
from typing import Any

import polars as pl

from steelyard._core.words import shown
from steelyard._io.spelling import plain_text
from steelyard.exceptions import DataError

_MAX_ROWS, _MAX_COLUMNS, _LONGEST_TEXT = 1_048_575, 16_384, 32_767
# Excel keeps 15 digits, and its calendar is wrong before March 1900.
_LARGEST_INTEGER = 10**15 - 1
_FIRST_DATE = date(1900, 3, 1)


def workbook_bytes(frame: pl.DataFrame) -> bytes:
    from xlsxwriter import Workbook  # type: ignore[import-untyped]

    if frame.height > _MAX_ROWS or frame.width > _MAX_COLUMNS:
        raise DataError(
            f"A sheet holds {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns, but the table has "
            f"{frame.height:,} and {frame.width:,}. Write .csv or .parquet instead."
        )
    frame = pl.DataFrame([_storable(column) for column in frame.iter_columns()])
    content = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch:
        options = {
            "constant_memory": True,
            "tmpdir": scratch,
            "use_zip64": frame.height * frame.width > 2e7,
        }
        book = Workbook(content, options)
        _fill(book, frame)
        try:
            book.close()
        except Exception as error:
            # XlsxWriter wraps the operating system's error in one of its own.
            if error.args and isinstance(error.args[0], OSError):
                raise error.args[0] from None
            raise
    return content.getvalue()


def _storable(column: pl.Series) -> pl.Series:
    """Convert a column to a type that a sheet holds without loss, which may be text."""
    if column.dtype.is_integer():
        if not (column.cast(pl.Float64).abs() > _LARGEST_INTEGER).any():
            return column
    elif column.dtype.is_numeric():
        return column.cast(pl.String).cast(pl.Float64).fill_nan(None)
    elif column.dtype in (pl.Date, pl.Datetime):
        zoned = getattr(column.dtype, "time_zone", None)
        if not zoned and not (column.cast(pl.Date) < _FIRST_DATE).any():
            return column
    elif column.dtype == pl.Boolean:
        return column
    text = plain_text(column)
    if (text.str.len_chars() > _LONGEST_TEXT).any():
        raise DataError(
            f"Column {shown(column.name)} holds text longer than the {_LONGEST_TEXT:,} characters "
            "that fit in a sheet's cell.",
            code="long_text",
            column=column.name,
            remedy="Write .csv or .parquet instead.",
        )
    return text


def _fill(book: Any, frame: pl.DataFrame) -> None:
    sheet = book.add_worksheet("data")
    sheet.freeze_panes(1, 0)
    bold = book.add_format({"bold": True})
    day = book.add_format({"num_format": "yyyy-mm-dd"})
    moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})

    def write_text(row: int, column: int, text: str, style: Any = None) -> None:
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take this for its own markup and leave it unescaped.
            sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
        else:
            sheet.write_string(row, column, text, style)

    for column, (name, dtype) in enumerate(frame.schema.items()):
        sheet.set_column(
            column, column, min(40, max(len(name) + 2, 19 if dtype == pl.Datetime else 11))
        )
        write_text(0, column, name, bold)
    for row, values in enumerate(frame.iter_rows(), 1):
        for column, value in enumerate(values):
            if isinstance(value, bool):
                sheet.write_boolean(row, column, value)
            elif isinstance(value, date):
                sheet.write_datetime(row, column, value, day if type(value) is date else moment)
            elif isinstance(value, str) or value in (float("inf"), float("-inf")):
                write_text(row, column, str(value))
            elif value is not None:
                sheet.write_number(row, column, value)
