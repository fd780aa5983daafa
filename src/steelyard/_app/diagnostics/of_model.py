"""What a fitted classifier's held-out rows, or newer ones, show about it."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from steelyard._app.diagnostics.importance import (
    Importance,
    ScoreFunction,
    capped,
    permutation_importance,
)
from steelyard._core.arrays import Floats, Indices
from steelyard._core.labels import Labels
from steelyard._core.tables import Table
from steelyard._evaluation.stats.discrimination import ClassScores
from steelyard._evaluation.stats.threshold_counts import ThresholdCounts
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.splits import set_aside
from steelyard._evaluation.validation.target import ClassTarget
from steelyard._features.preparing import Training
from steelyard._model.model import Model
from steelyard.classifier import RareEventClassifier
from steelyard.exceptions import DataError

_MOST_REFITTED_ROWS = 10_000
_TESTED_SHARE = 0.4
_CASES_PER_PART, _MOST_PARTS = 5, 5


@dataclass(frozen=True, eq=False)
class CountedScores(ClassScores):
    """Scores rebuilt from a saved model's threshold counts, which offer only those thresholds."""

    cuts: tuple[float, ...] = ()

    @classmethod
    def of(cls, counts: ThresholdCounts) -> CountedScores:
        floors, weights = counts.floors[1:], np.append(np.diff(counts.tp), np.diff(counts.fp))
        cuts = [*map(_shortest_from, counts.thresholds[1:], floors), float(counts.thresholds[0])]
        truth = np.repeat([True, False], len(floors))
        return cls(truth, np.tile(floors, 2), weights, tuple(sorted(cuts)))

    def shortest(self, threshold: float) -> float:
        return min(self.cuts, key=lambda cut: abs(cut - threshold))

    def round_thresholds(self, including: list[float]) -> Floats:
        return np.union1d(list(map(self.shortest, self.outline(90).thresholds)), including)


def _shortest_from(low: float, above: float) -> float:
    rounded = (math.ceil(low * 10**decimals) / 10**decimals for decimals in range(2, 16))
    return next((value for value in rounded if low <= value < above), float(low))


def problem_of(model: Model, inputs: Table, codes: Indices, weights: Floats | None) -> Problem:
    """Build a `Problem` from rows as the model reads them."""
    labels = Labels(model.labels, codes, np.bincount(codes, minlength=len(model.classes)))
    return Problem(inputs, ClassTarget(labels, model.positive), weights, fields=model.schema.inputs)


def importance_on(classifier: RareEventClassifier, problem: Problem, rows: Indices) -> Importance:
    """Measure permutation importance on rows that the classifier was not fitted on."""
    model = classifier._fitted()
    model.blend  # noqa: B018 (It refuses scores that no column of ours goes into.)
    return _across_parts(lambda table: model.probabilities(table, classifier.n_jobs), problem, rows)


def importance_after_fit(
    classifier: RareEventClassifier, problem: Problem, held_out: Indices
) -> Importance:
    """Measure permutation importance on the holdout, or else with a clone refitted on a split."""
    in_use, factors = problem, classifier._fitted().odds_factors
    if (factors != 1).any():  # The loss is on the scale of the stated prevalence.
        own = 1 if problem.weights is None else problem.weights
        in_use = replace(problem, weights=own * factors[problem.labels.codes])
    if classifier.summary_.rows_set_aside:
        return importance_on(classifier, in_use, held_out)
    seed, weights = classifier.summary_.seed, problem.weights
    rows = np.arange(len(problem.labels)) if weights is None else np.flatnonzero(weights)
    split = set_aside(problem.take(rows), _TESTED_SHARE, np.random.RandomState(seed))
    learning, tested = split.train, split.test
    drawn, _ = capped(problem, rows[learning], _MOST_REFITTED_ROWS, np.random.default_rng(seed))
    train = problem.take(drawn)
    if not train.labels.counts.all():
        raise DataError("A class has too few rows to spare some for the test.")
    plain: dict[str, Any] = {"goal": "prior", "prevalence": None, "drop": None, "holdout": "auto"}
    # The twin gets the inputs, among which the history's features are plain numbers.
    roles = {
        f.name: f.role
        for f in problem.fields
        if f.kind == "text" and f.has_words == (f.role == "text")
    }
    plain |= {"roles": roles, "entities": None, "label_delay": None}
    twin = clone(classifier).set_params(**plain, random_state=seed, progress=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The first fit has given the same ones.
        rows_of_twin = train.table, train.labels.values, train.weights, train.groups, train.time
        twin._fit(Training(*rows_of_twin, screens=False))
        return _across_parts(twin.predict_proba, in_use, rows[tested])


def _across_parts(scorer: ScoreFunction, problem: Problem, rows: Indices) -> Importance:
    rows = np.random.default_rng(0).permutation(rows)
    rows = rows[np.argsort(problem.labels.codes[rows], kind="stable")]
    counts = problem.labels.take(rows).counts
    cases = counts.sum() - counts.max() if problem.positive is None else counts[problem.positive]
    n_parts = min(_MOST_PARTS, cases // _CASES_PER_PART)
    if n_parts < 2:
        raise DataError(f"It takes {2 * _CASES_PER_PART} held-out cases, and there are {cases}.")
    parts = [(scorer, rows[start::n_parts]) for start in range(n_parts)]
    return permutation_importance(problem, parts, 0.0, 0)
