"""Random over- and under-sampling, and the smoothed bootstrap."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from steelyard._core.arrays import Indices, dense
from steelyard._core.labels import Labels
from steelyard._core.plan import NewRows, Plan
from steelyard._core.strategy import Targets
from steelyard._sampling.algorithms.task import Task


def repeat_rows(labels: Labels, targets: Targets, rng: np.random.RandomState) -> Plan:
    copies = [_with_replacement(labels.rows(code), count, rng) for code, count in targets.items()]
    return Plan(len(labels), np.concatenate([np.arange(len(labels)), *copies]))


def smoothed_copies(
    task: Task, shrinkage: Mapping[int, float], rng: np.random.RandomState, n_rows: int
) -> list[NewRows]:
    """Copies plus Gaussian noise of Silverman's bandwidth (Menardi and Torelli, 2014).

    `n_rows` are those of the whole table, of which `task` need hold only the growing classes.
    """
    width = task.points.numbers.shape[1]
    bandwidth = (4 / ((width + 2) * n_rows)) ** (1 / (width + 4))
    parts = []
    for code, rows, count in task.growing():
        source = _with_replacement(rows, count, rng)
        spread = dense(task.points.numbers[rows]).std(axis=0)
        noise = rng.standard_normal((count, width)) * (shrinkage[code] * bandwidth * spread)
        parts.append(NewRows.shifted(source, noise))
    return parts


def drop_rows(
    labels: Labels, targets: Targets, replacement: bool, rng: np.random.RandomState
) -> Plan:
    kept = []
    for code in range(labels.n_classes):
        rows = labels.rows(code)
        if code in targets and replacement:
            rows = _with_replacement(rows, targets[code], rng)
        elif code in targets:
            rows = rows[rng.permutation(len(rows))[: targets[code]]]
        kept.append(rows)
    return equal_chance_plan(labels, targets, kept, replacement=replacement)


def equal_chance_plan(
    labels: Labels, targets: Targets, kept: list[Indices], *, replacement: bool = False
) -> Plan:
    """The plan for rows `kept` per class, where all rows of a class had the same chance."""
    chance = np.ones(labels.n_classes)
    for code, count in targets.items():
        size = labels.counts[code]
        chance[code] = 1 - (1 - 1 / size) ** count if replacement else count / size
    return Plan(len(labels), np.concatenate(kept), inclusion=chance[labels.codes])


def _with_replacement(rows: Indices, count: int, rng: np.random.RandomState) -> Indices:
    return rows[rng.randint(0, len(rows), count)]
