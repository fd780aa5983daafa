"""Which rows of a partition are kept, in a form small enough to hold for every partition."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from steelyard._core.arrays import Indices

SeedKey: TypeAlias = tuple[int, ...]


def new_seed(rng: np.random.RandomState) -> SeedKey:
    """Draw a root seed, to which each partition appends its number for a stream of its own."""
    return tuple(rng.randint(2**31 - 1, size=4).tolist())


@dataclass(frozen=True)
class RandomRanks:
    """`count` rows at random, which are drawn only when their partition is read."""

    count: int
    seed: SeedKey
    replacement: bool = False

    def __len__(self) -> int:
        return self.count

    def draw(self, rows: Indices) -> Indices:
        return np.random.default_rng(self.seed).choice(rows, self.count, self.replacement)


def _no_rows() -> Indices:
    return np.empty(0, np.intp)


@dataclass(frozen=True)
class Choice:
    """The rows to keep: `named` ones, `ranks` of some classes, and the rest unless `removed`."""

    ranks: Mapping[int, Indices | RandomRanks] = field(default_factory=dict)
    named: Indices = field(default_factory=_no_rows)
    removed: Indices = field(default_factory=_no_rows)

    @classmethod
    def only(cls, named: Indices, of_classes: list[int]) -> Choice:
        return cls(dict.fromkeys(of_classes, _no_rows()), named)

    def size(self, counts: Indices) -> int:
        """How many rows are kept, given the partition's class sizes."""
        change = sum(len(kept) - int(counts[code]) for code, kept in self.ranks.items())
        return int(counts.sum()) + change + len(self.named) - len(self.removed)

    def rows(self, codes: Indices) -> Indices:
        """Positions in the partition, in order."""
        whole = np.ones(len(codes), dtype=bool)
        whole[self.removed] = False
        kept = [self.named]
        for code, ranks in self.ranks.items():
            own = codes == code
            whole &= ~own
            if len(ranks):
                rows = np.flatnonzero(own)
                kept.append(ranks.draw(rows) if isinstance(ranks, RandomRanks) else rows[ranks])
        return np.sort(np.concatenate([np.flatnonzero(whole), *kept]), kind="stable")


def by_part(positions: Indices, sizes: Indices) -> list[Indices]:
    """Split row positions by partition, given their `sizes`, and make them relative to each."""
    positions, starts = np.sort(positions), np.cumsum(sizes) - sizes
    runs = np.split(positions, np.searchsorted(positions, starts[1:]))
    return [run - start for run, start in zip(runs, starts, strict=True)]


def systematic_quotas(sizes: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Shares of `count` in proportion to `sizes`, each rounded up or down without bias."""
    total = int(sizes.sum())
    reach = np.cumsum(sizes).astype(np.int64 if total * (count + 1) < 2**63 else object)
    return np.diff((reach * count + int(rng.integers(total))) // total, prepend=0).astype(np.int64)
