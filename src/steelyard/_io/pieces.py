"""Cut one file into pieces of bounded size, each of which can read its cells by itself."""

from __future__ import annotations

import codecs
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import accumulate, count
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steelyard._io import limits as _limits
from steelyard._io.byte_ranges import is_packed, read_range
from steelyard._io.cells import Cells, Indices, Log, first_line
from steelyard._io.delimited import Layout, continue_delimited, start_delimited
from steelyard._io.encoding import declared_encoding, decode
from steelyard._io.layout import NoRowsError
from steelyard._io.listing import File
from steelyard._io.names import unique_names
from steelyard._io.options import ReadOptions
from steelyard._io.records import last_record_end, skip_lines, with_newlines
from steelyard._io.row_groups import row_group_sizes
from steelyard._io.source import binary_format, text_format
from steelyard.exceptions import DataError


@dataclass(frozen=True)
class PieceSize:
    cells: int = 2**23  # Of Parquet...
    stored_bytes: int = 2**26  # ...or this much of its file, where cells are long.
    text_bytes: int = 2**23


@contextmanager
def naming(file: File) -> Iterator[None]:
    """Whatever goes wrong with reading becomes a `DataError` that names the file."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{file.name!r}: {error}") from None
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        if isinstance(error, OSError) and error.strerror:
            raise DataError(
                f"Cannot read {file.name!r}: {error.strerror}. Check its permissions; on a "
                f"cluster, every worker must see it as {str(file.path)!r}."
            ) from None
        raise DataError(
            f"{file.name!r} is damaged ({first_line(error)}). Copy or export it again."
        ) from None


def format_of(file: File, options: ReadOptions) -> str | None:
    """Either "parquet" or "csv"; None for a text file with nothing in it."""
    head = read_range(file.path, 0, 4096)
    kind = options.format or binary_format(head)
    if kind is None and file.path.suffix.lower() in (".parquet", ".parq", ".pq"):
        raise DataError("The file is not valid Parquet. Copy or export it again.")
    if kind not in (None, "csv", "tsv", "parquet") or (kind == "parquet" and is_packed(file.path)):
        raise _not_streamed(f"gzipped {kind}" if kind == "parquet" else str(kind))
    if kind == "parquet":
        return kind
    return "csv" if len(head) == 4096 or head.removeprefix(codecs.BOM_UTF8).strip() else None


def _not_streamed(kind: str) -> DataError:
    return DataError(f"The file is {kind}, which cannot be read in parts. Use Parquet or CSV.")


def _require_unchanged(file: File) -> None:
    if file.path.stat().st_size != file.size:
        raise DataError("The file changed while it was being read. Wait until it is complete.")


@dataclass(frozen=True)
class ParquetPiece:
    file: File
    start: int
    n_rows: int

    def cells(self, columns: Sequence[str], rows: Indices | None) -> Cells:
        _require_unchanged(self.file)
        wanted = np.arange(self.n_rows) if rows is None else rows
        frame = pl.DataFrame()
        if columns:
            low, high = (int(wanted.min()), int(wanted.max()) + 1) if len(wanted) else (0, 0)
            scan = pl.scan_parquet(self.file.path, glob=False, hive_partitioning=False)
            frame = (
                scan.select(map(_exactly, columns)).slice(self.start + low, high - low).collect()
            )
            if frame.height != high - low:
                raise DataError("The file has fewer rows than it declares. Export it again.")
            frame = frame if rows is None else detached(frame, rows - low)
        return Cells(frame, wanted + self.start + 1, unit="row")


def detached(frame: pl.DataFrame, rows: NDArray[Any]) -> pl.DataFrame:
    """These rows. A cell of text points into its part's buffer, which would stay in memory."""
    taken = frame[rows]
    pointing = any(kind in (pl.String, pl.Binary) or kind.is_nested() for kind in frame.dtypes)
    if pointing and 2 * len(rows) < frame.height:
        return pl.DataFrame.deserialize(io.BytesIO(taken.serialize()))
    return taken


def _exactly(name: str) -> pl.Expr:
    """polars takes "*" and "^...$" for patterns."""
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        return pl.col(f"^{pl.escape_regex(name)}$")
    return pl.col(name)


