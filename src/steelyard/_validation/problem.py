"""The checked inputs of a study."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._core.labels import Labels
from steelyard._features.raw import (
    positive_code,
    read_features,
    read_groups,
    read_time,
    read_weights,
    require_length,
)
from steelyard._tables import Table, Target, as_table
from steelyard.exceptions import DataError

_MANY_CLASSES = 20


@dataclass(frozen=True)
class Problem:
    table: Table
    labels: Labels
    positive: int | None  # None with many classes, which are then judged one against the rest.
    positive_label: Any
    weights: Floats | None
    groups: Indices | None
    time: Indices | None
    kept: Mask | None = None  # Of the caller's rows, if some were left out for a weight of 0.
    inclusion: Floats | None = None  # By class, if these rows were drawn from a larger table.

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        *,
        positive: Any,
        sample_weight: Any,
        groups: Any,
        time: Any,
        class_sizes: Mapping[Any, int] | None = None,
    ) -> Problem:
        """`class_sizes` are those of the table that `X` is a random sample of, class by class."""
        table = read_features(X)
        n_rows = table.n_rows
        require_length("y", y, n_rows)
        labels = Target(y).labels
        labels.require_several()
        code = positive_code(labels, positive)
        label = None if code is None else labels.label(code)
        if code is None:
            refuse_quantity(labels)
        elif labels.n_classes > 2:
            labels, code = against_the_rest(labels, code)
        per_row = (
            read_weights(sample_weight, n_rows),
            read_groups(groups, n_rows),
            read_time(time, n_rows),
        )
        problem = cls(table, labels, code, label, *per_row)
        if class_sizes is not None:
            problem = replace(problem, inclusion=inclusion_rates(labels, class_sizes))
        if problem.weights is not None and not problem.weights.all():
            return replace(problem.take(np.flatnonzero(problem.weights)), kept=problem.weights > 0)
        return problem

    def take(self, rows: Indices) -> Problem:
        return replace(
            self,
            table=as_table(self.table.take(rows)),
            labels=self.labels.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            time=None if self.time is None else self.time[rows],
        )

    def weights_of(self, rows: Indices) -> Floats | None:
        """In any measure: a row also stands for those that were not drawn. Fits use `weights`."""
        own = None if self.weights is None else self.weights[rows]
        if self.inclusion is None:
            return own
        return (1 if own is None else own) / self.inclusion[self.labels.codes[rows]]

    @property
    def class_sizes(self) -> dict[Any, int]:
        """In the whole table."""
        counts = self.labels.counts / (1 if self.inclusion is None else self.inclusion)
        return dict(zip(self.labels.classes.tolist(), map(round, counts.tolist()), strict=True))

    def prior(self, rows: Indices) -> Floats:
        totals = np.bincount(self.labels.codes[rows], self.weights_of(rows), self.labels.n_classes)
        return totals / totals.sum()

    @property
    def judged(self) -> list[int]:
        """The classes whose metrics are reported."""
        return list(range(self.labels.n_classes)) if self.positive is None else [self.positive]


def inclusion_rates(labels: Labels, class_sizes: Mapping[Any, int]) -> Floats:
    """A class that `class_sizes` does not name is "the rest"."""
    named = [class_sizes.get(label, 0) for label in labels.classes.tolist()]
    return labels.counts / [size or sum(class_sizes.values()) - sum(named) for size in named]


def against_the_rest(labels: Labels, code: int) -> tuple[Labels, int]:
    name = labels.label(code)
    binary = Labels.encode(np.where(labels.codes == code, str(name), f"not {name}"))
    return binary, binary.classes.tolist().index(str(name))


def refuse_quantity(labels: Labels) -> None:
    """Whole numbers and ids pass for labels, until one sees how many occur only once or twice."""
    if labels.n_classes > _MANY_CLASSES and (labels.counts <= 2).mean() > 0.05:
        raise DataError(
            f"The target has {labels.n_classes:,} distinct values in {len(labels):,} rows, so it "
            "looks continuous or like an id, not like classes. Choose a column of class labels, "
            "or cut this one into classes first."
        )
