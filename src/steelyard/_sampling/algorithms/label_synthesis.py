"""Synthetic rows for many labels: MLSMOTE (Charte et al., 2015) and MLSOL (Liu et al., 2022).

The minority labels and their rows are those of the original table throughout, so the order of
the labels does not matter.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from steelyard._core.arrays import Floats, Indices, Mask, Matrix
from steelyard._core.plan import NewRows
from steelyard._core.points import Points
from steelyard._sampling.algorithms.label_measures import is_minority, rows_by_label
from steelyard._sampling.algorithms.search import Search
from steelyard._sampling.algorithms.segments import (
    interpolate_by_column,
    share_of_the_way,
    with_either_category,
)
from steelyard._sampling.algorithms.smote_categories import elect
from steelyard.exceptions import NotApplicableError, Remedy

LabelRule: TypeAlias = Literal["ranking", "union", "intersection"]

_SAFE, _BORDERLINE, _RARE, _OUTLIER = range(4)
_TYPE_EDGES = (0.3, 0.7, 1.0)
_THETA = np.array([0.5, 0.75, np.inf, -np.inf])  # By type.


def mlsmote(
    points: Points,
    category_columns: list[int],
    Y: Matrix,
    search: Search,
    rng: np.random.RandomState,
    *,
    rule: LabelRule,
    n_rounds: int,
) -> Iterator[tuple[NewRows, Matrix]]:
    """For each minority label of two or more rows, the new rows and their labels."""
    for rows, minority in zip(rows_by_label(Y), is_minority(Y), strict=True):
        if not minority or len(rows) < 2:
            continue
        k = min(search.k, len(rows) - 1)
        neighbours = search.nearest(points, rows, rows, k=k).rows
        seeds = np.tile(np.arange(len(rows)), n_rounds)
        partners = neighbours[seeds, rng.randint(k, size=len(seeds))]
        new = interpolate_by_column(points, rows[seeds], partners, rng)
        donors = {
            column: elect(points.codes[:, j], neighbours, seeds, rng)
            for j, column in enumerate(category_columns)
        }
        labels = _vote(Y, np.column_stack([rows, neighbours]), rule)
        yield replace(new, donors=donors), labels[seeds]


def _vote(Y: Matrix, voters: Indices, rule: LabelRule) -> Matrix:
    n_voters = voters.shape[1]
    needed = {"ranking": n_voters // 2 + 1, "union": 1, "intersection": n_voters}[rule]
    votes: Matrix = sum(Y[rows] for rows in voters.T)
    return (votes >= needed).astype(Y.dtype)


class _RareValue(NamedTuple):
    """The rows that hold the less frequent value of one label."""

    is_one: bool
    rows: Indices
    imbalance: Floats  # C: the share of each one's neighbours that hold the other value.
    types: Indices


def mlsol(
    points: Points,
    category_columns: list[int],
    Y: Matrix,
    count: int,
    search: Search,
    rng: np.random.RandomState,
) -> tuple[NewRows, Matrix]:
    """`count` new rows, and their labels."""
    n_rows, k = len(points), min(search.k, len(points) - 1)
    weights, rare_values = np.zeros(n_rows), []
    if k:
        neighbours = search.nearest(points, np.arange(n_rows), k=k).rows
        rare_values = [_rare_value(rows, neighbours) for rows in rows_by_label(Y)]
    for rare in rare_values:
        imbalance = np.where(rare.imbalance < 1, rare.imbalance, 0)
        if imbalance.any():
            weights[rare.rows] += imbalance / imbalance.sum()
    if not weights.any():
        raise NotApplicableError(
            "MLSOL finds no row to seed from: on every label, a row's neighbours either all agree "
            "with it or all differ.",
            code="no_borderline_rows",
            remedy=Remedy(
                "Raise k_neighbors, or use MLSMOTE.", "Raise --neighbors, or use --method mlsmote."
            ),
        )
    seeds = rng.choice(n_rows, count, p=weights / weights.sum())
    new = interpolate_by_column(points, seeds, neighbours[seeds, rng.randint(k, size=count)], rng)
    new = with_either_category(new, category_columns, rng)
    share = share_of_the_way(points, new, category_columns)
    ones = [np.flatnonzero(_new_label(rare, new, share, n_rows)) for rare in rare_values]
    rows, starts = np.concatenate(ones), np.cumsum([0, *map(len, ones)])
    return new, sparse.csc_matrix((np.ones(len(rows), Y.dtype), rows, starts), (count, Y.shape[1]))


def _rare_value(ones: Indices, neighbours: Indices) -> _RareValue:
    holds = np.zeros(len(neighbours), dtype=bool)
    holds[ones] = True
    is_one = 2 * len(ones) <= len(holds)
    rows = np.flatnonzero(holds == is_one)
    imbalance = (holds[neighbours[rows]] != is_one).mean(axis=1)
    types = np.full(len(holds), _OUTLIER, np.int8)
    types[rows] = np.searchsorted(_TYPE_EDGES, imbalance, side="right")
    waiting = np.flatnonzero(types == _RARE)
    while (promoted := (types[neighbours[waiting]] <= _BORDERLINE).any(axis=1)).any():
        types[waiting[promoted]] = _BORDERLINE
        waiting = waiting[~promoted]
    return _RareValue(is_one, rows, imbalance, types[rows])


def _new_label(rare: _RareValue, new: NewRows, share: Floats, n_rows: int) -> Mask:
    """Where the two ends differ, the rare value wins within θ of the end that holds it."""
    theta = np.full(n_rows, np.nan)
    theta[rare.rows] = _THETA[rare.types]
    of_source, of_partner = theta[new.source], theta[new.partner]
    both = ~np.isnan(of_source) & ~np.isnan(of_partner)
    takes_rare = both | (share <= of_source) | (1 - share <= of_partner)
    return takes_rare == rare.is_one
