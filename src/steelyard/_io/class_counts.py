"""The classes of a table, with spellings merged over all its partitions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steelyard._core.arrays import Indices
from steelyard._core.runner import Runner
from steelyard._core.words import shown
from steelyard._io.dataset import Dataset, Partition
from steelyard._io.raw_table import RawTable
from steelyard._io.table import LoadedTable
from steelyard.exceptions import DataError, Notice

MISSING = -1
_MAX_SPELLINGS = 10_000
_FEW_VALUES = 10


@dataclass(frozen=True)
class LabelCodes:
    """Maps each row's label to its position in `ClassCounts.classes`, or to -1."""

    column: str
    spellings: pl.Series
    codes: pl.Series

    def of(self, cells: RawTable) -> NDArray[np.int32]:
        values = _comparable(cells.frame[self.column])
        if self.codes.is_empty():
            return np.full(len(values), MISSING, np.int32)
        if values.dtype.is_integer() and not values.has_nulls() and len(self.codes) <= _FEW_VALUES:
            numbers, codes = values.to_numpy(), np.full(len(values), MISSING, np.int32)
            for spelling, code in zip(self.spellings, self.codes, strict=True):
                np.putmask(codes, numbers == spelling, code)
            return codes
        return values.replace_strict(self.spellings, self.codes, default=MISSING).to_numpy()


@dataclass(frozen=True)
class ClassCounts:
    classes: list[str]  # Sorted, each in its commonest spelling, as `LoadedTable.labels` has them.
    counts: Indices  # (partition, class)
    missing: Indices  # Rows without a label, by partition.
    codes: LabelCodes
    warnings: list[Notice]
    distinct: LoadedTable  # The target's distinct cells.

    def sizes(self) -> dict[str, int]:
        return dict(zip(self.classes, self.counts.sum(axis=0).tolist(), strict=True))

    def find(self, spelling: str) -> str:
        """Return the class that a user's `spelling` means."""
        table, column = self.distinct, self.codes.column
        row = (table.labels(column)[0] == table.find_label(column, spelling)).arg_max()
        return self.classes[self.codes.codes[row or 0]]

    def names(self, codes: Indices) -> pl.Series:
        return pl.Series(self.codes.column, [*self.classes, None], pl.String).gather(codes)

    def require_complete(self, table: Dataset, otherwise: str = "remove them") -> None:
        if self.missing.any():
            part = table.partitions[int(self.missing.astype(bool).argmax())]
            cells = part.raw([self.codes.column])
            place = cells.place(int(self.codes.of(cells).argmin()))
            raise DataError(
                f"The target {self.codes.column!r} has missing labels in {self.missing.sum():,} "
                f"of {table.n_rows:,} rows, first on {place} of {part.file.name!r}.",
                code="missing_labels",
                column=self.codes.column,
                remedy=f"Label those rows or {otherwise}.",
            )


def count_classes(table: Dataset, name: str, run: Runner) -> ClassCounts:
    """Count the classes in each partition, reading only that column. Refuse a continuous one."""
    name = table.column(name)
    if table.described().type_of(name) == "other":
        table.described().labels(name)  # It says what is wrong.
    per_partition, spellings = [], pl.Series(name, [], pl.Null)
    for counted in table.cell_counts.get(name) or run.map(
        _count_partition, table.partitions, name, label="Counting the classes"
    ):
        per_partition.append(counted)
        seen = [spellings.cast(counted["cell"].dtype), counted["cell"].alias(name)]
        spellings = pl.concat(seen).unique(maintain_order=True)
        if len(spellings) > _MAX_SPELLINGS:
            raise _continuous(name, f"more than {_MAX_SPELLINGS:,}")
    spellings = spellings.drop_nulls()
    rows = pl.concat(per_partition)
    positions = pl.int_range(len(spellings), eager=True)
    spelling = rows["cell"].replace_strict(spellings, positions, default=len(spellings)).to_numpy()
    repeats = np.zeros(len(spellings) + 1, np.int64)
    np.add.at(repeats, spelling, rows["rows"].to_numpy())

    distinct = table.schema.parse(RawTable(spellings.to_frame()))
    values = distinct.frame[name].drop_nulls()
    fractional = distinct.type_of(name) == "number" and (values.cast(pl.Float64) % 1 != 0).any()
    if fractional and values.n_unique() > _FEW_VALUES:
        raise _continuous(name, f"{values.n_unique():,}")
    labels, warnings = distinct._labels(name, pl.Series(repeats[:-1]))
    classes = sorted(labels.drop_nulls().unique())
    code_of = {label: code for code, label in enumerate(classes)}
    codes = np.array([code_of.get(label, MISSING) for label in [*labels, None]], np.int32)

    counts = np.zeros((len(per_partition), len(classes) + 1), np.int64)
    part = np.repeat(np.arange(len(per_partition)), [counted.height for counted in per_partition])
    np.add.at(counts, (part, codes[spelling]), rows["rows"].to_numpy())
    coder = LabelCodes(name, spellings, pl.Series(codes[:-1]))
    return ClassCounts(classes, counts[:, :-1], counts[:, -1], coder, warnings, distinct)


def count_cells(cells: pl.Series) -> pl.DataFrame:
    """Count the rows of each distinct cell, up to one more cell than a target may have."""
    groups = _comparable(cells).to_frame("cell").group_by("cell", maintain_order=True)
    return groups.agg(rows=pl.len().cast(pl.Int64)).head(_MAX_SPELLINGS + 1)


def _count_partition(part: Partition, name: str) -> pl.DataFrame:
    return count_cells(part.raw([name]).frame[name])


def _comparable(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells


def _continuous(name: str, how_many: str) -> DataError:
    return DataError(
        f"The target {shown(name)} is continuous or an id: it has {how_many} distinct values, not "
        "classes.",
        code="continuous_target",
        column=name,
        remedy="Choose a column of class labels with --target, or cut this one into classes. "
        "To resample a numeric target, use `steelyard resample` with a method such as smogn.",
    )
