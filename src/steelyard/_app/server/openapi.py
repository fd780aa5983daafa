"""The request and the answers of `POST /score` as JSON Schema, made from a model's columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from steelyard._app.server.scoring import MAX_REASONS, MAX_ROWS
from steelyard._features.fields import Field
from steelyard._features.numbers import NumberContract
from steelyard._features.records import keys_of
from steelyard._features.times import DateContract
from steelyard._model.model import Model
from steelyard._model.scorer import Scorer

Json = dict[str, Any]

_MAX_EXAMPLES = 10
_PROBABILITY = {"type": "number", "minimum": 0, "maximum": 1}
_REFUSALS = {
    "400": "The body is not JSON.",
    "401": "The bearer token is absent or wrong.",
    "413": "The request is too large.",
    "422": "A row, or the request's layout, is wrong. Rows count from 0.",
}


def describe_scoring(scorer: Scorer) -> Json:
    model = scorer.model
    row = _columns(model, model.schema.needed)
    row |= {name: {"type": "number", "minimum": 0} for name in scorer.cost_columns}
    request: Json = {"rows": _list_of(_object(row)) | {"maxItems": MAX_ROWS}}
    request["reasons"] = {"type": "integer", "minimum": 0, "maximum": MAX_REASONS}
    if model.schema.history is not None:
        request["history"] = _history(model, model.schema.history.columns)
    result = {"probability": _PROBABILITY, "decision": {"enum": list(model.classes)}}
    result |= dict.fromkeys(scorer.class_keys, _PROBABILITY)
    texts = _list_of({"type": "string"})
    explained = _object(result | {"reasons": texts}, list(result))
    answer = {"results": _list_of(explained), "warnings": texts}
    refusal: Json = {"detail": {"type": "string"}, "row": {"type": "integer"}}
    refusal |= {"column": {"type": ["string", "null"]}}
    responses = {"200": _content(_object(answer), "A result for each row, in order.")}
    responses |= {
        status: _content(_object(refusal, ["detail"]), text) for status, text in _REFUSALS.items()
    }
    body = _content(_object(request, ["rows"]), "Other columns of a row are allowed.")
    return {"requestBody": body | {"required": True}, "responses": responses}


def _history(model: Model, positions: Sequence[int]) -> Json:
    columns, label = _columns(model, positions), {"enum": [*model.classes, None]}
    target = {} if model.origin.target is None else {model.origin.target: label}
    rows = _list_of(_object(columns | target, list(columns)))
    return {"anyOf": [rows, _object({"rows": rows, "labels": _list_of(label)}, ["rows"])]}


def _columns(model: Model, positions: Sequence[int]) -> Json:
    fields = (model.schema.fields[j] for j in positions)
    return dict(zip(keys_of(model.schema, positions), map(_cell, fields), strict=True))


def _cell(field: Field) -> Json:
    contract = field.contract
    if isinstance(contract, NumberContract):
        about = {"description": f"In {contract.unit}."} if contract.unit else {}
        if "%" in contract.unit:
            about = {"description": "A fraction: 32% is 0.32."}
        return {"type": [field.kind, "null"], **about}
    cell: Json = {"type": ["string", "null"]}
    if isinstance(contract, DateContract):
        clock = "T14:35:00Z" if contract.zoned else "T14:35:00" if contract.has_times else ""
        return cell | {"examples": [f"2025-01-31{clock}"]}
    if field.kind == "time of day":
        return cell | {"examples": ["14:35:00"]}
    if field.kind == "duration":
        return cell | {"description": "In ISO 8601.", "examples": ["PT1H30M"]}
    shown = field.levels[:_MAX_EXAMPLES] if field.is_feature and field.role == "category" else []
    return cell | {"examples": shown} if shown else cell


def _object(properties: Json, required: list[str] | None = None) -> Json:
    return {"type": "object", "properties": properties, "required": required or list(properties)}


def _list_of(items: Json) -> Json:
    return {"type": "array", "items": items}


def _content(schema: Json, description: str) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
