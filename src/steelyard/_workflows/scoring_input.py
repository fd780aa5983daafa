"""Reads a newer file for a saved model: its columns by name, each with the type that it had."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import polars as pl

from steelyard._cells.spellings import label_key
from steelyard._decisions.rules import TieSplittingRule
from steelyard._features.encoders import OneHotEncoder
from steelyard._features.schema import Field, missing_columns
from steelyard._io.dataset import Dataset, Partition
from steelyard._io.names import find_column
from steelyard._io.opening import Expected, open_dataset
from steelyard._io.options import ReadOptions
from steelyard._io.table import LoadedTable
from steelyard._models.model import Model
from steelyard._models.streaming import Stream, require_streamable
from steelyard._runner import Runner
from steelyard._workflows.goal import parse_goal
from steelyard._workflows.options import GoalOptions, RunOptions
from steelyard._workflows.running import collecting_warnings
from steelyard.exceptions import DataError

_TYPES = {"number": "numeric", "boolean": "boolean", "date": "dated", "text": "text"}


@dataclass(frozen=True)
class ModelColumns:
    """What the model needs, with any columns of costs, and where a file has each."""

    fields: dict[str, Field]
    found: dict[str, str]

    @classmethod
    def among(cls, columns: list[str], model: Model) -> ModelColumns:
        fields = _fields(model)
        return cls(fields, _matched(list(fields), columns, model))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.found.values()))

    def types(self, columns: list[str], typed: Sequence[str | None] | None) -> dict[str, str]:
        """Other columns stay text, except those in `typed`; with None, all are typed."""
        free = {look_for(name, columns) for name in typed or ()}
        others = [] if typed is None else [name for name in columns if name not in free]
        kinds = {self.found[n]: _TYPES.get(field.kind, "text") for n, field in self.fields.items()}
        return dict.fromkeys(others, "text") | kinds

    def of(self, table: LoadedTable) -> pl.DataFrame:
        """Under the model's names."""
        own = (_column(table, self.found[n], field).alias(n) for n, field in self.fields.items())
        return pl.DataFrame(list(own))


def open_for(
    model: Model,
    file: str,
    reading: ReadOptions,
    runner: Runner,
    *,
    cut: bool,
    typed: Sequence[str | None] | None,
) -> tuple[Dataset, ModelColumns]:
    expected = Expected(
        names=list(_fields(model)),
        types=lambda columns: ModelColumns.among(columns, model).types(columns, typed),
        conventions=model.origin.conventions,
    )
    options = replace(reading, missing=(*reading.missing, *model.origin.missing))
    table = open_dataset(file, options, runner, cut=cut, expected=expected)
    if len(table.partitions) > 1:
        require_streamable(model)
    return table, ModelColumns.among(table.columns, model)


def ties_before(model: Model, table: Dataset, features: ModelColumns, runner: Runner) -> list[int]:
    """A budget flags every nth tied row, so each part must know how many came before it."""
    if not isinstance(model.rule, TieSplittingRule):
        return [0] * len(table.partitions)
    shared = model, features, runner.n_jobs
    return [
        0,
        *accumulate(runner.map(_ties, table.partitions[:-1], *shared, label="Counting ties")),
    ]


def _ties(part: Partition, model: Model, features: ModelColumns, n_jobs: int) -> int:
    stream, table = Stream(model, n_jobs), part.read(features.columns)
    with part.file.naming_errors():
        stream.score(features.of(table))
    return stream.ties


def _fields(model: Model) -> dict[str, Field]:
    wanted = {str(field.name): field for field in model.schema.used}
    if model.schema.fields[0].name is None:
        wanted = {f"column_{j + 1}": field for j, field in enumerate(model.schema.fields)}
    costs = {name: Field(name, "number", None) for name in getattr(model.goal, "_columns", ())}
    return costs | wanted


def look_for(name: str | None, columns: Sequence[str]) -> str | None:
    try:
        return None if name is None else find_column(name, columns)
    except DataError:
        return None


def _matched(wanted: list[str], columns: list[str], model: Model) -> dict[str, str]:
    if model.schema.fields[0].name is None:
        if len(columns) != len(wanted):
            raise DataError(
                f"The model was fitted on {len(wanted)} columns without names, but the table has "
                f"{len(columns)}. Give exactly those columns, in the same order."
            )
        return dict(zip(wanted, columns, strict=True))
    # A column that has one of the model's names exactly stands for no other.
    known = {field.name for field in model.schema.fields} | {model.origin.target}
    spare = [name for name in columns if name not in known]
    found = {name: name if name in columns else look_for(name, spare) for name in wanted}
    if absent := [name for name, match in found.items() if match is None]:
        raise missing_columns(absent, spare)
    return {name: str(match) for name, match in found.items()}


def _column(table: LoadedTable, name: str, field: Field) -> pl.Series:
    """Categories in the model's spelling. NA is one if it was in training, and else is missing."""
    values, written = table.frame[name], table._spelling.written.get(name)
    if not isinstance(field.feature, OneHotEncoder) or written is None or values.dtype != pl.String:
        return values
    levels = [v for v in (*field.feature.levels, *field.feature.implied) if v is not None]
    written = written.str.strip_chars()
    keys = Counter(map(label_key, levels))
    known = {label_key(level): level for level in levels if keys[label_key(level)] == 1}
    spellings = values.drop_nulls().unique()
    values = values.replace({v: known[key] for v in spellings if (key := label_key(v)) in known})
    unknown_na = (values == "NA").fill_null(False) & ("NA" not in levels)
    return written.zip_with(written.is_in(levels).fill_null(False), values.set(unknown_na, None))


def load_model(path: str, goal: GoalOptions, run: RunOptions) -> tuple[Any, list[str]]:
    from steelyard.classifier import load

    aim, classifier = parse_goal(goal), load(path).set_params(n_jobs=run.jobs)
    with collecting_warnings() as remarks:
        classifier = classifier if aim is None else classifier.with_goal(aim)
    return classifier, remarks
