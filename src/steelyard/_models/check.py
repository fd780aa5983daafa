"""On newer rows: have they drifted, and is the goal still met?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._decisions.costs import Costs, decide
from steelyard._decisions.outcomes import measure
from steelyard._decisions.promises import Budget, Promise
from steelyard._features.fields import Field
from steelyard._models.drift import Histogram, distance
from steelyard._models.model import Model
from steelyard._models.summary import (
    MEASURE_WORDS,
    GoalStatus,
    as_plain,
    in_words,
    ranking,
    reliability,
)
from steelyard._models.totals import Totals
from steelyard._stats.binomial import effective_counts, lower_bound
from steelyard._stats.intervals import Estimate, rate
from steelyard._tables import Table

# Drift must be both large and more than noise.
_LARGE_INDEX, _LEVEL = 0.2, 0.01
_LARGE_RATIO = 1.25
_OPTIMISM = 0.05  # Of a held-out figure whose threshold was chosen on the same rows.
_FEW_ROWS = 100


@dataclass(frozen=True)
class Drift:
    """How far a distribution has moved since training.

    Attributes
    ----------
    psi : float
        The population stability index.
    p_value : float
        Of a χ² test that nothing has changed.
    drifted : bool
        Whether `psi` is at least 0.2, and `p_value` below 0.01 over the number of tests.
    """

    psi: float
    p_value: float
    drifted: bool


@dataclass(frozen=True)
class ColumnDrift(Drift):
    """The `Drift` of one column.

    Attributes
    ----------
    name, kind : str
    missing_before, missing_now : float
        Shares of the rows.
    unseen_before, unseen_now : float
        Shares of the rows whose category the model does not know.
    """

    name: str
    kind: str
    missing_before: float
    missing_now: float
    unseen_before: float
    unseen_now: float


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
        By falling `psi`. Ids are left out, and of dates only the gaps are compared.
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

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON: what ``steelyard check --json`` prints."""
        return as_plain(asdict(self))

    def __str__(self) -> str:
        return "\n".join([*(self.problems or ["No problem was found."]), *self.notes])


def check(
    model: Model, X: Any, columns: Table, codes: Indices, weights: Floats | None, n_jobs: int | None
) -> Check:
    """A row's code is -1 if it has no label. `columns` are `X` as the model reads it."""
    scores = model.probabilities(columns, n_jobs)
    decided = decide(model.goal, model.rule, scores, X)
    weights = np.ones(len(codes)) if weights is None else weights
    totals = Totals.of(model, X, columns, scores, decided, codes, weights)
    return judge(model, totals, codes, scores, weights)


def judge(model: Model, totals: Totals, codes: Indices, scores: Floats, weights: Floats) -> Check:
    """The rows give the ranking and the calibration. They may be a weighted sample of `totals`."""
    level, as_rows = _LEVEL / (len(model.histograms) + 1), totals.weight / totals.squares
    drifts = [
        _column_drift(field, before, now * as_rows, level)
        for field, before, now in zip(
            model.schema.inputs, model.histograms, totals.columns, strict=True
        )
        if before is not None
    ]
    psi, p_value = max(
        distance(model.score_counts[c], totals.score_bins[c] * as_rows) for c in model.judged
    )
    known = np.flatnonzero((codes >= 0) & (weights > 0))
    labelled = codes[known], scores[known], weights[known]
    found = Check(
        ok=True,
        problems=(),
        notes=(),
        rows=totals.rows,
        labelled_rows=totals.labelled_rows,
        columns=tuple(sorted(drifts, key=lambda drift: -drift.psi)),
        scores=Drift(psi, p_value, psi >= _LARGE_INDEX and p_value < level),
        prevalence={model.names[c]: _prevalence(model, c, totals) for c in model.judged},
        goal=_goal_status(model, totals),
        goal_before=model.summary.goal,
        metrics=ranking(*labelled, model.judged) if len(known) else {},
        calibration=reliability(*labelled, model.positive) if len(known) else (),
    )
    problems = tuple(_problems(found))
    return replace(found, ok=not problems, problems=problems, notes=tuple(_notes(found)))


