"""Scores one table that arrives in parts, as if it were whole."""

from __future__ import annotations

from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard.classifier._drift import count
from steelyard.classifier._model import Model
from steelyard.decision._costs import decide
from steelyard.decision._rules import Quota, Top
from steelyard.exceptions import InvalidParameterError

_NOTABLE_RISE = 0.5  # In the share of a column that is missing.


class Stream:
    def __init__(self, model: Model, n_jobs: int | None) -> None:
        if isinstance(model.rule, Top):
            raise InvalidParameterError(
                "An exact budget needs all the rows at once, which streaming does not have. Give "
                f"--goal budget={model.rule.share:g}, or call predict in Python."
            )
        self.model, self._n_jobs, self.rows, self._ties = model, n_jobs, 0, 0
        self._counts = [np.zeros(len(h.counts) if h else 0) for h in model.histograms]

    def score(self, X: Any) -> tuple[Floats, Indices]:
        """The next rows' probabilities, and the codes of their decisions."""
        model, columns = self.model, self.model.schema.read(X)
        probabilities = model.probabilities(columns, self._n_jobs)
        codes = decide(model.goal, model.rule, probabilities, X, self._ties)
        self.rows += len(codes)
        if isinstance(model.rule, Quota):
            self._ties += int(model.rule.tied(probabilities).sum())
        for j, (field, known) in enumerate(zip(model.schema.used, model.histograms, strict=True)):
            if known:
                self._counts[j] += count(field, columns.column(j), known.edges)
        return probabilities, codes

    def remarks(self) -> list[str]:
        """What the model coped with, but may have scored badly."""
        found, model = [], self.model
        for field, known, now in zip(
            model.schema.used, model.histograms, self._counts, strict=True
        ):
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
