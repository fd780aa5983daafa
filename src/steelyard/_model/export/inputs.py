"""What an exported model takes: the raw columns, and the features that only Python computes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from steelyard._core.arrays import Array
from steelyard._core.tables import Column, Table
from steelyard._evaluation.decisions.costs import Costs, cost_per_row
from steelyard._evaluation.validation.row_values import in_seconds
from steelyard._features.categories import CategoryContract
from steelyard._features.fields import Field
from steelyard._features.numbers import NumberContract
from steelyard._features.text_encoder import TextEncoder
from steelyard._io.names import free_names
from steelyard._model.export.spellings import missing_spelling
from steelyard._model.model import Model

OUTPUTS = ("probability", "decision", "probabilities")

_UNITS = {
    "boolean": "1 for true, 0 for false",
    "date": "seconds since 1970-01-01 00:00 UTC",
    "duration": "a duration in seconds",
    "time of day": "seconds since midnight",
}

# Another runtime's last digits differ. Probabilities that are this close, as a ratio, are equal.
TIE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Input:
    """One input of an exported model, with a value for each row."""

    column: str  # What the model calls it.
    source: Literal["column", "history", "text", "cost"]
    holds: str  # In words.
    position: int | None = None  # Among the schema's inputs. None if it holds only costs.
    missing_text: str | None = None  # Of a category: how to pass a missing value.
    score: int = 0  # Of a text: which of its encoder's outputs this is.
    costs: str | None = None  # The column, if it holds the goal's costs.
    name: str = ""  # What the export calls it.

    @property
    def is_text(self) -> bool:
        return self.missing_text is not None

    def to_dict(self) -> dict[str, Any]:
        missing = "NaN" if self.missing_text is None else self.missing_text
        return {
            "name": self.name,
            "column": self.column,
            "type": "string" if self.is_text else "double",
            "source": self.source,
            "holds": self.holds,
            "missing": None if self.source == "text" or self.costs else missing,
        }


def inputs_of(model: Model) -> tuple[Input, ...]:
    """List the export's inputs: columns in order, then history, text scores and further costs."""
    features = model.encoder.features
    read = {j for f in features if not isinstance(f, TextEncoder) for j in f.columns}
    found = [*(_of_field(model, j) for j in sorted(read)), *_text_scores(model)]
    for name in dict.fromkeys(model.goal._columns if isinstance(model.goal, Costs) else ()):
        same = [i for i in found if (i.column, i.source, i.is_text) == (name, "column", False)]
        if same:
            shared = replace(same[0], costs=name, holds=f"{same[0].holds}; also a cost, 0 or more")
            found[found.index(same[0])] = shared
        else:
            found.append(Input(name, "cost", "a cost, 0 or more", costs=name))
    return _with_free_names(found)


def _of_field(model: Model, position: int) -> Input:
    schema = model.schema
    field = schema.inputs[position]
    name = str(field.name)
    if position >= len(schema.features):
        return Input(name, "history", "computed from the entity's earlier rows", position)
    if isinstance(field.contract, CategoryContract):
        missing = missing_spelling(field.contract, schema.missing)
        return Input(name, "column", "a category", position, missing)
    return Input(name, "column", _unit_of(field), position)


def _unit_of(field: Field) -> str:
    unit = field.contract.unit if isinstance(field.contract, NumberContract) else ""
    if "%" in unit:
        return "a fraction: 0.32 for 32%"
    return _UNITS.get(field.kind, f"a number, in {unit}" if unit else "a number")


def _text_scores(model: Model) -> Iterator[Input]:
    for encoder in _text_encoders(model).values():
        name = model.schema.inputs[encoder.column].name
        for score, suffix in enumerate(encoder.suffixes):
            holds = f"computed from the text of {name!r}"
            yield Input(f"{name}:{suffix}", "text", holds, encoder.column, score=score)


def _text_encoders(model: Model) -> dict[int, TextEncoder]:
    return {f.column: f for f in model.encoder.features if isinstance(f, TextEncoder)}


def _with_free_names(inputs: list[Input]) -> tuple[Input, ...]:
    """Give each input a unique, non-empty name, as an ONNX graph requires."""
    taken, wanted, named = ["", *OUTPUTS], [each.column for each in inputs], []
    for each in inputs:
        name = free_names([each.column], taken + wanted)[0] if each.column in taken else each.column
        taken.append(name)
        named.append(replace(each, name=name))
    return tuple(named)


def input_values(model: Model, table: Table, X: Any) -> dict[str, Array]:
    """Return the values of each input. `table` is `X` as the schema read it; `X` gives costs."""
    scores = {j: encoder.encode(table) for j, encoder in _text_encoders(model).items()}
    values: dict[str, Array] = {}
    for each in inputs_of(model):
        if each.costs is not None:
            values[each.name] = np.array(cost_per_row(each.costs, X, table.n_rows))
            continue
        assert each.position is not None
        if each.source == "text":
            values[each.name] = np.ascontiguousarray(scores[each.position][each.score])
        else:
            values[each.name] = _plain_values(table.column(each.position), each.missing_text)
    return values


def _plain_values(column: Column, missing_text: str | None) -> Array:
    """Categories as text, times as seconds, and numbers as they are."""
    if column.kind != "category":
        return in_seconds(column)
    # Half of a surrogate pair is in no category that can be exported, and is not UTF-8.
    texts = [text.encode(errors="backslashreplace").decode() for text in np.asarray(column.levels)]
    return np.array([*texts, missing_text], dtype=object)[column.values]


def cut_above(threshold: float) -> float:
    """Raise a threshold slightly, so that rounding cannot flag the rows that are tied at it."""
    if not 0 < threshold < 1:
        return float(threshold)
    return float(threshold + TIE_TOLERANCE * min(threshold, 1 - threshold))


def costs_of(goal: Costs) -> list[float | str]:
    """Return the costs of an alert and of a miss, each a number or a column's name."""
    given: list[Any] = list(goal._given.values())
    return [cost if isinstance(cost, str) else float(cost) for cost in given]
