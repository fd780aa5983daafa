"""Cross-fits the candidates, stacks them, calibrates the stack, and refits its members."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.utils.parallel import Parallel, delayed

from steelyard._core.arrays import Floats, Indices
from steelyard._core.progress import Progress
from steelyard._core.threads import serial_blas, thread_count
from steelyard._core.words import percent
from steelyard._evaluation.evaluate import evaluate
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.stats.calibration_curves import Calibrator
from steelyard._evaluation.validation.cross_fit import Fold, FoldResult, OutOfFoldScores, cross_fit
from steelyard._features.table_encoding import Encoder
from steelyard._model.arrays import Member, against_the_rest, logits_of
from steelyard._model.sources import Blend
from steelyard._model.summary import CandidateResult
from steelyard._training.recipes.recipe import EncodedTraining, Recipe
from steelyard._training.stacking import Stack, Stacker
from steelyard.exceptions import DataError, SteelyardWarning

_FINALISTS = 5
_RARE_ROWS_TO_RACE = 200  # With fewer, early folds tell too little, and fits are quick anyway.
_REFIT_COST = 2.5  # A refit's time over one fold's: it has more rows and more trees.
_VOTE_FLOOR = 0.002  # Added to a share of votes, so that zero votes give a finite log-odds.
_ADDED_LITTLE = "It added little to the others on the first folds, and was not run on the rest."


@dataclass(frozen=True)
class Trained:
    blend: Blend
    calibrator: Calibrator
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
    odds_factors: Floats,
    deadline: float | None,
    n_jobs: int | None,
    progress: Progress,
) -> Trained:
    n_threads, steps = thread_count(n_jobs or 1), len(candidates) * (len(folds) + 1)
    # Each fit runs on one thread, so that the result does not depend on how many there are.
    with serial_blas, warnings.catch_warnings():
        warnings.simplefilter("ignore", SteelyardWarning)  # Samplers warn of single folds.
        race = _Race(deadline, n_threads, progress, steps)
        found, skipped = race.run(folds, candidates), race.skipped
        if not found:
            raise DataError(f"{candidates[0].name} cannot be fitted. {skipped[candidates[0].name]}")
        held, trials, stack = _stacked(folds, candidates, found)
        chosen = [trial for trial, weight in zip(trials, stack.weights, strict=True) if weight]
        parts = Parallel(n_threads, require="sharedmem", batch_size=1)(
            delayed(trial.recipe.fit)(whole) for trial in chosen
        )
    progress.advance(steps, steps)

    results = {
        c.name: CandidateResult(
            c.name,
            c.model,
            c.method,
            skipped=skipped.get(c.name),
            stopped_early=c.name in race.stopped,
        )
        for c in candidates
    }
    for trial, share in zip(trials, _shares(trials, stack), strict=True):
        own = softmax(trial.alone.weights * trial.logits + trial.alone.intercepts, axis=1)
        in_use = Scored.held_out(replace(held, scores=own).rescaled(odds_factors))
        figures: dict[str, Any] = evaluate(in_use, None, whole.problem.positive).metrics
        name = trial.recipe.name
        results[name] = replace(results[name], weight=float(share), **figures)
    weighted = zip(stack.weights, trials, strict=True)
    logits = stack.intercepts + sum(w * trial.logits for w, trial in weighted)
    margins = against_the_rest(logits)
    offsets = np.repeat(stack.period_offsets, _periods(folds), axis=0)
    calibrator = Calibrator.learn(against_the_rest(logits + offsets), held.codes, held.weights)
    if candidates[0].spec.readable:  # The stack's slope and intercepts calibrate it linearly.
        calibrator = Calibrator.identity(margins.shape[1])
    members = tuple(Member(part, t.floor) for part, t in zip(parts, chosen, strict=True))
    assert isinstance(whole.encoder, Encoder)
    blend = Blend(whole.encoder, members, stack.weights[stack.weights > 0], stack.intercepts)
    calibrated = replace(held, scores=calibrator.probabilities(margins))
    return Trained(blend, calibrator, tuple(results.values()), calibrated)


def cross_fit_blend(
    trained: Trained, candidates: list[Recipe], folds: list[Fold], n_jobs: int | None
) -> Floats:
    """Refit the blend's members on other folds, and return the probabilities of their test rows."""
    blend, weighted = trained.blend, {each.name for each in trained.candidates if each.weight}
    members = [[recipe] for recipe in candidates if recipe.name in weighted]
    with serial_blas, warnings.catch_warnings():
        warnings.simplefilter("ignore", SteelyardWarning)
        found = cross_fit(folds, members, n_jobs=thread_count(n_jobs or 1), threads=True)
    logits = blend.intercepts
    for results, member, weight in zip(found.values(), blend.members, blend.weights, strict=True):
        scores = OutOfFoldScores.pooled(folds, results).scores
        logits = logits + weight * logits_of(scores, member.floor)
    return trained.calibrator.probabilities(against_the_rest(logits))


