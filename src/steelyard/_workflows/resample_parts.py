"""Resample a table that is read from files, and write the result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from steelyard._core.arrays import Array, Indices
from steelyard._core.plan import Plan
from steelyard._io.cells import Cells
from steelyard._io.part_labels import LabelCodes, TableLabels
from steelyard._io.parts import Part, PartedTable, stack_tables
from steelyard._io.pieces import TextPiece, detached
from steelyard._io.table import LoadedTable
from steelyard._io.write_parts import Rows, write_parts
from steelyard._partitioned.choices import Choice
from steelyard._partitioned.oversampling import PendingBatch, RowGenerator
from steelyard._partitioned.protocol import PartitionedPlan
from steelyard._partitioned.source import Source
from steelyard._runner import Runner
from steelyard._tables import Table, as_table


@dataclass(frozen=True)
class Roles:
    features: list[str]
    written: list[str]  # The features, the target, and the columns that follow their rows.
    labels: LabelCodes
    merged: Indices  # For each class in the files, the class that the sampler sees.


@dataclass(frozen=True)
class _Held:
    table: LoadedTable
    classes: Indices  # As in the files.
    feature_names: list[str]

    @property
    def features(self) -> pl.DataFrame:
        return _columns(self.table.frame, self.feature_names)

    @cached_property
    def as_table(self) -> Table:
        """Kept, so that a worker converts the columns once for all its batches."""
        return as_table(self.features)


def _columns(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame([frame.get_column(name) for name in names])


def _stack(parts: list[_Held]) -> _Held:
    table = stack_tables([part.table for part in parts])
    return _Held(table, np.concatenate([part.classes for part in parts]), parts[0].feature_names)


@dataclass(frozen=True)
class _Handle:
    part: Part
    roles: Roles

    def open(self) -> _Chunk:
        return _Chunk(self.part, self.roles)


class _Chunk:
    """Parquet is read by the columns and rows that are asked for. Text is parsed once."""

    def __init__(self, part: Part, roles: Roles) -> None:
        self._part, self._roles, self.start = part, roles, part.start
        self._parsed = part.cells(roles.written) if isinstance(part.piece, TextPiece) else None
        self._classes: Indices | None = None
        self._codes: Indices | None = None

    def _cells(self, names: list[str], rows: Array | None = None) -> Cells:
        if (parsed := self._parsed) is None:
            return self._part.cells(names, rows)
        frame, lines = _columns(parsed.frame, names), parsed.lines
        if rows is not None and lines is not None:
            frame, lines = detached(frame, rows), lines[rows]
        return Cells(frame, lines, parsed.unit, delimiter=parsed.delimiter)

    @property
    def classes(self) -> Indices:
        if self._classes is None:
            self._classes = self._roles.labels.of_cells(self._cells([self._roles.labels.column]))
        return self._classes

    @property
    def codes(self) -> Indices:
        if self._codes is None:
            self._codes = self._roles.merged.take(self.classes)
        return self._codes

    def features(self) -> pl.DataFrame:
        return self._part.typed(self._cells(self._roles.features)).frame

    def take(self, rows: Indices) -> _Held:
        every = len(rows) == self._part.n_rows and bool(np.diff(rows).all())
        table = self._part.typed(self._cells(self._roles.written, None if every else rows))
        return _Held(table, self.classes[rows], self._roles.features)


def file_source(
    table: PartedTable, labels: TableLabels, roles: Roles, classes: Array, run: Runner
) -> Source:
    """`classes` are the labels that the sampler sees, by the codes in `roles.merged`."""
    counts = np.zeros((len(table.parts), len(classes)), np.int64)
    np.add.at(counts.T, roles.merged, labels.counts.T)
    stored = sum(file.size for file in table.files) // table.n_rows
    return Source(
        run,
        [_Handle(part, roles) for part in table.parts],
        classes,
        counts,
        width=len(roles.features),
        row_bytes=max(8 * len(roles.written), stored),
        stack=_stack,
        tell_cost=lambda message, _: run.say(message),
    )


@dataclass(frozen=True)
class Written:
    counts: Indices  # By class, as in the files.
    synthetic: int
    dropped: int


def write_outcome(
    path: str | Path, table: PartedTable, source: Source, outcome: PartitionedPlan
) -> Written:
    jobs: list[Any] = list(zip(source.handles, outcome.choices, strict=True))
    sizes = list(map(Choice.size, outcome.choices, source.counts))
    jobs = [job for job, size in zip(jobs, sizes, strict=True) if size] or jobs[:1]
    held, generator = None, None
    if (new_rows := outcome.new_rows) is not None:
        held, generator = new_rows.gathered.held, new_rows.generator
        jobs += new_rows.batches
    n_classes = len(source.handles[0].roles.merged)
    written = write_parts(path, table, source.run, _make_rows, jobs, held, generator, n_classes)
    counts, made, kept = (sum(column) for column in zip(*written, strict=True))
    return Written(np.asarray(counts), made, source.n_rows - kept)


def _make_rows(
    job: tuple[_Handle, Choice] | Plan | PendingBatch,
    held: _Held,
    generator: RowGenerator,
    n_classes: int,
) -> Rows[tuple[Any, int, int]]:
    """The summary is the rows by class, those that were made, and the input rows that remain."""
    if isinstance(job, tuple):
        chunk = job[0].open()
        kept = chunk.take(rows := job[1].rows(chunk.codes))
        remaining = np.count_nonzero(np.diff(rows, prepend=-1))
        summary = np.bincount(kept.classes, minlength=n_classes), 0, int(remaining)
        return Rows(kept.table.frame, kept.table, summary)
    plan = generator.plan(job)
    like, made = held.table._take(plan.source), int(plan.synthetic.sum())
    frame = like.frame.with_columns(held.as_table.apply(plan).get_columns() if made else [])
    return Rows(frame, like, (np.bincount(held.classes[plan.source], minlength=n_classes), made, 0))
