"""Read Parquet, which carries its own names and types."""

from __future__ import annotations

import base64
import binascii
import io
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from steelyard._core.words import shown
from steelyard._io.formats.arrow_types import ordinary
from steelyard._io.limits import check_memory, check_shape
from steelyard._io.raw_table import RawTable, ReadLog
from steelyard._io.source import InputFile
from steelyard.exceptions import DataError

_FIRST_ROWS, _PART_BYTES = 2**12, 2**28
_POINTER_BYTES = 16  # What a cell of text takes, besides the text.
_MAX_STORED_BYTES = 2**26  # Of a slice, where cells are long.


@dataclass(frozen=True)
class ParquetSlice:
    file: InputFile
    start: int
    n_rows: int

    def read(self, log: ReadLog, columns: Sequence[str] | None = None) -> RawTable:
        scan = scan_parquet(self.file).slice(self.start, self.n_rows)
        frame = (scan if columns is None else scan.select(map(_exactly, columns))).collect()
        if frame.width and frame.height != self.n_rows:
            raise DataError("The file has fewer rows than it declares. Export it again.")
        return RawTable(frame, np.arange(self.n_rows) + self.start + 1, unit="row")


def scan_parquet(file: InputFile) -> pl.LazyFrame:
    file.require_unchanged()
    source = file.read_all() if file.is_packed else file.path
    _allow_offset_zones(source)
    scan = _scan(source)
    schema = scan.collect_schema()
    nanos = {
        name: pl.Datetime("us")
        for name, dtype in schema.items()
        if dtype == pl.Datetime("ns", None)
    }
    # Spark's INT96 times are taken for nanoseconds, which end in 2262. Only they can be read in
    # another unit, so trying that tells them from true nanoseconds.
    if nanos and _can_read(micros := _scan(source, pl.Schema(dict(schema) | nanos)), list(nanos)):
        scan = micros
    changes = ((name, ordinary(_exactly(name), dtype)) for name, dtype in schema.items())
    return scan.with_columns(new.alias(name) for name, new in changes if new is not None)


def _scan(source: Path | bytes, schema: pl.Schema | None = None) -> pl.LazyFrame:
    opened = io.BytesIO(source) if isinstance(source, bytes) else source
    return pl.scan_parquet(opened, schema=schema, glob=False, hive_partitioning=False)


def _can_read(scan: pl.LazyFrame, names: list[str]) -> bool:
    try:
        scan.select(map(_exactly, names)).head(1).collect()
    except pl.exceptions.SchemaError:
        return False
    return True


def _allow_offset_zones(source: Path | bytes) -> None:
    """Switch on polars' tolerance of zones such as +05:30 if the file has one, or it panics."""
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        arrow_schema = pl.read_parquet_metadata(file).get("ARROW:schema", "")
    with suppress(binascii.Error):
        if re.search(rb"[-+]\d\d:(?!00)\d\d\0", base64.b64decode(arrow_schema)):
            os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"


def shape_of(scan: pl.LazyFrame) -> tuple[int, int]:
    return scan.select(pl.len()).collect().item(), len(scan.collect_schema())


