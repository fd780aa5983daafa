"""Read a table a part at a time, so that its size does not matter.

Delimited text and Parquet are streamed. The other formats are read whole, as one part.
"""

from __future__ import annotations

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from steelyard._io import limits as _limits
from steelyard._io.cells import Cells, Log, first_line
from steelyard._io.delimited import Layout, continue_delimited, start_delimited
from steelyard._io.encoding import decode
from steelyard._io.listing import File
from steelyard._io.options import ReadOptions
from steelyard._io.pieces import ParquetPiece, PieceSize, cut_parquet
from steelyard._io.read import cells_of, typed_table
from steelyard._io.records import last_record_end, skip_lines, with_newlines
from steelyard._io.source import binary_format, load_bytes, read_within_limit, text_format
from steelyard._io.table import LoadedTable
from steelyard.exceptions import DataError

BATCH_BYTES = 16 * 2**20
_BATCH_CELLS = 2_000_000
Part = tuple[str, Cells, bool]  # The format, the cells, and whether they are the whole table.


def read_batches(
    path: str | Path,
    options: ReadOptions,
    declare: Callable[[Cells, bool], dict[str, str]],
    *,
    names: Sequence[str] = (),
    usual: Sequence[str] = (),
) -> Iterator[LoadedTable]:
    """The table in order. Each part has the notes and warnings that are new with it.

    `declare(cells, whole)` gives the types of columns, `names` are expected in the header, and the
    decimal marks and orders of dates in `usual` settle what the file itself leaves open.
    """
    file, log, seen = None if str(path) == "-" else Path(path), Log(), set[str]()
    conventions = frozenset(usual)
    for kind, cells, whole in _parts(file, options, names, log):
        if cells.frame.is_empty() and not whole:
            continue
        if kind == "libsvm":  # A feature that is zero in every row is not in the file.
            absent = (n for n in names if n.startswith("feature_") and n not in cells.frame)
            cells.frame = cells.frame.with_columns(pl.lit(0.0).alias(name) for name in absent)
        cells.declared_types = cells.declared_types | declare(cells, whole)
        cells.usual = conventions
        table = typed_table(kind, cells, file, options, log)
        conventions = table._origin.conventions or conventions
        notes, warnings = ([m for m in said if m not in seen] for said in (log.notes, log.warnings))
        seen.update(notes, warnings)
        yield replace(table, notes=notes, warnings=warnings)


def _parts(
    file: Path | None, options: ReadOptions, names: Sequence[str], log: Log
) -> Iterator[Part]:
    if (
        (sys.stdin is None or sys.stdin.isatty())
        if file is None
        else not file.exists() or file.is_dir()
    ):
        load_bytes(file, log)  # It says what is wrong.
    try:
        with ExitStack() as stack:
            source: Any = sys.stdin.buffer if file is None else stack.enter_context(file.open("rb"))
            head = source.read(BATCH_BYTES)
            if head.startswith(b"\x1f\x8b"):
                log.notes.append("Unpacked from gzip.")
                source = stack.enter_context(gzip.GzipFile(fileobj=_Rejoined(head, source)))
                head = source.read(BATCH_BYTES)
            elif file and file.is_file() and (options.format or binary_format(head)) == "parquet":
                yield from _parquet_parts(file, log)
                return
            yield from _stream_parts(head, source, file, _expecting(names, head, options), log)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DataError("The gzip file is damaged or cut short. Copy or pack it again.") from None
    except OSError as error:
        raise DataError(
            f"Cannot read {str(file or '-')!r}: {error.strerror}. Check its permissions."
        ) from None


class _Rejoined(io.RawIOBase):
    """A stream whose start has been read already."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def read(self, size: int = -1) -> bytes:
        return self._head.read(size) or self._rest.read(size)


def _expecting(names: Sequence[str], head: bytes, options: ReadOptions) -> ReadOptions:
    """A file of one or two rows is too short to show a header, but its names do."""
    start = head[:100_000]
    found = sum(name.encode() in start for name in names[:200] if not name.isdigit())
    named = options.header is None and found > len(names[:200]) / 2
    return replace(options, header=True) if named else options


def _parquet_parts(file: Path, log: Log) -> Iterator[Part]:
    log.notes.append("Read as Parquet, with its own column types.")
    try:
        whole = File(file.absolute(), str(file), file.stat().st_size)
        pieces, schema = cut_parquet(whole, PieceSize(cells=_BATCH_CELLS))
        for piece in pieces or [ParquetPiece(whole, 0, 0)]:
            yield "parquet", piece.cells(list(schema), None), len(pieces) <= 1
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise DataError(
            f"The file is not valid Parquet ({first_line(error)}). Copy or export it again."
        ) from None


def _stream_parts(
    head: bytes, source: Any, file: Path | None, options: ReadOptions, log: Log
) -> Iterator[Part]:
    kind, sample = options.format or binary_format(head), Log()
    if len(head) == BATCH_BYTES and kind in (None, "csv", "tsv"):
        # A character may be cut in two at the end, but not at a line's end.
        end = max(head.rfind(b"\n"), head.rfind(b"\r"), 0)
        text, encoding = decode(
            head[: end - end % 4 * (b"\0" in head[:99])], options.encoding, sample
        )
        if (kind or text_format(text, file)) in ("csv", "tsv"):
            log.notes += sample.notes
            log.warnings += sample.warnings
            yield from _delimited_parts(_texts(head, source, encoding), encoding, options, log)
            return
    yield *cells_of(head + read_within_limit(source), file, options, log), True


def _texts(head: bytes, source: Any, encoding: str) -> Iterator[str]:
    decoder, lines = codecs.getincrementaldecoder(encoding)(), 0
    for data in chain([head], iter(lambda: source.read(BATCH_BYTES), b""), [b""]):
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeError:
            raise DataError(
                f"The file begins as {encoding}, but is not valid {encoding} after line {lines:,}. "
                "Give --encoding, or export it again."
            ) from None
        lines += text.count("\n")
        yield text


def _delimited_parts(
    texts: Iterator[str], encoding: str, options: ReadOptions, log: Log
) -> Iterator[Part]:
    layout: Layout | None = None
    waiting, line = next(texts).lstrip("\ufeff"), 1
    for more in chain(texts, [None]):
        if more == "":
            continue
        quote = layout.dialect.quote if layout else (options.quote or '"').replace("none", "")
        end = len(waiting) if more is None else last_record_end(waiting, quote)
        text, waiting = (
            with_newlines(waiting[:end].removesuffix("\x1a")),
            waiting[end:] + (more or ""),
        )
        if not text:
            _limits.check_cell(len(waiting) - len(more or ""), f"line {line}")
            continue
        if layout is None:
            table, first = skip_lines(text, options.skip_rows or 0)
            cells, layout = start_delimited(table, first, options, log, at_end=more is None)
        else:
            cells = continue_delimited(text, line, layout, options, log, at_end=more is None)
        cells.marked_encoding = encoding != "utf-8"
        line += text.count("\n")
        yield "csv", cells, False
