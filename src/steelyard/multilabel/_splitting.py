"""Splitters that keep every label's share in every fold."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from steelyard._core.arrays import Floats, Indices, Matrix
from steelyard._core.params import BOOLEAN, SEED, Seed, check_params, integer, real
from steelyard._core.tables import length_of, vector_values
from steelyard._core.tables.dense import DenseTable
from steelyard._core.tables.vectors import require_length
from steelyard._sampling.algorithms.stratification import iterative_stratification
from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.multilabel._base import read_labels


class _IterativeSplitter(BaseCrossValidator):
    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}
    n_splits: int

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits. The arguments are ignored."""
        return self.n_splits


class IterativeStratifiedKFold(_IterativeSplitter):
    """K folds with every label's share in each (Sechidis, Tsoumakas and Vlahavas, 2011).

    The rarest label is dealt out first. Fold sizes may differ by more than one row.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds.
    shuffle : bool, default=False
        Whether to deal the rows in random order. Without it, the folds are always the same.
    random_state : int, RandomState or None, default=None
        Seeds the shuffle.

    Examples
    --------
    >>> Y = np.array([[1, 0]] * 6 + [[1, 1]] * 3)
    >>> [Y[test].sum(axis=0).tolist() for _, test in IterativeStratifiedKFold(3).split(Y, Y)]
    [[3, 1], [3, 1], [3, 1]]
    """

    def __init__(
        self, n_splits: int = 5, *, shuffle: bool = False, random_state: Seed = None
    ) -> None:
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.random_state = random_state
        check_params(self, {"n_splits": integer(2), "shuffle": BOOLEAN, "random_state": SEED})
        if random_state is not None and not shuffle:
            raise InvalidParameterError(
                "random_state has no effect without shuffling. Set shuffle=True, or leave it out."
            )

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Indices, Indices]]:
        """The training and test rows of each fold.

        Parameters
        ----------
        X : table
            Only its number of rows is used.
        y : array, sparse matrix or data frame
            A column of 0 and 1 for each label.
        groups : vector, optional
            Rows of one group stay in one fold.

        Yields
        ------
        train, test : ndarray of int
        """
        rng = check_random_state(self.random_state if self.shuffle else 0)
        shares = np.full(self.n_splits, 1 / self.n_splits)
        folds = _assign(*_read(X, y, groups), shares, rng, shuffle=self.shuffle)
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


class IterativeStratifiedShuffleSplit(_IterativeSplitter):
    """Random training and test sets with every label's share in both.

    Parameters
    ----------
    n_splits : int, default=10
        The number of independent splits.
    test_size : float, default=0.2
        The share of the rows to test on. It is met roughly, since the labels come first.
    random_state : int, RandomState or None, default=None
        Seeds the splits.

    Examples
    --------
    >>> Y = np.array([[1, 0]] * 15 + [[1, 1]] * 5)
    >>> train, test = next(IterativeStratifiedShuffleSplit(random_state=0).split(Y, Y))
    >>> Y[test].sum(axis=0)
    array([4, 1])
    """

    def __init__(
        self, n_splits: int = 10, *, test_size: float = 0.2, random_state: Seed = None
    ) -> None:
        self.n_splits = n_splits
        self.test_size = test_size
        self.random_state = random_state
        share = real(0, 1, open_low=True, open_high=True)
        check_params(self, {"n_splits": integer(1), "test_size": share, "random_state": SEED})

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Indices, Indices]]:
        """The training and test rows of each split. See `IterativeStratifiedKFold.split`."""
        Y, unit = _read(X, y, groups)
        rng = check_random_state(self.random_state)
        shares = np.array([1 - self.test_size, self.test_size])
        for _ in range(self.n_splits):
            folds = _assign(Y, unit, shares, rng, shuffle=True)
            yield np.flatnonzero(folds == 0), np.flatnonzero(folds == 1)


def _read(X: Any, y: Any, groups: Any) -> tuple[Matrix, Indices]:
    """The labels, and each row's group, or else its own number."""
    Y = read_labels(y).matrix
    require_length("y", Y.shape[0], length_of(X))
    if groups is None:
        return Y, np.arange(Y.shape[0])
    require_length("groups", length_of(groups), Y.shape[0])
    column = DenseTable(vector_values(groups).reshape(-1, 1)).column(0)
    if column.missing.any():
        raise DataError(
            f"groups is missing in {column.missing.sum():,} rows. Give each of those a group."
        )
    return Y, column.as_category().values


def _assign(
    Y: Matrix, unit: Indices, shares: Floats, rng: np.random.RandomState, *, shuffle: bool
) -> Indices:
    n_rows, n_units = len(unit), int(unit.max()) + 1
    if shuffle:
        unit = rng.permutation(n_units)[unit]
    # Large groups go first, so that small ones can even out what they leave.
    unit = np.argsort(np.argsort(-np.bincount(unit), kind="stable"))[unit]
    members = sparse.csr_matrix((np.ones(n_rows, Y.dtype), (unit, np.arange(n_rows))))
    folds = iterative_stratification(members @ Y, np.bincount(unit), shares, rng)
    if len(np.unique(folds)) < len(shares):
        what = "rows" if n_units == n_rows else "groups"
        raise DataError(
            f"{n_units:,} {what} are too few: a training or test set would be empty. Use fewer "
            "folds, or a test_size nearer a half."
        )
    return folds[unit]
