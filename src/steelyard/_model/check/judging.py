"""On newer rows: have they drifted, does the model still work, and is the goal still met?"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from steelyard._evaluation.evaluate import Totals, evaluate
from steelyard._evaluation.impact import Impact
from steelyard._evaluation.stats.audited import share_of
from steelyard._evaluation.stats.intervals import Estimate, effective_counts, lower_bound, rate
from steelyard._model.check.comparison import (
    ModelComparison,
    compare_models,
)
from steelyard._model.check.drift import LEVEL, ColumnDrift, Drift, Unchecked, find_drift
from steelyard._model.check.evidence import Evidence
from steelyard._model.check.goal_status import goal_status
from steelyard._model.check.labels import (
    are_all_alerts,
    clusters_of,
    flagged_are_labelled,
    picked_by_score,
    ranked_entities,
)
from steelyard._model.check.performance import (
    RankingStatus,
    Recalibration,
    judge_calibration,
    judge_ranking,
)
from steelyard._model.check.scores import judge_alerts
from steelyard._model.check.slice_findings import judge_slices, notes_on_breakdown
from steelyard._model.check.slices import Slice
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
    command : str or None
        If recalibrating is advised: the call or the command to paste, with which `advice` ends.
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
    slices : tuple of Slice
        For each subgroup of `by`, and then for each period.
    impact : Impact
        Alerts and cases caught a day, the saving, precision at k, and the expected precision.
    young_rows : int
        The rows that count as unlabelled because they are younger than the label delay.
    performance, decision_curve
        With 10 labelled rows of the class and 10 of the others: as in `Summary`.
    missed_cases : Estimate or None
        If the rows are an audit: the unflagged cases in the table that it was drawn from.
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
    slices: tuple[Slice, ...] = ()
    impact: Impact = field(default_factory=Impact)
    young_rows: int = 0
    performance: dict[str, Estimate] | None = None
    decision_curve: tuple[dict[str, float], ...] = ()
    missed_cases: Estimate | None = None
    command: str | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An older release pickled fewer fields."""
        vars(self).update(
            {"ranking": RankingStatus(), "new_classes": {}, "impact": Impact()} | state
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON: what ``steelyard check --json`` prints."""
        return as_plain(asdict(self))

    def __str__(self) -> str:
        findings = *self.problems, *self.notes, *self.impact.sentences()
        return "\n".join([self.verdict, *findings, self.advice])


def judge(
    model: Model, evidence: Evidence, new_classes: dict[str, int], refusals: Sequence[str]
) -> Check:
    """Turn what was gathered of newer rows into a check's findings and its verdict.

    `refusals` are the reasons for which scoring would refuse those rows.
    """
    totals = evidence.totals
    scale = totals.weight / totals.squares
    of_scores, columns, unchecked = find_drift(model, evidence.columns, evidence.score_bins, scale)
    groups, effect = clusters_of(model, evidence.scored, evidence.entities, evidence.groups)
    evidence = evidence.with_rows(groups=groups)
    now = with_all_labels = evaluate(evidence.scored, model.goal, model.positive, totals)
    picked = picked_by_score(
        model, evidence.mature, evidence.mature_score_bins, evidence.labelled_score_bins
    )
    only_alerts = are_all_alerts(model, totals)
    picked = picked or (only_alerts and totals.labelled_rows > 0)
    if picked:
        evidence = replace(evidence.with_rows(labels=None), totals=replace(totals, labelled_rows=0))
        now = evaluate(evidence.scored, model.goal, model.positive, evidence.totals)
    measures = dict(now.measures)
    if picked and flagged_are_labelled(model, evidence.mature):
        measures["precision"] = with_all_labels.measures["precision"]
    order, against = judge_ranking(model, now), None
    if evidence.paired is not None and evidence.old is not None:
        old = evaluate(evidence.old, model.goal, model.positive)
        against = compare_models(model, evidence.paired, now, old)
    impact = _impact(model, evidence, picked=picked)
    pace = impact.rows_per_day.mean if impact.rows_per_day else None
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
        goal=goal_status(model, measures, totals, pace, enough=picked or order.status != "unknown"),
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
        slices=judge_slices(model, evidence, effect, picked=picked),
        impact=impact,
        young_rows=totals.rows - evidence.mature.rows,
        performance=now.performance or None,
        decision_curve=now.decision_curve,
        missed_cases=now.missed_cases,
    )
    found = with_verdict(found, model, totals.class_sizes, refusals, only_alerts=only_alerts)
    return replace(
        found, notes=(*found.notes, *notes_on_breakdown(found, model, evidence.breakdown))
    )


def _impact(model: Model, evidence: Evidence, *, picked: bool) -> Impact:
    if (sums := evidence.breakdown.impact) is None:
        return Impact()
    if picked:  # The cost of the misses is then unknown.
        sums = replace(sums, savings=None)
    return sums.impact(model.goal, list(ranked_entities(model.schema).values()))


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
        if cells.is_audit:  # One sampled case may stand for many.
            is_own, every = np.arange(len(cells.weights)) == code, slice(None)
            counts = [cells.grouped(effect).count(rows, every) for rows in (is_own, ~is_own)]
            observed, sure = (
                share_of(counts[0], counts[1]),
                share_of(counts[0], counts[1], LEVEL / 2),
            )
            changed = bool(sure.low > expected * slack or sure.high < expected / slack)
    predicted = totals.probabilities[code].mean
    return {"expected": expected, "predicted": predicted, "observed": observed, "changed": changed}
