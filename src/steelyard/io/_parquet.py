"""Read Parquet, which carries its own names and types."""

from __future__ import annotations

import io

import polars as pl

from steelyard.exceptions import DataError
from steelyard.io import _limits
from steelyard.io._cells import Cells, Log, first_line


def read_parquet(data: bytes, log: Log) -> Cells:
    try:
        scan = pl.scan_parquet(io.BytesIO(data))
        _limits.check_shape(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        frame = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise DataError(
            f"The file is not valid Parquet ({first_line(error)}). Copy or export it again."
        ) from None
    log.notes.insert(0, "Read as Parquet, with its own column types.")
    return Cells(frame, unit="row")
