"""A loaded table as the arguments of `fit` and `compare`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from steelyard._app.workflows.history_input import events_of, read_history_file
from steelyard._app.workflows.loading import InputTable
from steelyard._app.workflows.options import FeatureOptions, RunOptions
from steelyard._app.workflows.reporting import named_columns
from steelyard._app.workflows.running import runner_for
from steelyard._core.arrays import Array
from steelyard._core.progress import Progress
from steelyard._features.events import Events
from steelyard._features.preparing import Training
from steelyard._features.roles import checked_role
from steelyard._features.schema import Schema
from steelyard._features.schema_learning import ColumnOptions
from steelyard._io.options import ReadOptions
from steelyard.exceptions import InvalidParameterError


def roles_of(entries: Sequence[str] | None, data: InputTable) -> dict[str, str]:
    roles: dict[str, str] = {}
    for entry in entries or ():
        column, equals, role = entry.rpartition("=")
        if not equals:
            raise InvalidParameterError(
                f"--role takes COL=ROLE, such as --role zip=category, but got {entry!r}."
            )
        name = data.table.column(column)
        if name in (data.target, data.group, *data.dropped):
            raise InvalidParameterError(
                f"{name!r} is the target, the group or dropped, so it takes no --role."
            )
        roles[name] = checked_role(role, name)
    return roles


def score_column(given: str | None, data: InputTable) -> str | None:
    if given is None:
        return None
    if (name := data.table.column(given)) in (data.target, data.group, data.time, *data.dropped):
        raise InvalidParameterError(
            f"{name!r} is the target, the group, the time or dropped, so it cannot be the --score."
        )
    return name


@dataclass
class _Past:
    """Lazily reads the --history file, and the table's own events if only a sample is loaded."""

    data: InputTable
    file: str | None
    reading: ReadOptions
    run: RunOptions
    progress: Progress
    events: Events | None = None

    def __call__(self, schema: Schema, classes: Array | None) -> Events | None:
        data = self.data
        if self.events is None:
            with runner_for(self.run, self.progress) as runner:
                found = read_history_file(
                    self.file, schema, classes, data.target, self.reading, data.conventions, runner
                )
                if data.frame.height < data.dataset.n_rows:
                    own = events_of(data.dataset, schema, classes, data.target, runner)
                    found = own if found is None else own.joined_with(found)
            self.events = found
        return self.events


def training_of(
    data: InputTable,
    options: FeatureOptions,
    reading: ReadOptions,
    run: RunOptions,
    progress: Progress,
    *,
    weight: str | None = None,
    costs: Sequence[str] = (),
) -> tuple[Training, ColumnOptions]:
    """Build `fit`'s arguments. Dropped columns stay if they hold costs, entities or the time."""
    entities = named_columns(options.entity, data.frame.columns)
    if data.target in entities:
        raise InvalidParameterError(
            f"{data.target!r} is the target, so it cannot also be an --entity."
        )
    roles = roles_of(options.role, data)
    barred = {data.group, weight, *data.dropped}
    wanted = {data.time, *entities, *costs}
    kept = [n for n in data.frame.columns if n != data.target and (n not in barred or n in wanted)]
    left_out = [
        name
        for name in data.dropped
        if name not in (*kept, data.group, weight) and not data.frame[name].dtype.is_nested()
    ]
    if options.no_time and data.time is not None:
        raise InvalidParameterError("Give --time or --no-time, not both.")
    if not entities:
        data.features(weight)  # It says if none is left.
    past = _Past(data, options.history, reading, run, progress)
    training = Training(
        data.frame[kept],
        data.complete_labels(),
        sample_weight=data.column(weight),
        groups=data.column(data.group),
        time=False if options.no_time else data.time,
        history=past if entities or options.history else None,
        class_sizes=data.class_sizes,
        formats=data.dataset.schema.formats,
        missing=tuple(reading.missing),
        left_out=data.frame[left_out] if left_out else None,
    )
    drop = [name for name in kept if name in barred]
    columns = ColumnOptions(roles or None, drop, entities or None, options.label_delay)
    return training, replace(columns, formats=training.formats, missing=training.missing)


def with_typed_labels(training: Training, data: InputTable) -> Training:
    """Labels as the integers or truth values that they are, beside the file's spelling of each."""
    assert data.classes is not None
    values = data.classes.distinct.frame[data.classes.codes.column]
    whole = values.dtype.is_float() and (values % 1 == 0).all()
    if not (whole or values.dtype.is_integer() or values.dtype == pl.Boolean):
        return training
    pairs = zip(data.classes.codes.codes, values, strict=True)
    typed: dict[str, Any] = {
        data.classes.classes[code]: value for code, value in pairs if code >= 0
    }
    sizes = training.class_sizes
    return replace(
        training,
        y=training.y.replace_strict(typed),
        class_sizes=None if sizes is None else {typed[name]: size for name, size in sizes.items()},
        class_names={value: name for name, value in typed.items()},
    )
