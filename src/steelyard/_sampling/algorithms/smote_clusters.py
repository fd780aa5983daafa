"""k-means SMOTE (Douzas, Bacao and Last, 2018): sparse clusters of a class get the most rows."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from steelyard._core.arrays import Floats, Indices, dense, row_blocks
from steelyard._core.plan import NewRows
from steelyard._core.points import Points
from steelyard._sampling.algorithms.search import Search
from steelyard._sampling.algorithms.smote import draw_segments
from steelyard._sampling.algorithms.task import EXACT_COUNTS_ADVICE, Draws, Task, largest_remainder
from steelyard.exceptions import NotApplicableError, Remedy


def kmeans_smote(
    task: Task,
    code: int,
    cluster_of: Indices,
    search: Search,
    draws: Draws,
    *,
    least_share: float,
    exponent: float | None,
    exact_counts: bool,
) -> Iterator[NewRows]:
    rows, count = task.labels.rows(code), task.targets[code]
    sizes = np.bincount(cluster_of[cluster_of >= 0])
    members = (rows[cluster_of[rows] == cluster] for cluster in range(len(sizes)))
    groups = [
        group
        for group, size in zip(members, sizes, strict=True)
        if len(group) > search.k and len(group) / size >= least_share
    ]
    if not groups:
        raise NotApplicableError(
            f"{task.method} found no cluster with {search.k + 1} rows of class "
            f"{task.labels.label(code)!r} and a share of at least {max(least_share, 0):.3g} of it.",
            code="no_cluster",
            remedy=Remedy(
                "Lower cluster_balance_threshold, or raise the number of clusters in "
                "kmeans_estimator.",
                "Use --method smote instead.",
            ),
        )
    weights = _sparsity_weights([task.points.take(group) for group in groups], exponent)
    quotas = largest_remainder(weights, count) if exact_counts else np.ceil(count * weights)
    task.warn_of_added(code, int(quotas.sum()), EXACT_COUNTS_ADVICE)
    for group, quota in zip(groups, quotas, strict=True):
        neighbours = search.nearest(task.points, group, group).rows
        yield draw_segments(group, neighbours, int(quota), draws())


def _sparsity_weights(groups: list[Points], exponent: float | None) -> Floats:
    """In proportion to (mean distance)^exponent / rows; in logs, since the power overflows."""
    sizes = np.array([len(group) for group in groups])
    distances = np.array([_mean_distance(group) for group in groups])
    if not distances.any():
        return sizes / sizes.sum()
    power = 0.16 * (np.log(sizes) / math.log(1.6)) ** 1.8 if exponent is None else exponent
    with np.errstate(divide="ignore"):
        logs = (power * np.log(distances) if np.any(power) else 0) - np.log(sizes)
    weights = np.exp(logs - logs.max())
    return weights / weights.sum()


def _mean_distance(group: Points) -> float:
    matrix = group.embedded().astype(np.float64)
    if isinstance(matrix, np.ndarray):
        matrix -= matrix[0].copy()
        norms = np.einsum("ij,ij->i", matrix, matrix)
    else:
        norms = np.asarray(matrix.power(2).sum(axis=1)).ravel()
    total, size = 0.0, len(group)
    for block in row_blocks(size, size):
        squared = norms[block, None] + norms - 2 * dense(matrix[block] @ matrix.T)
        np.fill_diagonal(squared[:, block], 0)
        total += np.sqrt(np.maximum(squared, 0)).sum()
    return total / (size * (size - 1))
