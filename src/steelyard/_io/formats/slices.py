"""Cut a file into slices of bounded size, each of which can read its cells by itself."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import polars as pl

from steelyard._io.encoding import decode
from steelyard._io.formats.arff import read_arff
from steelyard._io.formats.delimited import DelimitedLayout, continue_delimited, start_delimited
from steelyard._io.formats.excel import read_excel
from steelyard._io.formats.grid import split_regular
from steelyard._io.formats.json_lines import read_json_lines
from steelyard._io.formats.layout import NoRowsError
from steelyard._io.formats.libsvm import read_libsvm
from steelyard._io.formats.records import Dialect, last_record_end, skip_lines, with_newlines
from steelyard._io.limits import check_cell
from steelyard._io.names import unique_names
from steelyard._io.options import ReadOptions
from steelyard._io.raw_table import PlainRows, RawTable, ReadLog
from steelyard._io.source import InputFile


@dataclass(frozen=True)
class FileSlice:
    """Whole records of delimited text, or all of a file in another format that is not Parquet."""

    file: InputFile
    format: str
    options: ReadOptions
    start: int = 0  # In bytes, once unpacked.
    size: int | None = None
    line: int = 1
    at_end: bool = True
    layout: DelimitedLayout | None = None  # What the file's first slice found out.
    plain: PlainRows | None = None  # What an earlier reading of this slice found out.

    def read(self, log: ReadLog, columns: Sequence[str] | None = None) -> RawTable:
        """Read the slice with every column, since text has to be split anyway."""
        return self.read_with_layout(log)[0] if self.plain is None else self.read_plain({})

    def read_plain(self, types: Mapping[str, pl.DataType]) -> RawTable:
        """Read a slice again. polars converts the columns in `types` as it splits, if it can."""
        plain, data, start = self.plain, self._bytes(), 0
        assert plain is not None
        for _ in range(plain.first_line - self.line):
            start = data.find(b"\n", start) + 1
        rows, dialect = data[start:], Dialect(plain.delimiter, plain.quote)
        try:
            frame = split_regular(rows, [types.get(n, pl.String()) for n in plain.names], dialect)
        except pl.exceptions.ComputeError:  # Such as 1,234 or (3).
            frame = split_regular(rows, [pl.String()] * len(plain.names), dialect)
        frame.columns = plain.names
        lines = np.arange(frame.height) + plain.first_line
        return RawTable(frame, lines, delimiter=plain.delimiter)

    def _bytes(self) -> bytes:
        return self.file.read_all() if self.size is None else self.file.read(self.start, self.size)

    def read_with_layout(self, log: ReadLog) -> tuple[RawTable, DelimitedLayout | None]:
        data, options, layout = self._bytes(), self.options, self.layout
        if self.format in ("xlsx", "xls"):
            return read_excel(data, options, log), None
        text, encoding = decode(data, options.encoding, log, self.line)
        as_stored = encoding == "utf-8" and not data.endswith(b"\x1a")
        del data
        text, stored, line = with_newlines(text), text, self.line
        as_stored &= text is stored
        del stored
        if layout is not None:
            raw = continue_delimited(text, line, layout, options, log, at_end=self.at_end)
        else:
            text, line = skip_lines(text, options.skip_rows or 0)
            raw, layout = self._start(text, line, log)
        plain = raw.plain if as_stored else None
        return replace(raw, marked_encoding=encoding != "utf-8", plain=plain), layout

    def _start(self, text: str, line: int, log: ReadLog) -> tuple[RawTable, DelimitedLayout | None]:
        if self.format == "jsonl":
            return read_json_lines(text, line, log), None
        if self.format in ("arff", "keel"):
            return read_arff(text, line, self.format, log), None
        if self.format == "libsvm":
            return read_libsvm(text, line, log), None
        try:
            raw, layout = start_delimited(text, line, self.options, log, at_end=self.at_end)
        except NoRowsError as error:
            if not (self.at_end and self.file.in_folder):
                raise
            # The names still have to be checked: they may be a row of data.
            names = unique_names([name for name in error.header if name], ReadLog())
            return RawTable(pl.DataFrame(schema=dict.fromkeys(names, pl.String))), None
        return raw, layout


def cut_text(whole: FileSlice, n_bytes: int) -> Iterator[FileSlice]:
    """Cut text into slices. The last is no shorter, so that footnotes and totals show in it."""
    file, piece = whole.file, whole
    waiting = file.read(0, n_bytes)
    codec = _transparent_codec(waiting)
    quote = (whole.options.quote or '"').replace("none", "")
    for step in count(1):
        more = file.read(step * n_bytes, n_bytes)
        if len(more) < n_bytes:
            yield replace(piece, size=len(waiting) + len(more))
            return
        (size, n_lines), options = _whole_records(waiting, codec, quote), piece.options
        if not size:
            check_cell(len(waiting), f"line {piece.line}")
        else:
            yield (done := replace(piece, size=size, at_end=False))
            if codec != "latin-1":
                options = replace(options, encoding=codec)
            elif options.encoding is None and not (waiting.isascii() or waiting[:size].isascii()):
                options = replace(options, encoding=decode(waiting[:size], None, ReadLog())[1])
            layout = piece.layout or done.read_with_layout(ReadLog())[1]
            quote = layout.dialect.quote if layout else quote
            line = piece.line + n_lines
            piece = replace(done, options=options, start=done.start + size, line=line)
            piece = replace(piece, layout=layout, at_end=True)
        waiting = waiting[size:] + more


def _whole_records(data: bytes, codec: str, quote: str) -> tuple[int, int]:
    """Count the bytes and the lines of the complete records in `data`."""
    if codec == "latin-1" and b"\r" not in data and not (quote and quote.encode() in data):
        return data.rfind(b"\n") + 1, int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10))
    text = data.decode(codec, "surrogatepass")
    text = text[: last_record_end(text, quote)]
    size = len(text if codec == "latin-1" else text.encode(codec, "surrogatepass"))
    return size, with_newlines(text).count("\n")


def _transparent_codec(head: bytes) -> str:
    """Choose a codec that round-trips the bytes, and shows the line ends and quotes among them."""
    if b"\0" in head[:100]:
        for codec in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
            if {"\r", "\n"} & set(head[: 2**20].decode(codec, "ignore")):
                return codec
    return "latin-1"
