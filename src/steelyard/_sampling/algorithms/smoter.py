"""Resampling for a numeric target: SMOTER, SMOGN and WERCS.

SMOTER is by Torgo et al. (2013); SMOGN and WERCS are by Branco, Torgo and Ribeiro (2017, 2019).
The target is no part of any distance, and interpolation moves all numbers by one fraction.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from steelyard._core.arrays import Floats, Indices, Mask, row_blocks
from steelyard._core.plan import NewRows
from steelyard._core.points import Points
from steelyard._core.threads import serial_blas
from steelyard._sampling.algorithms.search import Search
from steelyard._sampling.algorithms.segments import (
    scale_rows,
    share_of_the_way,
    spans,
    with_either_category,
)
from steelyard._sampling.algorithms.smote_categories import column_deviations
from steelyard._sampling.algorithms.task import largest_remainder

BinStrategy: TypeAlias = Literal["balance", "extreme"]

_EXACT_RADIUS_ROWS = 3000
_RADIUS_SAMPLE = 500


class Synthetic(NamedTuple):
    rows: NewRows
    target_offsets: Floats  # What each adds to the target of its source.


class GrowingBin(NamedTuple):
    """The rows of one bin as points of their own, and how many rows to add to them."""

    points: Points
    category_columns: list[int]
    y: Floats
    n_new: int


def cut_bins(y: Floats, is_relevant: Mask) -> list[Indices]:
    """Runs of rows in order of target, cut wherever `is_relevant` changes."""
    order = np.argsort(y)
    return [
        np.sort(run) for run in np.split(order, np.flatnonzero(np.diff(is_relevant[order])) + 1)
    ]


def bin_sizes(bins: list[Indices], strategy: BinStrategy) -> Indices:
    sizes = np.array([len(rows) for rows in bins])
    shares = np.ones(len(bins)) if strategy == "balance" else 1 / sizes
    return largest_remainder(shares, int(sizes.sum()))


def smoter(rows: GrowingBin, search: Search, rng: np.random.RandomState) -> Iterator[Synthetic]:
    seeds, partners, _ = _draw_pairs(rows, search, rng)
    yield _interpolate(rows, seeds, partners, rng)


def smogn(
    rows: GrowingBin, search: Search, rng: np.random.RandomState, *, perturbation: float
) -> Iterator[Synthetic]:
    """Blend with a neighbour inside the seed's safe radius, and otherwise add noise to the seed."""
    seeds, partners, distances = _draw_pairs(rows, search, rng)
    radii = safe_radii(rows.points, rng)[seeds]
    safe = distances < radii
    new, target_offsets = _interpolate(rows, seeds[safe], partners[safe], rng)
    offsets = scale_rows(spans(rows.points, new.source, new.partner), new.step)
    yield Synthetic(replace(new, offsets=offsets), target_offsets)
    yield _add_noise(rows, seeds[~safe], np.minimum(radii[~safe], perturbation), rng)


def safe_radii(points: Points, rng: np.random.RandomState) -> Floats:
    """Half the median distance from each row to the others; in a large bin, to a sample."""
    from sklearn.metrics.pairwise import euclidean_distances

    matrix = points.recentred().embedded().astype(np.float64, copy=False)
    if len(points) <= _EXACT_RADIUS_ROWS:
        # A row's distance from itself comes first, and does not count.
        others, middle = matrix, sorted({len(points) // 2, (len(points) + 1) // 2})
    else:
        others = matrix[rng.permutation(len(points))[:_RADIUS_SAMPLE]]
        middle = [_RADIUS_SAMPLE // 2]
    medians = np.empty(len(points))
    with serial_blas:
        for block in row_blocks(len(points), others.shape[0]):
            squared = euclidean_distances(matrix[block], others, squared=True)
            squared.partition(middle if len(middle) > 1 else middle[0], axis=1)
            medians[block] = np.sqrt(squared[:, middle]).mean(axis=1)
    return medians / 2


def wercs(relevance: Floats, n_added: int, n_removed: int, rng: np.random.RandomState) -> Indices:
    """The rows that stay, then the copies. Rows are removed without replacement."""
    n_rows, irrelevance = len(relevance), 1 - relevance
    copies = rng.choice(n_rows, n_added, p=relevance / relevance.sum())
    removable = np.flatnonzero(irrelevance)
    # The first to ring of exponential clocks at these rates are a weighted draw.
    clocks = rng.standard_exponential(len(removable)) / irrelevance[removable]
    removed = removable[np.argsort(clocks)[:n_removed]]
    return np.concatenate([np.delete(np.arange(n_rows), removed), copies])


def _draw_pairs(
    rows: GrowingBin, search: Search, rng: np.random.RandomState
) -> tuple[Indices, Indices, Floats]:
    """Seeds, as evenly as possible; a random neighbour of each; and their distances."""
    everyone = np.arange(len(rows.y))
    k = min(search.k, len(everyone) - 1)
    neighbours, squared = search.nearest(rows.points, everyone, k=k)
    rounds, rest = divmod(rows.n_new, len(everyone))
    seeds = np.concatenate([np.tile(everyone, rounds), rng.permutation(everyone)[:rest]])
    ranks = rng.randint(k, size=rows.n_new)
    return seeds, neighbours[seeds, ranks], np.sqrt(squared[seeds, ranks])


def _interpolate(
    rows: GrowingBin, seeds: Indices, partners: Indices, rng: np.random.RandomState
) -> Synthetic:
    new = NewRows(seeds, partners, rng.uniform(size=len(seeds)))
    new = with_either_category(new, rows.category_columns, rng)
    share = share_of_the_way(rows.points, new, rows.category_columns)
    return Synthetic(new, share * (rows.y[partners] - rows.y[seeds]))


def _add_noise(
    rows: GrowingBin, seeds: Indices, scales: Floats, rng: np.random.RandomState
) -> Synthetic:
    numbers = rows.points.numbers
    deviations = column_deviations(numbers)
    if sparse.issparse(numbers):  # Noise in every cell would fill the matrix.
        noise = numbers[seeds].astype(np.float64)
        noise.data = rng.standard_normal(noise.nnz) * deviations[noise.indices]
    else:
        noise = rng.standard_normal((len(seeds), len(deviations))) * deviations
    donors = {j: rng.randint(len(rows.y), size=len(seeds)) for j in rows.category_columns}
    new = replace(NewRows.shifted(seeds, scale_rows(noise, scales)), donors=donors)
    return Synthetic(new, rng.standard_normal(len(seeds)) * scales * rows.y.std())
