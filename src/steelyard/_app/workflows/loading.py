"""Turns a command's options into a table whose columns have roles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from steelyard._app.workflows.options import TableOptions
from steelyard._app.workflows.reporting import named_columns
from steelyard._core.arrays import Indices
from steelyard._core.params import did_you_mean
from steelyard._core.runner import Runner
from steelyard._core.tables import as_table
from steelyard._core.words import counted
from steelyard._evaluation.validation.target import read_labels
from steelyard._features.selection import LABEL_AN_AUDIT, selected_positive
from steelyard._io.class_counts import ClassCounts, count_classes
from steelyard._io.dataset import Dataset
from steelyard._io.opening import open_dataset
from steelyard._io.options import ReadOptions
from steelyard._io.sample import draw_sample, strata
from steelyard._io.table import LoadedTable
from steelyard.exceptions import DataError, Notice

_EXAMPLES = {
    "fraud": ("make_fraud", "The fraud example is generated data: no payment or customer is real."),
    "digits": (
        "load_rare_digits",
        "The digits example is real handwriting (Alpaydin and Kaynak, UCI); label 1 is an 8.",
    ),
}
_FEW_VALUES = 10


@dataclass(frozen=True)
class InputTable:
    """A dataset, the roles of its columns, and those of its rows that are in memory."""

    title: str
    dataset: Dataset
    table: LoadedTable
    target: str | None
    group: str | None
    time: str | None
    dropped: list[str]
    wanted_positive: str | None
    classes: ClassCounts | None = None  # Of the whole dataset.
    labels: pl.Series | None = None  # Of the rows in memory.
    carried: Sequence[str] = ()  # Ids, which follow their rows but are no features.
    n_skipped: int = 0  # Rows without a label that were left out.

    @property
    def n_rows(self) -> int:
        return self.dataset.n_rows - self.n_skipped

    @property
    def class_sizes(self) -> dict[str, int] | None:
        """The whole table's class sizes, if the rows in memory are a stratified sample of it."""
        return self.classes.sizes() if self.classes and self.n_rows > self.frame.height else None

    @property
    def sampling(self) -> list[str]:
        """How a sample was drawn, in a sentence; else nothing."""
        if self.class_sizes is None or self.labels is None:
            return []
        held = dict(self.labels.value_counts().rows())
        thinned = [
            f"{held.get(label, 0):,} of the {size:,} rows of {label!r}"
            for label, size in self.class_sizes.items()
            if held.get(label, 0) < size
        ]
        rest = ", and all the others" if len(thinned) < len(self.class_sizes) else ""
        drawn = ", ".join(thinned[:_FEW_VALUES]) + (", ..." if len(thinned) > _FEW_VALUES else "")
        return [
            f"Worked on a random {drawn}{rest}. Probabilities and metrics are corrected by these "
            "rates, and refer to the whole table."
        ]

    @property
    def notes(self) -> list[str]:
        return [*self.table.notes, *self.sampling]

    @property
    def notices(self) -> list[Notice]:
        """The warnings about the file, and about the spelling of its classes."""
        return [*self.dataset.warnings, *(self.classes.warnings if self.classes else ())]

    @property
    def frame(self) -> pl.DataFrame:
        return self.table.frame

    @property
    def conventions(self) -> tuple[str, ...]:
        """The decimal comma and the orders of dates that the file used, for reading newer ones."""
        return self.dataset.schema.conventions

    def column(self, name: str | None) -> pl.Series | None:
        return None if name is None else self.frame[name]

    def features(self, *also_without: str | None) -> pl.DataFrame:
        """Return the feature columns. They exclude the group, and the time unless it is a date."""
        order = self.time if self.time and not self.frame[self.time].dtype.is_temporal() else None
        roles = {self.target, self.group, order, *self.dropped, *self.carried, *also_without}
        kept = [series for series in self.frame.iter_columns() if series.name not in roles]
        if not kept:
            raise DataError("No column is left to learn from. Drop fewer columns, or add some.")
        return pl.DataFrame(kept)

    def with_classes(self, runner: Runner) -> InputTable:
        if self.target is None:
            columns = self.dataset.partitions[0].read().frame.iter_columns()
            few = [column.name for column in columns if 2 <= column.n_unique() <= _FEW_VALUES]
            hint = f" These have few values: {', '.join(map(repr, few[-8:]))}." if few else ""
            raise DataError(f"Name the column of class labels with --target.{hint}")
        return replace(self, classes=count_classes(self.dataset, self.target, runner))

    def with_rows(self, sizes: Indices | None, seed: int, runner: Runner) -> InputTable:
        """Load `sizes` rows of each class (the last is for unlabelled rows), or else all."""
        sizes = strata(self.dataset, self.classes).sum(axis=0) if sizes is None else sizes
        table, codes = draw_sample(self.dataset, self.classes, sizes, seed, runner)
        return replace(
            self, table=table, labels=self.classes.names(codes) if self.classes else None
        )

    def without_unlabelled(self) -> InputTable:
        assert self.classes is not None
        if not (count := int(self.classes.missing.sum())):
            return self
        if count == self.n_rows:
            raise DataError(f"No row has a label in {self.target!r}. Check --target and --missing.")
        note = Notice("unlabelled_rows", f"Left out {counted(count, 'row')} without a label.")
        if count > self.n_rows / 2:
            text = (
                f"{note.text} If the other {self.n_rows - count:,} were selected, as when only "
                "alerts are reviewed, the probabilities and the figures hold only for such rows."
            )
            note = Notice("selected_rows", text, remedy=LABEL_AN_AUDIT)
        dataset = replace(self.dataset, warnings=[*self.dataset.warnings, note])
        return replace(self, dataset=dataset, n_skipped=count)

    def complete_classes(self, otherwise: str = "remove them") -> ClassCounts:
        assert self.classes is not None
        if not self.n_skipped:
            self.classes.require_complete(self.dataset, otherwise)
        return self.classes

    def complete_labels(self) -> pl.Series:
        """Return the target as text, or refuse it if a row has no label."""
        assert self.labels is not None
        self.complete_classes()
        return self.labels

    def positive(self) -> str | None:
        if self.classes is None or self.wanted_positive is None:
            return None
        return self.classes.find(self.wanted_positive)

    def positive_if_selected(self) -> str | None:
        """Return the class to find, if the rows in memory were so selected that it is not rare."""
        labels, few = read_labels(self.labels), self.n_skipped > self.n_rows
        code = selected_positive(as_table(self.frame), labels, None, mostly_unlabelled=few)
        return None if code is None else labels.label(code)


