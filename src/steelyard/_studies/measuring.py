"""Turns a treatment's scores into metrics on each fold."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._stats.confusion import binary_confusion
from steelyard._stats.threshold_curve import threshold_curve
from steelyard._studies.running import Outcomes
from steelyard._studies.treatments import Treatment
from steelyard._validation.problem import Problem
from steelyard._validation.splits import Design, Fold

RANKING_METRICS = ("average_precision", "roc_auc")
RULE_METRICS = ("f1", "g_mean", "mcc", "recall", "precision")
METRICS = (*RANKING_METRICS, *RULE_METRICS, "brier")


def bounds_of(metric: str) -> tuple[float, float]:
    return {"mcc": (-1.0, 1.0), "cost": (-math.inf, math.inf)}.get(metric, (0.0, 1.0))


@dataclass(frozen=True)
class Scored:
    """Rows, and the score for each class from a model that was not fitted on them."""

    rows: Indices
    scores: Floats


@dataclass(frozen=True)
class FoldScores:
    train: Indices
    test: Scored
    evidence: Scored | None  # Training rows only.


def fold_scores(treatment: Treatment, design: Design, fold: Fold, outcomes: Outcomes) -> FoldScores:
    name = "none" if treatment.family == "rule" else treatment.name
    rows, scores = [], []
    for number, part in fold.evidence:
        # An inner fit has fewer rows, so it can fail where the fold's own did not.
        if (inner := outcomes[name, number].scores) is not None:
            rows.append(part)
            scores.append(inner[np.searchsorted(design.fits[number].scored, part)])
    evidence = Scored(np.concatenate(rows), np.concatenate(scores)) if rows else None
    fit, own = design.fits[fold.fit], outcomes[name, fold.fit].scores
    assert own is not None
    return FoldScores(fit.train, Scored(fit.scored, own), evidence)


def own_flags(problem: Problem, treatment: Treatment, fold: FoldScores) -> Mask:
    """By row and class, whether the treatment's own rule names that class."""
    scores, n_classes = fold.test.scores, problem.labels.n_classes
    if treatment.family == "rule":
        prior = problem.prior(fold.train)
        scores = scores / np.where(prior > 0, prior, np.inf)
    if problem.positive is None:
        return scores.argmax(axis=1)[:, None] == np.arange(n_classes)
    return scores > scores[:, ::-1]


def tuned_flags(problem: Problem, fold: FoldScores, fallback: Mask) -> Mask:
    """Each class at the threshold with the best MCC on the evidence, where it has any."""
    flags = fallback.copy()
    if fold.evidence is not None:
        rows, scores = fold.evidence.rows, fold.evidence.scores
        for code in problem.judged:
            truth = problem.labels.codes[rows] == code
            if truth.any() and not truth.all():
                curve = threshold_curve(
                    truth, scores[:, code], sample_weight=problem.weights_of(rows)
                )
                flags[:, code] = fold.test.scores[:, code] > curve.best_threshold("mcc")
    return flags


def measure(problem: Problem, test: Scored, flags: Mask) -> Floats:
    """An array of (judged class, metric); NaN for a class that these rows lack."""
    weights, values = (
        problem.weights_of(test.rows),
        np.full((len(problem.judged), len(METRICS)), np.nan),
    )
    for row, code in zip(values, problem.judged, strict=True):
        truth, scores = problem.labels.codes[test.rows] == code, test.scores[:, code]
        if truth.any():
            curve = threshold_curve(truth, scores, sample_weight=weights)
            counts = binary_confusion(truth, flags[:, code], sample_weight=weights)
            row[:] = [
                *(getattr(curve, metric) for metric in RANKING_METRICS),
                *(getattr(counts, metric) for metric in RULE_METRICS),
                np.average((scores - truth) ** 2, weights=weights),
            ]
    return values
