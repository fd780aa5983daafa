"""Metrics for each subgroup or period of some scored rows, and which of those truly differ."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Literal

import numpy as np

from steelyard._core.arrays import Indices
from steelyard._evaluation.evaluate import Evaluation, Totals, evaluate
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.stats.intervals import TAIL, Estimate, rate
from steelyard._evaluation.stats.recalibration import recalibration
from steelyard._evaluation.subgroups import Grouping
from steelyard._model.check.performance import Recalibration
from steelyard._model.summary import GoalStatus

ALL_ROWS = "All rows"
NO_GOAL = GoalStatus("", "", None, {}, "unknown")
_LEVEL = 0.02  # The chance of naming any slice when all have one source.
_MARGINS = {"intercept": (-np.log(1.25), np.log(1.25)), "slope": (0.8, 1.25)}  # Fit for use.


@dataclass(frozen=True)
class Slice:
    """The rows of one subgroup or one period, and how the model did on them. It is plain data.

    Attributes
    ----------
    by : str
        The column, or "period".
    value : str
        The subgroup, or the period's first day.
    rows, labelled_rows, positives : int
        Among many classes, the positives are of the rarest.
    metrics : dict
        As in `Check`.
    goal : GoalStatus
        Its `status` is "missed" only if that is clear even among this many slices.
    ranking : dict of Estimate
        `roc_auc` and `average_precision`, given 10 labelled rows of the class and 10 of the others.
    recalibration : tuple of Recalibration
        The calibration's intercept and slope, given as many rows.
    mean_probability : float
    prevalence, false_alarm_rate : Estimate or None
        Of the labelled rows.
    expected_precision : float or None
        The mean probability of the flagged rows. It assumes that the calibration holds.
    finding : {"alike", "differs", "unknown"}
        Whether its probabilities are off, and unlike those of the other slices. A riskier or
        narrower mix of rows moves the other figures, and is no difference by itself.
    """

    by: str
    value: str
    rows: int
    labelled_rows: int
    positives: int
    metrics: dict[str, float]
    goal: GoalStatus
    ranking: dict[str, Estimate] = field(default_factory=dict)
    recalibration: tuple[Recalibration, ...] = ()
    mean_probability: float = 0.0
    prevalence: Estimate | None = None
    false_alarm_rate: Estimate | None = None
    expected_precision: float | None = None
    finding: Literal["alike", "differs", "unknown"] = "unknown"


def measure_slices(
    grouping: Grouping, scored: Scored, code: int, *, calibrated: bool = True
) -> list[Slice]:
    """Measure one class against the rest for a report: in all rows, and then in each subgroup.

    Scores that are not `calibrated` get no calibration line, and so no finding.
    """
    names = [""] * scored.n_classes if calibrated else None
    counted = np.flatnonzero(scored.row_weights > 0)
    scored, grouping = scored.take(counted), grouping.take(counted)
    whole = slice_of(grouping.column, ALL_ROWS, evaluate(scored, None, code), code, names)
    parts = [
        slice_of(grouping.column, name, evaluate(within(scored, rows), None, code), code, names)
        for name, rows in zip(
            grouping.names, rows_of(grouping.codes, len(grouping.names)), strict=True
        )
        if len(rows)
    ]
    return [whole, *compared(parts, len(parts), 1.0)]


def within(scored: Scored, rows: Indices) -> Scored:
    """Take a slice's rows. If they are all of one site, its figures are of that site alone."""
    own = scored.take(rows)
    return own if own.groups is None or np.ptp(own.groups) else replace(own, groups=None)


def rows_of(codes: Indices, n_codes: int) -> list[Indices]:
    """Return the rows that have each code, in their order."""
    order = np.argsort(codes.astype(np.int16), kind="stable")  # A radix sort, on short integers.
    ends = np.searchsorted(codes[order], np.arange(n_codes + 1))
    return list(np.split(order, ends)[1:-1])


