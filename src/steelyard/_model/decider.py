"""Probabilities and decisions for rows that come as dicts."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from steelyard._core.arrays import Floats, Indices
from steelyard._core.kernels.forest import compiled_loops
from steelyard._core.tables import Table
from steelyard._evaluation.decisions.costs import cost_per_row
from steelyard._evaluation.stats.odds import rescale
from steelyard._features.quick_cells import Unusual
from steelyard._features.quick_rows import QuickEncoder
from steelyard._features.records import (
    Record,
    naming_the_row,
    read_past_records,
    read_records,
    table_of,
)
from steelyard._model.arrays import Oblique, Trees, leaves_of
from steelyard._model.model import Model


@dataclass
class Decided:
    probabilities: Floats
    codes: Indices
    warnings: list[str]
    table: Table | None = None  # The model's inputs, unless the quick path did without them.


class Decider:
    """It changes nothing once it is made, so threads may share it."""

    def __init__(self, model: Model, labels: Sequence[Any] | None = None) -> None:
        self.model, self._labels = model, model.classes if labels is None else labels
        self.costs = list(dict.fromkeys(getattr(model.goal, "_columns", ())))
        self.class_keys = [f"probability_{name}" for name in model.names if len(model.names) > 2]
        self._quick = None
        with suppress(Unusual):
            self._quick = QuickEncoder(model.schema, model.encoder)
        leaves = (leaf for member in model.blend.members for leaf in leaves_of(member.part))
        if any(isinstance(leaf, Trees | Oblique) for leaf in leaves):
            compiled_loops()  # Many calls will follow, so the start of Numba pays.

    def decide(
        self, records: Sequence[Record], history: Any, n_jobs: int | None, *, quick: bool = True
    ) -> Decided:
        model, table = self.model, None
        if quick and history is None and self._quick and (found := self._quick.encode(records)):
            encoded, remarks = found
            probabilities = rescale(model.blend.probabilities(encoded, n_jobs), model.odds_factors)
        else:
            past = read_past_records(model.schema, history, model.labels, model.origin.target)
            reading = read_records(model.schema, records, past)
            table, remarks = reading.table, reading.surprises.warnings(model.schema.fields)
            probabilities = model.probabilities(table, n_jobs)
        costs = naming_the_row(self._costs_of, records, self.costs) if self.costs else None
        codes, about_budget = model.decisions(probabilities, costs, records.__getitem__)
        return Decided(probabilities, codes, remarks + about_budget, table)

    def results(self, decided: Decided) -> list[dict[str, Any]]:
        """For each row, the columns that `score` adds."""
        positive, results = self.model.positive, []
        for own, code in zip(decided.probabilities.tolist(), decided.codes.tolist(), strict=True):
            shown = own[code if positive is None else positive]
            results.append({"probability": shown, "decision": self._labels[code]})
            if self.class_keys:
                results[-1].update(zip(self.class_keys, own, strict=True))
        return results

    def _costs_of(self, records: Sequence[Record]) -> Table:
        table = table_of(self.model.schema, records, self.costs)
        for name in self.costs:
            cost_per_row(name, table, len(records))  # Now, while the row can be named.
        return table
