"""Draws further folds for the methods whose verdict is still open, and tests them again.

Only the differences from the untreated model take in these folds. Every other figure stays on the
folds that all the methods share, so that any two rows of a table can be compared.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace

from steelyard._core.arrays import Floats
from steelyard._evaluation.stats.paired_tests import p_of_gain
from steelyard._evaluation.validation.design import Design, make_design
from steelyard._evaluation.validation.problem import Problem
from steelyard._training.studies.results import LOWER_IS_BETTER, Result, with_differences
from steelyard.exceptions import DataError

_ENOUGH_REPEATS = 3
_OPEN_REPEATS = 4  # One more than enough, which repays the level that the first look spends.
# The one-sided p-values under which further folds stand a fair chance of settling a verdict.
_OPEN_GAIN, _OPEN_LOSS = 0.1, 0.025


def further_design(problem: Problem, design: Design, *, tune: bool) -> Design | None:
    """Return the further draws, or None if there are enough already or no more can be made."""
    if design.scheme == "time" or design.n_repeats >= _ENOUGH_REPEATS:
        return None
    repeats, seed = _OPEN_REPEATS - design.n_repeats, design.splits[0].seed
    try:
        return make_design(problem, design.n_folds, repeats, seed, tune=tune)
    except DataError:  # With few groups, a draw can leave a fold without a class.
        return None


def look_twice(
    results: list[Result],
    metric: str,
    design: Design,
    measure: Callable[[Collection[str]], dict[str, Floats]],
) -> list[Result]:
    """Give each result its difference from the untreated model, on more folds where it is open.

    `measure` returns the metric on the further folds, for those of the named results that ran.
    """
    overlap, first_look = design.overlap, design.n_folds * design.n_repeats
    results = with_differences(results, metric, overlap, first_look)
    by_name, wanted = {result.name: result for result in results}, set[str]()
    for result in results:
        if result.difference and result.difference.finding == "unclear":
            baseline = by_name[str(result._baseline)]
            gains = result.by_fold[metric] - baseline.by_fold[metric]
            p = p_of_gain(-gains if metric in LOWER_IS_BETTER else gains, overlap)
            # A loss changes no advice, so it is not pursued where even a second draw is too dear.
            if p < _OPEN_GAIN or (1 - p < _OPEN_LOSS and design.n_repeats > 1):
                wanted |= {result.name, baseline.name}
    if not wanted:
        return results
    further = measure(wanted)
    results = [
        replace(r, further_folds=further.get(r.name)) if r._baseline in further else r
        for r in results
    ]
    return with_differences(results, metric, overlap, first_look)
