"""Makes an export and checks it against the model. Only then can it be written."""

from __future__ import annotations

import math
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from steelyard._core.arrays import Array
from steelyard._core.words import listed, shown
from steelyard._evaluation.decisions.rules import TieSplittingRule, TopKRule
from steelyard._io.output import atomic_output
from steelyard._model.export.inputs import Input, inputs_of
from steelyard._model.export.sql import select
from steelyard._model.export.sql_text import identifier
from steelyard._model.export.trial import Agreement, Trial
from steelyard._model.model import Model
from steelyard._model.scorecard import scorecard_of
from steelyard.exceptions import ExportError, Remedy

DEFAULT_TABLE = "data"
_MAX_ONNX_BYTES = 2**31 - 1  # Of any Protocol Buffers message.


@dataclass(frozen=True)
class Export:
    content: bytes
    inputs: tuple[Input, ...]
    outputs: tuple[str, ...]
    agreement: Agreement
    warnings: list[str]
    has_null: bool = False  # Whether any missing value can be passed as NULL.

    def described_inputs(self) -> list[dict[str, Any]]:
        described = [each.to_dict() for each in self.inputs]
        if not self.has_null:
            return described
        return [
            each if each["missing"] is None else each | {"missing": "NULL"} for each in described
        ]

    def write(self, path: str | Path) -> None:
        with atomic_output(path) as temporary:
            temporary.write_bytes(self.content)


def make_onnx(model: Model) -> Export:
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
    _require_plain_values(model)
    inputs = inputs_of(model)
    proto = build(model, inputs)
    if proto.ByteSize() > _MAX_ONNX_BYTES:
        raise ExportError(
            "The model cannot be exported: its trees need more than the 2 GB that an ONNX file "
            "holds. Fit a smaller one, such as 'lightgbm'."
        )
    content, outputs = proto.SerializeToString(), tuple(each.name for each in proto.graph.output)
    del proto  # The session takes as much memory again.
    trial, options = Trial.of(model), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # So few rows are not worth a pool of spinning threads.
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    probability, decisions, *of_each_class = session.run(outputs, trial.values)
    probabilities = of_each_class[0] if of_each_class else probability[:, None]
    agreement = trial.judge(model, probabilities, decisions)
    return Export(content, inputs, outputs, agreement, _warnings(model, inputs))


def make_sql(model: Model, table: str) -> Export:
    if (card := scorecard_of(model)) is None:
        raise ExportError(
            "Only a scorecard can be exported as SQL, and this model is made of "
            f"{listed(c.name for c in model.summary.candidates if c.weight)}.",
            code="not_a_scorecard",
            remedy=Remedy(
                "Fit it with model='scorecard', or export it as ONNX.",
                "Fit it with --model scorecard, or export it as ONNX.",
            ),
        )
    _require_plain_values(model, table)
    read, trial = {term.input for term in card.terms}, Trial.of(model)
    used = [each for each in inputs_of(model) if each.position in read or each.costs is not None]
    inputs = tuple(replace(each, name=each.column) for each in used)
    _require_distinct_names(inputs)
    query = select(model, card, table)
    values = {each.column: trial.values[each.name] for each in used}
    probability, decisions, *of_each_class = _run_on_sqlite(
        query.text, query.outputs, table, values or {"row": np.zeros(len(trial.decisions))}
    )
    probabilities = np.array(of_each_class or [probability], float).T
    agreement = trial.judge(model, probabilities, np.array(decisions))
    warnings = _warnings(model, inputs)
    return Export(query.text.encode(), inputs, query.outputs, agreement, warnings, has_null=True)


def _run_on_sqlite(
    query: str, outputs: tuple[str, ...], table: str, values: dict[str, Array]
) -> list[tuple[Any, ...]]:
    # Not every Python's SQLite was built with these.
    functions: dict[str, Callable[[float], float]] = {"floor": math.floor, "ln": math.log}
    functions["exp"] = lambda x: math.exp(min(x, 700))
    rows = zip(*(column.tolist() for column in values.values()), strict=True)
    name, wanted = identifier(table), ", ".join(map(identifier, outputs))
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            for function, compute in functions.items():
                database.create_function(function, 1, compute, deterministic=True)
            database.execute(f"CREATE TABLE {name} ({', '.join(map(identifier, values))})")
            database.executemany(
                f"INSERT INTO {name} VALUES ({', '.join('?' * len(values))})", rows
            )
            return list(zip(*database.execute(f"SELECT {wanted} FROM ({query})"), strict=True))
    except sqlite3.Error as error:
        raise ExportError(
            f"The model cannot be exported as SQL, since SQLite refuses it: {error}. Export it as "
            "ONNX."
        ) from None


def _warnings(model: Model, inputs: tuple[Input, ...]) -> list[str]:
    found = []
    if computed := [each.name for each in inputs if each.source in ("history", "text")]:
        found.append(
            f"The export cannot compute {listed(computed, 3)}, so it takes them as inputs. In "
            "Python, model.export_inputs(X) gives them."
        )
    if isinstance(model.rule, TopKRule):
        found.append(
            f"An exact budget flags the top {model.rule.share:.3g} of the rows that are scored "
            "together, and so never a row that is scored alone."
        )
    if isinstance(model.rule, TieSplittingRule):
        found.append(
            "The budget flags a share of the rows that are tied at its threshold. The export "
            "counts those that are scored together and rounds down, so it never flags one alone."
        )
    return found


def _require_plain_values(model: Model, *more_texts: str) -> None:
    if model.labels.dtype.kind not in "Ubiuf":
        raise ExportError(
            f"The model cannot be exported: its labels, such as {shown(model.classes[0])}, must be "
            "text, numbers or truth values. Convert them, and fit again."
        )
    if not model.encoder.features:
        raise ExportError(
            "The model cannot be exported: it learned from no column, and gives every row the "
            "same probability. Fit it on more rows."
        )
    for text in (*_texts(model), *more_texts):
        try:
            text.encode()
        except UnicodeEncodeError:
            raise ExportError(
                f"The model cannot be exported: {shown(text)} is not valid Unicode. Mend its "
                "encoding."
            ) from None


def _texts(model: Model) -> Iterator[str]:
    yield from (*model.names, *model.schema.missing)
    for field in model.schema.inputs:
        yield from (str(field.name), *field.levels)


def _require_distinct_names(inputs: tuple[Input, ...]) -> None:
    seen: dict[bytes, Input] = {}
    for each in inputs:
        # Both databases ignore the case of ASCII letters alone.
        if (other := seen.setdefault(each.name.encode().lower(), each)) is not each:
            raise ExportError(
                f"SQL takes {shown(other.name)} ({other.holds}) and {shown(each.name)} "
                f"({each.holds}) for one column. Rename one and fit again, or export it as ONNX."
            )
