"""Balanced mini-batches for Keras. Importing this module imports Keras, if it is installed."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from steelyard._core.arrays import Indices
from steelyard._core.params import Seed
from steelyard._training.batches import (
    Batch,
    BatchSource,
    balanced_batch_generator,
    check_arguments,
    reseeded,
    seeded,
    steps_for,
)
from steelyard.exceptions import SteelyardWarning

__all__ = ["BalancedBatchGenerator", "balanced_batch_generator"]


def _dataset_class() -> Any:
    """The class that `Model.fit` recognises; Keras 3 also calls it `PyDataset`."""
    try:
        return import_module("keras").utils.Sequence
    except ImportError as error:
        if error.name != "keras":
            warnings.warn(
                f"Keras failed to load ({error}), so Model.fit will refuse a "
                "BalancedBatchGenerator. Set KERAS_BACKEND to an installed backend before "
                "importing steelyard.keras.",
                SteelyardWarning,
                stacklevel=2,
            )
        return object


_Dataset: Any = _dataset_class()


class BalancedBatchGenerator(_Dataset):
    """Batches from a balanced, shuffled sample, to pass to `keras.Model.fit`.

    Its length is the number of full batches, and at least 1. Without Keras it is a plain sequence.

    Parameters
    ----------
    X, y, sample_weight, sampler, batch_size, random_state
        As in `balanced_batch_generator`.
    keep_sparse : bool, default=False
        Whether batches of a sparse `X` stay sparse. Keras's PyTorch backend takes no such batch.
    redraw : bool, default=False
        Draw a new sample after each epoch, so that training sees more of the common classes.
    **kwargs
        Passed to Keras's `PyDataset`: `workers`, `use_multiprocessing` and `max_queue_size`.

    Attributes
    ----------
    sampler_ : sampler
        The fitted sampler.
    indices_ : ndarray of int
        The positions of the sample's rows, in the order that they are served.

    Examples
    --------
    >>> X, y = np.arange(200.0).reshape(100, 2), np.repeat([0, 1], [90, 10])
    >>> batches = BalancedBatchGenerator(X, y, batch_size=5, random_state=0)
    >>> len(batches), batches[0][0].shape
    (4, (5, 2))
    """

    use_sequence_api = True
    indices_: Indices

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        sampler: Any = None,
        batch_size: int = 32,
        keep_sparse: bool = False,
        random_state: Seed = None,
        redraw: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_arguments(
            type(self).__name__,
            sampler=sampler,
            batch_size=batch_size,
            keep_sparse=keep_sparse,
            random_state=random_state,
            redraw=redraw,
        )
        self.X = X
        self.y = y
        self.sample_weight = sample_weight
        self.sampler = sampler
        self.batch_size = batch_size
        self.keep_sparse = keep_sparse
        self.random_state = random_state
        self.redraw = redraw
        self._data = BatchSource(X, y, sample_weight, keep_sparse=keep_sparse)
        self._rng = check_random_state(random_state)
        self._draw(seeded(sampler, self._rng))
        self._steps = steps_for(len(self.indices_), batch_size)

    def __len__(self) -> int:
        return self._steps

    def __getitem__(self, index: int) -> Batch:
        start = (index + len(self) if index < 0 else index) * self.batch_size
        if not 0 <= start < len(self.indices_):
            raise IndexError(f"There is no batch {index}: an epoch has {len(self)}.")
        batch = self._data.batch(self.indices_[start : start + self.batch_size])
        # Keras reads a list as several inputs, and its backends do not all take data frames.
        return tuple(part if sparse.issparse(part) else np.asarray(part) for part in batch)

    def __iter__(self) -> Iterator[Batch]:
        return (self[index] for index in range(len(self)))

    def on_epoch_end(self) -> None:
        """Draw the next sample if `redraw` is set. Keras calls this."""
        if self.redraw:
            size = len(self.indices_)
            self._draw(reseeded(self.sampler, self._rng))
            # Keras reads the length once, and a cleaning sampler's draws differ in size.
            self.indices_ = np.resize(self.indices_, size)

    def _draw(self, sampler: Any) -> None:
        self.sampler_ = sampler
        self.indices_ = self._rng.permutation(self._data.chosen_by(sampler))
