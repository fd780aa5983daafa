"""Tries the candidates on folds, blends them, calibrates the blend, and refits its members."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np
from scipy.special import softmax

from steelyard._core.arrays import Array, Floats
from steelyard._kernels.threads import serial_blas, thread_count
from steelyard._models.arrays import Blend, Member, against_the_rest
from steelyard._models.stacking import Stack, Stacker
from steelyard._models.summary import CandidateResult, ranking
from steelyard._models.training_rows import TrainingRows
from steelyard._progress import Progress
from steelyard._stats.calibration_curves import Calibrator
from steelyard._validation.splits import Split
from steelyard.classifier._candidates import Candidate
from steelyard.classifier._members import fit_members
from steelyard.exceptions import DataError, SteelyardError, SteelyardWarning

Map = Callable[..., Iterator[Any]]
_REFIT_COST = 2.5  # Of one fold's fit: it has more rows and more trees.


@dataclass(frozen=True)
class Trained:
    blend: Blend
    candidates: tuple[CandidateResult, ...]
    scored: Array  # The rows that have out-of-fold probabilities.
    probabilities: Floats
    weights: Floats  # Theirs, raised to stand for the rows that were not drawn.


@dataclass(frozen=True)
class _Trial:
    candidate: Candidate
    setting: int
    logits: Floats
    alone: Stack


def train(
    rows: TrainingRows,
    folds: list[Split],
    candidates: list[Candidate],
    judged: list[int],
    *,
    deadline: float | None,
    n_jobs: int | None,
    progress: Progress,
) -> Trained:
    scored = np.concatenate([fold.scored for fold in folds])
    held = rows.take(scored)
    weights = (1 if held.weights is None else held.weights) / rows.kept[held.codes]
    judge = Stacker(held.codes, weights / weights[held.codes != held.counts.argmax()].mean())
    results: dict[Candidate, CandidateResult] = {}
    trials: list[_Trial] = []
    steps, start = len(candidates) * (len(folds) + 1), perf_counter()
    progress.advance(0, steps)
    with _workers(n_jobs) as run:
        for number, candidate in enumerate(candidates):
            results[candidate] = CandidateResult(
                candidate.name, candidate.model, candidate.treatment
            )
            if trials and _out_of_time(start, deadline, number, len(folds)):
                results[candidate] = replace(results[candidate], skipped="The time ran out.")
                continue
            try:
                trials.append(_try(candidate, rows, folds, judge, run))
            except SteelyardError as error:
                results[candidate] = replace(results[candidate], skipped=str(error))
            progress.advance((number + 1) * len(folds), steps)
        if not trials:
            first = results[candidates[0]]
            raise DataError(f"{first.name} cannot be fitted. {first.skipped}")
        pooled = judge.blend([t.logits for t in trials], [t.alone for t in trials])
        chosen = [trial for trial, weight in zip(trials, pooled.weights, strict=True) if weight]
        seed, members = folds[0].seed, list[Member]()
        for (member,) in run(lambda t: fit_members(t.candidate, rows, seed, t.setting), chosen):
            members.append(member)
            progress.advance(steps - len(chosen) + len(members), steps)

    shares = pooled.weights / [trial.alone.weights[0] for trial in trials]
    for trial, share in zip(trials, shares / shares.sum(), strict=True):
        own = softmax(trial.alone.weights * trial.logits + trial.alone.intercepts, axis=1)
        figures = ranking(held.codes, own, weights, judged)
        results[trial.candidate] = replace(results[trial.candidate], weight=float(share), **figures)
    parts = zip(pooled.weights, trials, strict=True)
    margins = against_the_rest(pooled.intercepts + sum(w * trial.logits for w, trial in parts))
    calibrator = Calibrator.learn(margins, held.codes, weights)
    blend = Blend(tuple(members), pooled.weights[pooled.weights > 0], pooled.intercepts, calibrator)
    return Trained(
        blend, tuple(results.values()), scored, calibrator.probabilities(margins), weights
    )


def _try(
    candidate: Candidate, rows: TrainingRows, folds: list[Split], judge: Stacker, run: Map
) -> _Trial:
    def score(fold: Split) -> list[Floats]:
        members = fit_members(candidate, rows.take(fold.train), fold.seed, None)
        return [member.logits(rows.X[fold.scored]) for member in members]

    settings = [np.concatenate(parts) for parts in zip(*run(score, folds), strict=True)]
    trials = (_Trial(candidate, i, each, judge.alone(each)) for i, each in enumerate(settings))
    return min(trials, key=lambda trial: trial.alone.log_loss)


def _out_of_time(start: float, deadline: float | None, n_tried: int, n_folds: int) -> bool:
    """Whether one more candidate of the usual cost, and then the refits, would end too late."""
    with_one_more = (perf_counter() - start) * (n_tried + 1) / n_tried
    return deadline is not None and start + with_one_more * (1 + _REFIT_COST / n_folds) > deadline


@contextmanager
def _workers(n_jobs: int | None) -> Iterator[Map]:
    """Each fit runs on one thread, so that the result does not depend on how many there are."""
    with serial_blas, warnings.catch_warnings():
        warnings.simplefilter("ignore", SteelyardWarning)  # A sampler's remarks on one fold.
        if (n_threads := thread_count(n_jobs or 1)) == 1:
            yield map
            return
        pool = ThreadPoolExecutor(n_threads)
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)
