"""Goals. Each turns what `fit` has learned into a decision rule."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from steelyard._core.params import instance, one_of, real
from steelyard._evaluation.decisions.offsets import search_offsets
from steelyard._evaluation.decisions.rules import DecisionRule, PriorRule, ThresholdRule
from steelyard._evaluation.stats.confusion import Confusion
from steelyard._evaluation.stats.threshold_counts import ThresholdCounts
from steelyard._evaluation.validation.cross_fit import OutOfFoldScores
from steelyard.exceptions import InvalidParameterError, Remedy

# A fitted model takes a new goal, but no new positive class.
NAME_THE_CLASS = Remedy(
    "Name that class with pos_label when you fit or compare.",
    "Name that class with --positive when you fit or compare.",
)


@dataclass(frozen=True, eq=False)
class RuleInputs:
    """Everything that a goal may use to set its rule, so that a new goal needs no new fit."""

    prior: NDArray[np.float64]
    positive: int | None
    held_out: OutOfFoldScores | None
    counts: ThresholdCounts | None = None
    unseen: bool = False  # Whether the shipped model itself gave the held-out scores.

    @classmethod
    def gather(
        cls, prior: Any, positive: int | None, held_out: OutOfFoldScores | None, *, unseen: bool
    ) -> RuleInputs:
        counts = None
        if held_out is not None and positive is not None:
            truth, scores = held_out.codes == positive, held_out.scores[:, positive]
            counts = ThresholdCounts.of(
                truth, scores, held_out.weights, held_out.groups, held_out.times
            )
        return cls(prior, positive, held_out, counts, unseen)

    def one_against_rest(self, goal: Goal) -> tuple[int, ThresholdCounts]:
        goal._require_positive(self.positive, len(self.prior))
        if self.positive is None or self.counts is None:
            raise _no_scores()
        return self.positive, self.counts


def _no_scores() -> InvalidParameterError:
    return InvalidParameterError(
        "This goal needs held-out scores, and the model has kept none. Fit with a searched goal "
        "such as 'mcc'; any goal can follow that."
    )


class Goal(ABC):
    #: Whether the rule is found on held-out scores. If not, it is a formula on probabilities.
    searched: ClassVar[bool] = False
    _takes_many_classes: ClassVar[bool] = False

    @abstractmethod
    def _rule(self, inputs: RuleInputs) -> DecisionRule: ...

    @property
    @abstractmethod
    def _measure_name(self) -> str:
        """The figure that shows how well the goal is met."""

    @property
    def _needs_holdout(self) -> bool:
        """Whether the held-out scores must be those of the model that is shipped."""
        return False

    def _at_pace(self, rows_per_day: float | None) -> Goal:
        """Return the goal for rows that arrive at this pace. Only a budget a day depends on it."""
        return self

    def _require_positive(self, positive: int | None, n_classes: int) -> None:
        """Refuse many classes, if the goal is about one."""
        if positive is None and not self._takes_many_classes:
            raise InvalidParameterError(
                f"{self!r} is about one class, but y has {n_classes} classes.",
                code="no_positive_class",
                remedy=NAME_THE_CLASS,
            )


@dataclass(frozen=True)
class Prior(Goal):
    _measure_name = "g_mean"
    _takes_many_classes = True

    def __str__(self) -> str:
        return "every row that is likelier than average"

    def _rule(self, inputs: RuleInputs) -> DecisionRule:
        if inputs.positive is None:
            return PriorRule(inputs.prior)
        return ThresholdRule(inputs.positive, float(inputs.prior[inputs.positive]))


class BestMeasure(Goal):
    searched = True
    _takes_many_classes = True

    @abstractmethod
    def _measure(self, counts: Confusion) -> Any: ...

    def _rule(self, inputs: RuleInputs) -> DecisionRule:
        if inputs.positive is None and inputs.held_out is not None:
            return search_offsets(inputs.held_out, self._measure)
        positive, counts = inputs.one_against_rest(self)
        return ThresholdRule(positive, counts.curve.best_threshold(self._measure))


@dataclass(frozen=True)
class BestRate(BestMeasure):
    name: Literal["mcc", "f1", "g_mean"]

    def __str__(self) -> str:
        return "the best " + {"mcc": "MCC", "f1": "F1", "g_mean": "G-mean"}[self.name]

    @property
    def _measure_name(self) -> str:
        return self.name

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

    _measure_name = "f_beta"

    def __post_init__(self) -> None:
        real(0, open_low=True).check("beta", self.beta, "FBeta")

    def __str__(self) -> str:
        return f"the best F{self.beta:g}"

    def _measure(self, counts: Confusion) -> Any:
        return counts.f_beta(self.beta)


GoalName = Literal["prior", "mcc", "f1", "g_mean", "g-mean"]

_NAMED: dict[str, Goal] = {
    "prior": Prior(),
    "mcc": BestRate("mcc"),
    "f1": BestRate("f1"),
    "g_mean": BestRate("g_mean"),
    "g-mean": BestRate("g_mean"),
}
GOAL = one_of(*_NAMED) | instance("a goal such as Costs(...) or MinRecall(...)", Goal)


def as_goal(goal: GoalName | Goal) -> Goal:
    return _NAMED[goal] if isinstance(goal, str) else goal


def goal_argument(goal: Goal) -> Any:
    """Return the goal as a user would give it: by its name, if it has one."""
    return next((name for name, named in _NAMED.items() if named == goal), goal)
