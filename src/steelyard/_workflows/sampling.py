"""Reads a table in parts for a command that needs rows in memory: all, or a sample of them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from steelyard._core.arrays import Indices
from steelyard._io import listing as _listing
from steelyard._io.cells import Cells
from steelyard._io.open_parts import open_parts
from steelyard._io.options import ReadOptions
from steelyard._io.part_labels import TableLabels, count_labels
from steelyard._io.parts import PartedTable
from steelyard._io.sample import Allowance, bytes_per_row, draw_sample, require_room
from steelyard._partitioned.choices import systematic_quotas
from steelyard._progress import Progress
from steelyard._runner import Runner
from steelyard._workflows.loading import InputTable, Whole, load, with_roles
from steelyard._workflows.options import (
    RunOptions,
    TableOptions,
)
from steelyard._workflows.running import runner_for, streams
from steelyard.exceptions import InvalidParameterError
from steelyard.io import LoadedTable

FOR_INSPECT = Allowance(200_000, 200_000)
FOR_COMPARE = Allowance(100_000, 500_000)
FOR_FIT = Allowance(500_000, 2_000_000)


def load_labelled(
    source: TableOptions,
    reading: ReadOptions,
    run: RunOptions,
    progress: Progress,
    allowance: Allowance,
    sample: int | None,
    *,
    against_the_rest: bool = False,
) -> InputTable:
    """`sample` is the user's own number of rows. `against_the_rest` gives the others one rate."""
    if source.example is not None or not (streams(source.file, reading, run) or sample):
        if sample:
            raise InvalidParameterError("--sample needs a FILE. An example is small already.")
        return load(source, reading)
    with runner_for(run, progress) as runner:
        table, data = open_dataset(source, reading, runner)
        if sample is None and is_small(table):
            return with_all_rows(data, table, runner)
        labels = count_classes(table, data, runner)
        labels.require_complete(table)
        row_bytes = bytes_per_row(table)
        allowance = allowance.for_rows_of(row_bytes) if not sample else Allowance(sample, sample)
        positive = _positive(data, labels)
        sizes, remarks = _sizes(labels, positive, allowance, against_the_rest)
        require_room(int(sizes.sum()), row_bytes)
        data = with_sample(data, table, labels, np.append(sizes, 0), run.seed, runner)
    told = replace(data.table, warnings=[*data.table.warnings, *remarks])
    return replace(data, table=told, wanted_positive=positive)


def open_dataset(
    source: TableOptions, reading: ReadOptions, runner: Runner
) -> tuple[PartedTable, InputTable]:
    """The parts, and the roles of their columns, as yet without a row."""
    table = open_parts(str(source.file), reading, runner, target=source.target)
    return table, with_roles(str(source.file), table.empty(), source)


def count_classes(table: PartedTable, data: InputTable, runner: Runner) -> TableLabels:
    if data.target is None:  # The refusal suggests columns, for which it needs some rows.
        data = replace(data, table=table.parts[0].read())
    return count_labels(table, data.require_target(), runner)


def is_small(table: PartedTable) -> bool:
    """Whether the same rows in one file would be read whole."""
    n_cells = table.n_rows * len(table.columns)
    return (
        n_cells <= _listing.LARGE_CELLS
        and table.n_rows * bytes_per_row(table) <= 2 * _listing.LARGE_BYTES
    )


def with_all_rows(data: InputTable, table: PartedTable, runner: Runner) -> InputTable:
    rows = draw_sample(table, None, np.array([table.n_rows]), 0, runner)
    return replace(data, table=replace(rows, notes=table.notes, warnings=table.warnings))


def with_sample(
    data: InputTable,
    table: PartedTable,
    labels: TableLabels | None,
    sizes: Indices,
    seed: int,
    runner: Runner,
) -> InputTable:
    """`sizes` rows of each class, and last of the rows that have none."""
    rows = draw_sample(table, labels, sizes, seed, runner)
    notes, warnings = list(table.notes), list(table.warnings)
    if labels is not None:
        rows = _in_common_spelling(rows, labels)
        warnings += labels.warnings
    whole = Whole(table.n_rows, labels.sizes() if labels else {})
    return replace(data, table=replace(rows, notes=notes, warnings=warnings), whole=whole)


def _in_common_spelling(rows: LoadedTable, labels: TableLabels) -> LoadedTable:
    """A sample's commonest spelling of a class may not be the table's."""
    name, written = labels.codes.column, dict(rows._origin.written)
    cells = written.pop(name, rows.frame[name])
    codes = labels.codes.of_cells(Cells(cells.to_frame()))
    column = pl.Series(name, [*labels.classes, None], pl.String).gather(codes)
    origin = replace(rows._origin, written=written, forced=rows._origin.forced | {name: "text"})
    return replace(rows, frame=rows.frame.with_columns(column), _origin=origin)


def _positive(data: InputTable, labels: TableLabels) -> str | None:
    """Settled on the whole table. Where that leaves it open, the command asks as usual."""
    if data.wanted_positive is not None:
        return labels.find(data.wanted_positive)
    counts = labels.counts.sum(axis=0)
    return labels.classes[counts.argmin()] if len(counts) == 2 and np.ptp(counts) else None


def _sizes(
    labels: TableLabels, positive: str | None, allowance: Allowance, against_the_rest: bool
) -> tuple[Indices, list[str]]:
    counts = labels.counts.sum(axis=0)
    rare = int(counts.argmin())
    if against_the_rest and positive is not None and len(counts) > 2:
        rare = labels.classes.index(positive)
        both = np.array([counts[rare], counts.sum() - counts[rare]])
        own, rest = allowance.sizes(both).tolist()
        others = systematic_quotas(np.delete(counts, rare), rest, np.random.default_rng(0))
        sizes = np.insert(others, rare, own)
    else:
        sizes = allowance.sizes(counts)
    if sizes[rare] == counts[rare]:
        return sizes, []
    remark = (
        f"Class {labels.classes[rare]!r} has {counts[rare]:,} rows, too many to hold, so "
        f"{sizes[rare]:,} of them are drawn too. For more, raise --sample."
    )
    return sizes, [remark]
