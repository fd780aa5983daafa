"""The bodies of requests that label or erase a store's events, and their answers."""

from __future__ import annotations

from typing import Any

from steelyard._app.server.messages import Refusal, parsed, wrong_layout
from steelyard._app.server.scoring import MAX_ROWS
from steelyard._model.store.history_store import HistoryStore

_LABELS = '{"labels": [{"id": "p-1041", "label": 1}]}'
_ERASURE = '{"entity": "customer", "value": "c-17"}'


def answer_labels(store: HistoryStore, body: bytes) -> dict[str, Any]:
    given = parsed(body, _LABELS)
    labels = given["labels"] if _has_keys(given, "labels") else None
    if not isinstance(labels, list) or not all(_has_keys(one, "id", "label") for one in labels):
        raise wrong_layout(f'The body needs "labels", each with an id and a label, like {_LABELS}.')
    if len(labels) > MAX_ROWS:
        message = f"There are {len(labels):,} labels, and the limit is {MAX_ROWS:,}. Send fewer."
        raise Refusal(413, "too_many_rows", message)
    unknown = store._label([one["id"] for one in labels], [one["label"] for one in labels])
    return {"labelled": len(labels) - len(unknown), "unknown": unknown}


def answer_erasure(store: HistoryStore, body: bytes) -> dict[str, Any]:
    given = parsed(body, _ERASURE)
    if not _has_keys(given, "entity", "value"):
        raise wrong_layout(f"The body needs an entity's column and its value, like {_ERASURE}.")
    return {"erased": store.erase(given["entity"], given["value"])}


def _has_keys(given: Any, *keys: str) -> bool:
    return isinstance(given, dict) and given.keys() == set(keys)
