"""Cross-fits the candidates, stacks them, calibrates the stack, and refits its members."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter

from scipy.special import softmax
from sklearn.utils.parallel import Parallel, delayed

from steelyard._core.arrays import Floats
from steelyard._kernels.threads import serial_blas, thread_count
from steelyard._models.arrays import Blend, Member, against_the_rest, logits_of
from steelyard._models.stacking import Stack, Stacker
from steelyard._models.summary import CandidateResult, ranking
from steelyard._progress import Progress
from steelyard._recipes.recipe import EncodedTraining, Recipe
from steelyard._stats.calibration_curves import Calibrator
from steelyard._validation.cross_fit import Fold, FoldResult, OutOfFoldScores, cross_fit
from steelyard.exceptions import DataError, SteelyardWarning

_REFIT_COST = 2.5  # Of one fold's fit: it has more rows and more trees.
_VOTE_FLOOR = 0.002  # No vote among a few hundred trees is no proof.


@dataclass(frozen=True)
class Trained:
    blend: Blend
    candidates: tuple[CandidateResult, ...]
    out_of_fold: OutOfFoldScores  # The blend's probabilities.


@dataclass(frozen=True)
class _Trial:
    recipe: Recipe
    floor: float
    logits: Floats
    alone: Stack


def train(
    whole: EncodedTraining,
    folds: list[Fold],
    candidates: list[Recipe],
    *,
    deadline: float | None,
    n_jobs: int | None,
    progress: Progress,
) -> Trained:
    n_threads, steps = thread_count(n_jobs or 1), len(candidates) * (len(folds) + 1)
    # Each fit runs on one thread, so that the result does not depend on how many there are.
    with serial_blas, warnings.catch_warnings():
        warnings.simplefilter("ignore", SteelyardWarning)  # A sampler's remarks on one fold.
        found, skipped = _cross_fit(folds, candidates, deadline, n_threads, progress, steps)
        if not found:
            raise DataError(f"{candidates[0].name} cannot be fitted. {skipped[candidates[0].name]}")
        pooled = {name: OutOfFoldScores.pooled(folds, results) for name, results in found.items()}
        held = next(iter(pooled.values()))
        stacker = Stacker.of(held.codes, held.row_weights)
        trials = [_trial(c, pooled[c.name].scores, stacker) for c in candidates if c.name in found]
        stack = stacker.blend([t.logits for t in trials], [t.alone for t in trials])
        chosen = [trial for trial, weight in zip(trials, stack.weights, strict=True) if weight]
        parts = Parallel(n_threads, require="sharedmem", batch_size=1)(
            delayed(trial.recipe.fit)(whole) for trial in chosen
        )
    progress.advance(steps, steps)

    results = {
        c.name: CandidateResult(c.name, c.model, c.method, skipped=skipped.get(c.name))
        for c in candidates
    }
    shares = stack.weights / [trial.alone.weights[0] for trial in trials]
    for trial, share in zip(trials, shares / shares.sum(), strict=True):
        own = softmax(trial.alone.weights * trial.logits + trial.alone.intercepts, axis=1)
        figures = ranking(held.codes, own, held.weights, whole.problem.judged)
        name = trial.recipe.name
        results[name] = replace(results[name], weight=float(share), **figures)
    weighted = zip(stack.weights, trials, strict=True)
    margins = against_the_rest(stack.intercepts + sum(w * trial.logits for w, trial in weighted))
    calibrator = Calibrator.learn(margins, held.codes, held.weights)
    if candidates[0].banded:  # The stack's slope and intercepts calibrate it, and keep it additive.
        calibrator = Calibrator.identity(margins.shape[1])
    members = tuple(Member(part, t.floor) for part, t in zip(parts, chosen, strict=True))
    blend = Blend(members, stack.weights[stack.weights > 0], stack.intercepts, calibrator)
    calibrated = replace(held, scores=calibrator.probabilities(margins))
    return Trained(blend, tuple(results.values()), calibrated)


def _cross_fit(
    folds: list[Fold],
    candidates: list[Recipe],
    deadline: float | None,
    n_threads: int,
    progress: Progress,
    steps: int,
) -> tuple[dict[str, list[FoldResult]], dict[str, str]]:
    """The results of the candidates that ran on every fold, and why the others did not."""
    skipped = {c.name: c.obstacle for c in candidates if c.obstacle}
    waiting = [c for c in candidates if not c.obstacle]
    rounds = [waiting] if deadline is None else [[candidate] for candidate in waiting]
    found: dict[str, list[FoldResult]] = {}
    start = perf_counter()
    for number, recipes in enumerate(rounds):
        if found and _out_of_time(start, deadline, number, len(folds)):
            skipped |= {recipe.name: "The time ran out." for recipe in recipes}
            continue
        results = cross_fit(
            folds,
            [[recipe] for recipe in recipes],
            n_jobs=n_threads,
            trouble="errors",
            threads=True,
            advance=partial(_advance, progress, number * len(folds), steps),
        )
        for name, by_fold in results.items():
            if error := next((result.error for result in by_fold if result.error), None):
                skipped[name] = error
            else:
                found[name] = by_fold
    return found, skipped


def _advance(progress: Progress, before: int, steps: int, done: int, _: int) -> None:
    progress.advance(before + done, steps)


def _trial(recipe: Recipe, scores: Floats, stacker: Stacker) -> _Trial:
    floor = 0.0
    if not recipe.smooth:  # Below the scores of a very rare class, or it would drown them.
        floor = float(min(_VOTE_FLOOR, max(scores.mean(axis=0).min() / 5, 1e-6)))
    logits = logits_of(scores, floor)
    return _Trial(recipe, floor, logits, stacker.alone(logits))


def _out_of_time(start: float, deadline: float | None, n_tried: int, n_folds: int) -> bool:
    """Whether one more candidate of the usual cost, and then the refits, would end too late."""
    with_one_more = (perf_counter() - start) * (n_tried + 1) / n_tried
    return deadline is not None and start + with_one_more * (1 + _REFIT_COST / n_folds) > deadline
