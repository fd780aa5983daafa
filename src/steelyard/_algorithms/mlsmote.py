"""MLSMOTE (Charte, Rivera, del Jesus and Herrera, 2015).

The minority labels and their rows are those of the original table throughout, so the order of
the labels does not matter.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from steelyard._algorithms.label_measures import is_minority, rows_by_label
from steelyard._algorithms.search import Search
from steelyard._algorithms.segments import blend_by_column
from steelyard._algorithms.smote_categories import elect
from steelyard._core.arrays import Indices, Matrix
from steelyard._core.plan import NewRows
from steelyard._core.points import Points

LabelRule: TypeAlias = Literal["ranking", "union", "intersection"]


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
        new = blend_by_column(points, rows[seeds], partners, rng)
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