def cut_parquet(file: File, size: PieceSize) -> tuple[list[ParquetPiece], pl.Schema]:
    scan = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
    n_rows, schema = scan.select(pl.len()).collect().item(), scan.collect_schema()
    _limits.check_shape(1, len(schema))
    most = max(1, min(size.cells // max(1, len(schema)), size.stored_bytes * n_rows // file.size))
    groups = row_group_sizes(file.path) if n_rows > most else []
    if sum(groups) != n_rows or min(groups, default=0) < 0:
        groups = [n_rows]
    sizes: list[int] = []
    for group in filter(None, groups):
        if sizes and sizes[-1] + group <= most:
            sizes[-1] += group
        else:
            n_pieces = max(1, round(group / most))
            sizes += [(group + at) // n_pieces for at in range(n_pieces)]
    starts = accumulate(sizes, initial=0)
    return [ParquetPiece(file, *run) for run in zip(starts, sizes, strict=False)], schema


@dataclass(frozen=True)
class _Shortcut:
    layout: Layout
    encoding: str
    line: int  # Of the first row.
    n_rows: int


@dataclass(frozen=True)
class TextPiece:
    file: File
    options: ReadOptions
    start: int  # In bytes, once unpacked.
    size: int
    line: int
    at_end: bool
    layout: Layout | None = None  # What the file's first piece found out.
    shortcut: _Shortcut | None = None

    def with_shortcut(self, cells: Cells, layout: Layout | None, encoding: str) -> TextPiece:
        """Given what `cells` returned, a piece that need not look for its header again."""
        if self.layout is not None or layout is None or cells.lines is None:
            return self
        return replace(
            self, shortcut=_Shortcut(layout, encoding, int(cells.lines[0]), len(cells.lines))
        )

    def cells(self, log: Log) -> tuple[Cells, Layout | None, str]:
        """The cells, with the layout if there are any, and the encoding."""
        _require_unchanged(self.file)
        data, options = read_range(self.file.path, self.start, self.size), self.options
        if self.layout is not None:
            encoding = str(options.encoding)
            text = with_newlines(self._decoded(data, encoding).removesuffix("\x1a"))
            cells = continue_delimited(
                text, self.line, self.layout, options, log, at_end=self.at_end
            )
            return cells, self.layout, encoding
        if (known := self.shortcut) is not None:
            with suppress(DataError):
                whole = with_newlines(decode(data, known.encoding, log)[0])
                text, line = skip_lines(whole, known.line - 1)
                cells = continue_delimited(
                    text, line, known.layout, options, log, at_end=self.at_end
                )
                # It leaves out no row that the full reading keeps, so the same count is proof.
                if cells.frame.height == known.n_rows:
                    return cells, known.layout, known.encoding
        text, encoding = decode(data, options.encoding, log)
        if not text.strip():
            return Cells(pl.DataFrame()), None, encoding
        text, line = skip_lines(with_newlines(text), options.skip_rows or 0)
        if (kind := options.format or text_format(text, self.file.path)) not in ("csv", "tsv"):
            raise _not_streamed(kind)
        try:
            cells, layout = start_delimited(text, line, options, log, at_end=self.at_end)
        except NoRowsError as error:
            if not self.at_end:
                raise
            # The names still have to be checked: they may be a row of data.
            names = unique_names([name for name in error.header if name], Log())
            return Cells(pl.DataFrame(schema=dict.fromkeys(names, pl.String))), None, encoding
        if layout.table.header is None:  # With no names to confirm it, a title may be a row.
            log.warnings += [note for note in log.notes if "title row" in note]
        empty = Cells(cells.frame.clear())
        table = replace(layout.table, cells=empty, rows=layout.table.rows[:0].copy())
        return cells, replace(layout, table=table), encoding

    def _decoded(self, data: bytes, encoding: str) -> str:
        try:
            return data.decode(encoding)
        except UnicodeDecodeError as error:
            line = self.line + data.count(b"\n", 0, error.start)
            raise DataError(
                f"The file begins as {encoding}, but line {line:,} is not valid {encoding}. "
                "Give --encoding, or export it again."
            ) from None


def text_pieces(file: File, options: ReadOptions, size: PieceSize) -> Iterator[TextPiece]:
    """Runs of whole records. Only the first is parsed here, and only if there is a second."""
    codec = _transparent_codec(read_range(file.path, 0, 4096), options.encoding)
    quote = (options.quote or '"').replace("none", "")
    start, line, layout = 0, 1, None
    waiting = read_range(file.path, 0, size.text_bytes)
    for step in count(1):
        more = read_range(file.path, step * size.text_bytes, size.text_bytes)
        if not more:
            yield TextPiece(file, options, start, len(waiting), line, True, layout)
            return
        text = waiting.decode(codec, "surrogatepass")
        text = text[: last_record_end(text, quote)]
        length = len(text.encode(codec, "surrogatepass"))
        if not length:
            _limits.check_cell(len(waiting), f"line {line}")
        else:
            yield (piece := TextPiece(file, options, start, length, line, False, layout))
            if layout is None:
                _, layout, encoding = piece.cells(Log())
                options = replace(options, encoding=encoding if codec == "latin-1" else codec)
                quote = layout.dialect.quote if layout else quote
        start, line = start + length, line + with_newlines(text).count("\n")
        waiting = waiting[length:] + more


def _transparent_codec(head: bytes, encoding: str | None) -> str:
    """One that gives back the same bytes, and shows the line ends and quotes among them."""
    name = codecs.lookup(encoding or declared_encoding(head) or "ascii").name
    if name in ("utf-16", "utf-32"):
        return name + ("-be" if head.startswith((b"\xfe\xff", b"\0\0\xfe\xff")) else "-le")
    return name if name.startswith(("utf-16", "utf-32")) else "latin-1"
