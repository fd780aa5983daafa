"""Balanced mini-batches for PyTorch's `DataLoader`. PyTorch is never imported."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from steelyard._core.arrays import Indices
from steelyard._core.params import Seed
from steelyard._core.tables import Target
from steelyard._sampling.planned import refuse_lost_weights
from steelyard._sampling.seeding import MAX_SEED
from steelyard._training.batches import BatchSource, check_arguments, interleaved, reseeded
from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.over_sampling import RandomOverSampler
from steelyard.under_sampling import RandomUnderSampler

__all__ = ["BalancedBatchSampler"]


class BalancedBatchSampler:
    """Lists of row positions, to pass to a `DataLoader` as `batch_sampler`.

    Each pass draws a new sample and spreads every class evenly over its batches. The draw depends
    only on `random_state` and the epoch.

    Parameters
    ----------
    y : vector, one-hot rows or CPU tensor
        The class of each item of the data set, in its order.
    X : array or table, optional
        Features, needed only by a sampler that looks at them, such as `NearMiss`.
    sampler : sampler, optional
        One that picks existing rows. By default `RandomUnderSampler`. Its seed is replaced in
        every epoch.
    batch_size : int, default=32
        The rows in a batch.
    drop_last : bool, default=False
        Whether to leave out a last, shorter batch.
    random_state : int, RandomState or None, default=None
        Seeds every epoch's draw.

    Attributes
    ----------
    epoch : int
        The epoch of the next pass. It starts at 0, and goes up by one as each pass begins.

    Examples
    --------
    >>> y = np.repeat([0, 1], [90, 10])
    >>> batches = BalancedBatchSampler(y, batch_size=8, random_state=0)
    >>> [np.bincount(y[rows]).tolist() for rows in batches]
    [[4, 4], [4, 4], [2, 2]]
    """

    def __init__(
        self,
        y: Any,
        *,
        X: Any = None,
        sampler: Any = None,
        batch_size: int = 32,
        drop_last: bool = False,
        random_state: Seed = None,
    ) -> None:
        check_arguments(
            type(self).__name__,
            sampler=sampler,
            batch_size=batch_size,
            drop_last=drop_last,
            random_state=random_state,
        )
        refuse_lost_weights(sampler, type(self).__name__)  # It yields only positions.
        self.sampler = sampler
        self.batch_size = batch_size
        self.drop_last = drop_last
        self.random_state = random_state
        self.epoch = 0
        self._data = BatchSource(_stand_in_features(y, sampler) if X is None else X, y)
        self._seed = check_random_state(random_state).randint(MAX_SEED)
        self._drawn: dict[int, Indices] = {}
        if not len(self):
            raise DataError(
                f"The sample has {len(self._rows())} rows, so drop_last=True leaves no batch of "
                f"{batch_size}. Lower batch_size, or use sampler=RandomOverSampler()."
            )

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass that of `epoch`, to resume training or to repeat a pass."""
        check_arguments("set_epoch", epoch=epoch)
        self.epoch = epoch

    def __len__(self) -> int:
        full, left_over = divmod(len(self._rows()), self.batch_size)
        return full + bool(left_over and not self.drop_last)

    def __iter__(self) -> Iterator[list[int]]:
        # As a generator this counts no epoch for the iterators that DataLoader makes and drops.
        rows, n_batches = self._rows(), len(self)
        self.epoch += 1
        for start in range(0, n_batches * self.batch_size, self.batch_size):
            yield rows[start : start + self.batch_size].tolist()

    def _rows(self) -> Indices:
        if self.epoch not in self._drawn:
            rng = np.random.RandomState([self._seed, self.epoch])
            chosen = self._data.chosen_by(reseeded(self.sampler, rng))
            self._drawn = {self.epoch: interleaved(chosen, self._data.labels, rng)}
        return self._drawn[self.epoch]


def _stand_in_features(y: Any, sampler: Any) -> Any:
    if sampler is not None and type(sampler) not in (RandomUnderSampler, RandomOverSampler):
        raise InvalidParameterError(
            f"{type(sampler).__name__} may look at the features, so pass them as X. Only "
            "RandomUnderSampler and RandomOverSampler work from the labels alone."
        )
    labels = Target(y).labels
    labels.require_several()
    return np.zeros((len(labels), 1))
