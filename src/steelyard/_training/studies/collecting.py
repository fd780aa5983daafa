"""Turns the fits of a study's recipes into results."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from steelyard._core.arrays import Floats
from steelyard._core.progress import Progress
from steelyard._evaluation.validation.cross_fit import FoldResult
from steelyard._evaluation.validation.design import Design
from steelyard._evaluation.validation.problem import Problem
from steelyard._training.recipes.recipe import Recipe
from steelyard._training.studies.at_goal import StudyGoal
from steelyard._training.studies.measuring import METRICS
from steelyard._training.studies.recipes import Lineup
from steelyard._training.studies.results import Result, Skipped, summarise
from steelyard._training.studies.running import FoldScores, fold_scores, run
from steelyard.exceptions import ComponentLimitWarning, DataError


def collect(
    problem: Problem,
    design: Design,
    lineup: Lineup,
    recipes: dict[str, Recipe],
    found: dict[str, list[FoldResult]],
    tune: bool,
    progress: Progress,
) -> tuple[list[Result], list[Skipped], dict[str, list[FoldScores]]]:
    """Return the recipes' results, those that could not run, and the scores by outer fold."""
    results, skipped, scores = [], [], {}
    for name, recipe in recipes.items():
        outer = [found[name][fold.split] for fold in design.folds] if name in found else []
        errors = (progress.worded(each.error) for each in outer if each.error)
        reason = recipe.obstacle or next(errors, None)
        if reason and lineup.baseline_of.get(name) == name:
            raise DataError(
                f"The untreated model cannot be fitted, so nothing can be compared. {reason}"
            )
        if reason:
            skipped.append(Skipped(name, recipe.method, reason))
            continue
        scores[name] = [fold_scores(problem, design, fold, found[name]) for fold in design.folds]
        known = None
        if (is_new := problem.is_new) is not None:
            beside = [fold.among(~is_new) for fold in scores[name]]
            known = summarise(problem, recipe, beside, design.overlap, tune=False).metrics
            scores[name] = [fold.among(is_new) for fold in scores[name]]
        notices = max((each.warnings for each in outer), key=len)
        # A method that was only named has no settings for the user to change.
        ignored = ComponentLimitWarning.__name__ if recipe.given is None else None
        result = replace(
            summarise(problem, recipe, scores[name], design.overlap, tune),
            notes=tuple(notice.text for notice in notices if notice.code != ignored),
            seconds=float(np.mean([each.seconds for each in outer])),
            known_values=known,
            _baseline=lineup.baseline_of.get(name),
        )
        results.append(result)
    return results, skipped, scores


def metric_by_fold(
    problem: Problem,
    design: Design,
    lineup: Lineup,
    metric: str,
    aim: StudyGoal | None,
    n_jobs: int | None,
    progress: Progress,
) -> dict[str, Floats]:
    """Return one metric on each fold, for the recipes that can be measured on all of them."""
    found, by_fold = run(problem, design, lineup, n_jobs, progress), {}
    for recipe in lineup.recipes:
        with suppress(DataError):
            results, _, scores = collect(
                problem, design, lineup, {recipe.name: recipe}, found, False, progress
            )
            for result in results:
                if aim and metric not in METRICS:
                    result = aim.added_to(result, problem, scores[result.name], design.overlap)
                by_fold[result.name] = result.by_fold[metric]
    return by_fold
