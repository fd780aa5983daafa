"""Random under-sampling with exact counts, from the class sizes of the parts alone."""

from __future__ import annotations

from typing import Any

import numpy as np

from steelyard._core.arrays import Indices
from steelyard._core.choices import Choice, RandomRanks, by_part, new_seed
from steelyard._core.labels import Labels
from steelyard._core.strategy import Targets
from steelyard._sampling.algorithms.random_draws import drop_rows
from steelyard._sampling.partitioned.protocol import PartitionedPlan
from steelyard._sampling.partitioned.source import Source

# The draw in memory shuffles a whole class. Up to here that is cheap, and gives the same rows.
SAME_DRAW_ROWS = 2**22


def random_undersample(
    source: Source, targets: Targets, replacement: bool, rng: np.random.RandomState
) -> PartitionedPlan:
    ranks: dict[int, Any] = {}
    if source.n_rows <= SAME_DRAW_ROWS:
        counts = source.labels.counts
        by_class = Labels(source.classes, np.repeat(np.arange(len(counts)), counts), counts)
        drawn = by_part(drop_rows(by_class, targets, replacement, rng).source, counts)
        ranks = {code: by_part(drawn[code], source.counts[:, code]) for code in targets}
    else:
        seed = new_seed(rng)
        generator = np.random.default_rng(seed)
        for code, count in targets.items():
            quotas = random_quotas(source.counts[:, code], count, replacement, generator)
            ranks[code] = [
                RandomRanks(quota, (*seed, 1, code, part), replacement)
                for part, quota in enumerate(quotas.tolist())
            ]
    parts = range(len(source.handles))
    return PartitionedPlan([Choice({code: ranks[code][n] for code in targets}) for n in parts])


def random_quotas(
    sizes: Indices, count: int, replacement: bool, rng: np.random.Generator
) -> Indices:
    """How many of `count` rows, drawn from all the parts at once, fall in each.

    NumPy's hypergeometric draws stop at a billion rows. So toss a coin for every row, and then
    take away, or add, as many at random as make the count exact: every subset is equally likely.
    """
    total = int(sizes.sum())
    if replacement:
        filled, quotas = sizes > 0, np.zeros_like(sizes)
        quotas[filled] = rng.multinomial(count, sizes[filled] / total)
        return quotas
    quotas = rng.binomial(sizes, count / total)
    surplus = int(quotas.sum()) - count
    pool = quotas if surplus > 0 else sizes - quotas
    picked = rng.choice(int(pool.sum()), abs(surplus), replace=False)
    moved = np.bincount(np.searchsorted(np.cumsum(pool), picked, "right"), minlength=len(sizes))
    return quotas - np.sign(surplus) * moved
