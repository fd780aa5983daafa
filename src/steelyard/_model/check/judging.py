"""On newer rows: have they drifted, does the model still work, and is the goal still met?"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from steelyard._evaluation.decisions.promises import Budget, Promise
from steelyard._evaluation.evaluate import Totals, evaluate
from steelyard._evaluation.stats.intervals import Estimate, effective_counts, lower_bound, rate
from steelyard._evaluation.stats.recalibration import MIN_CASES
from steelyard._model.check.comparison import (
    ModelComparison,
    compare_models,
)
from steelyard._model.check.drift import LEVEL, ColumnDrift, Drift, Unchecked, find_drift
from steelyard._model.check.evidence import Evidence
from steelyard._model.check.labels import clusters_of, flagged_are_labelled, picked_by_score
from steelyard._model.check.performance import (
    RankingStatus,
    Recalibration,
    judge_calibration,
    judge_ranking,
)
from steelyard._model.check.scores import judge_alerts
from steelyard._model.check.verdicts import with_verdict
from steelyard._model.model import Model
from steelyard._model.summary import GoalStatus, as_plain

_LARGE_RATIO = 1.25


@dataclass(frozen=True)
class Check:
    """The outcome of `RareEventClassifier.check`. It is plain data.

    Attributes
    ----------
    ok : bool
        Whether there are no `problems`.
    problems, notes : tuple of str
    rows, labelled_rows : int
    columns : tuple of ColumnDrift
        By falling `psi`. Those that the model uses, unless nothing of them could be checked.
    scores : Drift
        Among many classes, of the one that moved most.
    prevalence : dict
        For each class of interest: the `expected` share, the mean `predicted` probability, and with
        labels the `observed` share (both as Estimate), and whether that has `changed`.
    goal, goal_before : GoalStatus
        On these rows, and on the held-out rows of the fit.
    metrics : dict
        With labels: `average_precision`, `roc_auc` and `log_loss`.
    calibration : tuple of dict
        With labels, as in `Summary`.
    verdict, advice : str
        A sentence or two each: what was found, and what to do.
    ranking : RankingStatus
    recalibration : tuple of Recalibration
        For each class of interest that has enough labelled rows.
    unchecked : tuple of Unchecked
    new_classes : dict
        The rows of each label that is none of the model's classes.
    against : ModelComparison or None
    alerts : dict or None
        With a positive class: the `expected` share of flagged rows, the `observed` one (as
        Estimate), and whether that has `changed`.
    labels_picked : bool
        Whether the labelled rows were picked by their scores, as when only alerts are reviewed.
        They then give no figure but the precision, and that only if they include every alert.
    """

    ok: bool
    problems: tuple[str, ...]
    notes: tuple[str, ...]
    rows: int
    labelled_rows: int
    columns: tuple[ColumnDrift, ...]
    scores: Drift
    prevalence: dict[str, dict[str, Any]]
    goal: GoalStatus
    goal_before: GoalStatus
    metrics: dict[str, float]
    calibration: tuple[dict[str, float], ...]
    verdict: str = ""
    advice: str = ""
    ranking: RankingStatus = field(default_factory=RankingStatus)
    recalibration: tuple[Recalibration, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    new_classes: dict[str, int] = field(default_factory=dict)
    against: ModelComparison | None = None
    alerts: dict[str, Any] | None = None
    labels_picked: bool = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An older release pickled fewer fields."""
        vars(self).update({"ranking": RankingStatus(), "new_classes": {}} | state)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON: what ``steelyard check --json`` prints."""
        return as_plain(asdict(self))

    def __str__(self) -> str:
        return "\n".join([self.verdict, *self.problems, *self.notes, self.advice])


def judge(
    model: Model, evidence: Evidence, new_classes: dict[str, int], refusals: Sequence[str]
) -> Check:
    """Turn what was gathered of newer rows into a check's findings and its verdict.

    `refusals` are the reasons for which scoring would refuse those rows.
    """
    totals = evidence.totals
    scale = totals.weight / totals.squares
    of_scores, columns, unchecked = find_drift(model, evidence.columns, evidence.score_bins, scale)
    groups, effect = clusters_of(model, evidence.scored, evidence.entities)
    evidence = evidence.with_rows(groups=groups)
    now = with_all_labels = evaluate(evidence.scored, model.goal, model.positive, totals)
    picked = picked_by_score(model, totals, evidence.score_bins, evidence.labelled_score_bins)
    if picked:
        evidence = replace(evidence.with_rows(labels=None), totals=replace(totals, labelled_rows=0))
        now = evaluate(evidence.scored, model.goal, model.positive, evidence.totals)
    measures = dict(now.measures)
    if picked and flagged_are_labelled(model, totals):
        measures["precision"] = with_all_labels.measures["precision"]
    order, against = judge_ranking(model, now), None
    if evidence.paired is not None and evidence.old is not None:
        old = evaluate(evidence.old, model.goal, model.positive)
        against = compare_models(model, evidence.paired, now, old)
    found = Check(
        ok=True,
        problems=(),
        notes=(),
        rows=totals.rows,
        labelled_rows=totals.labelled_rows,
        columns=columns,
        scores=of_scores,
        prevalence={
            model.names[c]: _prevalence(model, c, now.totals, effect) for c in model.judged
        },
        goal=_goal_status(model, measures, totals, enough=picked or order.status != "unknown"),
        goal_before=model.summary.goal,
        metrics=now.metrics,
        calibration=now.calibration,
        ranking=order,
        recalibration=judge_calibration(model, now, effect),
        unchecked=unchecked,
        new_classes=new_classes,
        against=against,
        alerts=judge_alerts(model, evidence.alerts, evidence.scored),
        labels_picked=picked,
    )
    return with_verdict(found, model, totals.class_sizes, refusals)


def _prevalence(model: Model, code: int, totals: Totals, effect: float) -> dict[str, Any]:
    expected, observed, changed = float(model.prior[code]), None, False
    if totals.labelled_rows:
        cells = totals.confusion
        sums = cells.weights[code].sum(), cells.weights.sum(), effect * cells.squares.sum()
        observed = rate(*sums)
        # The training share is an estimate too.
        rows = model.summary.classes[model.names[code]]
        slack = max(_LARGE_RATIO, 1 + 2 / np.sqrt(max(rows / effect, 1)))
        hits, trials = effective_counts(*sums)
        low, high = (lower_bound(n, trials, LEVEL / 2) for n in (hits, trials - hits))
        changed = bool(low > expected * slack or 1 - high < expected / slack)
    predicted = totals.probabilities[code].mean
    return {"expected": expected, "predicted": predicted, "observed": observed, "changed": changed}


def _goal_status(
    model: Model, measures: dict[str, Estimate], totals: Totals, *, enough: bool
) -> GoalStatus:
    """Say whether the goal is met. Without `enough` labelled cases, only a budget can be judged."""
    goal, before = model.goal, model.summary.goal
    now, then = measures.get(before.measure), before.measures.get(before.measure)
    status: Any = (
        _met_or_missed(goal, now, then) if enough or isinstance(goal, Budget) else "unknown"
    )
    if before.measure == "precision" and status == "met":
        cells, flagged = totals.confusion, np.s_[:, model.positive]
        alerts = cells.weights[flagged].sum() ** 2 / cells.squares[flagged].sum()
        status = status if round(alerts) >= MIN_CASES else "unknown"
    return replace(before, measures=measures, status=status)


def _met_or_missed(goal: Any, now: Estimate | None, then: Estimate | None) -> Any:
    """Judge a recall or precision guarantee by its target, and other goals by the fit's result."""
    if now is None or (now.low, now.high) == (0, 1):
        return "unknown"
    if isinstance(goal, Promise):
        least = goal._least
        return "met" if now.value >= least else "missed" if now.high < least else "unclear"
    if then is None:
        return "unknown"
    if isinstance(goal, Budget):
        most = max(goal.share, then.high)
        return "met" if now.low <= goal.share else "missed" if now.low > most else "unclear"
    if goal._measure_name == "cost":
        most = then.high
        return "met" if now.value <= most else "missed" if now.low > most else "unclear"
    least = then.low
    return "met" if now.value >= least else "missed" if now.high < least else "unclear"
