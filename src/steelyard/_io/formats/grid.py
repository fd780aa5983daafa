"""Cut delimited text into a grid of cells, keeping each record's line and width."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np
import polars as pl

from steelyard._core.arrays import Indices, Mask
from steelyard._io import limits
from steelyard._io.formats.records import Dialect, NumberedRow, split_records

_NEWLINE, _RETURN = ord("\n"), ord("\r")
_SAFE_START = re.compile(rb"[-0-9A-Za-wyz][^\"']*")


@dataclass
class Grid:
    """Every record of a file as text, blank ones included. Short records are padded with nulls."""

    cells: pl.DataFrame
    lines: Indices
    widths: Indices
    unit: str = "line"
    regular: bool = False  # Whether `split_regular` gives these cells from the text as it is.

    def place(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"


def cut(text: str, dialect: Dialect, first_line: int) -> Grid:
    grid = _cut_regular(text, dialect, first_line)
    if grid is not None:
        grid.regular = True
    elif dialect.quote and f"\\{dialect.quote}" in text:
        # Databases escape a quote with a backslash instead of doubling it.
        doubled = text.replace(f"\\{dialect.quote}", dialect.quote * 2)
        grid = _cut_regular(doubled, dialect, first_line)
    return grid or grid_of(split_records(text, dialect, first_line))


def grid_of(records: Iterable[NumberedRow], unit: str = "line") -> Grid:
    records = iter(records)
    parts, lines, widths = [], [], []
    while batch := list(islice(records, 20_000)):
        lines += [line for line, _ in batch]
        widths += [len(cells) for _, cells in batch]
        _check_widths(np.array(widths[-len(batch) :]), len(lines))
        columns = zip_longest(*(cells for _, cells in batch))
        parts.append(
            pl.DataFrame([pl.Series(str(i), cells, pl.String) for i, cells in enumerate(columns)])
        )
    _check_widths(np.array(widths or [0]), len(lines))
    cells = pl.concat(parts, how="diagonal", rechunk=True) if parts else pl.DataFrame()
    return Grid(cells, np.array(lines, np.int64), np.array(widths, np.int64), unit)


def _check_widths(widths: Indices, rows: int) -> None:
    # One very long record pads all the others, which is as costly as a sparse table.
    widest = int(widths.max())
    limits.check_shape(rows, widest, sparse=widest > 2 * widths.mean())


def _cut_regular(text: str, dialect: Dialect, first_line: int) -> Grid | None:
    """Split text that follows RFC 4180 with polars, which is the fast path.

    polars pads short records without a word and has its own view of stray quotes, so the
    records are measured here, and polars gets only text that has one possible reading.
    """
    if dialect.delimiter == " " or not dialect.delimiter.isascii():
        return None
    # The last line end gives every quote a neighbour: at position -1, even the first.
    data = text.encode() + (b"" if text.endswith("\n") else b"\n")
    codes = np.frombuffer(data, np.uint8)
    delimiter = ord(dialect.delimiter)
    marks = codes == _NEWLINE
    ends = np.append(0, np.flatnonzero(marks))
    lines = np.arange(len(ends), dtype=np.int64) + first_line
    np.equal(codes, delimiter, out=marks)
    if dialect.quote and dialect.quote in text:
        quote = ord(dialect.quote)
        quotes = np.flatnonzero(codes == quote)
        before, after = codes[quotes[::2] - 1], codes[quotes[1::2] + 1]
        if (
            len(quotes) % 2
            or not np.isin(before, [delimiter, _NEWLINE, quote]).all()
            or not np.isin(after, [delimiter, _NEWLINE, _RETURN, quote]).all()
        ):
            return None
        outside_quotes = np.arange(len(quotes) + 1) % 2 == 0
        marks &= np.repeat(outside_quotes, np.diff(quotes, prepend=0, append=len(codes)))
        outside = np.searchsorted(quotes, ends) % 2 == 0
        ends, lines = ends[outside], lines[outside]
    widths = np.diff(_count_before(marks, ends)) + 1
    del marks
    _check_widths(widths, len(widths))
    try:
        cells = split_regular(data, [pl.String()] * widths.max(), dialect).rechunk()
    except pl.exceptions.PolarsError:
        return None
    return Grid(cells, lines[:-1], widths) if cells.height == len(widths) else None


def _count_before(marks: Mask, positions: Indices) -> Indices:
    """Count the `marks` before each position, 64 at a time."""
    words = np.zeros(len(marks) // 64 + 1, "<u8")
    packed = np.packbits(marks, bitorder="little")
    words.view(np.uint8)[: len(packed)] = packed
    word, bit = positions >> 6, (positions & 63).astype(np.uint64)
    lower = words[word] & ((np.uint64(1) << bit) - np.uint64(1))
    whole, part = (pl.Series(bits).bitwise_count_ones().to_numpy() for bits in (words, lower))
    return np.cumsum(whole, dtype=np.int64)[word] - whole[word] + part


def split_regular(data: bytes, types: Sequence[pl.DataType], dialect: Dialect) -> pl.DataFrame:
    """Split UTF-8 that is known to follow RFC 4180 into columns named by position."""
    delimiters, first = dialect.delimiter.encode() * (len(types) - 1), data[: data.find(b"\n")]
    # polars takes the width from the first record, and looks there for signs of compression.
    needs_lead = first.count(delimiters[:1]) != len(delimiters) or not _SAFE_START.fullmatch(first)
    lead, end = (delimiters or b"0") + b"\n", b"" if data.endswith(b"\n") else b"\n"
    return pl.read_csv(
        b"".join([lead, data, end]) if needs_lead else data + end,
        has_header=False,
        separator=dialect.delimiter,
        quote_char=dialect.quote or None,
        schema={str(position): dtype for position, dtype in enumerate(types)},
    ).slice(int(needs_lead))
