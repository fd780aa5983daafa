"""Scores one table that arrives in parts, as if it were whole."""

from __future__ import annotations

from typing import Any

from steelyard._core.arrays import Floats, Indices
from steelyard._core.tables import Table
from steelyard._evaluation.decisions.costs import decide
from steelyard._evaluation.decisions.rules import TieSplittingRule, TopKRule
from steelyard._model.model import Model
from steelyard.exceptions import InvalidParameterError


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

    def score(self, X: Any, columns: Table) -> tuple[Floats, Indices]:
        """The next rows' probabilities and decisions. `columns` are `X` as the model reads it."""
        model = self.model
        probabilities = model.probabilities(columns, self._n_jobs)
        codes = decide(model.goal, model.rule, probabilities, X, self.ties)
        if isinstance(model.rule, TieSplittingRule):
            self.ties += int(model.rule.tied(probabilities).sum())
        return probabilities, codes
