"""One treatment's figures, and how they stand against doing nothing."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from itertools import combinations
from typing import Any, Literal, TypeVar

import numpy as np

from steelyard._core.arrays import Floats
from steelyard._evaluation.stats.paired_tests import LEVEL, Interval, adjusted_p_values, interval
from steelyard._evaluation.validation.problem import Problem
from steelyard._training.recipes.recipe import Recipe
from steelyard._training.studies.measuring import (
    METRICS,
    RULE_METRICS,
    bounds_of,
    measure,
    own_flags,
    tuned_flags,
)
from steelyard._training.studies.running import FoldScores

Key = TypeVar("Key")

LOWER_IS_BETTER = ("brier", "cost")


@dataclass(frozen=True)
class Difference(Interval):
    """A method's metric minus that of `none`, paired by fold.

    Attributes
    ----------
    mean, low, high : float
        The difference and its 95% interval, which allows for overlapping folds only. They include
        any further draws of the folds, and so may not be the difference of the two `metrics`.
    p_value : float
        Also allows for the number of methods (Holm) and for a second look, and decides `finding`.
    finding : {"better", "worse", "unclear", "same"}
        "same" is for a method that cannot differ, as `threshold` cannot in its ranking.
    """

    p_value: float
    finding: Literal["better", "worse", "unclear", "same"]


@dataclass(frozen=True)
class Result:
    """What one method did on the test rows.

    Attributes
    ----------
    name : str
        Unique in the study: the method, with "@ratio" if several ratios were tried. If several
        models were, it is like "logistic + smote", or "logistic" for the untreated one.
    method, model : str
    ratio : float or None
    metrics : dict of Interval
        At the method's own rule. With many classes, the mean over them.
    tuned : dict of Interval or None
        At the threshold with the best MCC inside the training rows.
    per_class : dict or None
        With many classes, `metrics` for each one against the rest.
    goal : dict of Interval or None
        At the rule that meets the study's goal, if it has one.
    difference : Difference or None
        From its untreated model, in the study's metric. In `Study.models`, from the best of them.
    by_fold : dict of ndarray
        Each of `metrics` on every fold that all the methods share.
    further_folds : ndarray or None
        The study's metric on each fold of the further draws, if it took part in them.
    seconds : float
        The mean time to resample, fit and score one fold.
    notes : tuple of str
        The warnings that it gave.
    known_values : dict of Interval or None
        If the split has a `unit`: `metrics` for its known values. The others are for new ones.
    """

    name: str
    method: str
    model: str
    ratio: float | None
    metrics: dict[str, Interval]
    tuned: dict[str, Interval] | None
    per_class: dict[Any, dict[str, Interval]] | None
    goal: dict[str, Interval] | None = None
    difference: Difference | None = None
    by_fold: dict[str, Floats] = field(default_factory=dict, repr=False, compare=False)
    seconds: float = field(default=0.0, compare=False)
    notes: tuple[str, ...] = ()
    known_values: dict[str, Interval] | None = None
    further_folds: Floats | None = field(default=None, repr=False, compare=False)
    _rule_only: bool = field(default=False, repr=False)
    _tuned_by_fold: dict[str, Floats] = field(default_factory=dict, repr=False, compare=False)
    _baseline: str | None = field(default=None, repr=False)  # Its untreated model's name.
    _alert_rate: float = field(default=0.0, repr=False)  # At its own rule.

    def figure(self, metric: str) -> Interval:
        """Return a metric's interval, from `metrics` or else from `goal`."""
        return {**(self.goal or {}), **self.metrics}[metric]

    def to_dict(self) -> dict[str, Any]:
        """Return plain values for JSON. Times are left out, so that a seed repeats all of it."""
        left_out = ("by_fold", "further_folds", "seconds")
        plain = {k: v for k, v in asdict(self).items() if k[0] != "_" and k not in left_out}
        if self.per_class is not None:
            plain["per_class"] = {str(label): v for label, v in plain["per_class"].items()}
        return {**plain, "notes": list(self.notes)}


@dataclass(frozen=True)
class Skipped:
    """A method that cannot run on this table, and why."""

    name: str
    method: str
    reason: str


