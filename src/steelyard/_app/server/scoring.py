"""The body of a request for scores, and its answer."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from steelyard._app.server.messages import Refusal
from steelyard._core.params import did_you_mean
from steelyard._core.words import shown
from steelyard._model.explain.reasons import reasons_in_words
from steelyard._model.scorer import Scorer
from steelyard.exceptions import DataError

MAX_ROWS, MAX_EXPLAINED_ROWS, MAX_REASONS = 10_000, 1_000, 100
_KEYS = ("rows", "history", "reasons")
_EXAMPLE = '{"rows": [{"amount": 12.5}]}'
_EFFORT_OF_REASONS = 4096  # Explaining a row takes about as long as scoring this many bytes.
_SIGNS_OF_REASONS = (b'"reasons"', b"\\u006", b"\\u007", b"\0")  # Also escaped, or in UTF-16.


def answer_scoring(scorer: Scorer, body: bytes) -> dict[str, Any]:
    return ScoreRequest.parse(body).answer(scorer)


def scoring_effort(body: bytes) -> int:
    """Estimate a request's work, in bytes of plain rows, without parsing it."""
    if any(sign in body for sign in _SIGNS_OF_REASONS):
        return len(body) + _EFFORT_OF_REASONS * body.count(b"{")
    return len(body)


@dataclass(frozen=True)
class ScoreRequest:
    rows: list[Any]
    history: Any
    n_reasons: int

    @classmethod
    def parse(cls, body: bytes) -> ScoreRequest:
        try:
            given = json.loads(body)
        except (ValueError, RecursionError):
            message = f"The body is not valid JSON. Send it like {_EXAMPLE}."
            raise Refusal(400, "not_json", message) from None
        if not isinstance(given, dict) or not isinstance(rows := given.get("rows"), list):
            raise _wrong_layout(f'The body needs "rows", a list of objects, like {_EXAMPLE}.')
        if unknown := [key for key in given if key not in _KEYS]:
            raise _wrong_layout(
                f"The body has the key {shown(unknown[0])}, but takes only rows, history and "
                f"reasons.{did_you_mean(unknown[0][:40], _KEYS)}"
            )
        n_reasons = 0 if given.get("reasons") is None else given["reasons"]
        if isinstance(n_reasons, bool) or n_reasons not in range(MAX_REASONS + 1):
            raise _wrong_layout(
                f'"reasons" is how many to give for a row, from 0 to {MAX_REASONS}.'
            )
        if len(rows) > (MAX_EXPLAINED_ROWS if n_reasons else MAX_ROWS):
            raise Refusal(
                413,
                "too_many_rows",
                f"There are {len(rows):,} rows, and the limit is {MAX_ROWS:,}, or "
                f"{MAX_EXPLAINED_ROWS:,} with reasons. Send fewer.",
            )
        return cls(rows, _history(given.get("history")), int(n_reasons))

    def answer(self, scorer: Scorer) -> dict[str, Any]:
        if not self.rows:
            return {"results": [], "warnings": []}
        scorer, model = scorer.with_history(self.history), scorer.model
        reading = scorer.read_records(self.rows) if self.n_reasons else None
        scored = scorer.score_records(self.rows, reading)
        results = scorer.results(scored, model.classes)
        if reading is not None:
            found = reasons_in_words(model, reading.table, scored.row_decisions, self.n_reasons)
            results = [own | {"reasons": why} for own, why in zip(results, found, strict=True)]
        return {"results": results, "warnings": [n.worded("server") for n in scored.notices]}


def _wrong_layout(message: str) -> DataError:
    return DataError(message, code="wrong_layout")


def _history(given: Any) -> Any:
    if given is None:
        return None
    parts = given if isinstance(given, dict) else {"rows": given}
    rows, labels = parts.get("rows"), parts.get("labels")
    are_rows = isinstance(rows, list) and all(isinstance(row, dict) for row in rows)
    if not are_rows or parts.keys() - {"rows", "labels"} or not isinstance(labels, list | None):
        raise _wrong_layout(
            'The history must be a list of rows, or {"rows": [...], "labels": [...]}, where each '
            "row is an object."
        )
    return (rows, labels) if rows else []
