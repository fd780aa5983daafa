"""A table that has been read, with the account of how."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl
from numpy.typing import NDArray

from steelyard._core.params import did_you_mean
from steelyard._core.words import listed, shown
from steelyard._io.cells.column_format import ColumnFormat
from steelyard._io.cells.spellings import label_key, match_label
from steelyard._io.names import find_column
from steelyard.exceptions import DataError, Notice

_MAX_WARNINGS = 5


def merge_labels(
    values: pl.Series, written: pl.Series, *, exact: bool, repeats: pl.Series | None = None
) -> tuple[pl.Series, list[Notice]]:
    """Give each class its commonest spelling. With `exact`, text is compared as it stands.

    `repeats` says how many rows each entry stands for, where they have been counted already.
    """
    pairs = pl.DataFrame({"value": values, "written": written})
    pairs = pairs.with_columns(len=pl.lit(1, pl.Int64) if repeats is None else repeats)
    groups = pairs.drop_nulls("value").group_by("written", maintain_order=True)
    counts = groups.agg(pl.first("value"), pl.sum("len"))
    classes: defaultdict[Hashable, list[tuple[str, str]]] = defaultdict(list)
    for spelling, value, _ in counts.sort("len", descending=True, maintain_order=True).rows():
        if isinstance(value, str):
            classes[value if exact else label_key(value)].append((spelling, value))
        else:
            classes[value].append((spelling, spelling.strip()))
    names: dict[str, str] = {}
    warnings: list[Notice] = []
    for members in classes.values():
        name = members[0][1]
        names |= {spelling: name for spelling, _ in members}
        if len(members) > 1 and len(warnings) < _MAX_WARNINGS:
            text = (
                f"In column {shown(values.name)}, {listed(spelling for spelling, _ in members)} "
                f"were taken as one class, {shown(name)}."
            )
            warnings.append(Notice("merged_labels", text, values.name))
    labels = written.replace_strict(names, default=None, return_dtype=pl.String)
    return labels.cast(pl.String).alias(values.name), warnings


@dataclass(frozen=True, eq=False)
class LoadedTable:
    """The result of `read_table`.

    Attributes
    ----------
    frame : polars.DataFrame
        The typed table, with nulls for missing values.
    notes : list of str
        How the file was read and what was decided.
    warnings : list of str
        Decisions that the user should check.
    declared_target : str or None
        The target column, where the format names one.
    path : Path or None
        The file that was read, which `write_table` never overwrites.
    written, formats : dict
        For each column that was text, its cells as written and how they were parsed.
    marked_encoding : bool
        Whether text that is written from this table begins with a byte order mark.
    intact : bool
        Whether an output keeps exactly these rows and cells, so that their text can be copied.
    """

    frame: pl.DataFrame
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    declared_target: str | None = None
    path: Path | None = None
    written: dict[str, pl.Series] = field(default_factory=dict, repr=False)
    formats: dict[str, ColumnFormat] = field(default_factory=dict, repr=False)
    marked_encoding: bool = False
    intact: bool = False

    def column(self, name: str) -> str:
        """Return the name of the column that `name` means, whatever its case and spacing."""
        try:
            return self.frame.get_column(name).name
        except pl.exceptions.ColumnNotFoundError:
            return find_column(name, self.frame.columns)

    def type_of(self, name: str) -> str:
        """Return "integer", "number", "boolean", "date", "datetime", "text" or "other"."""
        dtype = self.frame[self.column(name)].dtype
        if dtype.is_numeric():
            return "integer" if dtype.is_integer() else "number"
        kinds: dict[object, str] = {pl.Boolean: "boolean", pl.Date: "date", pl.Datetime: "datetime"}
        kinds |= dict.fromkeys((pl.String, pl.Categorical, pl.Enum), "text")
        return kinds.get(dtype.base_type(), "other")

    def labels(self, name: str) -> tuple[pl.Series, list[str]]:
        """Return a column as class labels, and a warning for each class with several spellings.

        Labels are always strings, in the file's commonest spelling of each class. Missing
        labels stay null.
        """
        labels, notices = self._labels(name, None)
        return labels, list(map(str, notices))

    def _labels(self, name: str, repeats: pl.Series | None) -> tuple[pl.Series, list[Notice]]:
        name = self.column(name)
        values, kind = self.frame[name], self.type_of(name)
        if kind == "other":
            raise DataError(
                f"Column {shown(name)} holds {values.dtype}, which cannot be class labels.",
                code="unfit_labels",
                column=name,
                remedy="Choose a column of text, numbers or truth values.",
            )
        written = self.written.get(name)
        if written is None:
            written = values.cast(pl.String)
        if kind == "text":
            values = values.cast(pl.String).str.strip_chars().replace("", None)
        exact = kind == "text" and self.formats.get(name, ColumnFormat()).forced
        return merge_labels(values, written, exact=exact, repeats=repeats)

    def _take(self, rows: NDArray[Any]) -> LoadedTable:
        """Take these rows, keeping their cells as written."""
        written = {name: cells.gather(rows) for name, cells in self.written.items()}
        return replace(self, frame=self.frame[rows], written=written)

    def find_label(self, name: str, spelling: str) -> str:
        """Return the label that `spelling` means: "YES" finds "yes", and "1" finds "+1"."""
        classes = self.labels(name)[0].drop_nulls().unique(maintain_order=True).to_list()
        label = match_label(str(spelling), classes)
        if label is None:
            raise DataError(
                f"Column {shown(self.column(name))} has no class {shown(spelling)}."
                f"{did_you_mean(spelling, classes[:1000])} Its classes are {listed(classes, 20)}.",
                code="absent_class",
                column=self.column(name),
            )
        return label


def stack_tables(tables: Sequence[LoadedTable]) -> LoadedTable:
    """Concatenate rows from partitions of one table, keeping their cells as written."""
    if len(tables) == 1:
        return tables[0]
    written = {
        name: pl.concat([table.written[name] for table in tables], rechunk=True)
        for name in tables[0].written
    }
    frame = pl.concat([table.frame for table in tables], rechunk=True)
    return replace(tables[0], frame=frame, written=written)
