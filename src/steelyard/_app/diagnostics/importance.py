"""Permutation importance: the average precision lost by shuffling a column of held-out rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from steelyard._core.arrays import Floats, Indices
from steelyard._core.tables import Column, Table, TypedTable, as_table
from steelyard._evaluation.stats.discrimination import ClassScores
from steelyard._evaluation.stats.paired_tests import Interval, interval
from steelyard._evaluation.validation.problem import Problem

_MAX_COLUMNS = 100
_SCORED_CELLS = 300_000  # Rows × columns tried, in one part.
_SCREENED_ROWS = 5_000

ScoreFunction = Callable[[Table], Floats]


@dataclass(frozen=True)
class Importance:
    losses: list[tuple[str, Interval]]  # Largest first.
    n_columns: int  # More than `losses` if the table was too wide to try them all.


def permutation_importance(
    problem: Problem, parts: Iterable[tuple[ScoreFunction, Indices]], overlap: float, seed: int
) -> Importance:
    """Measure each column's importance, with intervals across parts: (model, unseen rows)."""
    rng, table = np.random.default_rng(seed), problem.table
    columns = _candidates(problem, rng)
    losses = np.array([_losses(problem, scorer, rows, columns, rng) for scorer, rows in parts])
    names = [f"column {j}" if table.names is None else str(table.names[j]) for j in columns]
    spans = [interval(by_part, overlap, (-1.0, 1.0)) for by_part in losses.T]
    ranked = sorted(zip(names, spans, strict=True), key=lambda pair: -pair[1].mean)
    return Importance(ranked, table.n_columns)


def capped(
    problem: Problem, rows: Indices, most: int, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """Draw up to about `most` rows, small classes whole, and return them with sampling weights."""
    codes = problem.labels.codes[rows]
    counts = np.bincount(codes)
    each = len(rows) if len(rows) <= most else max(1, most // int(np.count_nonzero(counts)))
    kept = np.sort(
        np.concatenate(
            [rng.permutation(np.flatnonzero(codes == c))[:each] for c in np.flatnonzero(counts)]
        )
    )
    return rows[kept], np.maximum(1, counts / each)[codes[kept]]


def _sample(
    problem: Problem, scorer: ScoreFunction, rows: Indices, most: int, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """Draw a weighted sample that keeps the worst false alarms, which decide average precision."""
    if len(rows) <= most:
        return rows, np.ones(len(rows))
    scores = scorer(as_table(problem.table.take(rows)))[:, problem.judged]
    wrong = problem.labels.codes[rows, None] != problem.judged
    worst, others = np.split(rows[np.argsort(-(scores * wrong).max(axis=1))], [most // 3])
    others, stands_for = capped(problem, others, most - len(worst), rng)
    return np.append(worst, others), np.append(np.ones(len(worst)), stands_for)


def _losses(
    problem: Problem,
    scorer: ScoreFunction,
    rows: Indices,
    columns: list[int],
    rng: np.random.Generator,
) -> Floats:
    rows, stands_for = _sample(problem, scorer, rows, _SCORED_CELLS // max(15, len(columns)), rng)
    part = problem.take(rows)
    own = problem.weights_of(rows)
    weights = stands_for if own is None else stands_for * own
    truths = {code: part.labels.codes == code for code in part.judged if part.labels.counts[code]}

    def precision(table: Table) -> float:
        scores = scorer(table)
        rankings = [ClassScores(truth, scores[:, code], weights) for code, truth in truths.items()]
        return float(np.mean([r.curve.average_precision for r in rankings])) if truths else np.nan

    def donors() -> Indices:
        """Draw rows to take shuffled values from, undoing the bias to the rare class."""
        if (stands_for == 1).all():
            return rng.permutation(len(rows))
        return rng.choice(len(rows), len(rows), p=stands_for / stands_for.sum())

    intact = precision(part.table)
    return np.array([intact - precision(_shuffled(part.table, j, donors())) for j in columns])


def _shuffled(table: Table, position: int, donors: Indices) -> Table:
    if sparse.issparse(table.native):
        matrix = table.native.tocsc()
        blocks = [matrix[:, :position], matrix[:, [position]][donors], matrix[:, position + 1 :]]
        return as_table(sparse.hstack(blocks, format="csr"))
    columns = [table.column(j) for j in range(table.n_columns)]
    old = columns[position]
    columns[position] = replace(old, values=old.values[donors], missing=old.missing[donors])
    return TypedTable(columns, table.names)


def _candidates(problem: Problem, rng: np.random.Generator) -> list[int]:
    """Choose the columns to shuffle: all, or those most associated with the class if many."""
    if problem.table.n_columns <= _MAX_COLUMNS:
        return list(range(problem.table.n_columns))
    part = problem.take(capped(problem, np.arange(len(problem.labels)), _SCREENED_ROWS, rng)[0])
    codes, table = part.labels.codes, part.table
    classes = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    if sparse.issparse(table.native):
        seen = (classes @ (table.native != 0).astype(np.float64)).toarray()
        expected = np.outer(np.bincount(codes) / len(codes), seen.sum(axis=0))
        strength = ((seen - expected) ** 2 / np.maximum(expected, 1)).sum(axis=0)
    else:
        strength = np.array([_association(table.column(j), codes) for j in range(table.n_columns)])
    return sorted(np.argsort(-strength, kind="stable")[:_MAX_COLUMNS].tolist())


def _association(column: Column, codes: Indices) -> float:
    """χ² between the class and at most ten bins of the column, less what chance gives."""
    bins = column.as_category().values.astype(np.intp)
    bins = bins if bins.max() < 10 else bins * 10 // (bins.max() + 1)
    seen = np.zeros((codes.max() + 1, 10))
    np.add.at(seen, (codes, bins), 1)
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / len(codes)
    return float(((seen - expected) ** 2 / np.maximum(expected, 1)).sum() - (expected > 0).sum())
