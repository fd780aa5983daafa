"""Informed under-sampling over partitions: fit the pilot on a sample, count its scores, then draw.

One systematic draw runs through the partitions in turn, and cell by cell within each. So every row
has exactly its chance, and the total is exact.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steelyard._core.arrays import Floats, Indices, row_blocks
from steelyard._core.choices import Choice, RandomRanks, SeedKey, new_seed
from steelyard._core.points import Points
from steelyard._core.threads import serial_blas
from steelyard._sampling.algorithms.gaussian import MixtureCells, assign
from steelyard._sampling.algorithms.informed import (
    N_INTERVALS,
    N_LEVELS,
    Correction,
    draw_by_chance,
    fit_cells,
    level_chances,
    score_levels,
    split_draw,
    thinned_classes,
)
from steelyard._sampling.algorithms.pilot import Pilot, PilotLearner, pilot_sizes
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.partitioned.gaussian import SampleEncoder
from steelyard._sampling.partitioned.random import random_quotas
from steelyard._sampling.partitioned.source import Chunk, Source
from steelyard._sampling.partitioned.space import dense_table


@dataclass(frozen=True)
class _ThinnedClass:
    pilot: Pilot
    cells: MixtureCells  # Of the sample.

    @property
    def width(self) -> int:
        return len(self.cells.projection.centre)

    def levels(self, features: Callable[[Indices], Floats], rows: Indices, start: int) -> Indices:
        return score_levels(self.pilot, features, self.width, rows, start)

    def cells_of(self, features: Callable[[Indices], Floats], rows: Indices) -> Indices:
        cell = np.empty(len(rows), np.intp)
        with serial_blas:
            for block in row_blocks(len(rows), self.width):
                Z = self.cells.projection.transform(features(rows[block])).astype(np.float32)
                component, interval = assign(self.cells.mixture, Z, N_INTERVALS)
                cell[block] = component * N_INTERVALS + interval
        return cell


@dataclass(frozen=True)
class _Quota:
    """One partition's stretch of a class's draw."""

    by_level: Floats
    count: int
    first: float


def informed_over_partitions(
    source: Source,
    task: Task,
    learner: PilotLearner,
    rng: np.random.RandomState,
    *,
    uniform_share: float,
    n_components: int,
) -> tuple[list[Choice], Correction]:
    """Each partition's rows, and their correction in the order of the whole table."""
    seed, labels, targets = new_seed(rng), task.labels, task.targets
    sample = source.gather(_pilot_sample(source, seed), "Sampling")
    table = dense_table(sample.held.features)
    encoder = SampleEncoder.learn(table)
    X, models = encoder.reader(table)(np.arange(table.n_rows)), {}
    for code in thinned_classes(labels, targets):
        odds = len(labels) / labels.counts[code] - 1
        pilot = Pilot.fit(X, sample.codes != code, sample.rows, odds, learner, rng)
        cells = fit_cells(Points.plain(X), np.flatnonzero(sample.codes == code), n_components, rng)
        models[code] = _ThinnedClass(pilot, cells)

    counted = list(source.map(_count_levels, encoder, models, label="Scoring the rows"))
    quotas: list[dict[int, _Quota]] = [{} for _ in counted]
    for code in models:
        counts = np.array([own[code] for own in counted])
        by_level = level_chances(counts.sum(axis=0), targets[code], uniform_share)
        for own, quota in zip(quotas, _split(counts, by_level, targets[code], rng), strict=True):
            own[code] = quota
    shrinking = [code for code, count in targets.items() if count < labels.counts[code]]
    shared = encoder, models, shrinking, seed
    choices, codes, chances = zip(
        *source.map(_draw, *shared, each=quotas, label="Drawing the rows"), strict=True
    )
    chances_as = {code: np.concatenate([own[code] for own in chances]) for code in models}
    return list(choices), Correction.of(np.concatenate(codes), chances_as)


def _pilot_sample(source: Source, seed: SeedKey) -> list[Choice]:
    ranks: list[dict[int, RandomRanks]] = [{} for _ in source.handles]
    rng = np.random.default_rng(seed)
    for code, size in enumerate(pilot_sizes(source.labels.counts).tolist()):
        quotas = random_quotas(source.counts[:, code], size, False, rng)
        for part, quota in enumerate(quotas.tolist()):
            ranks[part][code] = RandomRanks(quota, (*seed, 1, code, part))
    return list(map(Choice, ranks))


def _count_levels(
    chunk: Chunk, encoder: SampleEncoder, models: dict[int, _ThinnedClass]
) -> dict[int, Indices]:
    features = encoder.reader(dense_table(chunk.features()))
    counts: dict[int, Indices] = {}
    for code, model in models.items():
        levels = model.levels(features, np.flatnonzero(chunk.codes == code), chunk.start)
        counts[code] = np.bincount(levels, minlength=N_LEVELS)
    return counts


def _split(
    counts: Indices, by_level: Floats, total: int, rng: np.random.RandomState
) -> list[_Quota]:
    return [_Quota(by_level, *own) for own in split_draw(counts, by_level, total, rng)]


def _draw(
    chunk: Chunk,
    quotas: dict[int, _Quota],
    encoder: SampleEncoder,
    models: dict[int, _ThinnedClass],
    shrinking: list[int],
    seed: SeedKey,
) -> tuple[Choice, Indices, dict[int, Floats]]:
    """The choice, the classes of its rows, and their chances as rows of each thinned class."""
    features = encoder.reader(dense_table(chunk.features()))
    rng, drawn = np.random.RandomState([*seed, *divmod(chunk.start, 2**32)]), [np.empty(0, np.intp)]
    for code, model in models.items():
        rows, quota = np.flatnonzero(chunk.codes == code), quotas[code]
        chances = quota.by_level[model.levels(features, rows, chunk.start)]
        cell = model.cells_of(features, rows)
        drawn.append(rows[draw_by_chance(chances, cell, quota.count, quota.first, rng)])
    choice = Choice.only(np.concatenate(drawn), shrinking)
    kept = choice.rows(chunk.codes)
    chances_as = {
        code: quotas[code].by_level[model.levels(features, kept, chunk.start)]
        for code, model in models.items()
    }
    return choice, chunk.codes[kept], chances_as
