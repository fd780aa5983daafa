"""The energy distance 2 E|x − y| − E|x − x′| − E|y − y′| between a table and a sample of it.

All pairs count, a row with itself too, so a sample that is the whole table gives 0.
"""

from __future__ import annotations

import math

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from steelyard._core.arrays import Floats, Matrix, row_blocks
from steelyard.metrics._column_errors import RandomSample, random_samples, relative_variance

EXACT_ROWS = 4000  # In the table and the sample together.
_DIRECTIONS, _AT_ONCE = 256, 16
_MODEL_ROWS = 1500


def energy_distances(
    points: Matrix, n_rows: int, draws: list[RandomSample], rng: np.random.RandomState
) -> tuple[Floats, float]:
    """Return the energy distances of the sample and the random ones, and their expectation.

    The sample follows the table's `n_rows` in `points`.
    """
    size = points.shape[0] - n_rows
    if points.shape[0] <= EXACT_ROWS:
        own = np.concatenate([np.zeros(n_rows), np.full(size, 1 / size)])
        shares = [own, *(draw.shares(n_rows + size) for draw in draws)]
        found, mean_distance = _exact_distances(points, n_rows, shares)
        return found, mean_distance * relative_variance(n_rows, size)
    # Thinning the rows would add more error than a good sample has, so every row is projected.
    value, mean_distance = _sliced_distance(points, n_rows, rng)
    expected = mean_distance * relative_variance(n_rows, size)
    return np.append(value, expected * _relative_distances(points, n_rows, size, rng)), expected


def _exact_distances(points: Matrix, n_rows: int, shares: list[Floats]) -> tuple[Floats, float]:
    """Return the energy distance of each weighting in `shares`, and the table's mean distance."""
    even = (np.arange(points.shape[0]) < n_rows) / n_rows
    weights = np.column_stack([even, *(share - even for share in shares)])
    totals = np.zeros(weights.shape[1])
    for block in row_blocks(points.shape[0], points.shape[0]):
        totals += (weights[block] * (euclidean_distances(points[block], points) @ weights)).sum(0)
    return np.maximum(-totals[1:], 0), float(totals[0])


def _sliced_distance(
    points: Matrix, n_rows: int, rng: np.random.RandomState
) -> tuple[float, float]:
    """Estimate the energy distance, and the table's mean distance, from random 1-D projections."""
    width, found = points.shape[1], list[tuple[float, float]]()
    while len(found) < (_DIRECTIONS if width > 1 else 1):
        directions = rng.standard_normal((width, min(width, _AT_ONCE)))
        if width <= _DIRECTIONS:  # Among more, random directions are nearly at right angles anyway.
            directions = np.linalg.qr(directions)[0]
        projections = (directions / np.linalg.norm(directions, axis=0)).T @ points.T
        found += [
            _distance_1d(np.sort(line[:n_rows]), np.sort(line[n_rows:])) for line in projections
        ]
    scale = math.sqrt(math.pi) * math.exp(math.lgamma((width + 1) / 2) - math.lgamma(width / 2))
    value, mean_distance = scale * np.mean(found, axis=0)
    return max(float(value), 0.0), float(mean_distance)


def _distance_1d(whole: Floats, sample: Floats) -> tuple[float, float]:
    below, sums = np.searchsorted(whole, sample), np.concatenate([[0], np.cumsum(whole)])
    across = np.mean(sample * (2 * below - len(whole)) + sums[-1] - 2 * sums[below]) / len(whole)
    within = _gini_mean_difference(whole)
    return float(2 * across - within - _gini_mean_difference(sample)), within


def _gini_mean_difference(ordered: Floats) -> float:
    n = len(ordered)
    return 2 * float(ordered @ np.arange(1.0 - n, n, 2)) / n**2


def _relative_distances(
    points: Matrix, n_rows: int, size: int, rng: np.random.RandomState
) -> Floats:
    """Simulate random samples' distances over their expectation, which hardly depends on size."""
    rows = rng.permutation(n_rows)[:_MODEL_ROWS]
    few = size if size > n_rows else min(size, max(1, len(rows) // 2))
    shares = [draw.shares(len(rows)) for draw in random_samples(len(rows), few, rng)]
    found, mean_distance = _exact_distances(points[rows], len(rows), shares)
    expected = mean_distance * relative_variance(len(rows), few)
    return found / expected if expected else np.ones(len(found))
