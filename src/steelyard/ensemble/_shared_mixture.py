"""GUS inside an ensemble: the mixtures are fitted once, and every member draws from their cells."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from steelyard._core.arrays import Indices
from steelyard._core.labels import Labels
from steelyard._core.params import check_params
from steelyard._core.strategy import Targets
from steelyard._core.tables import as_table
from steelyard._sampling.algorithms.gaussian_pool import Pool
from steelyard._sampling.algorithms.random_draws import equal_chance_plan
from steelyard.ensemble._training import TrainingSet
from steelyard.under_sampling import GaussianUnderSampler


@dataclass(frozen=True)
class SharedMixture:
    """GUS's mixtures, fitted once for all members. Classes go by the ensemble's codes."""

    pools: dict[int, Pool]
    sizes: Targets
    place: Indices  # Each training row's position in its class's pool.
    dealt: dict[int, Indices]  # One member's samples, if they were drawn beforehand.

    @classmethod
    def fit(
        cls, sampler: GaussianUnderSampler, training: TrainingSet, rng: np.random.RandomState
    ) -> SharedMixture:
        """Fit the mixtures on all the counted rows, and record them on `sampler` too."""
        check_params(sampler, sampler._rules)
        counted = training.counted()
        whole = training if len(counted) == len(training.labels) else training.take(counted)
        table, labels = as_table(whole.X), Labels.encode(whole.labels.codes)
        targets = sampler._targets_for(table, labels)
        pools = {labels.label(c): pool for c, pool in sampler._pools(table, labels, targets, rng)}
        sampler._describe({code: pool.cells for code, pool in pools.items()})
        place = np.zeros(len(training.labels), np.intp)
        for code in range(labels.n_classes):
            place[counted[labels.rows(code)]] = np.arange(labels.counts[code])
        return cls(pools, dict(sampler.sampling_strategy_), place, {})

    def deal(self, n_members: int, rng: np.random.RandomState) -> list[SharedMixture]:
        """Draw all members' samples in advance, for members whose bags hold every row."""
        # A stream for each class makes a member's sample independent of how many follow it.
        streams = {
            code: pool.samples(self.sizes[code], np.random.RandomState(rng.randint(2**16, size=2)))
            for code, pool in self.pools.items()
        }
        samples = {code: list(islice(stream, n_members)) for code, stream in streams.items()}
        return [
            replace(self, pools={}, dealt={code: each[member] for code, each in samples.items()})
            for member in range(n_members)
        ]

    def draw(self, sampler: Any, training: TrainingSet, bag: Indices, n_columns: int) -> Indices:
        """Draw a member's rows, and record them on `sampler` as if it had fitted the bag."""
        labels, rng = Labels.encode(training.labels.codes[bag]), sampler._draws()()
        shape_only = as_table(np.broadcast_to(0, (len(bag), n_columns)))
        targets = sampler._targets_for(shape_only, labels)
        kept = [labels.rows(code) for code in range(labels.n_classes)]
        for code, count in targets.items():
            rows, label = kept[code], labels.label(code)
            if label in self.dealt:
                chosen = self.dealt[label]
            elif label in self.pools:
                chosen = next(self.pools[label].samples(count, rng, self.place[bag[rows]]))
            else:  # The class stays whole, but for any row that rounding added to this bag.
                chosen = rng.permutation(len(rows))[:count]
            kept[code] = np.sort(rows[chosen])
        sampler.plan_ = plan = equal_chance_plan(labels, targets, kept)
        plan.inclusion = None  # It would cost a column of the whole table for every member.
        sampler.sample_indices_ = plan.source
        return bag[plan.source]
