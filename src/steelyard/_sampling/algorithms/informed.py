"""Under-sampling with unequal chances (Wang, Zhang and Wang, 2021), drawn along GUS's cells.

Departures from the paper: the pilot need not be linear, so the score is a power of its
probability; scores are rounded to levels, so that counts by level settle every chance; and the
draw is systematic instead of independent, so that the total is exact.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit

from steelyard._core.arrays import Floats, Indices, Matrix, row_blocks
from steelyard._core.labels import Labels
from steelyard._core.plan import Plan
from steelyard._core.points import Points
from steelyard._core.strategy import Targets
from steelyard._sampling.algorithms.gaussian import MixtureCells, find_cells
from steelyard._sampling.algorithms.pilot import Pilot, PilotLearner, pilot_sizes
from steelyard._sampling.algorithms.standard_space import FeatureBlocks

N_LEVELS = 256
N_INTERVALS = 10
_LEVELS_PER_HALVING = 8
_LEVEL_SCORES = 0.5 ** (np.arange(N_LEVELS) / _LEVELS_PER_HALVING)
# A power of 1 is optimal for a pilot that is right. A lower one forgives its errors.
_SCORE_POWER = 0.75


@dataclass(frozen=True)
class Correction:
    """For each kept row, what undoes the unequal chances in a model."""

    chances: Floats
    offsets: Floats  # For two classes, of the second one's log-odds; else a column for each.

    @classmethod
    def of(cls, codes: Indices, chances_as: Mapping[int, Floats]) -> Correction:
        """`chances_as[c]` holds the chance that each row would have had as one of class c."""
        classes, own = np.unique(codes, return_inverse=True)
        certain = np.ones(len(codes))
        chances = np.array([chances_as.get(code, certain) for code in classes.tolist()]).T
        chances = chances.reshape(len(codes), len(classes))
        offsets = np.log(chances)
        if len(classes) == 2:
            offsets = offsets[:, 1] - offsets[:, 0]
        return cls(chances[np.arange(len(codes)), own], offsets)


def informed_sample(
    points: Points,
    labels: Labels,
    targets: Targets,
    learner: PilotLearner,
    rng: np.random.RandomState,
    *,
    uniform_share: float = 0.1,
    n_components: int = 5,
) -> tuple[Plan, Correction]:
    """Keep `targets[c]` rows of class c. The rows come class by class, in input order."""
    sizes = enumerate(pilot_sizes(labels.counts))
    sample = np.sort(np.concatenate([rng.permutation(labels.rows(c))[:n] for c, n in sizes]))
    features = FeatureBlocks(points, sample)
    X, inclusion = features.of(sample), np.ones(len(labels))
    keep = ~labels.among(code for code, count in targets.items() if count < labels.counts[code])
    inclusion[~keep] = 0
    fitted = {}
    for code in thinned_classes(labels, targets):
        rows = labels.rows(code)
        odds = len(labels) / len(rows) - 1
        pilot = Pilot.fit(X, labels.codes[sample] != code, sample, odds, learner, rng)
        levels = score_levels(pilot, features.of, features.width, rows)
        counts = np.bincount(levels, minlength=N_LEVELS)
        by_level = level_chances(counts, targets[code], uniform_share)
        cell = fit_cells(points, rows, n_components, rng).in_line()
        drawn = draw_by_chance(by_level[levels], cell, targets[code], rng.uniform(), rng)
        keep[rows[drawn]], inclusion[rows] = True, by_level[levels]
        fitted[code] = pilot, by_level

    kept = labels.grouped(keep)
    chances_as = {
        code: by_level[score_levels(pilot, features.of, features.width, kept)]
        for code, (pilot, by_level) in fitted.items()
    }
    plan = Plan(len(labels), kept, inclusion=inclusion)
    return plan, Correction.of(labels.codes[kept], chances_as)


def thinned_classes(labels: Labels, targets: Targets) -> list[int]:
    """The classes that keep some of their rows, but not all."""
    return [code for code, count in targets.items() if 0 < count < labels.counts[code]]


def fit_cells(
    points: Points, rows: Indices, n_components: int, rng: np.random.RandomState
) -> MixtureCells:
    return find_cells(
        points,
        rows,
        rng,
        n_components=n_components,
        max_components=n_components,
        n_intervals=N_INTERVALS,
        covariance_type="full",
    )[0]


def score_levels(
    pilot: Pilot, features: Callable[[Indices], Matrix], width: int, rows: Indices, start: int = 0
) -> Indices:
    """Each row's score as a level, where 0 is the highest score."""
    levels = np.empty(len(rows), np.uint8)
    for block in row_blocks(len(rows), min(width, 1024) // 4):
        log_score = _SCORE_POWER * log_expit(pilot.log_odds(features, rows[block], start))
        levels[block] = levels_of(log_score)
    return levels


def levels_of(log_scores: Floats) -> Floats:
    return np.rint(-log_scores / np.log(2) * _LEVELS_PER_HALVING).clip(0, N_LEVELS - 1)


def level_chances(counts: Indices, total: int, uniform_share: float) -> Floats:
    """min(1, λ t) for each level, where λ makes the chances of all rows add up to `total`."""
    mean_score = counts @ _LEVEL_SCORES / counts.sum()
    t = (1 - uniform_share) * _LEVEL_SCORES / mean_score + uniform_share
    # Any guess of which levels are certain gives too low a λ, except the right one.
    certain_rows = np.cumsum(counts) - counts
    rest = np.cumsum((counts * t)[::-1])[::-1]
    scale = ((total - certain_rows)[rest > 0] / rest[rest > 0]).max()
    return np.minimum(1, scale * t)


def split_draw(
    counts: Indices, by_level: Floats, total: int, rng: np.random.RandomState
) -> list[tuple[int, float]]:
    """Cut one systematic draw where a table's parts meet, given their `counts` by level.

    Return the `count` and the `first` of each part's `draw_by_chance`.
    """
    certain = counts @ (by_level >= 1)
    ends = np.cumsum(counts @ np.where(by_level < 1, by_level, 0))
    # Rounding must not change the total.
    ends[ends == ends[-1]] = total - certain.sum()
    edges = np.concatenate([[0], ends]) - rng.uniform()
    marks = np.ceil(edges)
    sizes = certain + np.diff(marks).astype(np.int64)
    return list(zip(sizes.tolist(), marks - edges, strict=False))


def draw_by_chance(
    chances: Floats, cell: Indices, count: int, first: float, rng: np.random.RandomState
) -> Indices:
    """`count` rows: the certain ones, and those where the others' sum passes `first` + 0, 1, ...

    With `first` uniform on [0, 1), each row has exactly its chance. The line runs cell by cell,
    and within each by chance, so that the weights add up to nearly the cell's size.
    """
    certain, line = np.flatnonzero(chances >= 1), rng.permutation(np.flatnonzero(chances < 1))
    turned = np.where(cell[line] % 2, -chances[line], chances[line])
    line = line[np.lexsort((turned, cell[line]))]
    marks = first + np.arange(count - len(certain))
    # Without the last sum, a mark that rounding has put past the end takes the last row.
    drawn = np.searchsorted(np.cumsum(chances[line])[:-1], marks, side="right")
    return np.sort(np.concatenate([certain, line[drawn]]))
