"""Splits of a problem's rows: stratified, keeping groups whole, or going forward in time."""

from __future__ import annotations

import heapq
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.utils import check_random_state

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._params import Seed
from steelyard._validation.problem import Problem
from steelyard._words import counted
from steelyard.exceptions import DataError


@dataclass(frozen=True)
class Split:
    train: Indices
    test: Indices
    seed: int = 0  # Of every sampler and model that is fitted on it, and has none of its own.


def partition(problem: Problem, rows: Indices, n_parts: int, seed: Seed) -> list[Indices]:
    """Parts with even shares of each class, and no group in two of them."""
    strata = problem.target.strata.codes[rows]
    if problem.groups is None:
        n_parts = max(2, min(n_parts, int(np.bincount(strata).max())))
        splits = StratifiedKFold(n_parts, shuffle=True, random_state=seed).split(rows, strata)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # A class too small for an inner split is allowed for.
            return [rows[part] for _, part in splits]
    quotas = np.ones((n_parts, problem.target.strata.n_classes))
    part_of = _deal_groups(problem.groups[rows], strata, quotas, check_random_state(seed))
    return [rows[part_of == part] for part in range(n_parts)]


def _deal_groups(
    groups: Indices, strata: Indices, quotas: Floats, rng: np.random.RandomState
) -> Indices:
    """Give each group to the part that most lacks its rarest class, large groups first.

    `quotas` is by part and class. `StratifiedGroupKFold` takes minutes on the many small groups of
    a customer table.
    """
    group, n_classes = np.unique(groups, return_inverse=True)[1], quotas.shape[1]
    held = np.bincount(group * n_classes + strata, minlength=(group.max() + 1) * n_classes)
    held = held.reshape(-1, n_classes)
    part_of, dealt = np.full(len(held), -1), np.zeros(quotas.shape)
    for code in np.argsort(held.sum(axis=0), kind="stable"):
        waiting = np.flatnonzero((part_of < 0) & (held[:, code] > 0))
        # The jitter makes repeats differ even when no two groups are the same size.
        sizes = held[waiting, code] * rng.uniform(0.5, 1.5, len(waiting))
        filled = [
            (dealt[part, code] / quotas[part, code], rng.random(), part)
            for part in np.flatnonzero(quotas[:, code]).tolist()
        ]
        heapq.heapify(filled)
        for chosen in waiting[np.argsort(-sizes)].tolist():
            share, _, part = filled[0]
            share += held[chosen, code] / quotas[part, code]
            heapq.heapreplace(filled, (share, rng.random(), part))
            part_of[chosen] = part
        np.add.at(dealt, part_of[waiting], held[waiting])
    return part_of[group]


def periods(problem: Problem, rows: Indices, shares: Floats) -> Indices:
    """The period of each row. New ones start once these shares of the rarest class have passed."""
    assert problem.time is not None
    strata, time = problem.target.strata, problem.time[rows]
    rare = np.sort(time[strata.codes[rows] == strata.minority])
    starts = rare[(shares * len(rare)).astype(np.intp)] if len(rare) else rare
    return np.searchsorted(starts, time, side="right")


def forward_split(
    problem: Problem, earlier: Indices, later: Indices, rng: np.random.RandomState
) -> tuple[Indices, Indices]:
    """A group with rows on both sides keeps those of one side, chosen at random."""
    if problem.groups is None:
        return earlier, later
    shared = np.intersect1d(problem.groups[earlier], problem.groups[later])
    to_test = rng.uniform(size=len(shared)) < 0.5
    return (
        earlier[~np.isin(problem.groups[earlier], shared[to_test])],
        later[~np.isin(problem.groups[later], shared[~to_test])],
    )


