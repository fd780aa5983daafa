"""Read a study's out-of-fold scores, from the first repeat only, so that each row counts once."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from steelyard._app.diagnostics.importance import (
    Importance,
    ScoreFunction,
    capped,
    permutation_importance,
)
from steelyard._core.arrays import Indices
from steelyard._evaluation.stats.discrimination import ClassScores
from steelyard._evaluation.stats.paired_tests import Interval
from steelyard._training.recipes.recipe import EncodedTraining
from steelyard._training.studies.running import FoldScores
from steelyard._training.studies.study import Study

_MAX_TRAINING_ROWS = 40_000
_MAX_REFITS = 5


def _first_draw(study: Study, name: str) -> list[FoldScores]:
    return study._scores[study[name].name][: study.folds]


def tested_rows(study: Study) -> Indices:
    return np.concatenate([fold.test.rows for fold in _first_draw(study, study.results[0].name)])


def held_out(study: Study, name: str, code: int) -> ClassScores:
    problem, rows = study._problem, tested_rows(study)
    scores = np.concatenate([fold.test.scores[:, code] for fold in _first_draw(study, name)])
    return ClassScores(problem.labels.codes[rows] == code, scores, problem.weights_of(rows))


def gives_probabilities(study: Study, name: str) -> bool:
    """Whether a method's scores are probabilities, and not merely squashed margins."""
    return study._treatments[name].gives_probabilities


def intervals_of(study: Study, metric: str) -> dict[str, Interval]:
    return {r.name: r.figure(metric) for r in study}


def column_importance(study: Study, name: str) -> Importance:
    """Measure permutation importance by refitting on some folds, as a study keeps no models."""
    problem, folds = study._problem, _first_draw(study, name)[-_MAX_REFITS:]
    rng = np.random.default_rng(study.seed)

    def refitted() -> Iterator[tuple[ScoreFunction, Indices]]:
        for fold in folds:
            train, _ = capped(problem, fold.train, _MAX_TRAINING_ROWS, rng)
            recipe = study._treatments[name]
            training = EncodedTraining.learn(problem.take(train), study.seed, recipe.spec.encoder)
            yield recipe.scorer(training), fold.test.rows

    overlap = float(np.mean([len(fold.test.rows) / len(fold.train) for fold in folds]))
    return permutation_importance(problem, refitted(), overlap, study.seed)
