"""Send a file to the reader of its format, then type what comes back."""

from __future__ import annotations

from pathlib import Path

import polars as pl

from steelyard._io.arff import read_arff
from steelyard._io.cells import Cells, Log
from steelyard._io.delimited import read_delimited
from steelyard._io.encoding import decode
from steelyard._io.excel import read_excel
from steelyard._io.json_lines import read_json_lines
from steelyard._io.libsvm import read_libsvm
from steelyard._io.options import ReadOptions
from steelyard._io.parquet import read_parquet
from steelyard._io.records import skip_lines, with_newlines
from steelyard._io.source import binary_format, load_bytes, text_format
from steelyard._io.table import LoadedTable, Origin
from steelyard._io.type_inference import decide_types
from steelyard.exceptions import DataError


def read_table(path: str | Path, options: ReadOptions | None = None) -> LoadedTable:
    """Read a table from `path`, or from standard input if it is "-".

    The format, encoding, dialect, header and column types are detected, and `options`
    overrides each. A file that is damaged or ambiguous raises `DataError`.
    """
    options = options or ReadOptions()
    file = None if str(path) == "-" else Path(path)
    log = Log()
    return typed_table(*cells_of(load_bytes(file, log), file, options, log), file, options, log)


def typed_table(
    kind: str, cells: Cells, file: Path | None, options: ReadOptions, log: Log
) -> LoadedTable:
    if cells.frame.is_empty():
        raise DataError("The table has no rows. Export it again.")
    typed = decide_types(cells, options, log, guess=kind != "parquet")
    written = {name: cells.frame[name] for name in typed.styles}
    origin = Origin(
        path=file.absolute() if file else None,
        written={name: column for name, column in written.items() if column.dtype == pl.String},
        styles=typed.styles,
        forced=typed.forced,
        marked_encoding=cells.marked_encoding,
        conventions=typed.conventions,
    )
    return LoadedTable(typed.frame, log.notes, log.warnings, cells.declared_target, origin)


def cells_of(data: bytes, file: Path | None, options: ReadOptions, log: Log) -> tuple[str, Cells]:
    _refuse_empty(data, file)
    kind = options.format or binary_format(data)
    if kind == "parquet":
        return kind, read_parquet(data, log)
    if kind in ("xlsx", "xls"):
        return kind, read_excel(data, options, log)
    text, encoding = decode(data, options.encoding, log)
    del data
    _refuse_empty(text, file)
    text, first_line = skip_lines(with_newlines(text), options.skip_rows or 0)
    kind = kind or text_format(text, file)
    if kind == "jsonl":
        cells = read_json_lines(text, first_line, log)
    elif kind in ("arff", "keel"):
        cells = read_arff(text, first_line, kind, log)
    elif kind == "libsvm":
        cells = read_libsvm(text, first_line, log)
    else:
        cells = read_delimited(text, first_line, options, log)
    cells.marked_encoding = encoding != "utf-8"
    return kind, cells


def _refuse_empty(content: str | bytes, file: Path | None) -> None:
    if not content or content.isspace():
        name = repr(str(file)) if file else "Standard input"
        raise DataError(f"{name} is empty. Check the export or command that made it.")
