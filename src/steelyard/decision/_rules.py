"""Decision rules. Each turns scores, one column per class, into the code of a class per row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]
Codes = NDArray[np.intp]


@dataclass(frozen=True)
class Cut:
    """The positive class if its score is above the threshold, else the best of the others."""

    positive: int
    threshold: float

    def decide(self, scores: Scores) -> Codes:
        flagged = scores[:, self.positive] > self.threshold
        return np.where(flagged, self.positive, best_other(scores, self.positive))


@dataclass(frozen=True, eq=False)
class Rescale:
    """The class whose probability is the largest multiple of its prior."""

    prior: NDArray[np.float64]

    def decide(self, scores: Scores) -> Codes:
        # A class without weight has no prior to divide by, and is never chosen.
        return (scores / np.where(self.prior > 0, self.prior, np.inf)).argmax(axis=1)


@dataclass(frozen=True, eq=False)
class LeastCost:
    """The class with the least expected cost under `matrix[truth, decision]`."""

    matrix: NDArray[np.float64]

    def decide(self, scores: Scores) -> Codes:
        return (scores @ self.matrix).argmin(axis=1)


@dataclass(frozen=True, eq=False)
class Shift:
    """The class with the largest score once each class's offset is added."""

    offsets: NDArray[np.float64]
    of_probabilities: bool

    def decide(self, scores: Scores) -> Codes:
        return (additive(scores, self.of_probabilities) + self.offsets).argmax(axis=1)


DecisionRule = Cut | Rescale | LeastCost | Shift


def additive(scores: Scores, of_probabilities: bool) -> Scores:
    """Scores on a scale where an offset makes sense: logarithms, if they are probabilities."""
    return np.log(np.maximum(scores, 1e-15)) if of_probabilities else scores


def best_other(scores: Scores, code: int) -> NDArray[Any]:
    """For each row, the class with the highest score apart from `code`."""
    best = np.delete(scores, code, axis=1).argmax(axis=1)
    return best + (best >= code)
