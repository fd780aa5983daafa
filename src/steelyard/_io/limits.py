"""Sizes beyond which a file is refused before it can exhaust the machine."""

from steelyard._core.runner import machine_memory
from steelyard.exceptions import DataError

MAX_BYTES = 4 * 2**30
MAX_COLUMNS = 100_000
MAX_CELL_BYTES = 10 * 2**20
MAX_CELLS = 1_000_000_000
# Sparse formats name far more cells than they store, and each one costs memory here.
MAX_SPARSE_CELLS = 200_000_000
MAX_WORKBOOK_BYTES = 8 * 2**30


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise DataError(
            f"The file holds more than the limit of {MAX_BYTES / 2**30:g} GiB, once unpacked. "
            "Split it, or save it as Parquet."
        )


def check_memory(size: int) -> None:
    if size > (memory := machine_memory()):
        raise DataError(
            f"Once unpacked, the table needs more than this machine's {memory / 2**30:.1f} GiB of "
            "memory. Keep fewer rows or columns."
        )


def check_shape(rows: int, columns: int, *, sparse: bool = False) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep fewer columns, or check that each row is on a line of its own."
        )
    limit = MAX_SPARSE_CELLS if sparse else MAX_CELLS
    if rows * columns > limit:
        raise DataError(
            f"The table spans {rows:,} rows and {columns:,} columns, and the limit is "
            f"{limit:,} cells. Keep fewer rows or columns."
        )


def check_cell(size: int, place: str) -> None:
    if size > MAX_CELL_BYTES:
        raise DataError(
            f"A cell on {place} is longer than the limit of {MAX_CELL_BYTES / 2**20:g} MiB. "
            "Shorten it, or look there for a quote that is not closed."
        )
