"""The body of a request for scores, and its answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard._app.server.messages import Refusal, parsed, wrong_layout
from steelyard._app.server.store_log import StoreLog
from steelyard._core.params import did_you_mean
from steelyard._core.tables import Table
from steelyard._core.words import shown
from steelyard._model.explain.reasons import reasons_in_words
from steelyard._model.model import Model
from steelyard._model.scorer import Scorer
from steelyard._model.store.history_store import HistoryStore
from steelyard.exceptions import Notice

Results = list[dict[str, Any]]

MAX_ROWS, MAX_EXPLAINED_ROWS, MAX_REASONS = 10_000, 1_000, 100
_KEYS = ("rows", "history", "reasons")
_EXAMPLE = '{"rows": [{"amount": 12.5}]}'
_EFFORT_OF_REASONS = 4096  # Explaining a row takes about as long as scoring this many bytes.
_SIGNS_OF_REASONS = (b'"reasons"', b"\\u006", b"\\u007", b"\0")  # Also escaped, or in UTF-16.


def answer_scoring(
    scorer: Scorer, store: HistoryStore | None, log: StoreLog, body: bytes
) -> dict[str, Any]:
    request = ScoreRequest.parse(body)
    if not request.rows:
        return {"results": [], "warnings": []}
    results, notices = (
        request.answer(scorer) if store is None else request.answer_from(store, scorer)
    )
    for notice in notices:
        log.note(notice)
    return {"results": results, "warnings": [notice.worded("server") for notice in notices]}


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
        given = parsed(body, _EXAMPLE)
        if not isinstance(given, dict) or not isinstance(rows := given.get("rows"), list):
            raise wrong_layout(f'The body needs "rows", a list of objects, like {_EXAMPLE}.')
        if unknown := [key for key in given if key not in _KEYS]:
            raise wrong_layout(
                f"The body has the key {shown(unknown[0])}, but takes only rows, history and "
                f"reasons.{did_you_mean(unknown[0][:40], _KEYS)}"
            )
        n_reasons = 0 if given.get("reasons") is None else given["reasons"]
        if isinstance(n_reasons, bool) or n_reasons not in range(MAX_REASONS + 1):
            raise wrong_layout(f'"reasons" is how many to give for a row, from 0 to {MAX_REASONS}.')
        if len(rows) > (MAX_EXPLAINED_ROWS if n_reasons else MAX_ROWS):
            raise Refusal(
                413,
                "too_many_rows",
                f"There are {len(rows):,} rows, and the limit is {MAX_ROWS:,}, or "
                f"{MAX_EXPLAINED_ROWS:,} with reasons. Send fewer.",
            )
        return cls(rows, _history(given.get("history")), int(n_reasons))

    def answer(self, scorer: Scorer) -> tuple[Results, Sequence[Notice]]:
        scorer = scorer.with_history(self.history)
        reading = scorer.read_records(self.rows) if self.n_reasons else None
        scored = scorer.score_records(self.rows, reading)
        results = scorer.results(scored, scorer.model.classes)
        if reading is not None:
            self._add_reasons(results, scorer.model, reading.table)
        return results, scored.notices

    def answer_from(self, store: HistoryStore, scorer: Scorer) -> tuple[Results, Sequence[Notice]]:
        if self.history:
            raise wrong_layout('This server keeps the history itself. Leave out "history".')
        answers = store._score(scorer, self.rows, keeps_inputs=self.n_reasons > 0)
        if self.n_reasons and answers.inputs is not None:
            self._add_reasons(answers.results, scorer.model, answers.inputs)
        return answers.results, answers.notices

    def _add_reasons(self, results: Results, model: Model, inputs: Table) -> None:
        # A stored decision may be of a class that only an earlier model had.
        code_of = {label: code for code, label in enumerate(model.classes)}
        codes = np.array([code_of.get(own["decision"], model.commonest_other) for own in results])
        found = reasons_in_words(model, inputs, codes, self.n_reasons)
        for own, why in zip(results, found, strict=True):
            own["reasons"] = why


def _history(given: Any) -> Any:
    if given is None:
        return None
    parts = given if isinstance(given, dict) else {"rows": given}
    rows, labels = parts.get("rows"), parts.get("labels")
    are_rows = isinstance(rows, list) and all(isinstance(row, dict) for row in rows)
    if not are_rows or parts.keys() - {"rows", "labels"} or not isinstance(labels, list | None):
        raise wrong_layout(
            'The history must be a list of rows, or {"rows": [...], "labels": [...]}, where each '
            "row is an object."
        )
    return (rows, labels) if rows else []
