"""Opens a newer file for a saved model, with all that scoring it in parts takes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import polars as pl

from steelyard._app.workflows.goal import parse_goal
from steelyard._app.workflows.history_input import events_of, read_history_file
from steelyard._app.workflows.model_columns import ModelColumns, open_with
from steelyard._app.workflows.options import GoalOptions, RunOptions
from steelyard._app.workflows.running import collecting_warnings
from steelyard._core.arrays import Indices
from steelyard._core.runner import Runner
from steelyard._evaluation.decisions.goals import as_goal
from steelyard._evaluation.decisions.rules import TieSplittingRule
from steelyard._features.events import Events
from steelyard._features.schema import Reading
from steelyard._io.dataset import Dataset, Partition
from steelyard._io.options import ReadOptions
from steelyard._io.table import LoadedTable
from steelyard._model.file.archive import read_model
from steelyard._model.model import Model
from steelyard._model.streaming import Stream, require_streamable


@dataclass(frozen=True)
class PartReader:
    """Reads any partition as the model would read it in the whole table."""

    model: Model
    columns: ModelColumns
    past: Events | None = None  # With entities: the history, and the events of all partitions.
    warnings: tuple[str, ...] = ()  # About that history.

    def read(
        self, part: Partition, table: LoadedTable, codes: Indices | None = None
    ) -> tuple[pl.DataFrame, Reading]:
        X, formats = self.columns.of(table), self.columns.formats(part)
        return X, self.model.schema.read(X, self.past, codes, formats, whole=False)


def open_for(
    model: Model,
    file: str,
    history: str | None,
    reading: ReadOptions,
    runner: Runner,
    *,
    cut: bool,
    typed: Sequence[str | None] | None,
    labels: str | None = None,
) -> tuple[Dataset, PartReader]:
    """The file's own labels, in the column `labels`, count as history once they are old enough."""
    schema, origin = model.schema, model.origin
    own: dict[str, Any] = {"costs": getattr(model.goal, "_columns", ()), "target": origin.target}
    table = open_with(
        file,
        schema,
        schema.needed,
        reading,
        origin.conventions,
        runner,
        typed=typed,
        cut=cut,
        **own,
    )
    if len(table.partitions) > 1:
        require_streamable(model)
    reader = PartReader(model, ModelColumns.among(table.columns, schema, schema.needed, **own))
    target = labels or origin.target
    past = read_history_file(
        history, schema, model.labels, target, reading, origin.conventions, runner
    )
    if schema.history is None:
        return table, reader
    events = events_of(table, schema, model.labels, labels, runner)
    known = events if past is None else events.joined_with(past)
    return table, replace(reader, past=known, warnings=schema.history.warnings(events, past))


def ties_before(table: Dataset, reader: PartReader, runner: Runner) -> list[int]:
    """A budget flags every nth tied row, so each part must know how many came before it."""
    if not isinstance(reader.model.rule, TieSplittingRule):
        return [0] * len(table.partitions)
    earlier = table.partitions[:-1]
    return [
        0,
        *accumulate(runner.map(_ties, earlier, reader, runner.n_jobs, label="Counting ties")),
    ]


def _ties(part: Partition, reader: PartReader, n_jobs: int) -> int:
    stream, table = Stream(reader.model, n_jobs), part.read(reader.columns.in_file)
    with part.file.naming_errors():
        X, reading = reader.read(part, table)
        stream.score(X, reading.table)
    return stream.ties


def model_with_goal(path: str, goal: GoalOptions) -> tuple[Model, list[str]]:
    """Also returns the warnings about a new goal. Unlike `load`, it needs no scikit-learn."""
    aim, model = parse_goal(goal), read_model(path)
    if aim is None:
        return model, []
    model = model.with_goal(as_goal(aim), None)
    return model, list(model.summary.goal.notes[1:])  # The first holds for every promise.


def load_model(path: str, goal: GoalOptions, run: RunOptions) -> tuple[Any, list[str]]:
    from steelyard.classifier import load

    aim, classifier = parse_goal(goal), load(path).set_params(n_jobs=run.jobs)
    with collecting_warnings() as remarks:
        classifier = classifier if aim is None else classifier.with_goal(aim)
    return classifier, remarks