def intervals(by_fold: dict[str, Floats], overlap: float) -> dict[str, Interval]:
    return {
        metric: interval(values, overlap, bounds_of(metric)) for metric, values in by_fold.items()
    }


def _by_metric(values: Floats) -> dict[str, Floats]:
    return dict(zip(METRICS, values.T, strict=True))


def summarise(
    problem: Problem, recipe: Recipe, folds: list[FoldScores], overlap: float, tune: bool
) -> Result:
    flags = [own_flags(problem, recipe, fold) for fold in folds]
    own = np.array([measure(problem, fold.test, f) for fold, f in zip(folds, flags, strict=True)])
    by_fold, tuned, per_class = _by_metric(np.nanmean(own, axis=1)), {}, None
    if tune:
        pairs = zip(folds, flags, strict=True)
        retuned = [measure(problem, fold.test, tuned_flags(problem, fold, f)) for fold, f in pairs]
        tuned = _by_metric(np.nanmean(retuned, axis=1))
    if problem.positive is None:
        labels = map(problem.labels.label, problem.judged)
        per_class = {
            label: intervals(_by_metric(own[:, i]), overlap) for i, label in enumerate(labels)
        }
    return Result(
        recipe.name,
        recipe.method,
        recipe.model,
        recipe.ratio,
        intervals(by_fold, overlap),
        intervals(tuned, overlap) if tune else None,
        per_class,
        by_fold=by_fold,
        _rule_only=recipe.family == "rule",
        _tuned_by_fold=tuned,
        _alert_rate=float(np.mean([f[:, problem.judged].mean() for f in flags])),
    )


def best_first(results: list[Result], metric: str) -> list[Result]:
    sign = 1 if metric in LOWER_IS_BETTER else -1
    return sorted(results, key=lambda result: sign * result.by_fold[metric].mean())


def ranking_metric(metric: str) -> str:
    """Return the metric that compares models: average precision replaces any taken at 0.5."""
    return "average_precision" if metric in RULE_METRICS else metric


def differences(
    pairs: dict[Key, tuple[Result, Result]],
    metric: str,
    overlap: float,
    first_look: int | None = None,
) -> dict[Key, Difference]:
    """Test the first of each pair minus the second, correcting for multiple comparisons.

    With `first_look`, the number of shared folds, the test also takes a pair's further folds.
    """
    gaps = {key: a.by_fold[metric] - b.by_fold[metric] for key, (a, b) in pairs.items()}
    for key, (a, b) in pairs.items():
        if first_look and a.further_folds is not None and b.further_folds is not None:
            gaps[key] = np.append(gaps[key], a.further_folds - b.further_folds)
    adjusted, found = adjusted_p_values(list(gaps.values()), overlap, first_look), {}
    for (key, gap), p in zip(gaps.items(), adjusted, strict=True):
        span = interval(gap, overlap)
        better = (span.mean < 0) == (metric in LOWER_IS_BETTER)
        finding = "unclear" if p >= LEVEL else "better" if better else "worse"
        found[key] = Difference(span.mean, span.low, span.high, p, finding)  # type: ignore[arg-type]
    return found


def against_untreated(
    results: list[Result], metric: str, overlap: float, first_look: int | None = None
) -> dict[str, Difference]:
    by_name = {result.name: result for result in results}
    treated = [r for r in results if r._baseline != r.name]
    tested = {
        r.name: (r, by_name[str(r._baseline)])
        for r in treated
        if metric in RULE_METRICS or not r._rule_only
    }
    found = differences(tested, metric, overlap, first_look)
    return {r.name: found.get(r.name, Difference(0.0, 0.0, 0.0, 1.0, "same")) for r in treated}


def with_differences(
    results: list[Result], metric: str, overlap: float, first_look: int | None = None
) -> list[Result]:
    found = against_untreated(results, metric, overlap, first_look)
    return [replace(result, difference=found.get(result.name)) for result in results]


def against_the_best(models: list[Result], metric: str, overlap: float) -> list[Result]:
    """Compare each model with the best. Since the folds chose it, correct for all pairs."""
    ranked = best_first(models, metric)
    pairs = {(b.name, a.name): (b, a) for a, b in combinations(ranked, 2)}
    found = differences(pairs, metric, overlap)
    return [replace(r, difference=found.get((r.name, ranked[0].name))) for r in models]
