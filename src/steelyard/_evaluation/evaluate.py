"""The one way from scored rows to metrics: for a fit, a study, a check and any slice of them."""

from __future__ import annotations

from dataclasses import astuple, dataclass, fields, replace
from functools import cached_property

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._evaluation.decisions.costs import Costs
from steelyard._evaluation.decisions.goals import Goal
from steelyard._evaluation.decisions.outcomes import ConfusionMatrix, measure
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.stats.decision_curve import decision_curve
from steelyard._evaluation.stats.dependence import DesignEffects
from steelyard._evaluation.stats.discrimination import ClassScores, Linearised
from steelyard._evaluation.stats.intervals import Estimate, Moments, rate
from steelyard._evaluation.stats.recalibration import MIN_CASES, recalibration
from steelyard._evaluation.stats.reliability import reliability_bins


@dataclass(frozen=True, eq=False)
class Totals:
    """Sums over decided rows. Those of a table's parts add up, so no row need be kept."""

    rows: int
    labelled_rows: int
    class_sizes: Indices  # In rows. The sums below are of weights.
    probabilities: tuple[Moments, ...]  # By class.
    decided: Floats  # By class.
    confusion: ConfusionMatrix  # Of the labelled rows.
    cost: Moments  # Of the labelled rows, if costs differ by row.

    @classmethod
    def of(cls, scored: Scored, goal: Goal | None, positive: int | None) -> Totals:
        labels, weights, n_classes = scored.row_labels, scored.row_weights, scored.n_classes
        counted = weights * (labels >= 0)
        costs: Floats = np.zeros(len(scored))
        if scored.costs is not None and isinstance(goal, Costs):
            costs = scored.incurred_costs(goal, positive)
        cells = ConfusionMatrix.of(labels.clip(0), scored.row_decisions, counted, n_classes)
        return cls(
            rows=len(scored),
            labelled_rows=int(np.count_nonzero(counted)),
            class_sizes=np.bincount(labels[labels >= 0], minlength=n_classes),
            probabilities=tuple(Moments.of(own, weights) for own in scored.probabilities.T),
            decided=np.bincount(scored.row_decisions, weights, n_classes).astype(np.float64),
            confusion=replace(cells, is_audit=scored.is_audit),
            cost=Moments.of(costs, counted),
        )

    def __add__(self, other: Totals) -> Totals:
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return Totals(
            *(
                tuple(a + b for a, b in zip(own, more, strict=True))
                if isinstance(own, tuple)
                else own + more
                for own, more in pairs
            )  # type: ignore[arg-type]
        )

    @property
    def weight(self) -> float:
        return self.probabilities[0].weight

    @property
    def squares(self) -> float:
        """The sum of the squared weights."""
        return self.probabilities[0].squares


