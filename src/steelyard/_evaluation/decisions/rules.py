"""Decision rules. Each turns scores, one column per class, into the code of a class per row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steelyard._core.integrity import require, require_shape

Scores = NDArray[Any]
Codes = NDArray[np.intp]


@dataclass(frozen=True)
class ThresholdRule:
    """Predicts the positive class above the threshold, and otherwise the best of the others."""

    positive: int
    threshold: float

    def decide(self, scores: Scores) -> Codes:
        return _flag(scores[:, self.positive] > self.threshold, self.positive, scores)

    def validate(self, positive: int | None, n_classes: int) -> None:
        require(self.positive == positive, "its rule is for another class")


@dataclass(frozen=True)
class TieSplittingRule:
    """A threshold rule that also flags `tie_share` of the rows from `floor` to the threshold."""

    positive: int
    threshold: float
    floor: float
    tie_share: float

    def tied(self, scores: Scores) -> NDArray[np.bool_]:
        own = scores[:, self.positive]
        return (own > self.floor) & (own <= self.threshold)

    def decide(self, scores: Scores, ties_before: float = 0) -> Codes:
        """A tied row is flagged when the ties so far have earned one more whole alert."""
        tied, flagged = self.tied(scores), scores[:, self.positive] > self.threshold
        earned = np.floor((ties_before + np.arange(tied.sum() + 1)) * self.tie_share + 1e-9)
        flagged[tied] = np.diff(earned) > 0
        return _flag(flagged, self.positive, scores)

    def validate(self, positive: int | None, n_classes: int) -> None:
        require(self.positive == positive, "its rule is for another class")
        require(0 <= self.tie_share <= 1, "its budget is no share")


@dataclass(frozen=True)
class TopKRule:
    """Flags the highest-scoring `share` of the given rows. Ties go to the earlier row."""

    positive: int
    share: float

    def decide(self, scores: Scores) -> Codes:
        flagged = np.zeros(len(scores), dtype=bool)
        order = np.argsort(-scores[:, self.positive], kind="stable")
        flagged[order[: int(self.share * len(scores) + 1e-9)]] = True
        return _flag(flagged, self.positive, scores)

    def validate(self, positive: int | None, n_classes: int) -> None:
        require(self.positive == positive, "its rule is for another class")
        require(0 <= self.share <= 1, "its budget is no share")


@dataclass(frozen=True)
class PerRowCostRule:
    """Flags a row if the loss that an alert is expected to avert exceeds its cost."""

    positive: int

    def decide(self, scores: Scores, false_alarm: Any, hit: Any, miss: Any) -> Codes:
        p = scores[:, self.positive]
        return _flag(p * miss > (1 - p) * false_alarm + p * hit, self.positive, scores)

    def validate(self, positive: int | None, n_classes: int) -> None:
        require(self.positive == positive, "its rule is for another class")


@dataclass(frozen=True, eq=False)
class PriorRule:
    """Predicts the class whose probability is the largest multiple of its prior."""

    prior: NDArray[np.float64]

    def decide(self, scores: Scores) -> Codes:
        # A class without weight has no prior to divide by, and is never chosen.
        return (scores / np.where(self.prior > 0, self.prior, np.inf)).argmax(axis=1)

    def validate(self, positive: int | None, n_classes: int) -> None:
        require_shape("the rule", (n_classes,), self.prior)


@dataclass(frozen=True, eq=False)
class CostMatrixRule:
    """Predicts the class with the least expected cost under `matrix[truth, decision]`."""

    matrix: NDArray[np.float64]

    def decide(self, scores: Scores) -> Codes:
        return (scores @ self.matrix).argmin(axis=1)

    def validate(self, positive: int | None, n_classes: int) -> None:
        require_shape("the cost matrix", (n_classes, n_classes), self.matrix, most=np.inf)


@dataclass(frozen=True, eq=False)
class OffsetRule:
    """Predicts the class with the largest score once each class's offset is added."""

    offsets: NDArray[np.float64]
    of_probabilities: bool

    def decide(self, scores: Scores) -> Codes:
        return (additive(scores, self.of_probabilities) + self.offsets).argmax(axis=1)

    def validate(self, positive: int | None, n_classes: int) -> None:
        require_shape("the rule", (n_classes,), self.offsets)


DecisionRule = (
    ThresholdRule
    | TieSplittingRule
    | TopKRule
    | PerRowCostRule
    | PriorRule
    | CostMatrixRule
    | OffsetRule
)


def threshold_of(rule: DecisionRule) -> float | None:
    return rule.threshold if isinstance(rule, ThresholdRule | TieSplittingRule) else None


def _flag(flagged: NDArray[np.bool_], positive: int, scores: Scores) -> Codes:
    if scores.shape[1] == 2:
        return (flagged if positive else ~flagged).astype(np.intp)
    return np.where(flagged, positive, best_other(scores, positive))


def additive(scores: Scores, of_probabilities: bool) -> Scores:
    """Return scores to which an offset can be added: the logarithms of probabilities."""
    return np.log(np.maximum(scores, 1e-15)) if of_probabilities else scores


def best_other(scores: Scores, code: int) -> NDArray[Any]:
    """Return each row's highest-scoring class apart from `code`."""
    best = np.delete(scores, code, axis=1).argmax(axis=1)
    return best + (best >= code)
