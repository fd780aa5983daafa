"""What an algorithm is given, and the checks that several of them make."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.labels import Labels
from steelyard._core.points import Points
from steelyard._core.strategy import Targets
from steelyard.exceptions import ShortfallWarning

# Gives a generator. With an integer seed every call restarts the stream, as in imbalanced-learn,
# so seeded results depend on where an algorithm calls it.
Draws: TypeAlias = Callable[[], np.random.RandomState]


@dataclass(frozen=True)
class Task:
    method: str  # The name to use in messages.
    points: Points
    labels: Labels
    targets: Targets

    def growing(self) -> Iterator[tuple[int, Indices, int]]:
        """For each class that gains rows: its code, its rows, and how many to add."""
        for code, count in self.targets.items():
            if count:
                yield code, self.labels.rows(code), count

    def warn_of_miss(self, code: int, got: int, wanted: int, advice: str) -> None:
        if got != wanted:
            warnings.warn(
                f"{self.method} gives class {self.labels.label(code)!r} {got:,} rows, not the "
                f"{wanted:,} asked for. {advice}",
                ShortfallWarning,
                stacklevel=2,
            )

    def warn_of_added(self, code: int, added: int, advice: str) -> None:
        have = int(self.labels.counts[code])
        self.warn_of_miss(code, have + added, have + self.targets[code], advice)


EXACT_COUNTS_ADVICE = "Use exact_counts=True to get that number."


def largest_remainder(shares: Floats, total: int) -> Indices:
    """Whole numbers in proportion to `shares` that add up to `total`; ties go to the first."""
    ideal = shares / shares.sum() * total
    quotas = ideal.astype(np.intp)
    quotas[np.argsort(quotas - ideal, kind="stable")[: total - quotas.sum()]] += 1
    return quotas


def most_common(codes: Indices) -> Indices:
    """The most frequent value of each row of `codes`; among equals, the lowest."""
    ordered = np.sort(codes, axis=1)
    return ordered[np.arange(len(ordered)), run_lengths(ordered).argmax(axis=1)]


def run_lengths(ordered: Indices) -> Indices:
    """For rows in sorted order, how many times each value has occurred so far."""
    lengths = np.ones(ordered.shape, np.intp)
    for j in range(1, ordered.shape[1]):
        lengths[:, j] += lengths[:, j - 1] * (ordered[:, j] == ordered[:, j - 1])
    return lengths
