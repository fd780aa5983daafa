"""The metrics of a rule's decisions, with 95% intervals."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._evaluation.decisions.costs import Costs
from steelyard._evaluation.decisions.goals import FBeta, Goal
from steelyard._evaluation.decisions.rules import ThresholdRule, TieSplittingRule, TopKRule
from steelyard._evaluation.stats.audited import WeightedCount, share_of
from steelyard._evaluation.stats.confusion import Confusion, ratio
from steelyard._evaluation.stats.dependence import DesignEffects
from steelyard._evaluation.stats.intervals import (
    TAIL,
    Estimate,
    FlaggedWeight,
    rate,
    scale_odds,
    unweighted_counts,
)
from steelyard._evaluation.stats.threshold_counts import ThresholdCounts

NEARLY_ALL = 0.8  # An alert rate from which a rule saves almost no work.
_DRAWS = 1000
_MAX_DRAWN_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class ConfusionMatrix:
    """The weight of the rows by true and decided class, and the sums of their squared weights."""

    weights: Floats
    squares: Floats
    is_audit: bool = False  # Whether a row's weight goes with its decision, and not its class.

    @classmethod
    def of(
        cls, truth: Indices, decided: Indices, weights: Floats | None, size: int
    ) -> ConfusionMatrix:
        weights = np.ones(len(truth)) if weights is None else weights
        cell = truth * size + decided
        sums = (np.bincount(cell, w, size**2).astype(float) for w in (weights, weights**2))
        total, squares = (own.reshape(size, size) for own in sums)
        return cls(total, squares)

    def __add__(self, other: ConfusionMatrix) -> ConfusionMatrix:
        sums = self.weights + other.weights, self.squares + other.squares
        return ConfusionMatrix(*sums, self.is_audit or other.is_audit)

    def grouped(self, design_effect: float) -> ConfusionMatrix:
        """Return the same cells, worth that many times fewer independent rows."""
        return replace(self, squares=self.squares * design_effect)

    def count(self, classes: Any, decisions: Any) -> WeightedCount:
        """Count some cells of an audit. An unseen row weighs what rows so decided usually do."""
        weights, squares = (own[:, decisions] for own in (self.weights, self.squares))
        unseen = float(ratio(squares.sum(), weights.sum())) or 1.0
        return WeightedCount(float(weights[classes].sum()), float(squares[classes].sum()), unseen)

    def missed(self, positive: int) -> WeightedCount:
        return self.count(positive, np.arange(len(self.weights)) != positive)

    def recall(self, positive: int) -> Estimate:
        if self.is_audit:
            return share_of(self.count(positive, positive), self.missed(positive))
        cases = self.weights[positive]
        return rate(cases[positive], cases.sum(), self.squares[positive].sum())

    def precision(self, positive: int) -> Estimate:
        """Estimate precision, with an interval that allows for classes of different weights."""
        rest = np.arange(len(self.weights)) != positive
        if self.is_audit:
            return share_of(self.count(positive, positive), self.count(rest, positive))
        true_alerts, false_alerts = [
            FlaggedWeight(
                self.weights[rows, positive].sum(),
                self.squares[rows, positive].sum(),
                float(ratio(self.squares[rows].sum(), self.weights[rows].sum())),
            )
            for rows in (~rest, rest)
        ]
        hits, trials, odds_ratio = unweighted_counts(true_alerts, false_alerts)
        drawn = rate(hits, trials, trials)
        value = float(ratio(true_alerts.weight, true_alerts.weight + false_alerts.weight))
        return Estimate(
            value, scale_odds(drawn.low, 1 / odds_ratio), scale_odds(drawn.high, 1 / odds_ratio)
        )

    @classmethod
    def under(
        cls, rule: ThresholdRule | TieSplittingRule | TopKRule, counts: ThresholdCounts
    ) -> ConfusionMatrix:
        """Return what the rule does to the counted rows, as two classes, the second positive."""
        cuts = np.arange(len(counts.rows))
        if isinstance(rule, TopKRule):
            place = float(np.interp(rule.share * counts.rows[-1], counts.rows, cuts))
        else:
            place = float(np.count_nonzero(counts.floors[1:] > rule.threshold))
            place += rule.tie_share if isinstance(rule, TieSplittingRule) else 0

        def split(*totals: Floats) -> Floats:
            flagged = np.array([np.interp(place, cuts, total) for total in totals])
            return np.column_stack([[total[-1] for total in totals] - flagged, flagged])

        return cls(split(counts.fp, counts.tp), split(counts.fp_squares, counts.tp_squares))

    def estimate(self, figure: Callable[[Floats], Any]) -> Estimate:
        """Estimate a metric by the Bayesian bootstrap, smoothed so no empty cell is certain."""
        sums = (
            own.sum(int(not self.is_audit), keepdims=True) for own in (self.squares, self.weights)
        )
        unit = ratio(*sums)
        unit = np.where(self.weights > 0, ratio(self.squares, self.weights), unit)
        n_draws = int(np.clip(_MAX_DRAWN_CELLS // unit.size, 40, _DRAWS))
        rows = ratio(self.weights, unit) + 1 / len(unit)
        draws = np.random.RandomState(0).gamma(rows, size=(n_draws, *rows.shape)) * unit
        value = float(figure(self.weights))
        low, high = np.quantile(figure(draws), [TAIL, 1 - TAIL])
        return Estimate(value, min(value, float(low)), max(value, float(high)))


def _each_class(cells: Floats) -> Confusion:
    tp, support, predicted = np.einsum("...ii->...i", cells), cells.sum(axis=-1), cells.sum(axis=-2)
    rest = support.sum(axis=-1, keepdims=True) - support - predicted + tp
    return Confusion(*(np.maximum(count, 0) for count in (tp, predicted - tp, support - tp, rest)))


def measure(
    goal: Goal | None,
    cells: ConfusionMatrix,
    positive: int | None,
    design: DesignEffects | None = None,
) -> dict[str, Estimate]:
    """Return the goal's metric and the usual ones, for the positive class or as class means."""
    weights, squares, design = cells.weights, cells.squares, design or DesignEffects()
    mixed = cells.grouped(max(design.recall, design.precision))
    judged = np.flatnonzero(weights.sum(axis=1)) if positive is None else [positive]

    def of(figure: Callable[[Confusion], Any]) -> Estimate:
        return mixed.estimate(lambda drawn: figure(_each_class(drawn))[..., judged].mean(axis=-1))

    if positive is None:
        found = {"recall": of(lambda c: c.recall), "precision": of(lambda c: c.precision)}
    else:
        flagged = weights[:, positive].sum()
        found = {
            "recall": cells.grouped(design.recall).recall(positive),
            "precision": cells.grouped(design.precision).precision(positive),
            "alert_rate": rate(flagged, weights.sum(), squares.sum() * design.alert_rate),
        }
    found |= {
        "f1": of(lambda c: c.f1),
        "g_mean": of(lambda c: c.g_mean),
        "mcc": of(lambda c: c.mcc),
    }
    if isinstance(goal, FBeta):
        found["f_beta"] = of(goal._measure)
    if isinstance(goal, Costs) and not goal._per_row:
        matrix = goal._cost_matrix(len(weights), positive)
        found["cost"] = mixed.estimate(
            lambda drawn: (drawn * matrix).sum(axis=(-2, -1)) / drawn.sum(axis=(-2, -1))
        )
    return found