def slice_of(
    by: str, value: str, found: Evaluation, code: int, class_names: Sequence[str] | None
) -> Slice:
    """Describe evaluated rows. `code` is the class whose rows count as the positives."""
    totals, scored = found.totals, found.scored
    lines = []
    for own_code, own in found.well_measured.items() if class_names else ():
        if class_names and (line := recalibration(own.truth, own.scores, own.weights)):
            lines.append(Recalibration(class_names[own_code], *line, None))
    flagged = scored.row_weights * (scored.row_decisions == code)
    return Slice(
        by,
        value,
        totals.rows,
        totals.labelled_rows,
        int(totals.class_sizes[code]) if totals.labelled_rows else 0,
        found.metrics,
        replace(NO_GOAL, measures=_defined(found.measures, totals, found.positive)),
        found.ranking,
        tuple(lines),
        totals.probabilities[code].mean.value,
        *_rates(totals, code),
        float(flagged @ scored.probabilities[:, code] / flagged.sum()) if flagged.any() else None,
    )


def _defined(
    measures: dict[str, Estimate], totals: Totals, positive: int | None
) -> dict[str, Estimate]:
    """Leave out a recall without cases and a precision without alerts, which would read as 0."""
    if positive is None:
        return dict(measures)
    cells, absent = totals.confusion.weights, set[str]()
    if not cells[positive].any():
        absent |= {"recall", "f1", "g_mean", "mcc", "f_beta"}
    if not cells[:, positive].any():
        absent |= {"precision"}
    return {name: figure for name, figure in measures.items() if name not in absent}


def _rates(totals: Totals, code: int) -> tuple[Estimate | None, Estimate | None]:
    """Return the prevalence and the false alarm rate."""
    if not totals.labelled_rows:
        return None, None
    weights, squares = totals.confusion.weights, totals.confusion.squares
    rest = np.arange(len(weights)) != code
    others = weights[rest, code].sum(), weights[rest].sum(), squares[rest].sum()
    prevalence = rate(weights[code].sum(), weights.sum(), squares.sum())
    return prevalence, rate(*others) if others[1] else None


def compared(slices: Sequence[Slice], n_slices: int, effect: float) -> list[Slice]:
    """Say which slices of one column differ from the others, allowing for `n_slices` in all.

    ROC AUC, recall and precision all follow a slice's mix of rows. The chance of a case at a given
    score does not, so the test is of the calibration line: a slice that ranks worse than its
    scores promise has a lower slope. `effect` is the design effect of cases that cluster.
    """
    lines = [{line.label: line for line in each.recalibration} for each in slices]
    n_tests = len(_MARGINS) * n_slices * max([1, *map(len, lines)])
    widening = stricter(n_tests) * effect**0.5
    found = []
    for place, each in enumerate(slices):
        others, judged, finding = lines[:place] + lines[place + 1 :], [], "unknown"
        for line in each.recalibration:
            rest = [own[line.label] for own in others if line.label in own]
            fault = next(_faults(line, rest, each, widening), None) if rest else None
            judged.append(replace(line, fault=fault))
            if rest and finding != "differs":
                finding = "differs" if fault else "alike"
        found.append(replace(each, recalibration=tuple(judged), finding=finding))  # type: ignore[arg-type]
    return found


def stricter(n_tests: int) -> float:
    """Return the factor that widens a 95% interval to allow for this many tests (Bonferroni)."""
    quantile = NormalDist().inv_cdf
    return quantile(_LEVEL / max(n_tests, 1) / 2) / quantile(TAIL)


def _faults(
    line: Recalibration, rest: Sequence[Recalibration], whole: Slice, widening: float
) -> Iterator[str]:
    """Yield what is off both against right probabilities and against the other slices' own."""
    for name, right in (("slope", 1), ("intercept", 0)):
        own, others = getattr(line, name), [getattr(each, name) for each in rest]
        precisions = np.array([max(each.high - each.value, 1e-9) ** -2 for each in others])
        usual = float(np.average([each.value for each in others], weights=precisions))
        reach, (low, high) = own.high - own.value, _MARGINS[name]
        way = np.sign(own.value - right)
        is_off = not low <= own.value <= high and abs(own.value - right) > widening * reach
        gap = way * (own.value - usual)
        noise = widening * (reach**2 + 1 / precisions.sum()) ** 0.5
        if not is_off or gap <= max(noise, right - low):
            continue
        if name == "slope":
            finding = "tell less than they claim" if way < 0 else "are too cautious"
            auc = whole.ranking["roc_auc"].value
            yield (
                f"its scores {finding}, with a ROC AUC of {auc:.3f} and a calibration slope of "
                f"{own.value:.2f} against {usual:.2f} in the others"
            )
        else:
            yield (
                f"its probabilities are too {'low' if way > 0 else 'high'}, with a calibration "
                f"intercept of {own.value:.2f} against {usual:.2f} in the others"
            )