def cut_parquet(file: InputFile, max_cells: int | None) -> list[ParquetSlice]:
    """Cut a file into equal runs of rows; without `max_cells`, into one if that fits in memory."""
    scan = scan_parquet(file)
    n_rows, width = shape_of(scan)
    if max_cells is None or file.is_packed:
        check_shape(n_rows, width)
        _check_size(scan, n_rows)
        n_slices = 1
    else:
        check_shape(1, width)
        n_slices = max(1, round(n_rows * width / max_cells), file.size // _MAX_STORED_BYTES)
    edges = [n_rows * at // n_slices for at in range(n_slices + 1)]
    return [ParquetSlice(file, low, high - low) for low, high in pairwise(edges) if high > low]


def shared_types(slices: Sequence[ParquetSlice], schemas: Sequence[pl.Schema]) -> pl.Schema:
    """Return the widest type of each column, given each slice's own."""
    shared = pl.Schema(schemas[0])
    for at, schema in enumerate(schemas):
        for name, dtype in schema.items():
            common = _common_dtype(shared[name], dtype)
            # A column that is empty throughout a file may have been saved with any type.
            if common is None and _all_missing(slices[at : at + 1], name):
                continue
            if common is None and not _all_missing(slices[:at], name):
                raise DataError(
                    f"Column {shown(name)} holds {dtype} in {slices[at].file.name!r}, but "
                    f"{shared[name]} in the files before it.",
                    code="mixed_types",
                    column=name,
                    remedy="Export them with one type.",
                )
            shared[name] = dtype if common is None else common
    return shared


def _all_missing(slices: Sequence[ParquetSlice], name: str) -> bool:
    for piece in slices:
        with piece.file.naming_errors():
            values = piece.read(ReadLog(), [name]).frame.to_series()
        if (values.fill_nan(None) if values.dtype.is_float() else values).count():
            return False
    return True


def _common_dtype(old: pl.DataType, new: pl.DataType) -> pl.DataType | None:
    """Return the type that holds the values of two stored types, if they are of one kind."""
    if old == new or pl.Null in (old, new):
        return new if old == pl.Null else old
    texts = (pl.String, pl.Categorical, pl.Enum)
    if old in texts and new in texts:
        return pl.String() if pl.String in (old, new) else pl.Categorical()
    zones = {getattr(dtype, "time_zone", None) for dtype in (old, new)}
    times = old.base_type() == new.base_type() and old.is_temporal() and len(zones) == 1
    if not (times or (old.is_numeric() and new.is_numeric())):
        return None
    if times:
        return max(old, new, key=lambda dtype: "mun".index(getattr(dtype, "time_unit", "n")[0]))
    frames = [pl.DataFrame(schema={"": dtype}) for dtype in (old, new)]
    return pl.concat(frames, how="vertical_relaxed").dtypes[0]


def widened(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Cast a stored column to the table's common type, refusing to change any value."""
    if values.dtype == dtype:
        return values
    if not values.count() or (values.dtype.is_float() and values.is_nan().all()):
        return pl.Series(values.name, [], dtype).clear(len(values))
    wide = (values.cast(pl.String) if values.dtype == pl.Enum else values).cast(dtype, strict=False)
    exact = values.dtype.is_integer() or values.dtype.is_temporal()
    if exact and not wide.cast(values.dtype, strict=False).equals(values):
        raise DataError(
            f"Column {shown(values.name)} holds {values.dtype} values that do not fit {dtype}, its "
            "type in other files.",
            code="mixed_types",
            column=values.name,
            remedy="Export all the files with one type.",
        )
    return wide


def _exactly(name: str) -> pl.Expr:
    """Select a column by its exact name, though polars takes "*" and "^...$" for patterns."""
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        return pl.col(f"^{pl.escape_regex(name)}$")
    return pl.col(name)


def _check_size(scan: pl.LazyFrame, n_rows: int) -> None:
    """Refuse a file too large for memory. Text and lists are compressed, so they are measured."""
    schema = scan.collect_schema()
    kinds = schema.dtypes()
    varying = [j for j, k in enumerate(kinds) if k.is_nested() or k in (pl.String, pl.Binary)]
    others = sorted(set(range(len(kinds))) - set(varying))
    fixed = pl.DataFrame(schema={str(j): kinds[j] for j in others})
    size = int(n_rows * (fixed.clear(64).estimated_size() / 64 + _POINTER_BYTES * len(varying)))
    check_memory(size)
    start, length = 0, _FIRST_ROWS
    while varying and start < n_rows:
        part = int(scan.select(pl.nth(varying)).slice(start, length).collect().estimated_size())
        size, start = size + part, start + length
        check_memory(size)
        length = max(1, min(16 * length, length * _PART_BYTES // max(1, part)))
