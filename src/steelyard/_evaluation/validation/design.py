"""The folds of a study or a fit, and the inner splits on which a fold's threshold is tuned.

A threshold is tuned on scores of some of its fold's training rows, by models that were fitted on
others of them. A model that leaves out two folds serves both, each on the other's rows, which
halves the number of such models.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Literal

import numpy as np

from steelyard._core.arrays import Indices
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.splits import (
    Split,
    forward_split,
    partition,
    periods,
    scarcity,
    spread_of,
)
from steelyard._sampling.seeding import MAX_SEED
from steelyard.exceptions import DataError, Remedy

Scheme = Literal["stratified", "grouped", "time"]

# Rare rows to tune a threshold on. With fewer, more of the training rows are scored.
_AMPLE_RARE_ROWS, _ENOUGH_RARE_ROWS = 300, 50


@dataclass(frozen=True)
class OuterFold:
    split: int  # A position in the design's splits.
    tuning: list[tuple[int, Indices]] = field(default_factory=list)  # (split, some test rows of it)


@dataclass
class Design:
    """The splits of a study or a fit. The first `n_folds` depend on the seed alone."""

    scheme: Scheme
    n_folds: int
    n_repeats: int
    splits: list[Split] = field(default_factory=list)
    folds: list[OuterFold] = field(default_factory=list)

    def add(self, train: Indices, test: Indices, rng: np.random.RandomState) -> int:
        self.splits.append(Split(train, np.sort(test), rng.randint(MAX_SEED)))
        return len(self.splits) - 1

    def make_tuning_rough(self) -> None:
        for number in {number for fold in self.folds for number, _ in fold.tuning}:
            self.splits[number] = replace(self.splits[number], rough=True)

    @property
    def outer_splits(self) -> list[Split]:
        return [self.splits[fold.split] for fold in self.folds]

    @property
    def overlap(self) -> float:
        """Test rows over training rows: Nadeau and Bengio's measure of the folds' correlation."""
        return float(np.mean([len(split.test) / len(split.train) for split in self.outer_splits]))


def default_repeats(n_rows: int) -> int:
    """Choose how often to draw the folds for every method. A study may draw more for some."""
    for most_rows, repeats in ((2_000, 5), (5_000, 3), (20_000, 2)):
        if n_rows <= most_rows:
            return repeats
    return 1


def make_design(
    problem: Problem, n_folds: int, n_repeats: int | None, seed: int, *, tune: bool
) -> Design:
    rng = np.random.RandomState(seed)
    if problem.time is None:
        _require_rows(problem, n_folds, n_folds)
        repeats = n_repeats or default_repeats(problem.n_rows)
        design = _shuffled_design(problem, n_folds, repeats, tune, rng)
    elif (n_repeats or 1) > 1:
        raise DataError("Folds that go forward in time cannot be repeated. Use more folds instead.")
    else:
        _require_rows(problem, n_folds, n_folds + 1)
        design = _forward_design(problem, n_folds, tune, rng)
    _require_classes_in_folds(problem, design)
    return design


def _shuffled_design(
    problem: Problem, n_folds: int, n_repeats: int, tune: bool, rng: np.random.RandomState
) -> Design:
    design = Design("stratified" if problem.groups is None else "grouped", n_folds, n_repeats)
    rows = np.arange(problem.n_rows)
    for _ in range(n_repeats):
        parts = partition(problem, rows, n_folds, rng.randint(MAX_SEED))
        folds = [OuterFold(design.add(np.delete(rows, part), part, rng)) for part in parts]
        design.folds += folds
        if tune and n_folds == 2:
            for fold in folds:
                train = design.splits[fold.split].train
                held = partition(problem, train, 3, rng.randint(MAX_SEED))[0]
                fold.tuning.append((design.add(np.setdiff1d(train, held), held, rng), held))
        elif tune:
            for i, j in _pairs(n_folds, int(problem.target.strata.counts.min())):
                both = np.concatenate([parts[i], parts[j]])
                split = design.add(np.delete(rows, both), both, rng)
                folds[i].tuning.append((split, parts[j]))
                folds[j].tuning.append((split, parts[i]))
    return design


def _pairs(n_folds: int, n_rare: int) -> Iterator[tuple[int, int]]:
    per_fold = n_rare / n_folds
    if per_fold >= _AMPLE_RARE_ROWS:
        return ((i, (i + 1) % n_folds) for i in range(0, n_folds, 2))
    reach = min(2, int(np.ceil(_ENOUGH_RARE_ROWS / (2 * per_fold))))
    pairs = combinations(range(n_folds), 2)
    return ((i, j) for i, j in pairs if min(j - i, n_folds - j + i) <= reach)


def _forward_design(
    problem: Problem, n_folds: int, tune: bool, rng: np.random.RandomState
) -> Design:
    """Make folds that train on all earlier periods, which share the rarest class evenly."""
    design, rows = Design("time", n_folds, 1), np.arange(problem.n_rows)
    period = periods(problem, rows, np.arange(1, n_folds + 1) / (n_folds + 1))
    if len(np.unique(period)) <= n_folds:
        raise DataError(
            f"The rare rows fall on too few distinct times to make {n_folds + 1} periods for "
            f"{n_folds} folds. Use fewer folds, or a finer time column."
        )
    for current in range(1, n_folds + 1):
        sides = forward_split(problem, rows[period < current], rows[period == current], rng)
        design.folds.append(OuterFold(design.add(*sides, rng)))
    for fold in design.folds if tune else ():
        train = design.splits[fold.split].train
        late = periods(problem, train, np.array([2 / 3])) == 1
        early, held = forward_split(problem, train[~late], train[late], rng)
        if len(early) and len(held):
            fold.tuning.append((design.add(early, held, rng), held))
    return design


def _require_rows(problem: Problem, n_folds: int, needed: int) -> None:
    if (have := spread_of(problem)[1]) >= needed:
        return
    fewer = have - (needed - n_folds)
    merge = ", or merge it with another class" if problem.target.kind == "multiclass" else ""
    remedy = Remedy(f"Collect more of it{merge}.")
    if fewer >= 2:
        otherwise = f"or collect more of it{merge}."
        remedy = Remedy(f"Use {fewer} folds, {otherwise}", f"Use --folds {fewer}, {otherwise}")
    raise DataError(
        f"Class {scarcity(problem)}, but {n_folds} folds need at least {needed}.",
        code="too_few_for_folds",
        remedy=remedy,
    )


def _require_classes_in_folds(problem: Problem, design: Design) -> None:
    """Refuse a fold with only one class. Among many classes, some may be absent from a fold."""
    strata = problem.target.strata
    for number, split in enumerate(design.outer_splits):
        for side, rows in (("training", split.train), ("test", split.test)):
            counts = strata.take(rows).counts
            if np.count_nonzero(counts) < 2:
                raise DataError(
                    f"The {side} rows of fold {number % design.n_folds + 1} have no row of class "
                    f"{strata.label(int(counts.argmin()))!r}, because it lies in too few "
                    "groups or periods. Use fewer folds, or finer groups."
                )
