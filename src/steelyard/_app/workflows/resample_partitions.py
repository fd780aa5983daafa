"""`resample` on a table that is too large to hold."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from steelyard._app.workflows.loading import InputTable
from steelyard._core.arrays import Indices
from steelyard._core.choices import Choice
from steelyard._core.labels import Labels
from steelyard._core.plan import Plan
from steelyard._core.runner import Runner
from steelyard._core.tables import Table, as_table
from steelyard._io.class_counts import LabelCodes
from steelyard._io.dataset import Partition
from steelyard._io.formats.parquet import ParquetSlice
from steelyard._io.raw_table import RawTable
from steelyard._io.table import LoadedTable, stack_tables
from steelyard._io.write_partitions import OutputRows, write_partitions
from steelyard._sampling.partitioned.oversampling import PendingBatch, RowGenerator
from steelyard._sampling.partitioned.protocol import resample_source
from steelyard._sampling.partitioned.source import Source


@dataclass(frozen=True)
class _Roles:
    features: list[str]
    written: list[str]  # The features, the target, and the columns that follow their rows.
    labels: LabelCodes
    merged: Indices  # For each class in the files, the class that the sampler sees.


@dataclass(frozen=True)
class _HeldRows:
    table: LoadedTable
    classes: Indices  # As in the files.
    feature_names: list[str]

    @property
    def features(self) -> pl.DataFrame:
        return pl.DataFrame([self.table.frame[name] for name in self.feature_names])

    @cached_property
    def as_table(self) -> Table:
        """The rows as a `Table`, cached so that a worker converts them once for all its batches."""
        return as_table(self.features)

    def take(self, rows: Indices) -> _HeldRows:
        return _HeldRows(self.table._take(rows), self.classes[rows], self.feature_names)


def _stack(parts: list[_HeldRows]) -> _HeldRows:
    table = stack_tables([part.table for part in parts])
    return _HeldRows(
        table, np.concatenate([part.classes for part in parts]), parts[0].feature_names
    )


@dataclass(frozen=True)
class _Handle:
    part: Partition
    roles: _Roles

    def open(self) -> _Chunk:
        return _Chunk(self.part, self.roles)


class _Chunk:
    """One partition of the input. Parquet is read column by column, and text is parsed once."""

    def __init__(self, part: Partition, roles: _Roles) -> None:
        self._part, self._roles, self.start = part, roles, part.start
        self._parsed: RawTable | None = None
        if not isinstance(part.source, ParquetSlice):
            self.read_whole()

    def read_whole(self) -> None:
        if self._parsed is None:
            self._parsed = self._part.raw(self._roles.written)

    def _raw(self, names: list[str]) -> RawTable:
        return self._part.raw(names) if self._parsed is None else self._parsed.select(names)

    @cached_property
    def classes(self) -> Indices:
        return self._roles.labels.of(self._raw([self._roles.labels.column]))

    @cached_property
    def codes(self) -> Indices:
        return self._roles.merged.take(self.classes)

    def features(self) -> pl.DataFrame:
        return self._part.parse(self._raw(self._roles.features)).frame

    def take(self, rows: Indices) -> _HeldRows:
        every = len(rows) == self._part.n_rows and bool(np.diff(rows).all())
        table = self._part.parse(self._raw(self._roles.written), None if every else rows)
        return _HeldRows(table, self.classes[rows], self._roles.features)


def resample_partitions(
    data: InputTable, sampler: Any, task: Labels, output: str, weight: str | None, run: Runner
) -> tuple[Indices, int, int]:
    """Resample a table in partitions. `task` maps its classes to those that the sampler sees.

    `weight` names the column for the sampler's weights, if it gives any.
    Returns the rows written by class, how many of them are synthetic, and how many were dropped.
    """
    table, labels, classes = data.dataset, data.complete_classes(), task.classes
    kept = [name for name in table.columns if name not in data.dropped]
    roles = _Roles(data.features(data.time).columns, kept, labels.codes, task.codes)
    counts = np.zeros((len(table.partitions), len(classes)), np.int64)
    np.add.at(counts.T, roles.merged, labels.counts.T)
    stored = sum(file.size for file in table.files) // table.n_rows
    source = Source(
        run,
        [_Handle(part, roles) for part in table.partitions],
        classes,
        counts,
        width=len(roles.features),
        row_bytes=max(8 * len(roles.written), stored),
        stack=_stack,
        tell_cost=lambda message, _: run.say(message),
        writes_held_rows=True,
    )
    outcome = resample_source(sampler, source)
    sizes = list(map(Choice.size, outcome.choices, source.counts))
    added: list[list[pl.Series]] = [[] for _ in sizes]
    if outcome.weights is not None:
        added = [
            [pl.Series(weight, own)] for own in np.split(outcome.weights, np.cumsum(sizes)[:-1])
        ]
    unread = enumerate(zip(source.handles, outcome.choices, strict=True))
    jobs: list[Any] = [(outcome.held.get(part, choice), added[part]) for part, choice in unread]
    jobs = [job for job, size in zip(jobs, sizes, strict=True) if size] or jobs[:1]
    held, generator = None, None
    if (new_rows := outcome.new_rows) is not None:
        held, generator = new_rows.gathered.held, new_rows.generator
        jobs += new_rows.batches
    n_classes = len(labels.classes)
    written = write_partitions(output, table, run, _make_rows, jobs, held, generator, n_classes)
    after, made, remaining = (sum(column) for column in zip(*written, strict=True))
    return np.asarray(after), made, source.n_rows - remaining


def _kept_rows(chosen: _HeldRows | tuple[_Handle, Choice]) -> tuple[_HeldRows, int]:
    """Return a partition's rows for the output, and how many of them are distinct."""
    if isinstance(chosen, _HeldRows):
        return chosen, len(chosen.classes)
    chunk = chosen[0].open()
    rows = chosen[1].rows(chunk.codes)
    return chunk.take(rows), int(np.count_nonzero(np.diff(rows, prepend=-1)))


def _make_rows(
    job: tuple[_HeldRows | tuple[_Handle, Choice], list[pl.Series]] | Plan | PendingBatch,
    held: _HeldRows,
    generator: RowGenerator,
    n_classes: int,
) -> OutputRows[tuple[Any, int, int]]:
    """Make a job's output rows. Count them by class, then the synthetic, then the kept input."""
    if isinstance(job, tuple):
        kept, remaining = _kept_rows(job[0])
        summary = np.bincount(kept.classes, minlength=n_classes), 0, remaining
        return OutputRows(kept.table.frame.with_columns(job[1]), kept.table, summary)
    plan = generator.plan(job)
    like, made = held.table._take(plan.source), int(plan.synthetic.sum())
    frame = like.frame.with_columns(held.as_table.apply(plan).get_columns() if made else [])
    return OutputRows(
        frame, like, (np.bincount(held.classes[plan.source], minlength=n_classes), made, 0)
    )
