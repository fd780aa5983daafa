"""The body of a request for scores, and its answer."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from steelyard._core.params import did_you_mean
from steelyard._core.words import shown
from steelyard._model.explain.reasons import reasons_in_words
from steelyard._model.scorer import Scorer
from steelyard.exceptions import DataError

MAX_ROWS, MAX_EXPLAINED_ROWS, MAX_REASONS = 10_000, 1_000, 100
_KEYS = ("rows", "history", "reasons")
_EXAMPLE = '{"rows": [{"amount": 12.5}]}'


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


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
            raise Refusal(400, f"The body is not valid JSON. Send it like {_EXAMPLE}.") from None
        if not isinstance(given, dict) or not isinstance(rows := given.get("rows"), list):
            raise DataError(f'The body needs "rows", a list of objects, like {_EXAMPLE}.')
        if unknown := [key for key in given if key not in _KEYS]:
            raise DataError(
                f"The body has the key {shown(unknown[0])}, but takes only rows, history and "
                f"reasons.{did_you_mean(unknown[0][:40], _KEYS)}"
            )
        n_reasons = 0 if given.get("reasons") is None else given["reasons"]
        if type(n_reasons) is not int or not 0 <= n_reasons <= MAX_REASONS:
            raise DataError(f'"reasons" is how many to give for a row, from 0 to {MAX_REASONS}.')
        if len(rows) > (MAX_EXPLAINED_ROWS if n_reasons else MAX_ROWS):
            raise Refusal(
                413,
                f"There are {len(rows):,} rows, and the limit is {MAX_ROWS:,}, or "
                f"{MAX_EXPLAINED_ROWS:,} with reasons. Send fewer.",
            )
        return cls(rows, _history(given.get("history")), n_reasons)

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
        return {"results": results, "warnings": list(map(str, scored.notices))}


def _history(given: Any) -> Any:
    if given is None or given == []:
        return None
    parts = given if isinstance(given, dict) else {"rows": given}
    rows, labels = parts.get("rows"), parts.get("labels")
    are_rows = isinstance(rows, list) and all(isinstance(row, dict) for row in rows)
    if not are_rows or parts.keys() - {"rows", "labels"} or not isinstance(labels, list | None):
        raise DataError(
            'The history must be a list of rows, or {"rows": [...], "labels": [...]}, where each '
            "row is an object."
        )
    return (rows, labels) if rows else None
