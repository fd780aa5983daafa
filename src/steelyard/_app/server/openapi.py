"""The requests and the answers of the routes as JSON Schema, made from a model's columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from steelyard._app.server.scoring import MAX_EXPLAINED_ROWS, MAX_REASONS, MAX_ROWS
from steelyard._features.categories import CategoryContract
from steelyard._features.fields import Field
from steelyard._features.numbers import NumberContract
from steelyard._features.records import keys_of
from steelyard._features.times import DateContract
from steelyard._model.model import Model
from steelyard._model.scorer import Scorer
from steelyard._model.store.history_store import HistoryStore
from steelyard._model.store.ids import LONGEST_ID

Json = dict[str, Any]

_MAX_EXAMPLES = 10
_PROBABILITY = {"type": "number", "minimum": 0, "maximum": 1}
_TEXT = {"type": "string"}
_COUNT = {"type": "integer", "minimum": 0}
_ID = {"type": ["string", "number"], "minLength": 1, "maxLength": LONGEST_ID}
_CLOSED = {"additionalProperties": False}
_REFUSALS = {
    "400": "The body is not JSON.",
    "408": "The request did not arrive in time.",
    "413": "The request is too large.",
    "422": "A row, or the request's layout, is wrong. Rows count from 0.",
    "500": "The server failed, and its log says where.",
    "503": "The server holds too many large requests. Send this one again.",
}
_CONFLICT = {"409": "The store has an event of this id, with other values."}
_NO_STORE = {"503": "The store is down or full, or the server is busy. Send the request again."}
_WRONG_TOKEN = {"401": "The bearer token is absent or wrong."}
_FOREIGN_HOST = {"403": "The header Host or Origin names another machine."}


def describe_health(has_token: bool) -> Json:
    checksum = _TEXT | {"description": "The SHA-256 of the model file, in hexadecimal."}
    answer = _object({"status": {"const": "ok"}, "model_sha256": checksum})
    refusals = _refusals({} if has_token else _FOREIGN_HOST)
    return {"responses": {"200": _content(answer, "The server is up.")} | refusals}


def describe_scoring(scorer: Scorer, store: HistoryStore | None, has_token: bool) -> Json:
    result = {"probability": _PROBABILITY, "decision": {"enum": list(scorer.model.classes)}}
    result |= dict.fromkeys(scorer.model.class_keys, _PROBABILITY)
    explained = _object(result | {"note": _TEXT, "reasons": _list_of(_TEXT)}, list(result))
    answer = _object({"results": _list_of(explained), "warnings": _list_of(_TEXT)})
    return _post(
        _content(_scoring_request(scorer, store), "Other columns of a row are allowed."),
        _content(answer, "A result for each row, in order."),
        has_token,
        {} if store is None else _CONFLICT | _NO_STORE,
    )


def describe_labels(scorer: Scorer, has_token: bool) -> Json:
    label = _object({"id": _ID, "label": {"enum": [*scorer.model.classes, None]}}) | _CLOSED
    request = _object({"labels": _list_of(label) | {"maxItems": MAX_ROWS}}) | _CLOSED
    answer = _object({"labelled": _COUNT, "unknown": _list_of(_ID)})
    return _post(
        _content(request, "A label replaces any earlier one, and null withdraws that."),
        _content(answer, "How many were stored, and the ids that the store does not have."),
        has_token,
        _NO_STORE,
    )


def describe_erasure(scorer: Scorer, has_token: bool) -> Json:
    schema = scorer.model.schema
    assert schema.history is not None
    entity = {"enum": keys_of(schema, schema.history.entities)}
    request = _object({"entity": entity, "value": {"type": ["string", "number", "boolean"]}})
    return _post(
        _content(request | _CLOSED, "The entity whose events are to be deleted."),
        _content(_object({"erased": _COUNT}), "How many events were deleted."),
        has_token,
        _NO_STORE,
    )


def _post(request: Json, answer: Json, has_token: bool, more: dict[str, str]) -> Json:
    refusals = _refusals(_REFUSALS | more | (_WRONG_TOKEN if has_token else _FOREIGN_HOST))
    route = {"requestBody": request | {"required": True}, "responses": {"200": answer} | refusals}
    return route | ({"security": [{"bearer": []}]} if has_token else {})


def _refusals(meanings: dict[str, str]) -> Json:
    place = {"row": {"type": ["integer", "null"]}, "column": {"type": ["string", "null"]}}
    refusal = _object({"detail": _TEXT, "code": _TEXT} | place, ["detail", "code"])
    return {status: _content(refusal, meanings[status]) for status in sorted(meanings)}


def _scoring_request(scorer: Scorer, store: HistoryStore | None) -> Json:
    model = scorer.model
    row = _columns(model, model.schema.needed)
    row |= {name: {"type": "number", "minimum": 0} for name in scorer.cost_columns}
    row |= {} if store is None else {store.id: _ID}
    keys = {
        "rows": _list_of(_object(row)) | {"maxItems": MAX_ROWS},
        "reasons": {"type": ["integer", "null"], "minimum": 0, "maximum": MAX_REASONS},
        "history": _history(model, has_store=store is not None),
    }
    fewer_with_reasons = {
        "if": _object({"reasons": {"type": "integer", "minimum": 1}}),
        "then": {"properties": {"rows": {"maxItems": MAX_EXPLAINED_ROWS}}},
    }
    required = ["rows"] if model.schema.history is None or store else ["rows", "history"]
    return _object(keys, required) | _CLOSED | fewer_with_reasons


def _history(model: Model, *, has_store: bool) -> Json:
    spec = None if has_store else model.schema.history
    label = {"enum": [*model.classes, None]}
    why = "The server keeps the history itself." if has_store else "The model has no entities."
    rows: Json = {"type": "array", "maxItems": 0, "description": why}
    if spec is not None:
        columns = _columns(model, spec.columns)
        target = {} if model.origin.target is None else {model.origin.target: label}
        rows = _list_of(_object(columns | target, list(columns)))
    labels = {"type": ["array", "null"], "items": label}
    apart = _object({"rows": rows, "labels": labels}, ["rows"]) | _CLOSED
    absent = [{"type": "null"}] if spec is None else []
    return {"anyOf": [rows, apart, *absent]}


def _columns(model: Model, positions: Sequence[int]) -> Json:
    schema, columns = model.schema, {}
    for key, j in zip(keys_of(schema, positions), positions, strict=True):
        types, about = _cell(schema.fields[j])
        is_the_time = schema.history is not None and j == schema.history.time
        columns[key] = {"type": types if is_the_time else [*types, "null"], **about}
    return columns


def _cell(field: Field) -> tuple[list[str], Json]:
    """Return the JSON types that a column takes, its own first, and what else to say of it."""
    contract = field.contract
    if isinstance(contract, NumberContract):
        unit = f"In {contract.unit}. " if contract.unit else ""
        if "%" in contract.unit:
            unit = "A fraction: 32% is 0.32. "
        types = ["boolean", "number"] if field.kind == "boolean" else ["number", "boolean"]
        return [*types, "string"], {"description": f"{unit}Text is read as in a file."}
    if isinstance(contract, DateContract):
        clock = "T14:35:00Z" if contract.zoned else "T14:35:00" if contract.has_times else ""
        return ["string", "number"], {"examples": [f"2025-01-31{clock}"]}
    if not isinstance(contract, CategoryContract):
        if field.kind == "time of day":
            return ["string"], {"examples": ["14:35:00"]}
        if field.kind == "duration":
            return ["string"], {"description": "In ISO 8601.", "examples": ["PT1H30M"]}
    shown = field.levels[:_MAX_EXAMPLES] if field.is_feature and field.role == "category" else []
    return ["string", "number", "boolean"], {"examples": shown} if shown else {}


def _object(properties: Json, required: list[str] | None = None) -> Json:
    return {"type": "object", "properties": properties, "required": required or list(properties)}


def _list_of(items: Json) -> Json:
    return {"type": "array", "items": items}


def _content(schema: Json, description: str) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
