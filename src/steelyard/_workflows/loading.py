"""Turns a command's options into a table whose columns have roles."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import polars as pl

from steelyard._io.options import ReadOptions
from steelyard._params import did_you_mean
from steelyard._workflows.options import (
    TableOptions,
)
from steelyard._workflows.reporting import (
    named_columns,
)
from steelyard.datasets import load_rare_digits, make_fraud
from steelyard.exceptions import DataError
from steelyard.io import LoadedTable, read_table

_EXAMPLES = {
    "fraud": (make_fraud, "The fraud example is generated data: no payment or customer is real."),
    "digits": (
        load_rare_digits,
        "The digits example is real handwriting (Alpaydin and Kaynak, UCI); label 1 is an 8.",
    ),
}
_FEW_VALUES = 10


@dataclass(frozen=True)
class Whole:
    """The table that a sample stands for."""

    n_rows: int
    classes: dict[str, int]


@dataclass(frozen=True)
class InputTable:
    title: str
    table: LoadedTable
    target: str | None
    group: str | None
    time: str | None
    dropped: list[str]
    wanted_positive: str | None
    whole: Whole | None = None  # If `table` is a sample, drawn at one rate in each class.

    @property
    def n_rows(self) -> int:
        return self.frame.height if self.whole is None else self.whole.n_rows

    @property
    def class_sizes(self) -> dict[str, int] | None:
        """In the whole table, if this is a sample of it."""
        return self.whole.classes if self.whole and self.n_rows > self.frame.height else None

    @property
    def sampling(self) -> list[str]:
        """How a sample was drawn, in a sentence; else nothing."""
        if self.class_sizes is None or self.target is None:
            return []
        held = dict(self.frame[self.target].value_counts().rows())
        thinned = [
            f"{held.get(label, 0):,} of the {size:,} rows of {label!r}"
            for label, size in self.class_sizes.items()
            if held.get(label, 0) < size
        ]
        rest = ", and all the others" * (len(thinned) < len(self.class_sizes))
        drawn = ", ".join(thinned[:_FEW_VALUES]) + ", ..." * (len(thinned) > _FEW_VALUES)
        return [
            f"Worked on a random {drawn}{rest}. Probabilities and metrics are corrected by these "
            "rates, and refer to the whole table."
        ]

    @property
    def notes(self) -> list[str]:
        return [*self.table.notes, *self.sampling]

    @property
    def frame(self) -> pl.DataFrame:
        return self.table.frame

    @property
    def conventions(self) -> tuple[str, ...]:
        """The decimal comma and the orders of dates that the file used, for reading newer ones."""
        return tuple(sorted(self.table._origin.conventions - {"."}))

    def column(self, name: str | None) -> pl.Series | None:
        return None if name is None else self.frame[name]

    def features(self, *also_without: str | None) -> pl.DataFrame:
        """A date shows the hour and the weekday, but a group or a mere order is no feature."""
        order = self.time if self.time and not self.frame[self.time].dtype.is_temporal() else None
        roles = {self.target, self.group, order, *self.dropped, *also_without}
        kept = [series for series in self.frame.iter_columns() if series.name not in roles]
        if not kept:
            raise DataError("No column is left to learn from. Drop fewer columns, or add some.")
        return pl.DataFrame(kept)

    def require_target(self) -> str:
        if self.target is not None:
            return self.target
        few = [s.name for s in self.frame.iter_columns() if 2 <= s.n_unique() <= _FEW_VALUES]
        hint = f" These have few values: {', '.join(map(repr, few[-8:]))}." if few else ""
        raise DataError(f"Name the column of class labels with --target.{hint}")

    def labels(self) -> tuple[pl.Series, list[str]]:
        """The target as text, and warnings about its spelling. It may have gaps."""
        target = self.require_target()
        values = self.frame[target].drop_nulls()
        fractional = (
            self.table.type_of(target) == "number" and (values.cast(pl.Float64) % 1 != 0).any()
        )
        if fractional and values.n_unique() > _FEW_VALUES:
            raise DataError(
                f"The target {target!r} is continuous: it has {values.n_unique():,} distinct "
                "values, not classes. Choose a column of class labels with --target, or cut this "
                "one into classes first."
            )
        return self.table.labels(target)

    def complete_labels(self) -> tuple[pl.Series, list[str]]:
        labels, warnings = self.labels()
        if labels.null_count():
            raise DataError(missing_labels(labels))
        return labels, warnings

    def positive(self) -> str | None:
        if self.wanted_positive is None:
            return None
        return self.table.find_label(self.require_target(), self.wanted_positive)


def missing_labels(labels: pl.Series) -> str:
    rows = (labels.is_null().arg_true().head(5) + 1).to_list()
    return (
        f"The target {labels.name!r} has missing labels in {labels.null_count():,} of "
        f"{len(labels):,} rows (data row "
        f"{', '.join(map(str, rows))}{', ...' * (labels.null_count() > 5)}). Label those rows or "
        "remove them."
    )


def load(source: TableOptions, reading: ReadOptions) -> InputTable:
    if (source.file is None) == (source.example is None):
        raise DataError("Give either a FILE and --target COL, or --example fraud or digits.")
    if source.file is not None:
        title, table = (
            "Standard input" if source.file == "-" else source.file,
            read_table(source.file, reading),
        )
    else:
        title, table = _example(str(source.example))
    return with_roles(title, table, source)


def with_roles(title: str, table: LoadedTable, source: TableOptions) -> InputTable:
    target, group, time = (
        None if name is None else table.column(name)
        for name in (source.target or table.declared_target, source.group, source.time)
    )
    dropped = named_columns(source.drop, table.frame.columns)
    if target is not None and target in (group, time, *dropped):
        raise DataError(
            f"{target!r} is the target, so it cannot also be --group, --time or --drop."
        )
    return InputTable(title, table, target, group, time, dropped, source.positive)


def _example(name: str) -> tuple[str, LoadedTable]:
    if name not in _EXAMPLES:
        raise DataError(
            f"There is no example {name!r}.{did_you_mean(name, _EXAMPLES)} "
            f"The examples are {' and '.join(_EXAMPLES)}."
        )
    make, note = _EXAMPLES[name]
    frame = make()  # type: ignore[operator]
    origin = "generated" if name == "fraud" else "real"
    return f"Example {name} ({origin} data)", LoadedTable(frame, [note], [], frame.columns[-1])


def cost_columns(goal: Any, data: InputTable) -> list[str]:
    names = list(dict.fromkeys(getattr(goal, "_columns", ())))
    if data.target in names:
        raise DataError(f"{data.target!r} is the target, so it cannot also hold the costs.")
    return names
