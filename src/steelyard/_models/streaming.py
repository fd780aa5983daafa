"""Scores one table that arrives in parts, as if it were whole."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._decisions.costs import decide
from steelyard._decisions.rules import TieSplittingRule, TopKRule
from steelyard._models.drift import count_columns
from steelyard._models.model import Model
from steelyard._tables import Table
from steelyard.exceptions import InvalidParameterError

_NOTABLE_RISE = 0.5  # In the share of a column that is missing.


def require_streamable(model: Model) -> None:
    if isinstance(model.rule, TopKRule):
        raise InvalidParameterError(
            "An exact budget needs all the rows at once, which streaming does not have. Give "
            f"--goal budget={model.rule.share:g}, or call predict in Python."
        )


class Stream:
    """`ties` is the number of earlier rows that were tied at a budget's threshold."""

    def __init__(self, model: Model, n_jobs: int | None, ties: int = 0) -> None:
        self.model, self._n_jobs, self.ties = model, n_jobs, ties

    def score(self, X: Any) -> tuple[Table, Floats, Indices]:
        """The next rows as the model reads them, their probabilities, and their decisions."""
        model, columns = self.model, self.model.schema.read(X)
        probabilities = model.probabilities(columns, self._n_jobs)
        codes = decide(model.goal, model.rule, probabilities, X, self.ties)
        if isinstance(model.rule, TieSplittingRule):
            self.ties += int(model.rule.tied(probabilities).sum())
        return columns, probabilities, codes


@dataclass(frozen=True, eq=False)
class Seen:
    """The rows that were scored, by the bins of the model's histograms."""

    rows: int
    counts: tuple[Floats, ...]

    @classmethod
    def of(cls, model: Model, columns: Table) -> Seen:
        return cls(columns.n_rows, count_columns(model.schema, model.histograms, columns))

    @classmethod
    def nothing(cls, model: Model) -> Seen:
        return cls(0, tuple(np.zeros(len(h.counts) if h else 0) for h in model.histograms))

    def __add__(self, other: Seen) -> Seen:
        return Seen(self.rows + other.rows, tuple(map(np.add, self.counts, other.counts)))

    def remarks(self, model: Model) -> list[str]:
        """What the model coped with, but may have scored badly."""
        found = []
        for field, known, now in zip(model.schema.used, model.histograms, self.counts, strict=True):
            if known is None:
                continue
            unseen, missing = known.counts[-2:] / known.counts.sum()
            # Some rare categories are unknown in training rows too.
            expected = unseen * self.rows
            if field.kind == "text" and now[-2] > 2 * expected + 3 * np.sqrt(expected):
                found.append(
                    f"Column {field.name!r} has a category that the model does not know in "
                    f"{now[-2]:,.0f} of {self.rows:,} rows, which were scored without it."
                )
            if now[-1] / self.rows > missing + _NOTABLE_RISE:
                found.append(
                    f"Column {field.name!r} is missing in {now[-1] / self.rows:.0%} of the rows, "
                    f"against {missing:.0%} in training."
                )
        return found