def _column_drift(field: Field, before: Histogram, now: Floats, level: float) -> ColumnDrift:
    psi, p_value = distance(before.counts, now)
    shares = np.array([before.counts / before.counts.sum(), now / now.sum()])
    unseen = shares[:, -2] * (field.kind == "text")
    name, drifted = str(field.name), psi >= _LARGE_INDEX and p_value < level
    return ColumnDrift(
        psi, p_value, drifted, name, field.kind, *shares[:, -1].tolist(), *unseen.tolist()
    )


def _prevalence(model: Model, code: int, totals: Totals) -> dict[str, Any]:
    expected, observed, changed = float(model.prior[code]), None, False
    if totals.labelled_rows:
        cells = totals.outcomes
        sums = cells.weights[code].sum(), cells.weights.sum(), cells.squares.sum()
        observed = rate(*sums)
        # The training share is an estimate too.
        rows = model.summary.classes[model.names[code]]
        slack = max(_LARGE_RATIO, 1 + 2 / np.sqrt(max(rows, 1)))
        hits, trials = effective_counts(*sums)
        low, high = (lower_bound(n, trials, _LEVEL / 2) for n in (hits, trials - hits))
        changed = bool(low > expected * slack or 1 - high < expected / slack)
    predicted = totals.scores[code].mean
    return {"expected": expected, "predicted": predicted, "observed": observed, "changed": changed}


def _goal_status(model: Model, totals: Totals) -> GoalStatus:
    goal, before, measures = model.goal, model.summary.goal, {}
    if totals.labelled_rows:
        measures = measure(goal, totals.outcomes, model.positive)
        if isinstance(goal, Costs) and goal._per_row:
            measures["cost"] = totals.cost.mean
    if model.positive is not None:
        measures["alert_rate"] = rate(totals.decided[model.positive], totals.weight, totals.squares)
    now, then = measures.get(before.measure), before.measures.get(before.measure)
    return replace(before, measures=measures, status=_verdict(goal, now, then))


def _verdict(goal: Any, now: Estimate | None, then: Estimate | None) -> Any:
    """A promise is held to its word, and any other goal to what the fit had reached."""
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
        most = then.high + _OPTIMISM * abs(then.value)
        return "met" if now.value <= most else "missed" if now.low > most else "unclear"
    least = then.low - _OPTIMISM * abs(then.value)
    return "met" if now.value >= least else "missed" if now.high < least else "unclear"


def _problems(found: Check) -> Iterator[str]:
    if found.goal.status == "missed":
        yield f"The goal, {found.goal.goal}, is missed: {_standing(found)}."
    for label, share in found.prevalence.items():
        if share["changed"]:
            yield (
                f"The prevalence of {label!r} has changed, from {share['expected']:.3g} to "
                f"{in_words(share['observed'])}."
            )
    if found.scores.drifted:
        yield f"The scores have drifted (PSI {found.scores.psi:.2f})."
    for column in (column for column in found.columns if column.drifted):
        shares = {
            "are missing": (column.missing_before, column.missing_now),
            "have an unknown category": (column.unseen_before, column.unseen_now),
        }
        details = (
            f"; {now:.0%} of its rows {words}, against {before:.0%}"
            for words, (before, now) in shares.items()
            if abs(now - before) > 0.02
        )
        yield f"Column {column.name!r} has drifted (PSI {column.psi:.2f}){''.join(details)}."


def _standing(found: Check) -> str:
    name = found.goal.measure
    then = found.goal_before.measures.get(name)
    past = f", and was {then.value:.3g} on held-out rows" if then else ""
    return f"{MEASURE_WORDS[name]} is {in_words(found.goal.measures[name])}{past}"


def _notes(found: Check) -> Iterator[str]:
    if found.goal.status == "met":
        yield f"The goal, {found.goal.goal}, is still met: {_standing(found)}."
    elif found.goal.status == "unclear":
        yield f"The goal, {found.goal.goal}, falls short but within noise: {_standing(found)}."
    elif found.goal.status == "unknown":
        lack = "These rows cannot show" if found.labelled_rows else "Without labels, nothing shows"
        yield f"{lack} whether the goal is still met."
    if 0 < found.labelled_rows < found.rows:
        yield (
            f"Only {found.labelled_rows:,} of {found.rows:,} rows have a label. If those were "
            "picked by their scores, the figures that need labels are biased."
        )
    if found.rows < _FEW_ROWS:
        yield f"{found.rows} rows are too few to show any but the largest drift."
