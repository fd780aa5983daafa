"""Sums by key, where the keys are too many to list. Those of a table's parts add up."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices


@dataclass(frozen=True, eq=False)
class SparseSums:
    keys: Indices  # Sorted, and distinct.
    sums: Floats  # (term, key)

    @classmethod
    def of(cls, keys: Indices, *terms: Array) -> SparseSums:
        distinct, places = np.unique(keys, return_inverse=True)
        sums = [np.bincount(places, term, len(distinct)) for term in terms]
        return cls(distinct, np.array(sums, dtype=np.float64))

    def __add__(self, other: SparseSums) -> SparseSums:
        return SparseSums.of(np.append(self.keys, other.keys), *np.hstack([self.sums, other.sums]))
