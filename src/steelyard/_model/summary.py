"""What a fitted model says about itself."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from steelyard._evaluation.impact import NO_IMPACT, Impact
from steelyard._evaluation.stats.intervals import Estimate
from steelyard._features.column_roles import ColumnRole
from steelyard._features.split.row_split import UNRECORDED, RowSplit

MEASURE_WORDS = {
    "recall": "recall",
    "precision": "precision",
    "alert_rate": "alert rate",
    "f1": "F1",
    "g_mean": "G-mean",
    "mcc": "MCC",
    "f_beta": "F-beta",
    "cost": "cost per row",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "log_loss": "log loss",
    "calibration_intercept": "calibration intercept",
    "calibration_slope": "calibration slope",
    "brier": "Brier score",
}


@dataclass(frozen=True)
class CandidateResult:
    """One pair of a model and a treatment, on the inner folds.

    Attributes
    ----------
    name, model, treatment : str
    weight : float
        Its share of the blend; 0 if it was left out.
    average_precision, roc_auc, log_loss : float or None
        Out of fold, the last after calibration. None if it was skipped.
    skipped : str or None
        Why it did not run, or not on every fold.
    stopped_early : bool
        Whether it was skipped because it added little on the first folds.
    """

    name: str
    model: str
    treatment: str
    weight: float = 0.0
    average_precision: float | None = None
    roc_auc: float | None = None
    log_loss: float | None = None
    skipped: str | None = None
    stopped_early: bool = False


@dataclass(frozen=True)
class GoalStatus:
    """How a decision rule did on some rows.

    Attributes
    ----------
    goal : str
        The goal, in words.
    measure : str
        The key in `measures` that shows how well it is met.
    target : float or None
        The guaranteed recall or precision, or the alert budget.
    measures : dict of Estimate
        `recall`, `precision`, `alert_rate`, `f1`, `g_mean` and `mcc`, and for such goals `f_beta`
        or the `cost` per row. Among many classes they are means, without `alert_rate`.
    status : {"met", "unclear", "missed", "unknown"}
        "unclear" if the figure falls short by no more than noise; "unknown" if nothing measures it.
    notes : tuple of str
        What the promise rests on.
    """

    goal: str
    measure: str
    target: float | None
    measures: dict[str, Estimate]
    status: Literal["met", "unclear", "missed", "unknown"]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Summary:
    """What was chosen and why, and how it did on held-out rows. It is plain data.

    Attributes
    ----------
    explanation : str
        The choice, in words.
    candidates : tuple of CandidateResult
        Empty if the scores are the user's own.
    metrics : dict
        `average_precision`, `roc_auc` and `log_loss` of the calibrated model.
    goal : GoalStatus
    threshold : float or None
    classes : dict
        The rows in each class, by its label as text.
    positive : str or None
    prevalence : dict
        The class shares that the probabilities are right for.
    scheme : {"stratified", "grouped", "time"}
    folds : int
    rows_set_aside : int
        Rows that no member was fitted on. If there are any, `metrics`, `goal`, `curve` and
        `calibration` are of them; otherwise of the folds.
    calibration_methods : tuple of str
    calibration : tuple of dict
        As `calibration_table` gives it: for the positive class, or else for the likeliest.
    curve : tuple of dict
        `threshold`, `recall`, `precision`, `false_alarm_rate` and `alert_rate` at about 200
        thresholds, falling. Empty among many classes.
    warnings : tuple of str
    seed : int
        Repeats the fit when passed as `random_state`.
    columns : tuple of ColumnRole
        Each column's role, and how it is used or why it is not.
    split : RowSplit
        How the rows were split and why, with any history and label delay. Unless it `keeps_gap`,
        `metrics`, the goal's measures, `calibration` and `curve` are empty.
    known_values : dict or None
        If the split has a `unit`: `metrics` and the goal's measures for its known values.
    performance : dict of Estimate, or None
        `roc_auc`, `average_precision`, `calibration_intercept`, `calibration_slope` and `brier`,
        with intervals that allow for groups. The last three are of rows that did not calibrate.
        It takes 10 rows of the class and 10 of the others. Among many classes they are means.
    decision_curve : tuple of dict
        At each useful `threshold`: the `net_benefit`, its 95% band from `low` to `high`, and the
        net benefit if one were to `flag_all` rows. Empty among many classes.
    impact : Impact
        With dates or costs: alerts and cases caught a day, the saving, and precision at k.
    recalibrated : bool
        Whether `classes` and the figures are of the rows of a recalibration, and not of the fit.
    """

    explanation: str
    candidates: tuple[CandidateResult, ...]
    metrics: dict[str, float]
    goal: GoalStatus
    threshold: float | None
    classes: dict[str, int]
    positive: str | None
    prevalence: dict[str, float]
    scheme: Literal["stratified", "grouped", "time"]
    folds: int
    rows_set_aside: int
    calibration_methods: tuple[str, ...]
    calibration: tuple[dict[str, float], ...]
    curve: tuple[dict[str, float], ...]
    warnings: tuple[str, ...]
    seed: int
    columns: tuple[ColumnRole, ...] = ()
    split: RowSplit = UNRECORDED
    known_values: dict[str, float] | None = None
    performance: dict[str, Estimate] | None = None
    decision_curve: tuple[dict[str, float], ...] = ()
    impact: Impact = NO_IMPACT
    recalibrated: bool = False

    @property
    def split_in_words(self) -> list[str]:
        """How the rows were split, and the figures for a unit's new and known values."""
        own = self.metrics | {name: span.value for name, span in self.goal.measures.items()}
        figures = [
            f"{MEASURE_WORDS[name]} {own[name]:.3g} ({self.known_values[name]:.3g})"
            for name in ("average_precision", "roc_auc", self.goal.measure)
            if self.known_values and name in own and name in self.known_values
        ]
        beside = figures and f"For new values (and known ones): {', '.join(figures)}."
        split = self.split.reason if self.recalibrated else str(self.split)
        return [text for text in (split, beside) if text]

    @property
    def rule_in_words(self) -> str:
        """The goal, and the threshold if the rule is one."""
        rule = f"The goal is {self.goal.goal}."
        if self.threshold is None:
            return rule
        return f"{rule} A probability above {self.threshold:.3g} flags a row as {self.positive!r}."

    def reportable(self) -> Summary:
        """Return the summary without its figures, if they are of folds without the delay's gap."""
        if self.split.keeps_gap:
            return self
        goal = replace(self.goal, measures={}, status="unknown")
        impact = Impact(self.impact.days, self.impact.rows_per_day)
        return replace(
            self,
            metrics={},
            goal=goal,
            calibration=(),
            curve=(),
            performance=None,
            decision_curve=(),
            impact=impact,
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON: what ``steelyard fit --json`` prints."""
        return as_plain(asdict(self))

    def __str__(self) -> str:
        figure = self.goal.measures.get(self.goal.measure)
        result = (
            f" Held-out {MEASURE_WORDS[self.goal.measure]}: {in_words(figure)}." if figure else ""
        )
        goal = " ".join([f"The goal is {self.goal.goal}.{result}", *self.goal.notes])
        return "\n".join(
            [
                *self.split_in_words,
                self.explanation,
                goal,
                *self.impact.sentences(),
                *(f"Warning: {w}" for w in self.warnings),
            ]
        )


def as_plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: as_plain(item) for key, item in value.items()}
    return list(map(as_plain, value)) if isinstance(value, tuple | list) else value


def in_words(figure: Estimate) -> str:
    value, low, high = (
        f"{v:,.0f}" if abs(v) >= 100 else f"{v:.3g}"
        for v in (figure.value, figure.low, figure.high)
    )
    return f"{value} (95% interval {low} to {high})"
