"""Splits of a problem's rows: stratified, keeping groups whole, or going forward in time."""

from __future__ import annotations

import heapq
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._core.params import Seed
from steelyard._core.words import counted
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.row_values import start_of
from steelyard.exceptions import DataError


@dataclass(frozen=True)
class Split:
    train: Indices
    test: Indices
    seed: int = 0  # For the samplers and models that have no seed of their own.
    rough: bool = False  # Whether its scores only tune a threshold, so that smaller models do.


@dataclass(frozen=True, eq=False)
class InnerFolds:
    """Folds for cross-fitting target encodings. Fold i may learn from fold j if `sources[i, j]`."""

    fold: Indices
    sources: Mask


def inner_folds(problem: Problem, n_folds: int, rng: np.random.RandomState) -> InnerFolds:
    """Make the inner folds. With a time there are twice as many, each learning from the past."""
    if problem.time is None:
        return InnerFolds(_round_robin(problem, n_folds, rng), ~np.eye(n_folds, dtype=bool))
    n_sides = 1 if problem.groups is None else 2
    n_periods = 2 * n_folds // n_sides
    starts = np.quantile(problem.time, np.arange(n_periods) / n_periods, method="lower")
    period = np.searchsorted(starts, problem.time, side="right") - 1
    ends = np.full(n_periods, -np.inf)
    np.maximum.at(ends, period, problem.time)
    known = ends + problem.label_delay < starts[:, None]
    if n_sides == 1:
        return InnerFolds(period, known)
    other_side = ~np.eye(n_sides, dtype=bool)
    return InnerFolds(
        period * n_sides + _round_robin(problem, n_sides, rng), np.kron(known, other_side)
    )


def _round_robin(problem: Problem, n_parts: int, rng: np.random.RandomState) -> Indices:
    """Assign rows or groups to the parts in turn, class by class."""
    unit = np.arange(problem.n_rows)
    # A value that is held out whole only to measure new ones is still to be learned from.
    if (units := problem.units if problem.is_new is None else problem.records) is not None:
        unit = np.unique(units, return_inverse=True)[1]
    stratum = np.empty(unit.max() + 1, np.intp)
    stratum[unit] = problem.target.strata.codes
    turns = np.argsort(np.argsort(stratum + rng.uniform(size=len(stratum))))
    return (turns % n_parts)[unit]


def partition(problem: Problem, rows: Indices, n_parts: int, seed: Seed) -> list[Indices]:
    """Split `rows` into stratified parts, with no group in two of them."""
    from sklearn.model_selection import StratifiedKFold
    from sklearn.utils import check_random_state

    if problem.is_new is not None:
        whole, is_new = replace(problem, is_new=None), problem.is_new[rows]
        sides = (partition(whole, side, n_parts, seed) for side in (rows[is_new], rows[~is_new]))
        return [np.union1d(new, known) for new, known in zip(*sides, strict=True)]
    strata = problem.target.strata.codes[rows]
    if problem.units is None:
        n_parts = max(2, min(n_parts, int(np.bincount(strata).max())))
        splits = StratifiedKFold(n_parts, shuffle=True, random_state=seed).split(rows, strata)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Callers allow for a class that is too small.
            return [rows[part] for _, part in splits]
    quotas = np.ones((n_parts, problem.target.strata.n_classes))
    part_of = _deal_groups(problem.units[rows], strata, quotas, check_random_state(seed))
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
    """Return each row's period. A new one starts after each share of the rarest class."""
    assert problem.time is not None
    strata, time = problem.target.strata, problem.time[rows]
    # The first period also holds the gap that its successor leaves.
    counted = time >= start_of(time) + forward_gap(problem)
    rare = np.sort(time[counted & (strata.codes[rows] == strata.minority)])
    starts = rare[(shares * len(rare)).astype(np.intp)] if len(rare) else rare
    return np.searchsorted(starts, time, side="right")


def forward_gap(problem: Problem) -> float:
    """Return the label delay, or 0 if it would leave under half of the rare rows to test on."""
    if problem.time is None or not problem.label_delay:
        return 0.0
    strata = problem.target.strata
    middle = np.median(problem.time[strata.rows(strata.minority)])
    return problem.label_delay if start_of(problem.time) + problem.label_delay < middle else 0.0


def forward_split(
    problem: Problem, earlier: Indices, later: Indices, rng: np.random.RandomState
) -> tuple[Indices, Indices]:
    """Split forward in time, without the earlier rows whose labels would not be known yet.

    A group with rows on both sides keeps those of one side, chosen at random.
    """
    if (gap := forward_gap(problem)) and problem.time is not None and len(later):
        earlier = earlier[problem.time[earlier] + gap < problem.time[later].min()]
    if problem.units is None:
        return earlier, later
    shared = np.intersect1d(problem.units[earlier], problem.units[later])
    to_test = rng.uniform(size=len(shared)) < 0.5
    return (
        earlier[~np.isin(problem.units[earlier], shared[to_test])],
        later[~np.isin(problem.units[later], shared[~to_test])],
    )


def set_aside(problem: Problem, share: float, rng: np.random.RandomState) -> Split:
    """Hold out at least `share` of each class: whole groups, and the latest if there is a time."""
    strata, rows = problem.target.strata, np.arange(problem.n_rows)
    if problem.is_new is not None:
        aside = np.union1d(
            *(own[set_aside(side, share, rng).test] for own, side in problem.sides())
        )
        return Split(np.delete(rows, aside), aside)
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
    strata, groups = problem.target.strata, problem.units
    if groups is None:
        held, place = np.zeros(problem.n_rows, dtype=bool), rng.permutation(problem.n_rows)
        for code, count in enumerate(wanted):
            rows = strata.rows(code)
            held[rows[np.argsort(place[rows])[:count]]] = True
        return held
    quotas = np.array([strata.counts - wanted, wanted], dtype=float)
    held = _deal_groups(groups, strata.codes, quotas, rng) == 1
    # Whole groups may fall just short, and a guarantee needs enough positives.
    rare = strata.rows(strata.minority)
    while np.count_nonzero(held[rare]) < wanted[strata.minority]:
        held |= groups == groups[rng.choice(rare[~held[rare]])]
    return held


def spread_of(problem: Problem) -> tuple[int, int]:
    """Return the class that lies in the fewest rows or groups, and their number."""
    if problem.is_new is not None:
        return min((spread_of(side) for _, side in problem.sides()), key=lambda found: found[1])
    strata = problem.target.strata
    spread = strata.counts
    if problem.units is not None:
        pairs = np.unique(problem.units.astype(np.int64) * strata.n_classes + strata.codes)
        spread = np.bincount(pairs % strata.n_classes, minlength=strata.n_classes)
    return int(spread.argmin()), int(spread.min())


def scarcity(problem: Problem) -> str:
    code, count = spread_of(problem)
    units = counted(count, "row" if problem.groups is None else "group")
    return f"{problem.target.strata.label(code)!r} has only {units}"


def splits_of_cv(
    problem: Problem, cv: Any, seed: Seed, params: Mapping[str, Any], way_out: str
) -> list[Split]:
    """Read scikit-learn's `cv` argument. Every split must train on every class.

    A number is cut down to the rows or groups of the smallest class. `params` are a splitter's.
    """
    from sklearn.model_selection import check_cv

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
