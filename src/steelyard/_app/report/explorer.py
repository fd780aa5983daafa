"""The curves of one set of scores, and the counts that its threshold slider steps through."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from steelyard._app.report.charts import Axis, Chart
from steelyard._core.arrays import Floats, Mask
from steelyard._evaluation.stats.decision_curve import decision_curve
from steelyard._evaluation.stats.discrimination import (
    ClassScores,
    net_benefit_of_all,
    pick,
)
from steelyard._evaluation.stats.reliability import reliability_bins, reliability_columns
from steelyard.decision import Costs
from steelyard.metrics import Confusion

OWN_RULE = "The model's rule"
MAX_VIEWS = 40  # About 30 kB each.
_COST_AXIS = Axis(0, 1.5)

ScoreKind = Literal["probability", "score", "margin"]


@dataclass(frozen=True, eq=False)
class ErrorCosts:
    """The slider's two prices. That of a cost which differs by row multiplies each row's own."""

    alert: float = 1.0
    miss: float = 10.0
    stated: bool = False  # By the user's goal; if not, they are an example.
    is_review: bool = False  # Whether a right alert costs as much as a false one.
    columns: tuple[str | None, ...] = (None, None)  # Those that hold the two costs.
    units: Floats | None = None  # With such a column: (row, cost).

    @classmethod
    def of(
        cls, goal: object, positive: int | None = None, of_rows: Floats | None = None
    ) -> ErrorCosts:
        """Take a goal's costs. `of_rows` are the `Scored.costs`, if they differ by row."""
        if not isinstance(goal, Costs) or (goal._per_row and of_rows is None):
            return cls()
        if goal.matrix is not None:
            if positive is None or len(goal.matrix) > 2:
                return cls()
            regrets = goal._regrets(2, positive)
            return cls(regrets[1 - positive, positive], regrets[positive, 1 - positive], True)
        given = list(goal._given.values())
        columns = tuple(cost if isinstance(cost, str) else None for cost in given)
        alert, miss = (1.0 if name else cost for name, cost in zip(columns, given, strict=True))
        units = None
        if of_rows is not None:
            units = np.where([name is not None for name in columns], of_rows[:, [0, 2]], 1.0)
        return cls(alert, miss, True, goal.review is not None, columns, units)

    def charged(
        self, ranking: ClassScores, counts: Confusion, thresholds: Floats, own: Mask | None
    ) -> Floats:
        """Return what each price is paid for, as (rule, price). The last rule flags nothing."""
        if self.units is None:
            alerts = counts.fp + counts.tp * self.is_review
            return np.column_stack([[*alerts, 0], [*counts.fn, counts.tp[0] + counts.fn[0]]])
        is_charged = np.column_stack([~ranking.truth | self.is_review, ranking.truth])
        terms = (self.units * is_charged * ranking.row_weights[:, None]).T
        passed = np.searchsorted(thresholds, ranking.scores)  # How many thresholds flag each row.
        sums = [np.bincount(passed, term, len(thresholds) + 1) for term in terms]
        flagged = np.cumsum(np.array(sums).T[::-1], axis=0)[-2::-1]
        flagged = np.vstack([flagged, *([] if own is None else [terms @ own]), [0, 0]])
        return np.column_stack([flagged[:, 0], (terms[1].sum() - flagged[:, 1]).clip(0)])


@dataclass(frozen=True, eq=False)
class ScoreView:
    title: str
    kind: ScoreKind
    ranking: ClassScores
    charts: list[Chart]
    thresholds: Floats
    counts: Confusion  # At each threshold, and then under the model's rule if that is none.
    presets: dict[str, int]  # Positions of the slider; it starts at the first.
    prices: ErrorCosts
    charged: Floats

    @property
    def start(self) -> int:
        return next(iter(self.presets.values()))

    @property
    def starts_at_own_rule(self) -> bool:
        return self.start == len(self.thresholds)

    @property
    def position(self) -> int:
        """Where the slider starts. For a rule that is no threshold, where as many are flagged."""
        if not self.starts_at_own_rule:
            return self.start
        alerts = self.counts.tp + self.counts.fp
        return int(np.abs(alerts[:-1] - alerts[-1]).argmin())

    @property
    def threshold(self) -> float:
        return float(self.thresholds[self.position])

    @property
    def now(self) -> Confusion:
        return pick(self.counts, self.start)

    @property
    def cost(self) -> float:
        return float(self.charged[self.start] @ [self.prices.alert, self.prices.miss])

    @property
    def idle_cost(self) -> float:
        return float(self.charged[-1, 1] * self.prices.miss)

    @property
    def decimals(self) -> int:
        """The decimals to show in counts, since sums of weights may be small fractions."""
        if self.ranking.weights is None or not (self.ranking.weights % 1).any():
            return 0
        return min(12, max(0, 2 - math.floor(math.log10(self.now.tp + self.now.fn))))

    @property
    def data(self) -> dict[str, Any]:
        now = self.now
        return {
            "thresholds": self.thresholds.tolist(),
            "tp": self.counts.tp.round(self.decimals + 6).tolist(),
            "fp": self.counts.fp.round(self.decimals + 6).tolist(),
            "charged": self.charged.round(self.decimals + 6).tolist(),
            "position": self.position,
            "positives": float(now.tp + now.fn),
            "negatives": float(now.fp + now.tn),
            "decimals": self.decimals,
            "presets": list(self.presets.items()),
        }


