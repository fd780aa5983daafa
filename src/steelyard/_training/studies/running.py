"""Cross-fits a study's recipes, and sorts their scores by outer fold."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from joblib import effective_n_jobs

from steelyard._core.arrays import Indices, Mask
from steelyard._core.progress import Progress
from steelyard._evaluation.validation.cross_fit import Fold, FoldResult, OutOfFoldScores, cross_fit
from steelyard._evaluation.validation.design import Design, OuterFold
from steelyard._evaluation.validation.problem import Problem
from steelyard._training.learners.builtin import AVERAGED
from steelyard._training.recipes.recipe import Recipe
from steelyard._training.studies.recipes import Lineup

# On smaller tables a fold's recipes run as one job, so that its rows are encoded only once.
_SMALL_TABLE_CELLS = 200_000


@dataclass(frozen=True)
class FoldScores:
    train: Indices
    test: OutOfFoldScores
    tuning: OutOfFoldScores | None  # Training rows only.

    def among(self, wanted: Mask) -> FoldScores:
        """Keep the scores of the `wanted` rows of the problem."""
        test, tuning = (
            own and own.take(np.flatnonzero(wanted[own.rows])) for own in (self.test, self.tuning)
        )
        return replace(self, test=test or self.test, tuning=tuning)


def to_fit(recipes: list[Recipe]) -> list[Recipe]:
    """Return the recipes that need a fit. A threshold rule reuses its untreated model's scores."""
    return [recipe for recipe in recipes if recipe.family != "rule" and recipe.obstacle is None]


def run(
    problem: Problem, design: Design, lineup: Lineup, n_jobs: int | None, progress: Progress
) -> dict[str, list[FoldResult]]:
    """Return each recipe's result on every split of the design."""
    recipes = to_fit(lineup.recipes)
    few_splits = len(design.splits) < 2 * effective_n_jobs(n_jobs)
    small = problem.n_rows * problem.table.n_columns < _SMALL_TABLE_CELLS
    found = cross_fit(
        [Fold(problem, split) for split in design.splits],
        [recipes] if small and not few_splits else _batches(recipes),
        n_jobs=n_jobs,
        on_error="errors and warnings",
        advance=progress.advance,
    )
    for recipe in lineup.asked:
        if recipe.family == "rule" and lineup.baseline_of[recipe.name] in found:
            untreated = found[lineup.baseline_of[recipe.name]]
            found[recipe.name] = [replace(each, seconds=0.0, warnings=()) for each in untreated]
    return found


def _batches(recipes: list[Recipe]) -> list[list[Recipe]]:
    """Batch the over-samplers together, and first: they share a search, and are the slowest."""
    growing = [recipe for recipe in recipes if recipe.family in ("over", "combined")]
    others = [[recipe] for recipe in recipes if recipe not in growing]
    return [growing, *others] if growing else others


def average_of(recipes: list[Recipe], found: dict[str, list[FoldResult]]) -> list[FoldResult]:
    """Return the results of the model "average", from those of the models that it averages."""
    names = {r.model: r.name for r in recipes if r.family == "baseline" and r.given_model is None}
    if any(names[model] not in found for model in AVERAGED):
        return []
    averaged = []
    for parts in zip(*(found[names[model]] for model in AVERAGED), strict=True):
        scores = [part.scores for part in parts if part.scores is not None]
        error = next((part.error for part in parts if part.error), None)
        seconds = sum(part.seconds for part in parts)
        averaged.append(FoldResult(None if error else np.mean(scores, axis=0), error, (), seconds))
    return averaged


def fold_scores(
    problem: Problem, design: Design, fold: OuterFold, results: list[FoldResult]
) -> FoldScores:
    rows, scores = [], []
    for number, part in fold.tuning:
        # An inner fit has fewer rows, so it can fail where the fold's own did not.
        if (inner := results[number].scores) is not None:
            rows.append(part)
            scores.append(inner[np.searchsorted(design.splits[number].test, part)])
    tuning = None
    if rows:
        tuning = OutOfFoldScores.of(problem, np.concatenate(rows), np.concatenate(scores))
    split, own = design.splits[fold.split], results[fold.split].scores
    assert own is not None
    return FoldScores(split.train, OutOfFoldScores.of(problem, split.test, own), tuning)
