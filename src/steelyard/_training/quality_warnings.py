"""Warnings about a model's quality, from its held-out rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logit

from steelyard._core.arrays import Floats, Indices
from steelyard._core.words import counted, percent
from steelyard._evaluation.decisions.outcomes import NEARLY_ALL
from steelyard._evaluation.stats.discrimination import ClassScores
from steelyard._evaluation.stats.recalibration import calibration_fault
from steelyard._evaluation.stats.sample_size import largest_r2, minimum_sample_size
from steelyard._features.bands import BandEncoder
from steelyard._model.arrays import Additive
from steelyard._model.sources import Blend
from steelyard._model.summary import GoalStatus
from steelyard.exceptions import Notice, Remedy

if TYPE_CHECKING:
    from steelyard._evaluation.validation.cross_fit import OutOfFoldScores
    from steelyard._evaluation.validation.problem import Problem

# As shares of the largest possible. Near 0, a held-out R² is noise, and would ask for any number.
_R2_RANGE = (0.05, 0.99)


def quality_warnings(
    held: OutOfFoldScores,
    periods: Indices | None,
    judged: list[int],
    names: Sequence[str],
    status: GoalStatus,
    *,
    unseen: bool,
) -> Iterator[Notice]:
    """Warn of a model no better than chance, a rule that flags nearly all, and poor calibration.

    `unseen` says that the rows were set aside, and so had no part in the calibration.
    Rows of different `periods` were scored by different models, so each is ranked within its own.
    """
    truths = {code: held.codes == code for code in judged}
    truths = {code: truth for code, truth in truths.items() if 0 < truth.sum() < len(truth)}
    aucs = [
        ClassScores(truth, _ranks(held.scores[:, code], periods), held.weights).roc_auc.estimate
        for code, truth in truths.items()
    ]
    if aucs:
        value = float(np.mean([auc.value for auc in aucs]))
        margin = float(np.linalg.norm([auc.value - auc.low for auc in aucs])) / len(aucs)
        # The blend was chosen on the folds, which lifts a model of noise a little above 0.5.
        if value - margin * (1 if unseen else 1.5) <= 0.5:
            yield Notice(
                "no_better_than_chance",
                f"On held-out rows the model is no better than chance, as far as they can show: "
                f"ROC AUC is {value:.2f} ± {margin:.2f}.",
                remedy=Remedy(
                    "Do not act on it. Add columns that bear on the class, or more rare rows."
                ),
            )
    alerts = status.measures.get("alert_rate")
    if alerts is not None and alerts.value >= NEARLY_ALL:
        yield Notice(
            "flags_nearly_all",
            f"The rule flags {percent(alerts.value, 0)} of the held-out rows, which is hardly "
            "different from flagging them all.",
            remedy=Remedy("Ask less of the goal, or add columns that bear on the class."),
        )
    for code, truth in truths.items() if unseen else ():
        if fault := calibration_fault(
            truth, held.scores[:, code], held.weights, n_tests=len(truths)
        ):
            yield Notice(
                "miscalibrated",
                f"On the rows set aside, the probabilities of {names[code]!r} are off: {fault}.",
                remedy=Remedy("Rely on their order, but not on their size."),
            )


def too_few_cases(
    blend: Blend, held: OutOfFoldScores, sample: Problem, names: Sequence[str]
) -> Iterator[Notice]:
    """Warn of an equation or a scorecard with fewer cases than `minimum_sample_size` asks for.

    The R² is that of the held-out rows, at the class shares of the `sample` that was learned from.
    It is taken one standard error low, since a small sample may flatter itself.
    """
    if not blend.is_readable:
        return
    [part], features = blend.leaves, blend.encoder.features
    assert isinstance(part, Additive)
    by_column = dict.fromkeys((feature.columns for feature in features), 0)
    for feature, own in zip(features, np.split(part.coefficients, part.ends[1:]), strict=False):
        # A line costs one parameter, and a spline one for each knot but the first.
        lines = own[feature.shares > 0] if isinstance(feature, BandEncoder) else None
        cost = max(1, len(own) - 2) if lines is None else len(np.unique(lines, axis=0)) - 1
        by_column[feature.columns] += cost
    n_parameters = sum(max(1, cost) for cost in by_column.values())  # Each was a candidate.
    code = min(sample.judged, key=lambda code: sample.labels.counts[code])
    cases, truth = int(sample.labels.counts[code]), held.codes == code
    share = cases / sample.n_rows
    if not 0 < truth.sum() < len(truth):
        return
    # The rows count alike here, so the odds move from their weighted share to the plain one.
    weighted, p = np.average(truth, weights=held.weights), held.scores[:, code].clip(1e-9, 1 - 1e-9)
    log_odds = logit(p) + logit(share) - logit(weighted)
    losses = np.logaddexp(0, np.where(truth, -log_odds, log_odds))
    sides = ((share, losses[truth]), (1 - share, losses[~truth]))
    loss = sum(weight * own.mean() for weight, own in sides)
    loss += np.sqrt(sum(weight**2 * own.var() / len(own) for weight, own in sides))
    largest = largest_r2(share)
    r2 = float(np.clip(1 - (1 - largest) * np.exp(2 * loss), *np.multiply(_R2_RANGE, largest)))
    if (needed := minimum_sample_size(n_parameters, share, r2)).rows > sample.n_rows:
        yield Notice(
            "too_few_cases",
            f"{counted(cases, 'row')} of class {names[code]!r} are too few for a model of "
            f"{counted(n_parameters, 'parameter')}. By the criteria of Riley et al., at a "
            f"Cox-Snell R² of {r2:.2g}, it would take {needed.cases:,} in {needed.rows:,} rows.",
            remedy=Remedy("Collect more, or drop columns, before you publish or rely on it."),
        )


def _ranks(scores: Floats, periods: Indices | None) -> Floats:
    ranks = scores.copy()
    for period in () if periods is None else np.unique(periods):
        own = scores[periods == period]
        places = (np.searchsorted(np.sort(own), own, side) for side in ("left", "right"))
        ranks[periods == period] = sum(places) / (2 * len(own))
    return ranks
