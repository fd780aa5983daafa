"""Iterative stratification (Sechidis, Tsoumakas and Vlahavas, 2011).

What is dealt out is a unit: a row, or a group that must stay whole and counts for all its rows.
"""

from __future__ import annotations

import numpy as np

from steelyard._core.arrays import Floats, Indices, Matrix
from steelyard._sampling.algorithms.label_measures import rows_by_label


def iterative_stratification(
    counts: Matrix, sizes: Indices, shares: Floats, rng: np.random.RandomState
) -> Indices:
    """The fold of each unit, given its `sizes` in rows and a CSR matrix of its label `counts`."""
    totals = np.asarray(counts.sum(axis=0)).ravel()
    # Lists, because the loop handles one number at a time.
    row_demand = (shares * sizes.sum()).tolist()
    label_demand = np.outer(totals, shares).tolist()
    starts, labels, amounts = counts.indptr.tolist(), counts.indices.tolist(), counts.data.tolist()
    unassigned, tie_breaks = totals.tolist(), rng.random_sample(len(sizes)).tolist()
    size_of, folds, every_fold = sizes.tolist(), np.full(len(sizes), -1), range(len(shares))

    def deal(units: Indices, demand: list[float]) -> None:
        for unit in units.tolist():
            most = max(demand)
            tied = [fold for fold in every_fold if demand[fold] == most]
            if len(tied) > 1:
                most = max([row_demand[fold] for fold in tied])
                tied = [fold for fold in tied if row_demand[fold] == most]
            folds[unit] = fold = tied[int(tie_breaks[unit] * len(tied))]
            row_demand[fold] -= size_of[unit]
            for at in range(starts[unit], starts[unit + 1]):
                label_demand[labels[at]][fold] -= amounts[at]
                unassigned[labels[at]] -= amounts[at]

    units_of = rows_by_label(counts)
    while (left := np.array(unassigned)).any():
        rarest = np.flatnonzero(left == left[left > 0].min())
        label = rarest[rng.randint(len(rarest))]
        deal(units_of[label][folds[units_of[label]] < 0], label_demand[label])
    deal(np.flatnonzero(folds < 0), row_demand)
    return folds
