"""Cleaning by neighbours' votes: ENN (Wilson, 1972), its repeats (Tomek, 1976) and NCR."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Literal, TypeAlias

import numpy as np

from steelyard._core.arrays import Indices, Mask, row_dtype
from steelyard._core.labels import Labels
from steelyard._sampling.algorithms.search import Search
from steelyard._sampling.algorithms.task import Task, most_common
from steelyard._sampling.kernels.neighbours import ClassTrees, tomek_links

Agreement: TypeAlias = Literal["all", "mode"]


def agrees(votes: Indices, own: Indices, rule: Agreement) -> Mask:
    """Whether the classes of each row's neighbours, `votes`, let it stay."""
    return (votes == own[:, None]).all(axis=1) if rule == "all" else most_common(votes) == own


def witnesses_needed(k: int, rule: Agreement) -> int:
    return k if rule == "all" else k // 2 + 1


class Editor:
    """Removes rows pass by pass, and searches again only where an earlier pass made a difference.

    A row with enough witnesses (closer rows of its own class) is safe while they remain. They and
    the trees are stored only if the editor `repeats`.
    """

    def __init__(self, task: Task, search: Search, rule: Agreement, *, repeats: bool) -> None:
        search.require_rows(task)
        self._task, self._search, self._rule, self._repeats = task, search, rule, repeats
        # The extra last entry is what a missing witness, -1, points at.
        self._present = np.append(np.ones(len(task.labels), dtype=bool), False)
        self._witnesses: Indices | None = None
        self._trees: ClassTrees | None = {} if repeats else None

    @property
    def kept(self) -> Mask:
        return self._present[:-1]

    def rejected(self, k: int, classes: Iterable[int]) -> Indices:
        """The remaining rows of `classes` that their k remaining neighbours vote out."""
        points, labels = self._task.points, self._task.labels
        among = None if self.kept.all() else np.flatnonzero(self.kept)
        needed = witnesses_needed(k, self._rule)
        doubtful = self.kept & labels.among(classes)
        if self._witnesses is not None:
            remaining = sum(self._present[column].astype(np.int32) for column in self._witnesses.T)
            doubtful &= remaining < needed
        if not doubtful.any():
            return np.flatnonzero(doubtful)
        rows = self._short_of_witnesses(doubtful, needed, among)
        if self._rule == "all":
            return rows
        votes = labels.codes[self._search.nearest(points, rows, among, k=k).rows]
        return rows[~agrees(votes, labels.codes[rows], self._rule)]

    def _short_of_witnesses(self, asked: Mask, needed: int, among: Indices | None) -> Indices:
        points, labels = self._task.points, self._task.labels
        most = witnesses_needed(self._search.k, self._rule)
        if self._repeats and self._witnesses is None:
            self._witnesses = np.full((len(asked), most), -1, row_dtype(len(asked)))
        depth, short = min(most, int(self.kept.sum()) - 1), np.zeros(len(asked), dtype=bool)
        blocks = self._search.witnesses(points, labels, depth, asked, among, self._trees)
        for rows, witnesses in blocks:
            short[rows] = witnesses[:, needed - 1] < 0
            if self._witnesses is not None:
                self._witnesses[rows, :depth] = witnesses
                self._witnesses[rows, depth:] = -1
        return np.flatnonzero(short)


def enn(task: Task, search: Search, rule: Agreement) -> Mask:
    editor = Editor(task, search, rule, repeats=False)
    editor.kept[editor.rejected(search.k, task.targets)] = False
    return editor.kept


def repeated_enn(
    task: Task,
    search: Search,
    rule: Agreement,
    sizes: Iterable[int],
    targeted: Callable[[Labels], Iterable[int]],
    *,
    stop_when_idle: bool,
    guard_size: bool,
    undo_last: bool,
) -> tuple[Mask, int]:
    """One pass for each neighbourhood size in `sizes`; returns the rows kept and the passes made.

    The guard trips when a class vanishes or, with `guard_size`, falls below the minority's size.
    """
    editor, labels = Editor(task, search, rule, repeats=True), task.labels
    floor = np.full(labels.n_classes, labels.counts.min() if guard_size else 1)
    floor[labels.minority] = 1
    remaining, passes = labels, 0
    for k in sizes:
        if len(remaining) <= k:
            break
        rejected = editor.rejected(k, targeted(remaining))
        passes += 1
        editor.kept[rejected] = False
        remaining = labels.take(np.flatnonzero(editor.kept))
        if (remaining.counts < floor).any():
            editor.kept[rejected] = undo_last
            break
        if stop_when_idle and not len(rejected):
            break
    return editor.kept, passes


def without_tomek_links(task: Task, n_jobs: int | None) -> Indices:
    linked = np.zeros(len(task.labels), dtype=bool)
    linked[tomek_links(task.points, task.labels, n_jobs)] = True
    return np.flatnonzero(~(linked & task.labels.among(task.targets)))


def ncr_rows(
    task: Task, search: Search, classes: list[int], misclassified: Callable[[Indices], Mask]
) -> Indices:
    """Laurikkala (2001): the neighbours, in `classes`, of minority rows that get outvoted.

    `misclassified` is given the minority rows, each followed by its neighbours.
    """
    search.require_rows(task)
    minority = task.labels.rows(task.labels.minority)
    neighbours = search.nearest(task.points, minority).rows
    voters = neighbours[misclassified(np.column_stack([minority, neighbours]))].ravel()
    return voters[task.labels.among(classes)[voters]]
