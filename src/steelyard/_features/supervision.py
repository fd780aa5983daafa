"""The labels of training rows, as the encoders that learn from them see them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask

if TYPE_CHECKING:
    from steelyard._evaluation.validation.problem import Problem
    from steelyard._evaluation.validation.splits import InnerFolds

_MAX_CLASSES = 12


@dataclass(frozen=True, eq=False)
class Supervision:
    classes: Indices  # Those that get features: one of two, or else each against the rest.
    truth: Mask  # (row, class)
    weights: Floats  # With a mean of 1.
    folds: InnerFolds

    @classmethod
    def of(cls, problem: Problem, n_folds: int, seed: int) -> Supervision:
        from steelyard._evaluation.validation.splits import inner_folds

        counts = problem.labels.counts
        ranked = [code for code in np.argsort(-counts, kind="stable").tolist() if counts[code]]
        if problem.positive is not None:
            ranked = [problem.positive, *(c for c in ranked if c != problem.positive)]
        classes = np.array(ranked[: 1 if len(counts) == 2 else _MAX_CLASSES])
        weights = np.ones(problem.n_rows) if problem.weights is None else problem.weights
        return cls(
            classes,
            problem.labels.codes[:, None] == classes,
            weights / weights.mean(),
            inner_folds(problem, n_folds, np.random.RandomState(seed)),
        )

    @cached_property
    def prior(self) -> Floats:
        return (self.weights @ self.truth + 0.5) / (self.weights.sum() + 1)

    @cached_property
    def fold_priors(self) -> Floats:
        """The share of each class among the rows that each fold may learn from."""
        weights = (self.weights * allowed[self.folds.fold] for allowed in self.folds.sources)
        return np.array([(own @ self.truth + 0.5) / (own.sum() + 1) for own in weights])


def log_odds(shares: Floats) -> Floats:
    return np.log(shares / (1 - shares))
