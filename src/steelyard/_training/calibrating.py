"""Finishes a model from scores that need no fit, only a calibration that held-out rows can test."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.progress import Progress
from steelyard._core.tables import TypedTable, as_table
from steelyard._evaluation.stats.calibration_curves import Calibrator
from steelyard._evaluation.stats.odds import rescale
from steelyard._evaluation.validation.cross_fit import OutOfFoldScores
from steelyard._evaluation.validation.problem import Problem
from steelyard._features.encoders import OneHotEncoder
from steelyard._features.preparing import Prepared
from steelyard._features.table_encoding import Encoder, learn_plain_encoder
from steelyard._model.sources import ScoreSource
from steelyard._training.finishing import Fit, Job, LearnedSource
from steelyard._training.fitting import fit_model, folds_for, rows_to_learn_from
from steelyard._training.own_scores import OwnSource, calibrated, roles_beside


class Calibrated(NamedTuple):
    """A score source with its calibration."""

    source: ScoreSource
    calibrator: Calibrator
    odds_factors: Floats | None = None

    def probabilities(self, margins: Floats) -> Floats:
        own = self.calibrator.probabilities(margins)
        return own if self.odds_factors is None else rescale(own, self.odds_factors)


# From the rows to learn from, to the calibration and what gives any rows their probabilities.
Calibrate = Callable[[Indices], tuple[Calibrated, Callable[[Indices], Floats]]]


def learn_calibration(
    prepared: Prepared, job: Job, rng: np.random.RandomState, calibrate: Calibrate, **about: Any
) -> LearnedSource:
    """Calibrate, and score rows that had no part in it: those set aside, or else those of folds."""
    problem = prepared.problem
    learning, aside = rows_to_learn_from(problem, job, rng)
    final, probabilities = calibrate(learning)
    design = folds_for(problem.take(learning), 1, job.seed)
    cross_fitted = None
    if aside is not None:
        held = OutOfFoldScores.of(problem, aside, probabilities(aside))
    else:
        rows = np.concatenate([split.test for split in design.splits])
        scores = [calibrate(split.train)[1](split.test) for split in design.splits]
        held = OutOfFoldScores.of(problem, rows, np.concatenate(scores))
        if job.goal.searched and problem.labels.n_classes == 2:
            # Calibration keeps the order, so a searched threshold does not depend on it. The folds'
            # calibrators differ a little, and would split ties that the final one cannot.
            held, cross_fitted = (
                OutOfFoldScores.of(problem, learning, probabilities(learning)),
                held,
            )
    return LearnedSource(
        source=final.source,
        calibrator=final.calibrator,
        held_out=held,
        set_aside=aside is not None,
        periods=None,
        scheme=design.scheme if problem.is_new is None else "grouped",
        n_folds=design.n_folds,
        odds_factors=final.odds_factors,
        cross_fitted=cross_fitted,
        **about,
    )


def fit_own_scores(prepared: Prepared, job: Job, source: OwnSource, progress: Progress) -> Fit:
    """Calibrate a user's own scores, and set the rule."""
    return fit_model(prepared, job, progress, partial(_learn_own, source))


def _learn_own(
    source: OwnSource, prepared: Prepared, job: Job, rng: np.random.RandomState
) -> LearnedSource:
    problem, schema = prepared.problem, prepared.schema
    assert schema is not None

    def calibrate(rows: Indices) -> tuple[Calibrated, Callable[[Indices], Floats]]:
        own = Calibrated(*calibrated(source, problem, rows))
        return own, lambda tested: own.probabilities(
            own.source.margins(as_table(problem.table.take(tested)), 1)
        )

    encoder = watching_encoder(problem)
    return learn_calibration(
        prepared,
        job,
        rng,
        calibrate,
        candidates=(),
        explanation=f"No model was fitted: {source.subject} were calibrated, and keep their order.",
        encoder=encoder,
        columns=roles_beside(source, schema, encoder),
        usual_values=(),
    )


def watching_encoder(problem: Problem) -> Encoder:
    """Return an encoder that is never applied, but says what to watch for drift in each column."""
    inputs = TypedTable([problem.table.column(j) for j in range(len(problem.fields))], None)
    features = learn_plain_encoder(inputs, problem.fields, problem.dating).features
    seen = {j for feature in features for j in feature.columns}
    many_valued = (
        OneHotEncoder.learn(j, inputs.column(j), len(field.levels))
        for j, field in enumerate(problem.fields)
        if field.levels and j not in seen
    )
    return Encoder((*features, *many_valued))
