"""Mends a model's probabilities and its rule from recent rows, and leaves its ranking as it is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.progress import Progress
from steelyard._evaluation.stats.calibration_curves import (
    MIN_RARE_FOR_ISOTONIC,
    Calibrator,
)
from steelyard._evaluation.stats.discrimination import ClassScores
from steelyard._evaluation.stats.odds import log_odds_against_rest, rescale
from steelyard._evaluation.stats.recalibration import recalibration
from steelyard._evaluation.validation.problem import Problem
from steelyard._features.preparing import Prepared
from steelyard._model.model import Model
from steelyard._training.calibrating import Calibrated, learn_calibration, watching_encoder
from steelyard._training.finishing import Fit, Job, LearnedSource
from steelyard._training.fitting import fit_model
from steelyard.exceptions import DataError

_LEAST_SLOPE = 0.01
_SWEEPS = 20  # Over many classes, whose intercepts depend on each other.


def recalibrated(model: Model, prepared: Prepared, job: Job, progress: Progress) -> Fit:
    """Calibrate the model's scores again on the prepared rows, and set its rule again."""
    fit = fit_model(prepared, job, progress, partial(_learn, model, job.n_jobs))
    schema, new = prepared.schema, fit.model
    assert schema is not None
    # A watched column that these rows lack keeps the baseline that it had.
    every = schema.watching().features
    kept = [
        h for h in model.histograms if schema.watched and every[h.column] not in schema.features
    ]
    summary = replace(new.summary, recalibrated=True)
    new = replace(new, histograms=(*new.histograms, *kept), summary=summary, origin=model.origin)
    return fit._replace(model=new)


def _learn(
    model: Model, n_jobs: int | None, prepared: Prepared, job: Job, rng: np.random.RandomState
) -> LearnedSource:
    problem = prepared.problem
    margins = model.source.margins(problem.table, n_jobs)
    before = model.calibrated(margins)
    _require_ranking(problem, before)
    changes: list[str] = []

    def calibrate(rows: Indices) -> tuple[Calibrated, Callable[[Indices], Floats]]:
        codes, weights = problem.labels.codes[rows], problem.weights_of(rows)
        calibrator, slope, change = _shape(model, margins[rows], codes, weights)
        factors = _matching_odds(model, calibrator.probabilities(margins[rows]), codes, weights)
        changes.append(change)
        mended = scoring = Calibrated(model.source, calibrator, factors)
        if model.is_readable:  # The slope goes into the figures that are printed.
            blend = model.blend
            blend = replace(
                blend, weights=slope * blend.weights, intercepts=slope * blend.intercepts
            )
            mended = Calibrated(blend, model.calibrator, factors)
        return mended, lambda tested: scoring.probabilities(margins[tested])

    learned = learn_calibration(
        prepared,
        job,
        rng,
        calibrate,
        candidates=model.summary.candidates,
        explanation="",
        encoder=watching_encoder(problem) if model.has_own_scores else model.encoder,
        columns=model.summary.columns,
        usual_values=model.usual_values,
    )
    code = min(problem.judged, key=lambda code: problem.prior()[code])
    claimed = np.average(before[:, code], weights=problem.weights_of())
    explanation = (
        f"The model was not fitted again. On these rows its probabilities of {model.names[code]!r} "
        f"averaged {claimed:.3g}, where the rate is {problem.prior()[code]:.3g}. {changes[0]}"
    )
    return replace(learned, explanation=explanation)


def _require_ranking(problem: Problem, probabilities: Floats) -> None:
    codes, weights = problem.labels.codes, problem.weights_of()
    aucs = [
        ClassScores(codes == code, probabilities[:, code], weights).roc_auc.estimate
        for code in problem.judged
    ]
    if all(auc.low <= 0.5 for auc in aucs):
        raise DataError(
            "The model ranks these rows no better than chance, as far as they can show: ROC AUC is "
            f"{np.mean([auc.value for auc in aucs]):.2f}. No calibration can mend that.",
            code="no_better_than_chance",
            remedy="See whether the labels and the columns mean what they did; if so, fit again.",
        )


def _shape(
    model: Model, margins: Floats, codes: Indices, weights: Floats | None
) -> tuple[Calibrator, float, str]:
    """Return the calibrator but for its intercept, the factor of its slope, and that in words."""
    if len(model.classes) > 2:  # A slope for each class would reorder the rows.
        return model.calibrator, 1.0, "The intercepts were set again."
    if np.bincount(codes, minlength=2).min() >= MIN_RARE_FOR_ISOTONIC and not model.is_readable:
        curved = Calibrator.learn(margins, codes, weights, "isotonic")
        return curved, 1.0, "With ample cases, a new calibration curve was fitted."
    line = recalibration(codes == 1, model.calibrated(margins)[:, 1], weights)
    if line is None or line[1].low <= 1 <= line[1].high:
        return (
            model.calibrator,
            1.0,
            "The intercept was set again; the slope was within noise of 1.",
        )
    slope, (curve,) = max(line[1].value, _LEAST_SLOPE), model.calibrator.curves
    tilted = replace(curve, log_odds=slope * curve.log_odds, slope=slope * curve.slope)
    change = f"The intercept was set again, and the log-odds were scaled by {slope:.2f}."
    return Calibrator((tilted,)), slope, change


def _matching_odds(
    model: Model, probabilities: Floats, codes: Indices, weights: Floats | None
) -> Floats:
    """Return factors of the odds with which each judged class's mean probability is its rate."""
    factors = model.odds_factors.copy()
    for code in model.judged * (_SWEEPS if model.positive is None else 1):
        own = log_odds_against_rest(rescale(probabilities, factors))[:, [code, code]]
        (shift,) = Calibrator.learn(own, (codes == code).astype(np.intp), weights, "shift").curves
        factors[code] *= np.exp(shift.log_odds[0])
    return factors