def open_input(
    source: TableOptions, reading: ReadOptions, runner: Runner, *, cut: bool
) -> InputTable:
    """Open the table and resolve the columns that the options name, without loading its rows."""
    if (source.file is None) == (source.example is None):
        raise DataError("Give either a FILE and --target COL, or --example fraud or digits.")
    named = source.target[0] if source.target else None
    if (n_targets := len(set(source.target or ()))) > 1:
        raise DataError(
            f"--target is given {n_targets} times, but this takes one column. To resample "
            "many labels, use `steelyard resample` with a method such as mlsmote."
        )
    if source.file is None:
        dataset = _example(str(source.example))
        if source == replace(source, example="fraud", group=None, drop=None):
            source = replace(source, group="customer")  # Or each would be on both sides of a fold.
    else:
        dataset = open_dataset(source.file, reading, runner, cut=cut, target=named)
    table, title = dataset.described(), "Standard input" if source.file == "-" else dataset.path
    target, group, time = (
        None if name is None else table.column(name)
        for name in (named or table.declared_target, source.group, source.time)
    )
    dropped = named_columns(source.drop, table.frame.columns)
    if target is not None and target in (group, time, *dropped):
        raise DataError(
            f"{target!r} is the target, so it cannot also be --group, --time or --drop."
        )
    return InputTable(title, dataset, table, target, group, time, dropped, source.positive)


def _example(name: str) -> Dataset:
    if name not in _EXAMPLES:
        raise DataError(
            f"There is no example {name!r}.{did_you_mean(name, _EXAMPLES)} "
            f"The examples are {' and '.join(_EXAMPLES)}."
        )
    from steelyard import datasets  # It brings scikit-learn along.

    maker, note = _EXAMPLES[name]
    frame = getattr(datasets, maker)()
    origin = "generated" if name == "fraud" else "real"
    return Dataset.of_frame(frame, f"Example {name} ({origin} data)", [note], frame.columns[-1])


def cost_columns(goal: Any, data: InputTable) -> list[str]:
    names = list(dict.fromkeys(getattr(goal, "_columns", ())))
    if data.target in names:
        raise DataError(f"{data.target!r} is the target, so it cannot also hold the costs.")
    return names
