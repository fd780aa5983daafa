"""On a large table, says what a study will do and roughly how long it will take."""

from __future__ import annotations

import math

import numpy as np
from joblib import effective_n_jobs

from steelyard._core.words import counted
from steelyard._evaluation.validation.cross_fit import Fold, cross_fit
from steelyard._evaluation.validation.design import Design
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.splits import Split
from steelyard._training.recipes.recipe import Recipe
from steelyard._training.studies.recipes import Lineup
from steelyard._training.studies.running import to_fit
from steelyard.exceptions import Notice, Remedy

LARGE_TABLE_ROWS = 20_000
_PILOT_ROWS = 6_000
_WORTH_A_SHORTCUT = 120  # Seconds.
# Fitting a forest of n rows takes about n log² n: close to this power over the sizes that matter.
_GROWTH = 1.2


def forecast(
    problem: Problem, design: Design, lineup: Lineup, n_jobs: int | None, further: Design | None
) -> Notice:
    fitted, workers, counts = (
        to_fit(lineup.recipes),
        effective_n_jobs(n_jobs),
        problem.labels.counts,
    )
    untreated = [recipe for recipe in fitted if recipe.family == "baseline"]
    units = _pilot_seconds(problem, design.splits[0], untreated)

    def seconds(recipes: list[Recipe], splits: list[Split]) -> float:
        work = sum(
            units[lineup.baseline_of.get(recipe.name, recipe.name)]
            * _effort(recipe, counts.tolist())
            for recipe in recipes
        )
        return work * sum(len(split.train) ** _GROWTH for split in splits) / workers

    total, n_folds = seconds(fitted, design.splits), len(design.folds)
    text = (
        f"Plan: {len(fitted)} methods and models × {len(design.splits)} fits ({n_folds} folds, and "
        f"{len(design.splits) - n_folds} more to tune thresholds) on {counts.sum():,} rows, "
        f"{workers} at a time. Expect {_duration(total)}."
    )
    if further is not None:
        text += f" A method that seems to gain gets {len(further.splits)} more fits."
    light = [recipe for recipe in lineup.recipes if recipe.family not in ("over", "combined")]
    quick = seconds(to_fit(light), design.outer_splits)
    if total > _WORTH_A_SHORTCUT and quick < 0.75 * total:
        names = list(dict.fromkeys(recipe.method for recipe in light))
        quicker = f"A quicker plan, at {_duration(quick)}:"
        remedy = Remedy(
            f"{quicker} methods={names}, tune=False",
            f"{quicker} --methods {','.join(names)} --no-tune",
        )
        return Notice("plan", text, remedy=remedy)
    return Notice("plan", text)


def _pilot_seconds(problem: Problem, split: Split, untreated: list[Recipe]) -> dict[str, float]:
    """Time each untreated model on a sample, in seconds per rows ** growth."""
    rng, labels = np.random.default_rng(0), problem.labels.take(split.train)
    share = min(1, _PILOT_ROWS / len(split.train))
    parts = (rng.permutation(labels.rows(code)) for code in range(labels.n_classes))
    rows = split.train[np.concatenate([part[: math.ceil(share * len(part))] for part in parts])]
    # The first run also loads or compiles the model's code.
    twice = [Fold(problem, Split(rows, rows[:1]))] * 2
    found = cross_fit(twice, [untreated], n_jobs=1, on_error="errors and warnings")
    return {name: runs[1].seconds / len(rows) ** _GROWTH for name, runs in found.items()}


def _effort(recipe: Recipe, counts: list[int]) -> float:
    """Estimate a recipe's time as a multiple of its untreated model's, from the rows it fits."""
    ratio = recipe.ratio or 1
    shrunk = sum(min(count, min(counts) / ratio) for count in counts) / sum(counts)
    grown = sum(max(count, max(counts) * ratio) for count in counts) / sum(counts)
    if recipe.family == "ensemble":
        return 0.15 + (1 if recipe.model == "adaboost" else 3) * shrunk
    size = {"under": shrunk, "over": grown, "combined": grown}.get(recipe.family, 1)
    return float(size**_GROWTH)


def _duration(seconds: float) -> str:
    if seconds < 50:
        return "under a minute"
    if seconds < 5400:
        return f"about {counted(round(seconds / 60), 'minute')}"
    return f"about {seconds / 3600:.1f} hours"
