"""Which rows each model of a study is fitted on, and which it scores.

A fold's threshold comes from *evidence*: scores of some of its training rows, by models that were
fitted on others of them. A model that leaves out two folds gives evidence to both, each on the
other's rows, which halves the number of such models.
"""

from __future__ import annotations

import heapq
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations
from typing import Literal

import numpy as np
from sklearn.model_selection import StratifiedKFold

from steelyard._core.arrays import Floats, Indices
from steelyard._sampling.seeding import MAX_SEED
from steelyard._validation.problem import Problem
from steelyard.exceptions import DataError

Scheme = Literal["stratified", "grouped", "time"]

# Rare rows to find a threshold on. With fewer, more of the training rows are scored.
_AMPLE_EVIDENCE, _ENOUGH_EVIDENCE = 300, 50


@dataclass(frozen=True)
class Split:
    train: Indices
    scored: Indices  # Ascending.
    seed: int


@dataclass(frozen=True)
class Fold:
    fit: int  # The fit whose scored rows are this fold's test rows.
    evidence: list[tuple[int, Indices]] = field(default_factory=list)  # (fit, rows)


@dataclass
class Design:
    scheme: Scheme
    n_folds: int
    n_repeats: int
    fits: list[Split] = field(default_factory=list)
    folds: list[Fold] = field(default_factory=list)

    def add_fit(self, train: Indices, scored: Indices, rng: np.random.RandomState) -> int:
        self.fits.append(Split(train, np.sort(scored), rng.randint(MAX_SEED)))
        return len(self.fits) - 1

    @property
    def overlap(self) -> float:
        """Test rows over training rows: Nadeau and Bengio's measure of the folds' correlation."""
        outer = [self.fits[fold.fit] for fold in self.folds]
        return float(np.mean([len(fit.scored) / len(fit.train) for fit in outer]))


def default_repeats(n_rows: int) -> int:
    return 5 if n_rows <= 5_000 else 3 if n_rows <= 10_000 else 2 if n_rows <= 20_000 else 1


def make_design(
    problem: Problem, n_folds: int, n_repeats: int | None, tune: bool, rng: np.random.RandomState
) -> Design:
    if problem.time is not None:
        if (n_repeats or 1) > 1:
            raise DataError(
                "Folds that go forward in time cannot be repeated. Use more folds instead."
            )
        _require_rows(problem, n_folds, n_folds + 1)
        return _forward_design(problem, problem.time, n_folds, tune, rng)
    _require_rows(problem, n_folds, n_folds)
    scheme: Scheme = "stratified" if problem.groups is None else "grouped"
    design = Design(scheme, n_folds, n_repeats or default_repeats(len(problem.labels)))
    everything = np.arange(len(problem.labels))
    for _ in range(design.n_repeats):
        parts = _partition(problem, everything, n_folds, rng)
        folds = [Fold(design.add_fit(np.delete(everything, part), part, rng)) for part in parts]
        design.folds += folds
        for i, j in _pairs(n_folds, int(problem.labels.counts.min())) if tune else ():
            both = np.concatenate([parts[i], parts[j]])
            fit = design.add_fit(np.delete(everything, both), both, rng)
            folds[i].evidence.append((fit, parts[j]))
            folds[j].evidence.append((fit, parts[i]))
        for fold in folds if tune and n_folds == 2 else ():
            train = design.fits[fold.fit].train
            held = _partition(problem, train, 3, rng)[0]
            fold.evidence.append((design.add_fit(np.setdiff1d(train, held), held, rng), held))
    _require_classes_in_folds(problem, design)
    return design


def _pairs(n_folds: int, n_rare: int) -> Iterator[tuple[int, int]]:
    if n_folds == 2:
        return
    per_fold = n_rare / n_folds
    if per_fold >= _AMPLE_EVIDENCE:
        yield from ((i, (i + 1) % n_folds) for i in range(0, n_folds, 2))
        return
    reach = min(2, int(np.ceil(_ENOUGH_EVIDENCE / (2 * per_fold))))
    yield from (
        (i, j) for i, j in combinations(range(n_folds), 2) if min(j - i, n_folds - j + i) <= reach
    )