class Evaluation:
    """The metrics of some scored rows. Each is computed when it is first read."""

    def __init__(
        self, scored: Scored, goal: Goal | None, positive: int | None, totals: Totals | None
    ) -> None:
        self.scored, self.goal, self.positive, self._totals = scored, goal, positive, totals
        self.judged = list(range(scored.n_classes)) if positive is None else [positive]

    @cached_property
    def totals(self) -> Totals:
        return self._totals or Totals.of(self.scored, self.goal, self.positive)

    @cached_property
    def labelled(self) -> Scored:
        return self.scored.labelled()

    @cached_property
    def by_class(self) -> dict[int, ClassScores]:
        """Each class of interest against the rest, if the labelled rows hold both sides."""
        each = {code: self.labelled.of_class(code) for code in self.judged}
        return {code: own for code, own in each.items() if 0 < own.truth.sum() < len(own.truth)}

    @cached_property
    def well_measured(self) -> dict[int, ClassScores]:
        """The classes with enough rows, and enough of other classes, for intervals to hold."""
        return {
            code: own
            for code, own in self.by_class.items()
            if MIN_CASES <= own.truth.sum() <= len(own.truth) - MIN_CASES
        }

    @cached_property
    def metrics(self) -> dict[str, float]:
        """Average precision and ROC AUC, as means over `by_class`, and the log loss."""
        rows = self.labelled
        if not len(rows):
            return {}
        curves = [own.curve for own in self.by_class.values()]
        names = ("average_precision", "roc_auc") if curves else ()
        means = {name: float(np.mean([getattr(c, name) for c in curves])) for name in names}
        right = rows.probabilities[np.arange(len(rows)), rows.row_labels]
        losses = -np.log(np.maximum(right, 1e-15))
        return means | {"log_loss": float(np.average(losses, weights=rows.weights))}

    @cached_property
    def linearised(self) -> dict[str, Linearised]:
        """ROC AUC and average precision with each row's part in their errors, for paired tests."""
        if (groups := self.labelled.groups) is None:
            return self._by_row
        return {name: own.by_group(groups) for name, own in self._by_row.items()}

    @cached_property
    def _by_row(self) -> dict[str, Linearised]:
        names = ("roc_auc", "average_precision") if self.well_measured else ()
        return {name: self._mean_of(name) for name in names}

    def _mean_of(self, name: str) -> Linearised:
        return Linearised.mean(getattr(own, name) for own in self.well_measured.values())

    def _as_share(self, figure: Linearised, if_all_missed: float) -> Estimate:
        """Give a metric an interval that allows for groups, and for an audit's unseen misses."""
        figure = figure.allowing_for(self.labelled.groups)
        if self.scored.is_audit and self.positive is not None:
            cells = self.totals.confusion
            unseen = cells.missed(self.positive).unseen
            change = (
                (figure.value - if_all_missed)
                * unseen
                / (cells.weights[self.positive].sum() + unseen)
            )
            figure = figure.with_error(float(np.hypot(figure.error, change)))
        return figure.as_share(self.effective_cases)

    @cached_property
    def design(self) -> DesignEffects:
        """The design effects of any groups on the decisions, as means over the judged classes."""
        rows = self.labelled
        if rows.groups is None:
            return DesignEffects()
        labels, decisions = rows.row_labels, rows.row_decisions
        each = [
            DesignEffects.of(labels == c, decisions == c, rows.row_weights, rows.groups)
            for c in self.judged
        ]
        return DesignEffects(*np.mean(each, axis=0).tolist())

    @cached_property
    def effective_cases(self) -> float:
        """The unweighted cases of one class that would be as noisy as these rows."""
        return pooled_cases([own.effective_cases for own in self.well_measured.values()])

    @cached_property
    def ranking(self) -> dict[str, Estimate]:
        """ROC AUC and average precision with intervals, as means over `well_measured`."""
        by_chance = {"roc_auc": 0.5, "average_precision": 0.0}
        return {name: self._as_share(own, by_chance[name]) for name, own in self._by_row.items()}

    @cached_property
    def calibration_lines(self) -> dict[int, tuple[Estimate, Estimate]]:
        """The calibration intercept and slope of each class of `well_measured`."""
        groups = self.labelled.groups
        if groups is None and self.scored.is_audit:  # One heavy case must widen the intervals.
            groups = np.arange(len(self.labelled))
        return {
            code: line
            for code, own in self.well_measured.items()
            if (line := recalibration(own.truth, own.scores, own.weights, groups=groups))
        }

    @cached_property
    def calibration_figures(self) -> dict[str, Estimate]:
        """The calibration intercept and slope, and the Brier score, as means over classes."""
        if not self.well_measured:
            return {}
        intercepts, slopes = zip(*self.calibration_lines.values(), strict=True)
        brier = self._mean_of("brier")
        prevalence = float(np.mean([own.rate for own in self.well_measured.values()]))
        return {
            "calibration_intercept": _mean(intercepts),
            "calibration_slope": _mean(slopes),
            "brier": self._as_share(brier, brier.value + prevalence),
        }

    @cached_property
    def performance(self) -> dict[str, Estimate]:
        """What a paper reports of a risk model, each with its interval."""
        return self.ranking | self.calibration_figures

    @cached_property
    def decision_curve(self) -> tuple[dict[str, float], ...]:
        """The positive class's net benefit at useful thresholds, with a band."""
        if self.positive not in self.well_measured:
            return ()
        return decision_curve(self.well_measured[self.positive], self.labelled.groups)

    @cached_property
    def missed_cases(self) -> Estimate | None:
        """Of an audit: the unflagged cases in the whole table."""
        cells = self.totals.confusion
        if not (cells.is_audit and self.totals.labelled_rows) or self.positive is None:
            return None
        return cells.grouped(self.design.recall).missed(self.positive).total

    @cached_property
    def measures(self) -> dict[str, Estimate]:
        """The metrics of the decisions, and the goal's own. Without labels, only the alert rate."""
        totals, found = self.totals, {}
        if totals.labelled_rows:
            found = measure(self.goal, totals.confusion, self.positive, self.design)
            if isinstance(self.goal, Costs) and self.goal._per_row:
                found["cost"] = totals.cost.mean
        if self.positive is not None:
            squares = totals.squares * self.design.alert_rate
            found["alert_rate"] = rate(totals.decided[self.positive], totals.weight, squares)
        return found

    @cached_property
    def calibration(self) -> tuple[dict[str, float], ...]:
        """Reliability bins for the positive class, or else for each row's likeliest class."""
        rows = self.labelled
        if not len(rows):
            return ()
        judged = rows.probabilities.argmax(axis=1) if self.positive is None else self.positive
        claimed = rows.probabilities[np.arange(len(rows)), judged]
        return tuple(reliability_bins(rows.row_labels == judged, claimed, rows.weights))


def evaluate(
    scored: Scored, goal: Goal | None, positive: int | None, totals: Totals | None = None
) -> Evaluation:
    """Measure scored rows: their ranking, their calibration, and their decisions under a goal.

    For a table too large to hold, `scored` is a weighted sample, and `totals` are of every row.
    """
    return Evaluation(scored, goal, positive, totals)


def _mean(figures: tuple[Estimate, ...]) -> Estimate:
    """Average estimates and their bounds, which holds however they are correlated."""
    return Estimate(*np.mean([astuple(figure) for figure in figures], axis=0).tolist())


def pooled_cases(cases: list[float]) -> float:
    """Return the cases of one class that would be as noisy as a mean over classes with these."""
    return len(cases) ** 2 / sum(1 / max(count, 1) for count in cases)
