"""Makes an export and checks it against the model. Only then can it be written."""

from __future__ import annotations

import math
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from steelyard._core.arrays import Array
from steelyard._core.words import listed
from steelyard._io.output import atomic_output
from steelyard._model.export import limits
from steelyard._model.export.dialects import DIALECTS, SQLITE, SQLITE_AND_DUCKDB
from steelyard._model.export.inputs import Input, inputs_of
from steelyard._model.export.sql import Select, select
from steelyard._model.export.sql_text import identifier
from steelyard._model.export.trial import Agreement, Answers, Trial
from steelyard._model.model import Model
from steelyard._model.scorecard import formula_of
from steelyard.exceptions import ExportError, InvalidParameterError

DEFAULT_TABLE = "data"


@dataclass(frozen=True)
class Export:
    content: bytes
    inputs: tuple[Input, ...]
    outputs: tuple[str, ...]
    agreement: Agreement
    warnings: list[str]
    dialect: str | None = None  # Of SQL, in which any missing value is passed as NULL.

    def described_inputs(self) -> list[dict[str, Any]]:
        described = [each.to_dict() for each in self.inputs]
        if self.dialect is None:
            return described
        return [
            each if each["missing"] is None else each | {"missing": "NULL"} for each in described
        ]

    def write(self, path: str | Path) -> None:
        with atomic_output(path) as temporary:
            temporary.write_bytes(self.content)


def make_onnx(model: Model, *, batch: bool = False) -> Export:
    """Export a model as ONNX. `batch` says that each run will get a whole batch of rows."""
    limits.require_onnx_can(model, batch=batch)
    # Its official builds would otherwise report each session to Microsoft.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime

        from steelyard._model.export.onnx.model import build
    except ImportError as error:
        raise ExportError(
            f"Exporting to ONNX needs onnx and onnxruntime ({error}). Run "
            'pip install ".[onnx]" in steelyard\'s folder.'
        ) from None
    inputs = inputs_of(model)
    proto, with_features = build(model, inputs)
    limits.require_onnx_size(proto.ByteSize())
    content, outputs = proto.SerializeToString(), tuple(each.name for each in proto.graph.output)
    del proto  # The session takes as much memory again.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # So few rows are not worth a pool of spinning threads.
    session = onnxruntime.InferenceSession(
        content + with_features.SerializeToString(), options, ["CPUExecutionProvider"]
    )

    def run(values: dict[str, Array]) -> Answers:
        probability, decisions, *of_each_class, features = session.run(None, values)
        probabilities = of_each_class[0] if of_each_class else probability[:, None]
        return Answers(probabilities, decisions, features)

    return Export(content, inputs, outputs, Trial.of(model).judge(run), _warnings(inputs))


def make_sql(model: Model, table: str, dialect_name: str | None = None) -> Export:
    """Export a scorecard as SQL, by default as one statement for both SQLite and DuckDB."""
    if dialect_name not in (None, *DIALECTS):
        raise InvalidParameterError(
            f"The dialect must be one of {', '.join(DIALECTS)}, but is {dialect_name!r}."
        )
    dialect = SQLITE_AND_DUCKDB if dialect_name is None else DIALECTS[dialect_name]
    limits.require_sql_can(model, table)
    card = formula_of(model)
    read = {term.input for term in card.terms}
    used = [each for each in inputs_of(model) if each.position in read or each.costs is not None]
    inputs = tuple(replace(each, name=each.column) for each in used)
    query = select(model, card, table, dialect)
    limits.require_sql_names(inputs, query.added, dialect)
    # SQLite is the one database at hand, so another dialect is checked in SQLite's wording.
    tried = select(model, card, DEFAULT_TABLE, dialect if dialect_name is None else SQLITE)
    agreement = _try_on_sqlite(tried, used, Trial.of(model))
    warnings = _warnings(inputs)
    return Export(query.text.encode(), inputs, query.outputs, agreement, warnings, dialect.title)


def _try_on_sqlite(query: Select, used: list[Input], trial: Trial) -> Agreement:
    # Not every Python's SQLite was built with these.
    functions: dict[str, Callable[[float], float]] = {"floor": math.floor, "ln": math.log}
    functions["exp"] = lambda x: math.exp(min(x, 700))
    # A table needs a column, even if the scorecard reads none.
    names = {each.name: each.column for each in used} or {next(iter(trial.values)): "row"}
    insert = f"INSERT INTO {DEFAULT_TABLE} VALUES ({', '.join('?' * len(names))})"
    answer = f"SELECT {', '.join(map(identifier, query.outputs))} FROM ({query.text})"

    def run(values: dict[str, Array]) -> Answers:
        database.execute(f"DELETE FROM {DEFAULT_TABLE}")
        database.executemany(insert, zip(*(values[name].tolist() for name in names), strict=True))
        probability, decisions, *of_each_class = zip(*database.execute(answer), strict=True)
        return Answers(np.array(of_each_class or [probability], float).T, np.array(decisions))

    try:
        with closing(sqlite3.connect(":memory:")) as database:
            for function, compute in functions.items():
                database.create_function(function, 1, compute, deterministic=True)
            columns = ", ".join(map(identifier, names.values()))
            database.execute(f"CREATE TABLE {DEFAULT_TABLE} ({columns})")
            return trial.judge(run)
    except sqlite3.Error as error:
        raise ExportError(
            f"The model cannot be exported as SQL, since SQLite refuses it: {error}. Export it as "
            "ONNX."
        ) from None


def _warnings(inputs: tuple[Input, ...]) -> list[str]:
    """Name the inputs that only Python computes. An export fails if it is run without them."""
    if not (computed := [each.name for each in inputs if each.source in ("history", "text")]):
        return []
    return [
        f"The export cannot compute {listed(computed, 3)}, so it takes them as inputs. In "
        "Python, model.export_inputs(X) gives them."
    ]
