"""Goals. Each turns what `fit` has learned into a decision rule."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from steelyard._params import instance, one_of, real
from steelyard.decision._evidence import Evidence
from steelyard.decision._offsets import search_offsets
from steelyard.decision._rules import Cut, DecisionRule, LeastCost, Rescale
from steelyard.exceptions import InvalidParameterError
from steelyard.metrics import Confusion, threshold_curve


@dataclass(frozen=True, eq=False)
class Facts:
    """All that a goal may use, so that another goal needs no other fit."""

    prior: NDArray[np.float64]
    positive: int | None
    evidence: Evidence | None


class Goal(ABC):
    #: Whether the rule is found on held-out scores. If not, it is a formula on probabilities.
    searched: ClassVar[bool] = False

    @abstractmethod
    def _rule(self, facts: Facts) -> DecisionRule: ...


class Prior(Goal):
    def _rule(self, facts: Facts) -> DecisionRule:
        if facts.positive is None:
            return Rescale(facts.prior)
        return Cut(facts.positive, float(facts.prior[facts.positive]))


class BestMeasure(Goal):
    searched = True

    @abstractmethod
    def _measure(self, counts: Confusion) -> Any: ...

    def _rule(self, facts: Facts) -> DecisionRule:
        evidence, positive = facts.evidence, facts.positive
        if evidence is None:
            raise InvalidParameterError(
                "This goal needs held-out scores, and the goal that the model was fitted with "
                "collected none. Fit with a searched goal such as 'mcc'; any goal can follow that."
            )
        if positive is None:
            return search_offsets(evidence, self._measure)
        curve = threshold_curve(
            evidence.target.codes == positive,
            evidence.scores[:, positive],
            sample_weight=evidence.target.weights,
        )
        return Cut(positive, curve.best_threshold(self._measure))


@dataclass(frozen=True)
class BestRate(BestMeasure):
    name: str

    def _measure(self, counts: Confusion) -> Any:
        return getattr(counts, self.name)


@dataclass(frozen=True)
class FBeta(BestMeasure):
    """The goal of the best F-β on held-out rows.

    Parameters
    ----------
    beta : float
        Recall matters `beta` times as much as precision.

    Examples
    --------
    >>> FBeta(2)
    FBeta(beta=2)
    """

    beta: float

    def __post_init__(self) -> None:
        real(0, open_low=True).check("beta", self.beta, "FBeta")

    def _measure(self, counts: Confusion) -> Any:
        return counts.f_beta(self.beta)


@dataclass(frozen=True, kw_only=True, repr=False)
class Costs(Goal):
    """The goal of the least expected cost (Elkan, 2001).

    It is a formula, so it is only as good as the estimator's probabilities.

    Parameters
    ----------
    false_alarm, miss : float, optional
        The costs of flagging a negative and of overlooking a positive. A row is flagged when
        p × miss > (1 − p) × false_alarm.
    matrix : array-like of shape (n_classes, n_classes), optional
        Instead of the two: `matrix[i][j]` is the cost of answering class `j` when the truth is
        class `i`, with the classes in sorted order. A gain is a negative cost.

    Examples
    --------
    >>> Costs(false_alarm=1, miss=20)
    Costs(false_alarm=1, miss=20)
    >>> Costs(matrix=[[0, 1], [20, 0]])
    Costs(matrix=((0.0, 1.0), (20.0, 0.0)))
    """

    false_alarm: float | None = None
    miss: float | None = None
    matrix: Any = None

    def __post_init__(self) -> None:
        if (self.matrix is None) == (self.false_alarm is None and self.miss is None):
            raise InvalidParameterError("Costs takes either false_alarm and miss, or matrix.")
        if self.matrix is None:
            for name in ("false_alarm", "miss"):
                real(0, open_low=True).check(name, getattr(self, name), "Costs")
        else:
            # Tuples keep the goal comparable, hashable and safe from later edits.
            object.__setattr__(self, "matrix", tuple(map(tuple, _checked(self.matrix).tolist())))

    def __repr__(self) -> str:
        if self.matrix is None:
            return f"Costs(false_alarm={self.false_alarm}, miss={self.miss})"
        return f"Costs(matrix={self.matrix})"

    def _regrets(self, classes: int, positive: int | None) -> NDArray[np.float64]:
        """What each decision costs beyond the right one, by true class."""
        if self.matrix is not None:
            if (size := len(self.matrix)) != classes:
                raise InvalidParameterError(
                    f"The cost matrix is {size} × {size}, but y has {classes} classes. "
                    "Give a row and a column for each class, in sorted order."
                )
            return np.array(self.matrix) - np.diag(self.matrix)[:, None]
        if positive is None:
            raise InvalidParameterError(
                f"false_alarm and miss describe one class against the rest, but y has {classes} "
                "classes. Name that class with pos_label, or use Costs(matrix=...)."
            )
        regrets = np.zeros((classes, classes))
        regrets[:, positive], regrets[positive] = self.false_alarm, self.miss
        regrets[positive, positive] = 0
        return regrets

    def _rule(self, facts: Facts) -> DecisionRule:
        classes, positive = len(facts.prior), facts.positive
        regrets = self._regrets(classes, positive)
        if positive is None or (classes > 2 and self.matrix is not None):
            return LeastCost(regrets)
        false_alarm, miss = regrets[:, positive].max(), regrets[positive].max()
        return Cut(positive, float(false_alarm / (false_alarm + miss)))


def _checked(matrix: Any) -> NDArray[np.float64]:
    try:
        costs = np.array(matrix, dtype=np.float64)
    except (TypeError, ValueError):
        costs = np.array(np.nan)
    if costs.ndim != 2 or costs.shape[0] != costs.shape[1] or not np.isfinite(costs).all():
        raise InvalidParameterError(
            "The cost matrix must be square and hold finite numbers: a row for each true class, "
            "a column for each decision."
        )
    regrets = costs - np.diag(costs)[:, None]
    if (regrets < 0).any() or not regrets.any():
        raise InvalidParameterError(
            "In a cost matrix, no mistake may cost less than the right answer on its row's "
            "diagonal, and some must cost more. If it holds gains, negate it."
        )
    return costs


GoalName = Literal["prior", "mcc", "f1", "g_mean", "g-mean"]

_NAMED: dict[str, Goal] = {
    "prior": Prior(),
    "mcc": BestRate("mcc"),
    "f1": BestRate("f1"),
    "g_mean": BestRate("g_mean"),
    "g-mean": BestRate("g_mean"),
}
GOAL = one_of(*_NAMED) | instance("FBeta(...) or Costs(...)", Goal)


def as_goal(goal: GoalName | Goal) -> Goal:
    return _NAMED[goal] if isinstance(goal, str) else goal
