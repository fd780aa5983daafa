"""Reads the events of a file, a partition at a time and only the columns that a history needs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from steelyard._app.workflows.model_columns import ModelColumns, open_with
from steelyard._core.arrays import Array, Indices
from steelyard._core.runner import Runner
from steelyard._evaluation.validation.row_values import match_classes
from steelyard._features.events import Events
from steelyard._features.schema import Schema, look_for
from steelyard._io.class_counts import LabelCodes, count_classes
from steelyard._io.dataset import Dataset, Partition
from steelyard._io.options import ReadOptions
from steelyard.exceptions import DataError


def events_of(
    table: Dataset, schema: Schema, classes: Array | None, target: str | None, runner: Runner
) -> Events:
    """Read a table's events for the history features, with labels if it has the column `target`."""
    assert schema.history is not None
    columns = ModelColumns.among(table.columns, schema, schema.history.columns, target=target)
    coder, codes = None, np.array([-1])
    if classes is not None and (name := look_for(target, table.columns)):
        counted = count_classes(table, name, runner)
        coder, codes = counted.codes, match_classes(counted.sizes(), classes)[0]
    parts = runner.map(
        _events_of_part, table.partitions, columns, coder, codes, label="Reading the history"
    )
    return Events.stack(list(parts))


def _events_of_part(
    part: Partition, columns: ModelColumns, coder: LabelCodes | None, codes: Indices
) -> Events:
    cells = part.raw([*columns.in_file, *([coder.column] if coder else [])])
    with part.file.naming_errors():
        X = columns.of(part.parse(cells))
        labels = None if coder is None else codes[coder.of(cells)]
        return columns.schema.events(X, labels, columns.formats(part))


def open_history(
    file: str,
    schema: Schema,
    target: str | None,
    reading: ReadOptions,
    conventions: Sequence[str],
    runner: Runner,
) -> Dataset:
    assert schema.history is not None
    return open_with(
        file,
        schema,
        schema.history.columns,
        ReadOptions(**vars(reading)),  # Not `EveryRow`: no row of a history is written out.
        conventions,
        runner,
        typed=[target],
        target=target,
    )


def read_history_file(
    file: str | None,
    schema: Schema,
    classes: Array | None,
    target: str | None,
    reading: ReadOptions,
    conventions: Sequence[str],
    runner: Runner,
) -> Events | None:
    if file is None:
        return None
    if schema.history is None:
        raise DataError("This model follows no entities, so it takes no --history.")
    try:
        table = open_history(file, schema, target, reading, conventions, runner)
        return events_of(table, schema, classes, target or table.declared_target, runner)
    except DataError as error:
        raise error.within("In the history") from None
