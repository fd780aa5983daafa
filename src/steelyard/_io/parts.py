"""A table that is too large to hold, as an ordered list of parts that each read themselves."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

import numpy as np
import polars as pl

from steelyard._io.cells import Cells, Indices, Log
from steelyard._io.common_types import Rule, widened
from steelyard._io.listing import File
from steelyard._io.names import find_column
from steelyard._io.options import ReadOptions
from steelyard._io.pieces import ParquetPiece, TextPiece, detached, naming
from steelyard._io.table import LoadedTable, Origin
from steelyard._io.type_inference import without_missing
from steelyard.exceptions import DataError

Result = TypeVar("Result")


class Runs(Protocol):
    """What this package needs of a runner from `steelyard.distributed`."""

    def map(
        self, function: Callable[..., Result], items: Iterable[Any], *shared: Any, label: str = ""
    ) -> Generator[Result, None, None]: ...


@dataclass(frozen=True)
class Schema:
    """How every part of one table is typed."""

    stored: dict[str, pl.DataType]  # Each column in order, with its type before any rule.
    rules: dict[str, Rule]  # For the columns that are read from text.
    options: ReadOptions
    marked_encoding: bool = False

    def typed(self, cells: Cells) -> LoadedTable:
        columns = [
            self.rules[column.name].apply(column, cells, self.options)
            if column.name in self.rules
            else without_missing(column, self.options)
            for column in cells.frame.iter_columns()
        ]
        rules, options = self.rules, self.options
        keys = {options.decimal, options.date_order, *(rule.key for rule in rules.values())}
        origin = Origin(
            written={
                column.name: column
                for column in cells.frame.iter_columns()
                if column.name in rules and column.dtype == pl.String
            },
            styles={name: rule.style for name, rule in rules.items()},
            forced={name: rule.forced for name, rule in rules.items() if rule.forced},
            marked_encoding=self.marked_encoding,
            conventions=frozenset(filter(None, keys)),
        )
        return LoadedTable(pl.DataFrame(columns), _origin=origin)


@dataclass(frozen=True)
class Part:
    """A run of rows. It holds none of them, so it is cheap to send to a worker."""

    number: int
    start: int  # The number of its first row in the whole table, from 0.
    n_rows: int  # Never 0.
    piece: ParquetPiece | TextPiece
    schema: Schema

    @property
    def file(self) -> File:
        return self.piece.file

    def read(
        self, columns: Sequence[str] | None = None, rows: Indices | None = None
    ) -> LoadedTable:
        """These `columns` (default: all) of these `rows`, which count from the part's start.

        The `frame` has the same types in every part, and the cells as written come with it, for
        `write_table` and `write_parts`. For classes, use `LabelCodes`, not `labels`.
        """
        return self.typed(self.cells(columns, rows))

    def typed(self, cells: Cells) -> LoadedTable:
        with naming(self.file):
            return self.schema.typed(cells)

    def cells(self, columns: Sequence[str] | None = None, rows: Indices | None = None) -> Cells:
        """The same before typing. Text is parsed by every call, so ask once for all you need."""
        stored = self.schema.stored
        names = list(stored if columns is None else columns)
        with naming(self.file):
            cells = cells_of_piece(self.piece, {name: stored[name] for name in names}, rows, Log())
            if rows is None and cells.frame.height != self.n_rows:
                raise DataError("The file changed while it was being read. Run this again.")
        return cells


def cells_of_piece(
    piece: ParquetPiece | TextPiece,
    stored: dict[str, pl.DataType],
    rows: Indices | None,
    log: Log,
) -> Cells:
    keys = dict(piece.file.keys)
    if isinstance(piece, ParquetPiece):
        cells = piece.cells([name for name in stored if name not in keys], rows)
    else:
        cells = piece.cells(log)[0]
        if rows is not None and cells.lines is not None:
            cells.frame, cells.lines = detached(cells.frame, rows), cells.lines[rows]
    return with_columns(cells, stored, keys)


def with_columns(
    cells: Cells, stored: dict[str, pl.DataType], keys: dict[str, str | None]
) -> Cells:
    """Just the columns `stored`, in its order and types; some may come from the folders' names."""
    own = {column.name: column for column in cells.frame.iter_columns()}
    height = 0 if cells.lines is None else len(cells.lines)
    cells.frame = pl.DataFrame(
        [
            widened(own[name], dtype)
            if name in own
            else pl.repeat(keys.get(name), height, dtype=pl.String, eager=True).alias(name)
            for name, dtype in stored.items()
        ]
    )
    return cells


@dataclass(frozen=True, eq=False)
class PartedTable:
    """The result of `open_parts`. It stays in the calling process; workers get its `parts`."""

    path: str
    kind: str  # "parquet", "csv" or "tsv".
    files: list[File]
    parts: list[Part]
    schema: Schema
    notes: list[str]
    warnings: list[str]
    tallies: dict[str, list[pl.DataFrame]] = field(default_factory=dict, repr=False)

    @property
    def n_rows(self) -> int:
        return self.parts[-1].start + self.parts[-1].n_rows

    @property
    def columns(self) -> list[str]:
        return list(self.schema.stored)

    def column(self, name: str) -> str:
        """The real name of the column that `name` means, whatever its case and spacing."""
        return find_column(name, self.columns)

    def empty(self) -> LoadedTable:
        """No rows, but the columns, their types and styles, and the notes and warnings."""
        cells = Cells(pl.DataFrame(schema=self.schema.stored), np.empty(0, np.int64))
        table = self.schema.typed(cells)
        return LoadedTable(table.frame, self.notes, self.warnings, None, table._origin)


def stack_tables(tables: Sequence[LoadedTable]) -> LoadedTable:
    """Rows that were read from parts of one table, one under another and still as written."""
    origin = tables[0]._origin
    written = {
        name: pl.concat([table._origin.written[name] for table in tables], rechunk=True)
        for name in origin.written
    }
    frame = pl.concat([table.frame for table in tables], rechunk=True)
    return LoadedTable(frame, _origin=replace(origin, written=written))
