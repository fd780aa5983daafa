"""Rows with their probabilities and decisions, and the one place where a rule is applied."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._evaluation.decisions.costs import Costs
from steelyard._evaluation.decisions.goals import Goal
from steelyard._evaluation.decisions.rules import DecisionRule, PerRowCostRule, TieSplittingRule
from steelyard._evaluation.stats.discrimination import ClassScores
from steelyard._evaluation.validation.cross_fit import OutOfFoldScores
from steelyard.exceptions import Notice

_BY_ROW = ("probabilities", "decisions", "labels", "weights", "times", "groups", "costs")


@dataclass(frozen=True, eq=False)
class Scored:
    """What a model made of some rows, with whatever else is known about them.

    Decisions and labels are the codes of classes.
    """

    probabilities: Floats  # (row, class)
    decisions: Indices | None = None  # None until a rule is applied.
    labels: Indices | None = None  # -1 for a row without one.
    weights: Floats | None = None
    times: Floats | None = None
    groups: Indices | None = None
    costs: Floats | None = None  # If they differ by row: of a false alarm, a hit and a miss.
    notices: tuple[Notice, ...] = ()
    row_notices: tuple[Notice, ...] = ()  # Only of rows that came as dicts.
    is_audit: bool = False  # Whether the weights undo a draw by score, and not one by class.

    @classmethod
    def held_out(cls, held: OutOfFoldScores) -> Scored:
        return cls(held.scores, None, held.codes, held.weights, held.times, held.groups)

    @classmethod
    def of_one_class(cls, own: ClassScores, flagged: Mask) -> Scored:
        """Return rows of two classes: the rest, with code 0, and the class that was scored."""
        both = np.column_stack([1 - own.scores, own.scores])
        return cls(both, flagged.astype(np.intp), own.truth.astype(np.intp), own.weights)

    @classmethod
    def joined(cls, parts: Sequence[Scored]) -> Scored:
        """Return the rows of the parts, one after another."""
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in _BY_ROW
            if getattr(parts[0], name) is not None
        }
        notices = dict.fromkeys(notice for part in parts for notice in part.notices)
        return cls(**columns, notices=tuple(notices), is_audit=any(p.is_audit for p in parts))

    def __len__(self) -> int:
        return len(self.probabilities)

    @property
    def n_classes(self) -> int:
        return self.probabilities.shape[1]

    @property
    def row_decisions(self) -> Indices:
        assert self.decisions is not None
        return self.decisions

    @property
    def row_labels(self) -> Indices:
        return np.full(len(self), -1) if self.labels is None else self.labels

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def take(self, rows: Indices | Mask) -> Scored:
        columns = ((name, getattr(self, name)) for name in _BY_ROW)
        return replace(self, **{name: own[rows] for name, own in columns if own is not None})

    def labelled(self) -> Scored:
        """Return the rows that have a label and some weight."""
        known = (self.row_labels >= 0) & (self.row_weights > 0)
        return self if known.all() else self.take(known)

    def of_class(self, code: int) -> ClassScores:
        """Return one class against the rest. Every row must have a label."""
        return ClassScores(self.row_labels == code, self.probabilities[:, code], self.weights)

    def incurred_costs(self, goal: Costs, positive: int | None) -> Floats:
        """Return what each row's decision costs. That of a row without a label means nothing."""
        labels, decisions = self.row_labels, self.row_decisions
        if self.costs is None:
            return goal._cost_matrix(self.n_classes, positive)[labels, decisions]
        (false_alarm, hit, miss), truth = self.costs.T, labels == positive
        return np.where(decisions == positive, np.where(truth, hit, false_alarm), truth * miss)

    def decided(self, goal: Goal, rule: DecisionRule, X: Any = None) -> Scored:
        """Return these rows with the rule's decisions."""
        decisions, costs = apply_rule(goal, rule, self.probabilities, X)
        return replace(self, decisions=decisions, costs=costs)


def apply_rule(
    goal: Goal, rule: DecisionRule, scores: Floats, X: Any = None, ties_before: float = 0
) -> tuple[Indices, Floats | None]:
    """Return each row's decision, and its costs if they differ by row.

    `X` holds the columns that the goal names as costs. `ties_before` is the number of earlier rows
    that were tied at a budget's threshold.
    """
    if isinstance(rule, PerRowCostRule):
        assert isinstance(goal, Costs)
        costs = goal._of_rows(X, len(scores))
        return rule.decide(scores, *costs.T), costs
    if isinstance(rule, TieSplittingRule):
        return rule.decide(scores, ties_before), None
    return rule.decide(scores), None
