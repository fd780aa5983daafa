"""Read Parquet, which carries its own names and types."""

from __future__ import annotations

import io
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import polars as pl

from steelyard._io import limits as _limits
from steelyard._io.cells import Cells, Log, first_line
from steelyard.exceptions import DataError

_FIRST_ROWS, _PART_BYTES = 2**12, 2**28
_POINTER_BYTES = 16  # What a cell of text takes, besides the text.
_STDERR = 2
_holding_stderr = threading.Lock()


def read_parquet(data: bytes, log: Log) -> Cells:
    try:
        with _panics_unprinted():
            scan = pl.scan_parquet(io.BytesIO(data))
            n_rows = scan.select(pl.len()).collect().item()
            _limits.check_shape(n_rows, len(scan.collect_schema()))
            _check_size(scan, n_rows)
            frame = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise DataError(
            f"The file is not valid Parquet ({first_line(error)}). Copy or export it again."
        ) from None
    log.notes.insert(0, "Read as Parquet, with its own column types.")
    return Cells(frame, unit="row")


def _check_size(scan: pl.LazyFrame, n_rows: int) -> None:
    """A repeated value is stored once, so only reading text and lists tells what they take."""
    schema = scan.collect_schema()
    kinds = schema.dtypes()
    varying = [j for j, k in enumerate(kinds) if k.is_nested() or k in (pl.String, pl.Binary)]
    others = sorted(set(range(len(kinds))) - set(varying))
    fixed = pl.DataFrame(schema={str(j): kinds[j] for j in others})
    size = int(n_rows * (fixed.clear(64).estimated_size() / 64 + _POINTER_BYTES * len(varying)))
    _limits.check_memory(size)
    start, length = 0, _FIRST_ROWS
    while varying and start < n_rows:
        part = int(scan.select(pl.nth(varying)).slice(start, length).collect().estimated_size())
        size, start = size + part, start + length
        _limits.check_memory(size)
        length = max(1, min(16 * length, length * _PART_BYTES // max(1, part)))


@contextmanager
def _panics_unprinted() -> Iterator[None]:
    """Rust writes a panic straight to standard error. Anything else written there is passed on."""
    with _holding_stderr, ExitStack() as stack:
        try:
            held = stack.enter_context(tempfile.TemporaryFile())
            original = stack.enter_context(open(os.dup(_STDERR), "wb"))
        except OSError:  # No folder to write in, or no standard error.
            held = None
        if held is None:
            yield
            return
        if sys.stderr:
            sys.stderr.flush()
        os.dup2(held.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(original.fileno(), _STDERR)
            held.seek(0)
            if b"panicked at" not in (written := held.read()):
                original.write(written)
