"""The checked inputs of a fit or a study."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._core.labels import Labels
from steelyard._core.tables import Table, as_table, length_of, take_rows
from steelyard._evaluation.stats.confusion import ratio
from steelyard._evaluation.validation.row_values import (
    read_groups,
    read_time,
    read_weights,
    require_length,
)
from steelyard._evaluation.validation.target import ClassTarget
from steelyard.exceptions import DataError

if TYPE_CHECKING:
    from steelyard._features.banding import Banding
    from steelyard._features.fields import Field


@dataclass(frozen=True)
class Problem:
    X: Any  # A `Table`, or whatever a user's estimator takes.
    target: ClassTarget
    weights: Floats | None = None
    groups: Indices | None = None
    time: Floats | None = None
    kept: Mask | None = None  # Which of the caller's rows remain, if some had a weight of 0.
    inclusion: Floats | None = None  # Each class's sampling rate, if the rows are a sample.
    records: Indices | None = None  # The same for all copies of a record, if there are any.
    units: Indices | None = None  # The same for rows that no split may part: groups, and copies.
    label_delay: float = 0.0  # In the unit of `time`.
    fields: tuple[Field, ...] = ()  # What each column of `X` is, if a schema has read it.
    dating: tuple[int, ...] = ()  # The columns of `X` that date the rows, and so have no trend.
    # If a unit's known values score better than new ones: the rows whose value is held out whole.
    is_new: Mask | None = None
    bandings: tuple[Banding, ...] = ()  # If the user shapes a scorecard: one for each column.

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        *,
        positive: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        ask: bool = False,
    ) -> Problem:
        """Check the inputs. With `ask`, refuse two classes if neither is clearly the positive."""
        n_rows = length_of(X)
        if isinstance(y, str):
            require_length("y", y, n_rows)
        target = ClassTarget.read(y, positive, ask=ask)
        require_length("y", target.labels.codes, n_rows)
        problem = cls(
            X,
            target,
            read_weights(sample_weight, n_rows),
            read_groups(groups, n_rows),
            read_time(time, n_rows),
        ).with_records(None)
        if np.count_nonzero(totals := problem.totals()) < 2:
            only = target.labels.label(int(totals.argmax()))
            raise DataError(
                f"y has only one class with any weight, {only!r}. Pass rows of two classes or more."
            )
        return problem

    @property
    def table(self) -> Table:
        return as_table(self.X)

    @property
    def labels(self) -> Labels:
        return self.target.labels

    @property
    def positive(self) -> int | None:
        return self.target.positive

    @property
    def n_rows(self) -> int:
        return len(self.target.strata)

    @property
    def judged(self) -> list[int]:
        """The classes whose metrics are reported."""
        return list(range(self.labels.n_classes)) if self.positive is None else [self.positive]

    def take(self, rows: Indices) -> Problem:
        return replace(
            self,
            X=as_table(self.X.take(rows)) if isinstance(self.X, Table) else take_rows(self.X, rows),
            target=self.target.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            time=None if self.time is None else self.time[rows],
            records=None if self.records is None else self.records[rows],
            units=None if self.units is None else self.units[rows],
            is_new=None if self.is_new is None else self.is_new[rows],
        )

    def sides(self) -> list[tuple[Indices, Problem]]:
        """Return the rows that test new values and those that test known ones, or else all rows."""
        if self.is_new is None:
            return [(np.arange(self.n_rows), self)]
        whole = replace(self, is_new=None)
        return [
            (rows, whole.take(rows)) for rows in map(np.flatnonzero, (self.is_new, ~self.is_new))
        ]

    def with_records(self, records: Indices | None) -> Problem:
        if records is None or self.groups is None:
            return replace(self, records=records, units=self.groups if records is None else records)
        from scipy.sparse import coo_matrix, csgraph

        # Groups that share a record become one.
        ends = self.groups, self.groups.max() + 1 + records
        links = coo_matrix((np.ones(len(records)), ends), shape=(int(ends[1].max()) + 1,) * 2)
        joined = csgraph.connected_components(links, directed=False)[1]
        return replace(self, records=records, units=joined[self.groups])

    def drawn_from(self, class_sizes: Mapping[Any, int] | None) -> Problem:
        """Mark the rows as a random sample, class by class, of a table with these sizes.

        A class that is not among them is "the rest".
        """
        if class_sizes is None:
            return self
        named = [class_sizes.get(label, 0) for label in self.labels.classes.tolist()]
        rest = sum(class_sizes.values()) - sum(named)
        return replace(self, inclusion=self.labels.counts / [size or rest for size in named])

    def sample(self, rows: Indices) -> Problem:
        """Keep `rows`, a random sample of each class, and record the sampling rates."""
        drawn = self.take(rows)
        if drawn.n_rows == self.n_rows:
            return drawn
        shares = np.where(self.labels.counts, ratio(drawn.labels.counts, self.labels.counts), 1)
        before = 1 if self.inclusion is None else self.inclusion
        return replace(drawn, inclusion=before * shares)

    def without_weightless_rows(self) -> Problem:
        if self.weights is None or self.weights.all():
            return self
        return replace(self.take(np.flatnonzero(self.weights)), kept=self.weights > 0)

    def weights_of(self, rows: Indices | slice = slice(None)) -> Floats | None:
        """Return the weights for metrics, which count undrawn rows too. Fits use `weights`."""
        own = None if self.weights is None else self.weights[rows]
        if self.inclusion is None:
            return own
        return (1 if own is None else own) / self.inclusion[self.labels.codes[rows]]

    @property
    def class_sizes(self) -> dict[Any, int]:
        """The number of rows of each class in the whole table, before any sampling."""
        counts = self.labels.counts / (1 if self.inclusion is None else self.inclusion)
        return dict(zip(self.labels.classes.tolist(), map(round, counts.tolist()), strict=True))

    def totals(self, rows: Indices | slice = slice(None)) -> Floats:
        """Return the total weight of each class."""
        totals = np.bincount(self.labels.codes[rows], self.weights_of(rows), self.labels.n_classes)
        return totals.astype(np.float64)

    def prior(self, rows: Indices | slice = slice(None)) -> Floats:
        totals = self.totals(rows)
        return totals / totals.sum()


def draw_each(codes: Indices, most: int, rng: np.random.RandomState) -> Indices:
    """Draw up to `most` rows of every class at random, and keep their order."""
    members = (np.flatnonzero(codes == code) for code in range(int(codes.max()) + 1))
    drawn = [rows if len(rows) <= most else rng.permutation(rows)[:most] for rows in members]
    return np.sort(np.concatenate(drawn))