def _partition(
    problem: Problem, rows: Indices, n_parts: int, rng: np.random.RandomState
) -> list[Indices]:
    codes, seed = problem.labels.codes[rows], rng.randint(MAX_SEED)
    if problem.groups is None:
        n_parts = min(n_parts, int(np.bincount(codes).max()))
        splits = StratifiedKFold(max(2, n_parts), shuffle=True, random_state=seed).split(
            rows, codes
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # A class too small for an inner split is allowed for.
            return [rows[part] for _, part in splits]
    part_of = _deal_groups(problem.groups[rows], codes, n_parts, np.random.default_rng(seed))
    return [rows[part_of == part] for part in range(n_parts)]


def _deal_groups(
    groups: Indices, codes: Indices, n_parts: int, rng: np.random.Generator
) -> Indices:
    """Give each group to the part that most lacks its rarest class, large groups first.

    `StratifiedGroupKFold` takes minutes on the many small groups of a customer table.
    """
    group = np.unique(groups, return_inverse=True)[1]
    n_classes = int(codes.max()) + 1
    held = np.bincount(group * n_classes + codes, minlength=(group.max() + 1) * n_classes)
    held = held.reshape(-1, n_classes)
    part_of, dealt = np.full(len(held), -1), np.zeros((n_parts, n_classes), np.intp)
    for code in np.argsort(held.sum(axis=0), kind="stable"):
        waiting = np.flatnonzero((part_of < 0) & (held[:, code] > 0))
        # The jitter makes repeats differ even when no two groups are the same size.
        sizes = held[waiting, code] * rng.uniform(0.5, 1.5, len(waiting))
        totals = [(count, rng.random(), part) for part, count in enumerate(dealt[:, code].tolist())]
        heapq.heapify(totals)
        for chosen in waiting[np.argsort(-sizes)].tolist():
            count, _, part = totals[0]
            heapq.heapreplace(totals, (count + held[chosen, code], rng.random(), part))
            part_of[chosen] = part
        np.add.at(dealt, part_of[waiting], held[waiting])
    return part_of[group]


def _forward_design(
    problem: Problem, time: Indices, n_folds: int, tune: bool, rng: np.random.RandomState
) -> Design:
    """Each fold trains on all earlier periods. Periods hold equal numbers of the rarest class."""
    design, everything = Design("time", n_folds, 1), np.arange(len(time))
    period = _periods(problem, time, everything, np.arange(1, n_folds + 1) / (n_folds + 1))
    if len(np.unique(period)) <= n_folds:
        raise DataError(
            f"The rare rows fall on too few distinct times to make {n_folds + 1} periods for "
            f"{n_folds} folds. Use fewer folds, or a finer time column."
        )
    for current in range(1, n_folds + 1):
        train, test = _separate(
            problem, everything[period < current], everything[period == current], rng
        )
        design.folds.append(fold := Fold(design.add_fit(train, test, rng)))
        if tune and len(train):
            late = _periods(problem, time, train, np.array([2 / 3])) == 1
            early, held = _separate(problem, train[~late], train[late], rng)
            if len(early) and len(held):
                fold.evidence.append((design.add_fit(early, held, rng), held))
    _require_classes_in_folds(problem, design)
    return design


def _periods(problem: Problem, time: Indices, rows: Indices, shares: Floats) -> Indices:
    rare = np.sort(time[rows][problem.labels.codes[rows] == problem.labels.minority])
    starts = rare[(shares * len(rare)).astype(np.intp)] if len(rare) else rare
    return np.searchsorted(starts, time[rows], side="right")


def _separate(
    problem: Problem, train: Indices, test: Indices, rng: np.random.RandomState
) -> tuple[Indices, Indices]:
    """A group with rows on both sides keeps those of one side, chosen at random."""
    if problem.groups is None:
        return train, test
    shared = np.intersect1d(problem.groups[train], problem.groups[test])
    to_test = rng.uniform(size=len(shared)) < 0.5
    return (
        train[~np.isin(problem.groups[train], shared[to_test])],
        test[~np.isin(problem.groups[test], shared[~to_test])],
    )


def _require_rows(problem: Problem, n_folds: int, needed: int) -> None:
    labels = problem.labels
    for code in np.argsort(labels.counts, kind="stable"):
        have, unit = int(labels.counts[code]), "row"
        if have >= needed and problem.groups is not None:
            have, unit = len(np.unique(problem.groups[labels.rows(code)])), "group"
        if have < needed:
            fewer = have - (needed - n_folds)
            fix = f"Use {fewer} folds (--folds {fewer}), or collect" if fewer >= 2 else "Collect"
            raise DataError(
                f"Class {labels.label(code)!r} has only {have} {unit}{'s' * (have != 1)}, but "
                f"{n_folds} folds need at least {needed}. {fix} more of it"
                + (", or merge it with another class." if labels.n_classes > 2 else ".")
            )


def _require_classes_in_folds(problem: Problem, design: Design) -> None:
    """Among many classes, one may be absent from a fold; it is then judged on the others."""
    for number, fold in enumerate(design.folds):
        fit = design.fits[fold.fit]
        for side, rows in (("training", fit.train), ("test", fit.scored)):
            counts = problem.labels.take(rows).counts
            if np.count_nonzero(counts) < 2:
                raise DataError(
                    f"The {side} rows of fold {number % design.n_folds + 1} have no row of class "
                    f"{problem.labels.label(int(counts.argmin()))!r}, because it lies in too few "
                    "groups or periods. Use fewer folds, or finer groups."
                )
