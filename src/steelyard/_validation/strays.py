"""Classes beside the positive one that are too small to cross-validate."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from steelyard._core.labels import Labels
from steelyard._validation.problem import Problem
from steelyard._validation.target import ClassTarget
from steelyard._words import counted, listed

_FEWEST_ROWS = 5  # One for each fold.


def merge_strays(problem: Problem) -> tuple[Problem, list[str]]:
    """Their rows are negatives all the same, so they join the commonest other class."""
    labels, positive = problem.labels, problem.positive
    if positive is None or labels.n_classes == 2:
        return problem, []
    stray = labels.counts < _FEWEST_ROWS
    for units, fewest in ((problem.groups, 2), (problem.time, 3)):
        if units is not None:
            stray |= [len(np.unique(units[labels.rows(c)])) < fewest for c in range(len(stray))]
    host = int(np.where(np.arange(len(stray)) == positive, -1, labels.counts).argmax())
    stray[[positive, host]] = False
    if not stray.any():
        return problem, []
    new_codes = np.cumsum(~stray) - 1
    new_codes[stray] = new_codes[host]
    codes = new_codes[labels.codes]
    merged = Labels(
        labels.classes[~stray], codes, np.bincount(codes, minlength=int(np.sum(~stray)))
    )
    target = ClassTarget(merged, int(new_codes[positive]))
    inclusion = None if problem.inclusion is None else problem.inclusion[~stray]
    remark = (
        f"There is too little of {listed(labels.classes[stray].tolist())} to learn from, so "
        f"{counted(int(labels.counts[stray].sum()), 'row')} counted as {labels.label(host)!r}."
    )
    return replace(problem, target=target, inclusion=inclusion), [remark]
