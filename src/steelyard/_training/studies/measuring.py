"""Turns a recipe's scores into metrics on each fold."""

from __future__ import annotations

import math

import numpy as np

from steelyard._core.arrays import Floats, Mask
from steelyard._evaluation.stats.confusion import binary_confusion
from steelyard._evaluation.stats.threshold_curve import threshold_curve
from steelyard._evaluation.validation.cross_fit import OutOfFoldScores
from steelyard._evaluation.validation.problem import Problem
from steelyard._training.recipes.recipe import Recipe
from steelyard._training.studies.running import FoldScores

RANKING_METRICS = ("average_precision", "roc_auc")
RULE_METRICS = ("f1", "g_mean", "mcc", "recall", "precision")
METRICS = (*RANKING_METRICS, *RULE_METRICS, "brier")


def bounds_of(metric: str) -> tuple[float, float]:
    return {"mcc": (-1.0, 1.0), "cost": (-math.inf, math.inf)}.get(metric, (0.0, 1.0))


def own_flags(problem: Problem, recipe: Recipe, fold: FoldScores) -> Mask:
    """Return, by row and class, whether the recipe's own rule predicts that class."""
    scores, n_classes = fold.test.scores, problem.labels.n_classes
    if recipe.family == "rule":
        prior = problem.prior(fold.train)
        scores = scores / np.where(prior > 0, prior, np.inf)
    if problem.positive is None:
        return scores.argmax(axis=1)[:, None] == np.arange(n_classes)
    return scores > scores[:, ::-1]


def tuned_flags(problem: Problem, fold: FoldScores, fallback: Mask) -> Mask:
    """Flag each class at the threshold with the best MCC on the tuning rows, if they hold it."""
    flags, tuning = fallback.copy(), fold.tuning
    if tuning is None:
        return flags
    for code in problem.judged:
        if (truth := tuning.codes == code).any() and not truth.all():
            curve = threshold_curve(truth, tuning.scores[:, code], sample_weight=tuning.weights)
            flags[:, code] = fold.test.scores[:, code] > curve.best_threshold("mcc")
    return flags


def measure(problem: Problem, test: OutOfFoldScores, flags: Mask) -> Floats:
    """Return the metrics by (judged class, metric), with NaN for a class that the rows lack."""
    weights, values = test.weights, np.full((len(problem.judged), len(METRICS)), np.nan)
    for row, code in zip(values, problem.judged, strict=True):
        truth, scores = test.codes == code, test.scores[:, code]
        if truth.any():
            curve = threshold_curve(truth, scores, sample_weight=weights)
            counts = binary_confusion(truth, flags[:, code], sample_weight=weights)
            row[:] = [
                *(getattr(curve, metric) for metric in RANKING_METRICS),
                *(getattr(counts, metric) for metric in RULE_METRICS),
                np.average((scores - truth) ** 2, weights=weights),
            ]
    return values
