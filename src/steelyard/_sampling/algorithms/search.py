"""The neighbour search as an algorithm sees it, so that a user's estimator can stand in."""

from __future__ import annotations

from collections.abc import Iterator

from steelyard._core.arrays import Indices, Mask
from steelyard._core.labels import Labels
from steelyard._core.points import Points
from steelyard._core.words import counted
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.kernels.neighbours import (
    ClassTrees,
    Neighbours,
    nearest,
    own_class_witnesses,
)
from steelyard.exceptions import DataError, Remedy

ONLY_TRAINING_ROWS = "In cross-validation, only the rows of the training fold count."


class Search:
    """Finds `k` neighbours, as set by the argument named `parameter`."""

    is_exact = True  # Whether its distances are the engine's, so that its shortcuts apply.

    def __init__(self, k: int, parameter: str, n_jobs: int | None) -> None:
        self.k, self.parameter, self.n_jobs = k, parameter, n_jobs

    def note(self, points: Points, among: Indices | None) -> None:
        """Called with the rows that are about to be searched."""

    def nearest(
        self,
        points: Points,
        queries: Indices,
        among: Indices | None = None,
        *,
        k: int | None = None,
        farthest: bool = False,
        include_self: bool = False,
    ) -> Neighbours:
        self.note(points, among)
        k = self.k if k is None else k
        return nearest(
            points,
            k,
            queries,
            among,
            farthest=farthest,
            include_self=include_self,
            n_jobs=self.n_jobs,
        )

    def witnesses(
        self,
        points: Points,
        labels: Labels,
        k: int,
        asked: Mask,
        among: Indices | None,
        trees: ClassTrees | None,
    ) -> Iterator[tuple[Indices, Indices]]:
        self.note(points, among)
        return own_class_witnesses(points, labels, k, asked, among, self.n_jobs, trees)

    def count_other_classes(self, task: Task, rows: Indices) -> Indices:
        """How many of each row's neighbours in the whole table are of another class."""
        self.require_rows(task)
        found, codes = self.nearest(task.points, rows).rows, task.labels.codes
        return (codes[found] != codes[rows, None]).sum(axis=1)

    def require_rows(self, task: Task, code: int | None = None, *, own: int = 1) -> None:
        """Refuse a class, or else the table, that is too small to hold k neighbours."""
        have = len(task.labels) if code is None else int(task.labels.counts[code])
        if have >= self.k + own:
            return
        where = "in the table" if code is None else f"of class {task.labels.label(code)!r}"
        most = have - own
        lower = f"{self.parameter}={most} or lower, or " if most > 0 else ""
        has_flag = most > 0 and self.parameter in ("k_neighbors", "n_neighbors")
        flag = f"--neighbors {most} or lower, or " if has_flag else ""
        raise DataError(
            f"{task.method} needs at least {self.k + own} rows {where} to find "
            f"{counted(self.k, 'neighbour')}, but found {have}.",
            code="too_few_neighbours",
            remedy=Remedy(
                f"Use {lower}a random sampler, which needs no neighbours. {ONLY_TRAINING_ROWS}",
                f"Use {flag}--method ros or rus, which need no neighbours.",
            ),
        )
