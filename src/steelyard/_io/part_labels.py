"""The classes of a table that comes in parts, with spellings merged over all of it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steelyard._io.cells import Cells, Indices, shown
from steelyard._io.parts import Part, PartedTable, Runs
from steelyard._io.table import LoadedTable
from steelyard.exceptions import DataError

MISSING = -1
_MOST_SPELLINGS = 10_000
_FEW_VALUES = 10


@dataclass(frozen=True)
class LabelCodes:
    """Gives each row the position of its class in `TableLabels.classes`, or -1. It is small."""

    column: str
    spellings: pl.Series
    codes: pl.Series

    def of_part(self, part: Part) -> NDArray[np.int32]:
        return self.of_cells(part.cells([self.column]))

    def of_cells(self, cells: Cells) -> NDArray[np.int32]:
        """From the result of `Part.cells`, if the features have to be read anyway."""
        values = _comparable(cells.frame[self.column])
        if values.dtype.is_integer() and not values.has_nulls() and len(self.codes) <= _FEW_VALUES:
            numbers, codes = values.to_numpy(), np.full(len(values), MISSING, np.int32)
            for spelling, code in zip(self.spellings, self.codes, strict=True):
                np.putmask(codes, numbers == spelling, code)
            return codes
        return values.replace_strict(self.spellings, self.codes, default=MISSING).to_numpy()


@dataclass(frozen=True)
class TableLabels:
    classes: list[str]  # Sorted, each in its commonest spelling, as `LoadedTable.labels` has them.
    counts: Indices  # (part, class)
    missing: Indices  # Rows without a label, by part.
    codes: LabelCodes
    warnings: list[str]
    distinct: LoadedTable  # The target's distinct cells.

    def sizes(self) -> dict[str, int]:
        return dict(zip(self.classes, self.counts.sum(axis=0).tolist(), strict=True))

    def find(self, spelling: str) -> str:
        """The class that a user's `spelling` means."""
        table, column = self.distinct, self.codes.column
        row = (table.labels(column)[0] == table.find_label(column, spelling)).arg_max()
        return self.classes[self.codes.codes[row or 0]]

    def require_complete(self, table: PartedTable) -> None:
        if self.missing.any():
            part = table.parts[int(self.missing.astype(bool).argmax())]
            cells = part.cells([self.codes.column])
            place = cells.place(int(self.codes.of_cells(cells).argmin()))
            raise DataError(
                f"The target {self.codes.column!r} has missing labels in {self.missing.sum():,} "
                f"of {table.n_rows:,} rows, first on {place} of {part.file.name!r}. Label those "
                "rows or remove them."
            )


def count_labels(table: PartedTable, name: str, run: Runs) -> TableLabels:
    """Count the classes in every part, reading only that column. A continuous one is refused."""
    name = table.column(name)
    if table.empty().type_of(name) == "other":
        table.empty().labels(name)  # It says what is wrong.
    tallies, spellings = [], pl.Series(name, [], pl.Null)
    for tally in table.tallies.get(name) or run.map(
        _tally, table.parts, name, label="Counting the classes"
    ):
        tallies.append(tally)
        seen = [spellings.cast(tally["cell"].dtype), tally["cell"].alias(name)]
        spellings = pl.concat(seen).unique(maintain_order=True)
        if len(spellings) > _MOST_SPELLINGS:
            raise _continuous(name, f"more than {_MOST_SPELLINGS:,}")
    spellings = spellings.drop_nulls()
    rows = pl.concat(tallies)
    positions = pl.int_range(len(spellings), eager=True)
    spelling = rows["cell"].replace_strict(spellings, positions, default=len(spellings)).to_numpy()
    repeats = np.zeros(len(spellings) + 1, np.int64)
    np.add.at(repeats, spelling, rows["rows"].to_numpy())

    distinct = table.schema.typed(Cells(spellings.to_frame(), delimiter=_delimiter(table)))
    values = distinct.frame[name].drop_nulls()
    fractional = distinct.type_of(name) == "number" and (values.cast(pl.Float64) % 1 != 0).any()
    if fractional and values.n_unique() > _FEW_VALUES:
        raise _continuous(name, f"{values.n_unique():,}")
    labels, warnings = distinct._labels(name, pl.Series(repeats[:-1]))
    classes = sorted(labels.drop_nulls().unique())
    code_of = {label: code for code, label in enumerate(classes)}
    codes = np.array([code_of.get(label, MISSING) for label in [*labels, None]], np.int32)

    counts = np.zeros((len(tallies), len(classes) + 1), np.int64)
    part = np.repeat(np.arange(len(tallies)), [tally.height for tally in tallies])
    np.add.at(counts, (part, codes[spelling]), rows["rows"].to_numpy())
    coder = LabelCodes(name, spellings, pl.Series(codes[:-1]))
    return TableLabels(classes, counts[:, :-1], counts[:, -1], coder, warnings, distinct)


def tally_of(cells: pl.Series) -> pl.DataFrame:
    """Each distinct cell with its number of rows, up to one more than a target may have."""
    groups = _comparable(cells).to_frame("cell").group_by("cell", maintain_order=True)
    return groups.agg(rows=pl.len().cast(pl.Int64)).head(_MOST_SPELLINGS + 1)


def _tally(part: Part, name: str) -> pl.DataFrame:
    return tally_of(part.cells([name]).frame[name])


def _comparable(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells


def _delimiter(table: PartedTable) -> str | None:
    return None if table.kind == "parquet" else ","


def _continuous(name: str, how_many: str) -> DataError:
    return DataError(
        f"The target {shown(name)} is continuous or an id: it has {how_many} distinct values, not "
        "classes. Choose a column of class labels with --target, or cut this one into classes."
    )
