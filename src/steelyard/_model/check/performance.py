"""On labelled rows: does the model still rank them, and are its probabilities still right?"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from steelyard._evaluation.evaluate import Evaluation, pooled_cases
from steelyard._evaluation.stats.confusion import ratio
from steelyard._evaluation.stats.discrimination import Linearised
from steelyard._evaluation.stats.intervals import Estimate
from steelyard._evaluation.stats.recalibration import fault_in, recalibration, widened
from steelyard._model.model import Model

_Z, _Z_OF_INTERVAL = 2.576, 1.96  # A fall must be clearer than its 95% interval makes it.
_AUC_FALL, _PRECISION_FALL = 0.02, 0.1  # Smaller falls are ignored. The second is relative.
_USELESS_AUC, _WEAK_AUC = 0.55, 0.6


@dataclass(frozen=True)
class RankingStatus:
    """How well the scores put newer rows in order, whatever the goal.

    Attributes
    ----------
    status : {"held", "unclear", "worse", "chance", "unknown"}
        "unclear" if it fell by no more than noise, or cannot be told from chance; "unknown"
        without 10 labelled rows of the class and 10 of the others.
    measures : dict of Estimate
        `roc_auc` and `average_precision`. Among many classes, means over those with enough rows.
    before : dict
        The same on the held-out rows of the fit.
    """

    status: Literal["held", "unclear", "worse", "chance", "unknown"] = "unknown"
    measures: dict[str, Estimate] = field(default_factory=dict)
    before: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Recalibration:
    """A logistic regression of one class on the log-odds that the model gave it.

    Attributes
    ----------
    label : str
    intercept : Estimate
        At a slope of 1. Above 0, the probabilities are too low.
    slope : Estimate
        Below 1, they are too extreme.
    fault : str or None
        What is wrong with them, if it matters and is more than noise.
    """

    label: str
    intercept: Estimate
    slope: Estimate
    fault: str | None


def judge_ranking(model: Model, found: Evaluation) -> RankingStatus:
    """Say whether the model ranks newer rows as well as it did its held-out ones."""
    before = {name: value for name, value in model.summary.metrics.items() if name != "log_loss"}
    if not (judged := found.well_measured):
        return RankingStatus(before=before)
    auc, cases, measures = found.linearised["roc_auc"], found.effective_cases, found.ranking
    codes, weights = found.labelled.row_labels, found.labelled.row_weights
    # Classes that cannot be judged now may have been the best at the fit.
    then = {k: 1 - (1 - v) * len(model.judged) / len(judged) for k, v in before.items()}
    cases_then = pooled_cases([_held_out_cases(model, c) for c in judged])
    auc_then, precision_then = then.get("roc_auc", 0), max(then.get("average_precision", 0), 0)
    # Average precision follows the prevalence, which is judged apart.
    as_at_fit = weights * ratio(model.prior, np.bincount(codes, weights, len(model.prior)))[codes]
    like = Linearised.mean(
        replace(own, weights=as_at_fit).average_precision for own in judged.values()
    )
    falls = (
        auc_then - _AUC_FALL - auc.value,
        precision_then * (1 - _PRECISION_FALL) - like.value,
    )
    errors = (
        auc.error * (1 + cases / cases_then) ** 0.5,
        np.hypot(
            (like.as_share(cases).high - like.value) / _Z_OF_INTERVAL,
            (max(precision_then * (1 - precision_then), 0) / cases_then) ** 0.5,
        ),
    )
    now, fell = measures["roc_auc"], any(f > _Z * e for f, e in zip(falls, errors, strict=True))
    if now.low <= 0.5:
        useless = max(now.value, before.get("roc_auc", 1)) < _USELESS_AUC or now.high < _WEAK_AUC
        return RankingStatus("chance" if fell or useless else "unclear", measures, before)
    slipped = any(f > e for f, e in zip(falls, errors, strict=True))
    return RankingStatus("worse" if fell else "unclear" if slipped else "held", measures, before)


def judge_calibration(
    model: Model, evaluation: Evaluation, effect: float
) -> tuple[Recalibration, ...]:
    """Fit each class's calibration intercept and slope, and say whether either is off.

    `effect` is the design effect of cases that cluster in entities.
    """
    judged, found = evaluation.well_measured, []
    for code, own in judged.items():
        rows = own.truth, own.scores, own.row_weights
        line = evaluation.calibration_lines[code]
        # The test allows for clusters by their `effect`, so its own intervals must not as well.
        tested = line if effect == 1 or evaluation.scored.is_audit else recalibration(*rows) or line
        # The fit's calibration was an estimate too, as noisy as its rows were few.
        learned = max(1, model.summary.classes[model.names[code]] - _cases_set_aside(model, code))
        noise = (effect * (1 + own.effective_cases / learned)) ** 0.5
        intercept, slope = (widened(figure, noise, n_tests=len(judged)) for figure in tested)
        found.append(Recalibration(model.names[code], *line, fault_in(intercept, slope, *rows)))
    return tuple(found)


def never_beat_chance(model: Model) -> bool:
    """Whether the held-out rows of the fit gave a ROC AUC that random scores might have."""
    cases = pooled_cases([_held_out_cases(model, c) for c in model.judged])
    return model.summary.metrics.get("roc_auc", 1) <= 0.5 + _Z_OF_INTERVAL / (12 * cases) ** 0.5


def _held_out_cases(model: Model, code: int) -> float:
    if (counts := model.threshold_counts) is not None:
        return float(counts.tp[-1] / counts.tp_squares[-1] * counts.tp[-1])
    return _cases_set_aside(model, code) or model.summary.classes[model.names[code]]


def _cases_set_aside(model: Model, code: int) -> float:
    sizes = model.summary.classes
    return sizes[model.names[code]] * model.summary.rows_set_aside / max(1, sum(sizes.values()))
