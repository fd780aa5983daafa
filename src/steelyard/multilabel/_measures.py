"""Measures of imbalance among labels (Charte, Rivera, del Jesus and Herrera, 2015)."""

from __future__ import annotations

from typing import Any

from steelyard._core.arrays import Floats
from steelyard._core.tables.other_targets import LabelMatrix
from steelyard._sampling.algorithms.label_measures import (
    irlbl,
    label_distances,
    mean_ir,
    row_scumble,
)
from steelyard.exceptions import DataError
from steelyard.multilabel._base import read_labels


def imbalance_ratio_per_label(Y: Any) -> Floats:
    """IRLbl: the count of the commonest label over the count of each.

    Parameters
    ----------
    Y : array, sparse matrix or data frame
        A column of 0 and 1 for each label.

    Returns
    -------
    ndarray of shape (n_labels,)
        NaN, with a warning, for a label that never occurs.

    Examples
    --------
    >>> imbalance_ratio_per_label([[1, 0], [1, 0], [1, 1]])
    array([1., 3.])
    """
    return irlbl(read_labels(Y).matrix)


def mean_imbalance_ratio(Y: Any) -> float:
    """MeanIR: the mean IRLbl of the labels that occur. Those above it are the minority labels.

    Parameters
    ----------
    Y : array, sparse matrix or data frame
        A column of 0 and 1 for each label.

    Returns
    -------
    float

    Examples
    --------
    >>> mean_imbalance_ratio([[1, 0], [1, 0], [1, 1]])
    2.0
    """
    return mean_ir(read_labels(Y).matrix)


def scumble(Y: Any, *, per_row: bool = False) -> float | Floats:
    """SCUMBLE: how much rare labels share their rows with common ones, from 0 to 1.

    Where it is high, copying a row for its rare label also copies a common one, and helps little.

    Parameters
    ----------
    Y : array, sparse matrix or data frame
        A column of 0 and 1 for each label.
    per_row : bool, default=False
        Whether to return each row's score instead of their mean.

    Returns
    -------
    float or ndarray of shape (n_samples,)

    Examples
    --------
    >>> scumble([[1, 0], [1, 0], [1, 1]], per_row=True).round(3)
    array([0.   , 0.   , 0.134])
    """
    scores = row_scumble(read_labels(Y).matrix)
    return scores if per_row else float(scores.mean())


def label_distance(Y_a: Any, Y_b: Any) -> Floats:
    """The Jaccard distance of label sets: labels in exactly one, over labels in either.

    Parameters
    ----------
    Y_a, Y_b : array, sparse matrix or data frame
        Labels of one shape, which are compared row by row. Two empty sets are at distance 0.

    Returns
    -------
    ndarray of shape (n_samples,)

    Examples
    --------
    >>> label_distance([[1, 1], [0, 0]], [[1, 0], [0, 0]])
    array([0.5, 0. ])
    """
    A, B = LabelMatrix(Y_a).matrix, LabelMatrix(Y_b).matrix
    if A.shape != B.shape:
        raise DataError(f"Y_a and Y_b must have one shape, but have {A.shape} and {B.shape}.")
    return label_distances(A, B)
