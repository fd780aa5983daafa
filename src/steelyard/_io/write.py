"""Write a table as CSV, TSV, Parquet or a workbook."""

from __future__ import annotations

import codecs
import gzip
import io
import sys
import tempfile
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steelyard._io.cells.column_format import ColumnFormat
from steelyard._io.formulas import guard
from steelyard._io.output import atomic_output, check_output, output_format
from steelyard._io.raw_table import first_line
from steelyard._io.spelling import as_written, decimal_mark, restore_type, spell
from steelyard._io.table import LoadedTable
from steelyard._io.write_excel import workbook_bytes
from steelyard.exceptions import DataError

Batch = tuple[pl.DataFrame, LoadedTable | None, pl.Series | None]
_CELLS_PER_CHUNK = 1_000_000


def write_table(
    frame: pl.DataFrame,
    path: str | Path,
    *,
    like: LoadedTable | None = None,
    source: NDArray[Any] | None = None,
    changed: NDArray[Any] | None = None,
) -> None:
    """Write `frame` in the format of `path`'s extension, or as CSV to standard output for "-".

    Parameters
    ----------
    frame : polars.DataFrame
        May have fewer or more columns than `like`.
    path : str or Path
        Replaced only once the whole table is written. Never the file behind `like`.
    like : LoadedTable, optional
        The input, whose spelling of numbers and dates is followed.
    source : array of int, optional
        The row of `like` behind each row of `frame`. A cell that still holds that row's value
        is written exactly as it was read.
    changed : array of bool, optional
        Which rows are synthetic. Their values are rounded in columns that held integers.

    Raises
    ------
    DataError
        If the file cannot be written.
    BrokenPipeError
        If the reader of standard output has gone, which is no fault to report.
    """
    inputs = [like.path or "-"] if like else []
    check_output(path, inputs=inputs, table=True)
    rows = _checked_source(frame, like, source, changed)
    if like is not None and rows is not None:
        synthetic = pl.Series(np.zeros(len(rows)) if changed is None else changed).cast(pl.Boolean)
        known = set(like.frame.columns)
        frame = frame.with_columns(
            restore_type(column, like.frame[column.name].gather(rows), synthetic)
            for column in frame.iter_columns()
            if column.name in known
        )
    write_batches(iter([(frame, like, rows)]), path)


def write_batches(batches: Iterator[Batch], path: str | Path, name: str | None = None) -> None:
    """Write frames one under another. An error calls the output `name`, if that is given."""
    kind, first = output_format(path), next(batches)
    batches = chain([first], batches)
    frames = (frame for frame, _, _ in batches)
    if kind == "xlsx":  # A sheet is small enough to be held whole.
        with atomic_output(path, name) as temporary:
            temporary.write_bytes(workbook_bytes(pl.concat(frames, how="vertical_relaxed")))
    elif kind == "parquet":
        with atomic_output(path, name) as temporary:
            try:
                _write_parquet(frames, temporary)
            except pl.exceptions.PolarsError as error:
                raise OSError(first_line(error)) from None
    else:
        decimal = decimal_mark(first[1])
        texts = (_delimited(frame, kind, like, rows, decimal) for frame, like, rows in batches)
        # Every batch begins with the header.
        chunks = (chunk for n, text in enumerate(texts) for chunk in islice(text, min(n, 1), None))
        _write_text(chunks, path, name, first[1])


def _write_text(
    chunks: Iterator[bytes], path: str | Path, name: str | None, like: LoadedTable | None
) -> None:
    if str(path) == "-":
        _write_standard_output(chunks)
    else:
        opener = gzip.open if str(path).lower().endswith(".gz") else open
        with atomic_output(path, name) as temporary, opener(temporary, "wb") as file:
            # Without the mark, Excel would take the file to be in the input's legacy encoding.
            if like and like.marked_encoding:
                file.write(codecs.BOM_UTF8)
            for chunk in chunks:
                file.write(chunk)


def _checked_source(
    frame: pl.DataFrame,
    like: LoadedTable | None,
    source: NDArray[Any] | None,
    changed: NDArray[Any] | None,
) -> pl.Series | None:
    for name, array in (("source", source), ("changed", changed)):
        if array is not None and np.shape(array) != (frame.height,):
            raise DataError(
                f"{name} must have one entry for each of the {frame.height} rows, "
                f"but has the shape {np.shape(array)}."
            )
    if source is None:
        return None
    if like is None:
        raise DataError("source refers to the rows of like, so give like as well.")
    rows = np.asarray(source)
    if len(rows) and (
        rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= len(like.frame)
    ):
        raise DataError(f"source must hold row numbers from 0 to {like.frame.height - 1}.")
    return pl.Series(rows.astype(np.int64))


def _delimited(
    frame: pl.DataFrame, kind: str, like: LoadedTable | None, rows: pl.Series | None, decimal: str
) -> Iterator[bytes]:
    separator = "\t" if kind == "tsv" else ";" if decimal == "," else ","
    text = pl.DataFrame(
        [
            as_written(column, like, rows, decimal)
            if like
            else spell(column, ColumnFormat(), decimal)
            for column in frame.iter_columns()
        ]
    )
    names = guard(pl.Series(frame.columns, dtype=pl.String))
    header = pl.DataFrame([pl.Series(str(at), [name]) for at, name in enumerate(names)])
    yield _lines(header, separator)
    for part in text.iter_slices(max(1, _CELLS_PER_CHUNK // max(1, text.width))):
        yield _lines(part, separator)


def _lines(cells: pl.DataFrame, separator: str) -> bytes:
    cells.write_csv(buffer := io.BytesIO(), separator=separator, include_header=False)
    return buffer.getvalue()


def _write_standard_output(chunks: Iterator[bytes]) -> None:
    binary = getattr(sys.stdout, "buffer", None)
    try:
        sys.stdout.flush()
        for chunk in chunks:
            if binary is None:
                sys.stdout.write(chunk.decode())
            else:
                binary.write(chunk)
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(
            f"Could not write to standard output: {error.strerror}. Send it somewhere else."
        ) from None


def _write_parquet(frames: Iterator[pl.DataFrame], path: Path) -> None:
    first, second = next(frames), next(frames, None)
    if second is None:
        with path.open("wb") as file:
            first.write_parquet(file)
        return
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        parts = []
        for number, frame in enumerate(chain([first, second], frames)):
            frame.write_parquet(part := Path(folder, str(number)), compression="lz4")
            parts.append(pl.scan_parquet(part, glob=False))
        pl.concat(parts, how="vertical_relaxed").sink_parquet(path)