def make_view(
    title: str,
    ranking: ClassScores,
    kind: ScoreKind,
    rules: Mapping[str, float | None],
    prices: ErrorCosts,
    bins: Sequence[Mapping[str, Any]] = (),
    benefits: Sequence[Mapping[str, float]] | None = None,
    own: Mask | None = None,
) -> ScoreView:
    """Build the charts of one set of scores. `rules` names thresholds; None is the best MCC's.

    `own` marks the rows that the model flags, if its rule is no single threshold.
    """
    best = ranking.shortest(ranking.curve.best_threshold("mcc"))
    named = {name: best if rule is None else ranking.shortest(rule) for name, rule in rules.items()}
    thresholds = ranking.round_thresholds(list(named.values()))
    counts = ranking.counts_at(thresholds)
    presets = {name: int(np.searchsorted(thresholds, value)) for name, value in named.items()}
    by_threshold = counts
    if own is not None:
        truth, weights = ranking.truth, ranking.row_weights
        cells = {"tp": truth & own, "fp": ~truth & own, "fn": truth & ~own, "tn": ~truth & ~own}
        counts = Confusion(
            **{
                name: np.append(getattr(counts, name), weights @ rows)
                for name, rows in cells.items()
            }
        )
        presets = {OWN_RULE: len(thresholds)} | presets
    charged = prices.charged(ranking, counts, thresholds, own)
    costs = charged @ [prices.alert, prices.miss]
    relative = costs[: len(thresholds)] / (costs[-1] or 1)
    charts = _ranking_charts(ranking) + _threshold_charts(thresholds, by_threshold, relative)
    if kind != "margin":
        bins = bins or reliability_bins(ranking.truth, ranking.scores, ranking.weights)
        benefits = decision_curve(ranking) if benefits is None else benefits
        charts += [_benefit(benefits, ranking.rate)] if benefits else []
        charts.append(_calibration(bins, kind))
    return ScoreView(title, kind, ranking, charts, thresholds, counts, presets, prices, charged)


def _ranking_charts(ranking: ClassScores) -> list[Chart]:
    counts, curve = ranking.outline(70).confusion, ranking.curve
    precision = Chart(
        "precision",
        "Precision against recall",
        f"Higher is better. Average precision {curve.average_precision:.3f}.",
        "Recall: share of cases caught",
        Axis(),
        Axis(),
    )
    precision.line("main", np.repeat(counts.recall, 2)[1:-1], np.repeat(counts.precision[1:], 2))
    precision.level(ranking.rate, "chance")
    roc = Chart(
        "roc",
        "Recall against false alarms",
        f"The ROC curve. Area under it {curve.roc_auc:.3f}.",
        "Share of other rows flagged",
        Axis(),
        Axis(),
    )
    roc.line("main", 1 - counts.specificity, counts.recall)
    roc.diagonal("chance")
    return [precision, roc]


def _threshold_axis(thresholds: Floats) -> Axis:
    return Axis.around([0, min(1, max(thresholds[-1], 1e-6))])


def _threshold_charts(thresholds: Floats, counts: Confusion, relative: Floats) -> list[Chart]:
    along, flags = _threshold_axis(thresholds), counts.tp + counts.fp > 0
    caption = "A higher threshold raises fewer alerts."
    rates = Chart("rates", "Recall and precision", caption, "Threshold", along, Axis())
    rates.line("main", thresholds, counts.recall, "recall")
    rates.line("second", thresholds[flags], counts.precision[flags], "precision")
    caption = "As a share of the cost of flagging nothing."
    costs = Chart("cost", "Cost", caption, "Threshold", along, _COST_AXIS)
    costs.line("main", thresholds, relative)
    costs.level(1, "flag nothing")
    return [rates, costs]


def _calibration(bins: Sequence[Mapping[str, Any]], kind: ScoreKind) -> Chart:
    predicted, observed, low, high = reliability_columns(bins)
    axis = Axis.around([0, predicted.max(), high.max()], power=0.5, percent=True)
    chart = Chart(
        "calibration",
        f"Observed rate against {kind}",
        "Points below the line overstate the risk. Bars are 95% intervals.",
        f"Mean {kind} of a band of rows",
        axis,
        axis,
    )
    chart.diagonal("calibrated")
    chart.whiskers(predicted, observed, low, high)
    return chart


def _benefit(curve: Sequence[Mapping[str, float]], rate: float) -> Chart:
    at, benefit, low, high = (
        np.array([point[name] for point in curve])
        for name in ("threshold", "net_benefit", "low", "high")
    )
    chart = Chart(
        "benefit",
        "Net benefit",
        "The decision curve, with a 95% band: catches per row, less false alarms at the "
        "threshold's odds.",
        "Threshold",
        _threshold_axis(at),
        Axis.around([-0.15 * rate, rate, high.max()], percent=True),
    )
    chart.band(at, low, high)
    chart.line("main", at, benefit, "the model")
    until_zero = np.linspace(0, rate, 20)
    chart.line("guide", until_zero, net_benefit_of_all(rate, until_zero), "flag every row")
    chart.line("zero", np.array([0, 1]), np.zeros(2))
    return chart
