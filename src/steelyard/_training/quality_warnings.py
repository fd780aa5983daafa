"""Warnings about a model's quality, from its held-out rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.words import percent
from steelyard._evaluation.decisions.outcomes import NEARLY_ALL
from steelyard._evaluation.stats.discrimination import ClassScores
from steelyard._evaluation.stats.recalibration import calibration_fault
from steelyard._model.summary import GoalStatus
from steelyard.exceptions import Notice, Remedy

if TYPE_CHECKING:
    from steelyard._evaluation.validation.cross_fit import OutOfFoldScores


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


def _ranks(scores: Floats, periods: Indices | None) -> Floats:
    ranks = scores.copy()
    for period in () if periods is None else np.unique(periods):
        own = scores[periods == period]
        places = (np.searchsorted(np.sort(own), own, side) for side in ("left", "right"))
        ranks[periods == period] = sum(places) / (2 * len(own))
    return ranks
