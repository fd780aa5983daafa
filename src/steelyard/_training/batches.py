"""Balanced mini-batches as row positions, for the Keras, TensorFlow and PyTorch front ends."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_random_state

from steelyard._core.arrays import Floats, Indices, dense
from steelyard._core.labels import Labels
from steelyard._core.params import BOOLEAN, NONE, SEED, Rules, Seed, has_methods, integer
from steelyard._core.plan import new_rows_of
from steelyard._core.tables import Target, as_table, length_of, take_rows
from steelyard._core.tables.vectors import require_length
from steelyard._sampling.planned import (
    plan_of,
    refuse_lost_weights,
    weights_rows,
    weights_within_classes,
)
from steelyard._sampling.seeding import MAX_SEED, reseed
from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.under_sampling import RandomUnderSampler

Batch = tuple[Any, ...]

_RULES: Rules = {
    "sampler": has_methods("fit_resample", "get_params") | NONE,
    "batch_size": integer(1),
    "random_state": SEED,
    "keep_sparse": BOOLEAN,
    "redraw": BOOLEAN,
    "drop_last": BOOLEAN,
    "epoch": integer(0),
}


def check_arguments(owner: str, **arguments: Any) -> None:
    for name, value in arguments.items():
        _RULES[name].check(name, value, owner)


class BatchSource:
    """The caller's data, from which rows are chosen by position and copied a batch at a time."""

    _weights: Floats | None = None  # Of every row, if the last sampler weighted those it chose.

    def __init__(
        self, X: Any, y: Any, sample_weight: Any = None, *, keep_sparse: bool = False
    ) -> None:
        self.table = as_table(X.tocsr() if sparse.issparse(X) else X)
        self.labels = Target(y).labels
        self._carried = [y] if sample_weight is None else [y, sample_weight]
        self._keep_sparse = keep_sparse
        for name, values in zip(("y", "sample_weight"), self._carried, strict=False):
            require_length(name, length_of(values), self.table.n_rows)

    def chosen_by(self, sampler: Any) -> Indices:
        refuse_lost_weights(sampler, "A batch generator", takes_own=True)
        plan = plan_of(sampler, self.table, self.labels)
        if new_rows_of(plan) is not None:
            raise InvalidParameterError(
                f"{type(sampler).__name__} makes new rows, but batches need a sampler that picks "
                "existing ones and has sample_indices_. Use RandomOverSampler or an "
                "under-sampler, or call fit_resample first and batch its result."
            )
        if not len(plan):
            raise DataError(
                f"{type(sampler).__name__} kept no rows, so there is nothing to batch. "
                "Check its sampling_strategy."
            )
        if weights_rows(sampler):
            weights = np.zeros(self.table.n_rows)
            weights[plan.source] = weights_within_classes(sampler, self.labels.codes[plan.source])
            for given in self._carried[1:]:
                weights *= np.asarray(given, np.float64).ravel()
            self._weights = weights
        return plan.source

    def batch(self, rows: Indices) -> Batch:
        parts = self.table.take(rows), *(take_rows(values, rows) for values in self._carried)
        if self._weights is not None:
            parts = (*parts[:2], self._weights[rows])
        return parts if self._keep_sparse else tuple(map(dense, parts))


def seeded(sampler: Any, rng: np.random.RandomState) -> Any:
    """Return a copy of `sampler` that takes its seed from `rng`, unless it has its own."""
    if sampler is None:
        return RandomUnderSampler(random_state=rng)
    sampler = clone(sampler)
    if sampler.get_params().get("random_state", 0) is None:
        sampler.set_params(random_state=rng.randint(MAX_SEED))
    return sampler


def reseeded(sampler: Any, rng: np.random.RandomState) -> Any:
    """Return a copy of `sampler` with a new seed, so that it draws other rows."""
    return reseed(RandomUnderSampler() if sampler is None else clone(sampler), rng)


def interleaved(rows: Indices, labels: Labels, rng: np.random.RandomState) -> Indices:
    """Shuffle `rows` and space each class evenly, so that every batch has its share."""
    rows = rng.permutation(rows)
    drawn = labels.take(rows)
    place = np.empty(len(rows))
    for code in np.flatnonzero(drawn.counts).tolist():
        count = drawn.counts[code]
        place[drawn.rows(code)] = (np.arange(count) + rng.uniform()) / count
    return rows[np.argsort(place)]


def steps_for(n_rows: int, batch_size: int) -> int:
    """Count the full batches in an epoch. If there is none, count one short batch."""
    return max(1, n_rows // batch_size)


def balanced_batch_generator(
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    sampler: Any = None,
    batch_size: int = 32,
    keep_sparse: bool = False,
    random_state: Seed = None,
    redraw: bool = False,
) -> tuple[Iterator[Batch], int]:
    """An endless supply of batches from a balanced, shuffled sample.

    Parameters
    ----------
    X : array of two or more dimensions, sparse matrix or table
        One row for each sample.
    y : vector or one-hot rows
        The class of each row.
    sample_weight : vector, optional
        Becomes the third part of each batch.
    sampler : sampler, optional
        One that picks existing rows. By default `RandomUnderSampler`. The weights of an
        `InformedUnderSampler` go into the third part of each batch, with a mean of 1 in each class.
    batch_size : int, default=32
        The rows in a batch. Each pass over the sample ends with a shorter one if rows are left.
    keep_sparse : bool, default=False
        Whether batches of a sparse `X` stay sparse.
    random_state : int, RandomState or None, default=None
        Seeds the shuffle, and a sampler that has no seed.
    redraw : bool, default=False
        Draw a new sample after each pass, so that training sees more of the common classes.

    Returns
    -------
    generator : iterator of tuple
        Yields ``(X, y)`` or ``(X, y, sample_weight)``.
    steps_per_epoch : int
        The number of full batches in the sample, and at least 1.

    Examples
    --------
    >>> X, y = np.arange(200.0).reshape(100, 2), np.repeat([0, 1], [90, 10])
    >>> batches, steps = balanced_batch_generator(X, y, batch_size=5, random_state=0)
    >>> steps, next(batches)[0].shape
    (4, (5, 2))
    """
    check_arguments(
        "balanced_batch_generator",
        sampler=sampler,
        batch_size=batch_size,
        keep_sparse=keep_sparse,
        random_state=random_state,
        redraw=redraw,
    )
    data = BatchSource(X, y, sample_weight, keep_sparse=keep_sparse)
    rng = check_random_state(random_state)

    def batches(rows: Indices) -> Iterator[Batch]:
        while True:
            for start in range(0, len(rows), batch_size):
                yield data.batch(rows[start : start + batch_size])
            if redraw:
                rows = rng.permutation(data.chosen_by(reseeded(sampler, rng)))

    first = rng.permutation(data.chosen_by(seeded(sampler, rng)))
    return batches(first), steps_for(len(first), batch_size)


Rows = BatchSource  # Its name in the pickles of release 0.1.0.