def set_aside(problem: Problem, share: float, rng: np.random.RandomState) -> Split:
    """Hold out at least `share` of each class: whole groups, and the latest if there is a time."""
    strata, rows = problem.target.strata, np.arange(problem.n_rows)
    wanted = np.minimum(np.ceil(share * strata.counts - 1e-9), strata.counts - 1).astype(np.intp)
    train: Indices
    test: Indices
    if problem.time is None:
        held = _drawn(problem, wanted.clip(0), rng)
        train, test = rows[~held], rows[held]
    else:
        rare = np.sort(problem.time[strata.rows(strata.minority)])
        late = problem.time >= rare[-max(1, wanted[strata.minority])]
        train, test = forward_split(problem, rows[~late], rows[late], rng)
    lost = np.count_nonzero(strata.take(train).counts) < np.count_nonzero(strata.counts)
    if lost or np.count_nonzero(strata.take(test).counts) < 2:
        raise DataError(
            "No rows can be set aside that leave every class to learn from: the rarest lies in too "
            "few rows, groups or times. Collect more of it, or use a goal such as 'mcc'."
        )
    return Split(train, test)


def _drawn(problem: Problem, wanted: Indices, rng: np.random.RandomState) -> Mask:
    strata, groups = problem.target.strata, problem.groups
    if groups is None:
        held, place = np.zeros(problem.n_rows, dtype=bool), rng.permutation(problem.n_rows)
        for code, count in enumerate(wanted):
            rows = strata.rows(code)
            held[rows[np.argsort(place[rows])[:count]]] = True
        return held
    quotas = np.array([strata.counts - wanted, wanted], dtype=float)
    held = _deal_groups(groups, strata.codes, quotas, rng) == 1
    # Whole groups may fall just short, and a promise counts on its positives.
    rare = strata.rows(strata.minority)
    while np.count_nonzero(held[rare]) < wanted[strata.minority]:
        held |= groups == groups[rng.choice(rare[~held[rare]])]
    return held


def spread_of(problem: Problem) -> tuple[int, int]:
    """The class that lies in the fewest rows or groups, and in how many."""
    strata = problem.target.strata
    spread = strata.counts
    if problem.groups is not None:
        pairs = np.unique(problem.groups.astype(np.int64) * strata.n_classes + strata.codes)
        spread = np.bincount(pairs % strata.n_classes, minlength=strata.n_classes)
    return int(spread.argmin()), int(spread.min())


def scarcity(problem: Problem) -> str:
    code, count = spread_of(problem)
    units = counted(count, "row" if problem.groups is None else "group")
    return f"{problem.target.strata.label(code)!r} has only {units}"


def splits_of_cv(
    problem: Problem, cv: Any, seed: Seed, params: Mapping[str, Any], way_out: str
) -> list[Split]:
    """The splits of scikit-learn's `cv` argument, each with every class in its training rows.

    A number is cut down to the rows or groups of the smallest class. `params` are a splitter's.
    """
    rows = np.arange(problem.n_rows)
    if isinstance(cv, int | np.integer):
        if (spread := spread_of(problem)[1]) < 2:
            raise DataError(
                f"Cross-validation needs each class in at least 2 folds, but class "
                f"{scarcity(problem)}. {way_out}, or collect more of that class."
            )
        parts = partition(problem, rows, min(int(cv), spread), seed)
        pairs = [(np.delete(rows, part), part) for part in parts]
    else:
        pairs = list(check_cv(cv).split(problem.X, problem.labels.values, **params))
    splits = [Split(rows[train], rows[test]) for train, test in pairs if len(test)]
    if not splits:
        raise DataError("cv gave no folds. Pass a splitter or a list, not a used-up generator.")
    sides = [("The training rows of one fold", split.train) for split in splits]
    sides.append(("The held-out rows", np.concatenate([split.test for split in splits])))
    for subject, side in sides:
        if absent := np.delete(problem.labels.classes, problem.labels.codes[side]).tolist():
            raise DataError(f"{subject} lack class {absent[0]!r}. {way_out}, or another cv.")
    return splits
