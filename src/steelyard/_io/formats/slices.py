"""Cut a file into slices of bounded size, each of which can read its cells by itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

import polars as pl

from steelyard._io.encoding import decode
from steelyard._io.formats.arff import read_arff
from steelyard._io.formats.delimited import DelimitedLayout, continue_delimited, start_delimited
from steelyard._io.formats.excel import read_excel
from steelyard._io.formats.json_lines import read_json_lines
from steelyard._io.formats.layout import NoRowsError
from steelyard._io.formats.libsvm import read_libsvm
from steelyard._io.formats.records import last_record_end, skip_lines, with_newlines
from steelyard._io.limits import check_cell
from steelyard._io.names import unique_names
from steelyard._io.options import ReadOptions
from steelyard._io.raw_table import RawTable, ReadLog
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

    def read(self, log: ReadLog, columns: Sequence[str] | None = None) -> RawTable:
        """Always with every column, since text has to be split anyway."""
        return self.read_with_layout(log)[0]

    def read_with_layout(self, log: ReadLog) -> tuple[RawTable, DelimitedLayout | None]:
        file, options, layout = self.file, self.options, self.layout
        data = file.read_all() if self.size is None else file.read(self.start, self.size)
        if self.format in ("xlsx", "xls"):
            return read_excel(data, options, log), None
        text, encoding = decode(data, options.encoding, log, self.line)
        del data
        text, line = with_newlines(text), self.line
        if layout is not None:
            raw = continue_delimited(text, line, layout, options, log, at_end=self.at_end)
        else:
            text, line = skip_lines(text, options.skip_rows or 0)
            raw, layout = self._start(text, line, log)
        return replace(raw, marked_encoding=encoding != "utf-8"), layout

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
        if self.file.in_folder and layout.region.header is None:  # A title may then be a row.
            log.warnings += [note for note in log.notes if "title row" in note]
        return raw, layout


def cut_text(whole: FileSlice, n_bytes: int) -> Iterator[FileSlice]:
    """The last slice is no shorter than the others, so that footnotes and totals show in it."""
    file, piece = whole.file, whole
    waiting = file.read(0, n_bytes)
    codec = _transparent_codec(waiting)
    quote = (whole.options.quote or '"').replace("none", "")
    for step in count(1):
        more = file.read(step * n_bytes, n_bytes)
        if len(more) < n_bytes:
            yield replace(piece, size=len(waiting) + len(more))
            return
        text = waiting.decode(codec, "surrogatepass")
        text = text[: last_record_end(text, quote)]
        size, options = len(text.encode(codec, "surrogatepass")), piece.options
        if not size:
            check_cell(len(waiting), f"line {piece.line}")
        else:
            yield (done := replace(piece, size=size, at_end=False))
            if codec != "latin-1":
                options = replace(options, encoding=codec)
            elif options.encoding is None and not text.isascii():
                options = replace(options, encoding=decode(waiting[:size], None, ReadLog())[1])
            layout = piece.layout or done.read_with_layout(ReadLog())[1]
            quote = layout.dialect.quote if layout else quote
            line = piece.line + with_newlines(text).count("\n")
            piece = replace(done, options=options, start=done.start + size, line=line)
            piece = replace(piece, layout=layout, at_end=True)
        waiting = waiting[size:] + more


def _transparent_codec(head: bytes) -> str:
    """One that gives back the same bytes, and shows the line ends and quotes among them."""
    if b"\0" in head[:100]:
        for codec in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
            if {"\r", "\n"} & set(head[: 2**20].decode(codec, "ignore")):
                return codec
    return "latin-1"
