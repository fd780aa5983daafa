"""What a check needs of all the rows, as sums, so that a table can be checked in parts."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._evaluation.decisions.costs import Costs
from steelyard._evaluation.decisions.outcomes import ConfusionMatrix
from steelyard._evaluation.stats.intervals import Moments
from steelyard._features.schema import Reading
from steelyard._model.check.drift import count_columns
from steelyard._model.check.histograms import sum_scores
from steelyard._model.model import Model


@dataclass(frozen=True, eq=False)
class Totals:
    """All but the first three are sums of weights."""

    rows: int
    labelled_rows: int
    class_sizes: Indices
    columns: tuple[Any, ...]  # By the bins of the model's histograms.
    score_bins: Floats
    scores: tuple[Moments, ...]  # By class.
    decided: Floats  # By class.
    outcomes: ConfusionMatrix  # Of the labelled rows.
    cost: Moments  # Of the labelled rows, if costs differ by row.

    @classmethod
    def of(
        cls,
        model: Model,
        X: Any,
        reading: Reading,
        scores: Floats,
        decided: Indices,
        codes: Indices,
        weights: Floats,
    ) -> Totals:
        """A row's code is -1 if it has no label."""
        n_classes, goal = len(model.classes), model.goal
        # Rows without a label weigh nothing, which keeps every row beside its costs.
        counted = weights * (codes >= 0)
        costs: Floats = np.zeros(len(codes))
        if isinstance(goal, Costs) and goal._per_row and counted.any():
            costs = goal._incurred(codes == model.positive, decided == model.positive, X)
        return cls(
            rows=len(codes),
            labelled_rows=int(np.count_nonzero(counted)),
            class_sizes=np.bincount(codes[codes >= 0], minlength=n_classes),
            columns=count_columns(model, reading, weights),
            score_bins=sum_scores(scores, model.prior, weights),
            scores=tuple(Moments.of(own, weights) for own in scores.T),
            decided=np.bincount(decided, weights, n_classes).astype(np.float64),
            outcomes=ConfusionMatrix.of(codes.clip(0), decided, counted, n_classes),
            cost=Moments.of(costs, counted),
        )

    def __add__(self, other: Totals) -> Totals:
        def add(name: str) -> Any:
            own, more = getattr(self, name), getattr(other, name)
            if isinstance(own, tuple):
                return tuple(a + b for a, b in zip(own, more, strict=True))
            return own + more

        return Totals(*(add(field.name) for field in fields(self)))

    @property
    def weight(self) -> float:
        return self.scores[0].weight

    @property
    def squares(self) -> float:
        return self.scores[0].squares
