"""What the contracts of all kinds of column share."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from steelyard._core.arrays import Mask
from steelyard._core.tables import Column
from steelyard._io.cells.column_format import ColumnFormat
from steelyard.exceptions import DataError, Notice, Remedy

ValueType = Literal["number", "boolean", "date", "duration", "time of day", "text"]

# A value in fewer training rows is never stored: it could identify one, and can only be memorised.
MIN_COUNT = 3


@dataclass(frozen=True)
class CellSource:
    """Where a column's cells come from, and how to name it in an error or a notice."""

    name: str | int  # A column without a name goes by its position.
    missing: tuple[str, ...] = ()  # The user's own spellings of a missing value.
    form: ColumnFormat | None = None  # If a file's text was parsed already.

    @classmethod
    def of(
        cls,
        name: str | None,
        position: int,
        missing: tuple[str, ...] = (),
        form: ColumnFormat | None = None,
    ) -> CellSource:
        return cls(position if name is None else name, missing, form)

    @property
    def subject(self) -> str:
        return f"Column {self.name!r}"

    def notice(self, code: str, finding: str, remedy: Remedy | str | None = None) -> Notice:
        """Make a notice about the column, which is the subject of the sentence `finding`."""
        remedy = Remedy(remedy) if isinstance(remedy, str) else remedy
        return Notice(code, f"{self.subject} {finding}", str(self.name), remedy=remedy)

    def refusal(self, code: str, finding: str, fix: str, row: int | None = None) -> Notice:
        """Make a refusing notice, for a change in the column that the user may accept."""
        override = f"{fix} If the change is real,"
        flag = f"--accept {shlex.quote(str(self.name))}"
        remedy = Remedy(
            f"{override} give accept=[{self.name!r}].",
            f"{override} give {flag}.",
            f"{override} start the server with `serve {flag}`.",
        )
        return replace(self.notice(code, finding, remedy), row=row, refusing=True)

    def error(self, code: str, finding: str, remedy: Remedy | str) -> DataError:
        return DataError(self.notice(code, finding, remedy))

    def mistyped(self, before: str, now: str) -> DataError:
        return self.error("other_type", f"held {before} in training, but now {now}.", "Convert it.")


@dataclass(frozen=True)
class ReadColumn:
    """A column in the model's own terms, with what broke its contract."""

    column: Column
    violations: dict[str, int] = field(default_factory=dict)  # Rows, by the kind of violation.
    notices: tuple[Notice, ...] = ()
    size_bins: dict[int, int] = field(default_factory=dict)  # Only if many sizes are unusual.
    first_fault: int | None = None  # The first row with another code, or a lost percent sign.
    first_far: int | None = None  # The first row that is far outside the training range.


def first_of(rows: Mask) -> int | None:
    return int(rows.argmax()) if rows.any() else None


def kind_of(column: Column) -> ValueType:
    if column.kind == "category":
        return "text"
    kinds: dict[str, ValueType] = {"b": "boolean", "M": "date", "m": "duration"}
    return kinds.get(column.values.dtype.kind, "number")


def all_missing(n_rows: int, dtype: str) -> Column:
    return Column.of_array(np.full(n_rows, None).astype(dtype))


def level_counts(column: Column) -> np.ndarray:
    """Count the rows that hold each level of a category column."""
    n_levels = len(np.asarray(column.levels))
    return np.bincount(column.values, minlength=n_levels + 1)[:n_levels]


def rounded(value: float, digits: int = 2) -> float:
    """Round a statistic, so that a model file does not reveal one row's own value."""
    return float(f"{value:.{digits}g}") if abs(value) < 1e300 else float(np.sign(value) * 1e300)