@dataclass
class _Race:
    """Runs all candidates on some of the folds, and on the rest only those that add to a blend."""

    deadline: float | None
    n_threads: int
    progress: Progress
    steps: int
    done: int = 0
    skipped: dict[str, str] = field(default_factory=dict)
    stopped: set[str] = field(default_factory=set)

    def run(self, folds: list[Fold], candidates: list[Recipe]) -> dict[str, list[FoldResult]]:
        """Return the results of the candidates that ran on every fold."""
        self.skipped = {c.name: c.obstacle for c in candidates if c.obstacle}
        waiting = [c for c in candidates if not c.obstacle]
        if self.deadline is not None:
            return self._while_there_is_time(folds, waiting)
        # The last folds go first, since going forward in time they have the most to learn from.
        first, rest = folds[len(folds) * 2 // 3 :], folds[: len(folds) * 2 // 3]
        counts = folds[0].problem.labels.counts
        if len(waiting) <= _FINALISTS or counts.sum() - counts.max() < _RARE_ROWS_TO_RACE:
            return self._cross_fit(folds, waiting)
        early = self._cross_fit(first, waiting)
        if not early:
            return early
        _, trials, stack = _stacked(first, waiting, early)
        shares = _shares(trials, stack)
        ahead = [trials[i].recipe for i in np.argsort(-shares)[:_FINALISTS] if shares[i]]
        self.stopped = {t.recipe.name for t in trials if t.recipe not in ahead}
        self.skipped |= dict.fromkeys(self.stopped, _ADDED_LITTLE)
        self.done += (len(waiting) - len(ahead)) * len(rest)
        late = self._cross_fit(rest, [c for c in waiting if c in ahead])
        return {name: results + early[name] for name, results in late.items()}

    def _while_there_is_time(
        self, folds: list[Fold], waiting: list[Recipe]
    ) -> dict[str, list[FoldResult]]:
        found: dict[str, list[FoldResult]] = {}
        start = perf_counter()
        for number, recipe in enumerate(waiting):
            if found and _out_of_time(start, self.deadline, number, len(folds)):
                self.skipped[recipe.name] = "The time ran out."
            else:
                found |= self._cross_fit(folds, [recipe])
        return found

    def _cross_fit(self, folds: list[Fold], recipes: list[Recipe]) -> dict[str, list[FoldResult]]:
        results = cross_fit(
            folds,
            [[recipe] for recipe in recipes],
            n_jobs=self.n_threads,
            on_error="errors",
            threads=True,
            advance=lambda done, _: self.progress.advance(self.done + done, self.steps),
        )
        self.done += len(folds) * len(recipes)
        for name, by_fold in results.items():
            if error := next((result.error for result in by_fold if result.error), None):
                self.skipped[name] = self.progress.worded(error)
        return {name: by_fold for name, by_fold in results.items() if name not in self.skipped}


def _stacked(
    folds: list[Fold], candidates: list[Recipe], found: dict[str, list[FoldResult]]
) -> tuple[OutOfFoldScores, list[_Trial], Stack]:
    pooled = {name: OutOfFoldScores.pooled(folds, results) for name, results in found.items()}
    held = next(iter(pooled.values()))
    stacker = Stacker.of(held.codes, held.row_weights, _periods(folds))
    trials = [_trial(c, pooled[c.name].scores, stacker) for c in candidates if c.name in found]
    return held, trials, stacker.blend([t.logits for t in trials], [t.alone for t in trials])


def _periods(folds: list[Fold]) -> Indices:
    sizes = np.array([len(fold.split.test) for fold in folds])
    return sizes.sum(keepdims=True) if folds[0].problem.time is None else sizes


def _shares(trials: list[_Trial], stack: Stack) -> Floats:
    shares = stack.weights / [trial.alone.weights[0] for trial in trials]
    return shares / shares.sum()


def _trial(recipe: Recipe, scores: Floats, stacker: Stacker) -> _Trial:
    floor = 0.0
    if not recipe.smooth:  # The floor must stay below the scores of a very rare class.
        floor = float(min(_VOTE_FLOOR, max(scores.mean(axis=0).min() / 5, 1e-6)))
    logits = logits_of(scores, floor)
    return _Trial(recipe, floor, logits, stacker.alone(logits))


def _out_of_time(start: float, deadline: float | None, n_tried: int, n_folds: int) -> bool:
    """Return whether one more typical candidate, and then the refits, would end too late."""
    with_one_more = (perf_counter() - start) * (n_tried + 1) / n_tried
    return deadline is not None and start + with_one_more * (1 + _REFIT_COST / n_folds) > deadline


def choice_in_words(
    candidates: tuple[CandidateResult, ...], blended: dict[str, float], folds: int
) -> str:
    tried = [c for c in candidates if c.skipped is None]
    chosen = sorted((c for c in tried if c.weight), key=lambda c: -c.weight)
    precision = f"average precision {blended.get('average_precision', 0):.3f}"
    n_tried = len(tried) + sum(c.stopped_early for c in candidates)
    if n_tried == 1:
        result = f" On {folds} folds it has {precision}." if blended else ""
        return f"Only {tried[0].name} was tried.{result}"
    best = max(tried, key=lambda c: c.average_precision or 0)
    shares = ", ".join(f"{c.name} ({percent(c.weight, 0)})" for c in chosen)
    choice = f"a blend of {shares}" if chosen[1:] else chosen[0].name
    text = (
        f"Of {n_tried} candidates, {folds} folds chose {choice}, by their log loss on rows that "
        f"they were not fitted on."
    )
    if blended:
        text += (
            f" There it has {precision}; the best single one, {best.name}, has "
            f"{best.average_precision or 0:.3f}."
        )
    ran = [c for c in candidates if c.skipped is None or c.stopped_early]
    if 0 < sum(c.treatment == "none" for c in ran) < len(ran):
        treated = sum(c.weight for c in chosen if c.treatment != "none")
        text += f" Rebalanced models carry {percent(treated, 0)} of the weight."
    return text
