"""Scores of predicted labels, with the arguments of scikit-learn's `recall_score`."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, Literal

import numpy as np

from steelyard._core.params import instance, one_of, real
from steelyard._evaluation.stats.inputs import as_label_pair, as_weights
from steelyard.exceptions import DataError
from steelyard.metrics._per_class import (
    AVERAGE,
    Average,
    averaged,
    count_for_average,
    count_per_class,
    warn_if_undefined,
)


def sensitivity_specificity_support(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: Average = None,
    warn_for: Collection[str] = ("sensitivity", "specificity"),
    sample_weight: Any = None,
) -> tuple[Any, Any, Any]:
    """Sensitivity, specificity and size of each class, taken against the rest.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        True and predicted labels.
    labels : array-like, optional
        The classes to score, in order. By default all that occur, sorted. Ignored when
        `average="binary"`.
    pos_label : label, default=1
        The class to score when `average="binary"`.
    average : {"binary", "micro", "macro", "weighted"} or None, default=None
        None gives one value per class, and "binary" that of `pos_label`. "micro" pools the
        counts of the classes; "macro" averages their rates, and "weighted" does so by class size.
    warn_for : collection of str, default=("sensitivity", "specificity")
        The rates for which 0/0, which counts as 0, gives an `UndefinedMetricWarning`.
    sample_weight : array-like of shape (n_samples,), optional
        What each row counts for.

    Returns
    -------
    sensitivity, specificity : float or ndarray of shape (n_labels,)
    support : ndarray of shape (n_labels,), or None if averaged
        The number, or weight, of true rows in each class.

    Examples
    --------
    >>> sensitivity_specificity_support([0, 0, 0, 0, 1], [0, 0, 0, 1, 1])
    (array([0.75, 1.  ]), array([1.  , 0.75]), array([4, 1]))
    """
    instance("a list, tuple or set", list, tuple, set, frozenset).check("warn_for", warn_for)
    counts = count_for_average(y_true, y_pred, labels, pos_label, average, sample_weight)
    warn_if_undefined(counts, warn_for)
    return (
        averaged(counts.recall, counts, average),
        averaged(counts.specificity, counts, average),
        counts.tp + counts.fn if average is None else None,
    )


def sensitivity_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: Average = "binary",
    sample_weight: Any = None,
) -> Any:
    """The share of positives that were found: TP / (TP + FN), also called recall.

    Parameters
    ----------
    y_true, y_pred, labels, pos_label, average, sample_weight
        As in `sensitivity_specificity_support`, but `average` is "binary" by default.

    Returns
    -------
    float, or ndarray of shape (n_labels,) if `average` is None

    Examples
    --------
    >>> print(sensitivity_score([0, 0, 1, 1], [0, 0, 0, 1]))
    0.5
    """
    counts = count_for_average(y_true, y_pred, labels, pos_label, average, sample_weight)
    warn_if_undefined(counts, ["sensitivity"])
    return averaged(counts.recall, counts, average)


def specificity_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: Average = "binary",
    sample_weight: Any = None,
) -> Any:
    """The share of negatives that were left alone: TN / (TN + FP).

    Parameters
    ----------
    y_true, y_pred, labels, pos_label, average, sample_weight
        As in `sensitivity_specificity_support`, but `average` is "binary" by default.

    Returns
    -------
    float, or ndarray of shape (n_labels,) if `average` is None

    Examples
    --------
    >>> print(specificity_score([0, 0, 0, 0, 1], [0, 0, 0, 1, 1]))
    0.75
    """
    counts = count_for_average(y_true, y_pred, labels, pos_label, average, sample_weight)
    warn_if_undefined(counts, ["specificity"])
    return averaged(counts.specificity, counts, average)


def geometric_mean_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: Average | Literal["multiclass"] = "multiclass",
    sample_weight: Any = None,
    correction: float = 0.0,
) -> Any:
    """The G-mean, which is high only if every class is recognised.

    Parameters
    ----------
    y_true, y_pred, labels, pos_label, sample_weight
        As in `sensitivity_specificity_support`.
    average : {"multiclass", "binary", "micro", "macro", "weighted"} or None
        The default, "multiclass", is the geometric mean of the classes' recalls. The others give
        √(sensitivity × specificity), with each of the two averaged first.
    correction : float, default=0.0
        With "multiclass", stands in for a recall of 0, which would make the whole mean 0.

    Returns
    -------
    float, or ndarray of shape (n_labels,) if `average` is None

    Examples
    --------
    >>> print(geometric_mean_score([0, 0, 1, 1, 1, 1], [0, 0, 0, 0, 0, 1]))
    0.5
    """
    (one_of("multiclass") | AVERAGE).check("average", average)
    real(0).check("correction", correction)
    if average != "multiclass":
        counts = count_for_average(y_true, y_pred, labels, pos_label, average, sample_weight)
        warn_if_undefined(counts, ["specificity"])
        sensitivity = averaged(counts.recall, counts, average)
        return np.sqrt(sensitivity * averaged(counts.specificity, counts, average))
    _, counts = count_per_class(y_true, y_pred, labels, sample_weight)
    warn_if_undefined(counts, ["sensitivity"])
    recalls = np.where(counts.tp > 0, counts.recall, correction)
    return np.exp(np.log(recalls).mean()) if recalls.all() else np.float64(0)


def macro_averaged_mean_absolute_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None
) -> np.floating[Any]:
    """The mean absolute error within each true class, averaged over those classes.

    For ordered classes such as ratings, where a rare grade should count as much as a common one
    (Baccianella, Esuli and Sebastiani, 2009).

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        True and predicted grades, as whole numbers.
    sample_weight : array-like of shape (n_samples,), optional
        What each row counts for within its class. A class of weight 0 is left out.

    Returns
    -------
    float
        0 is best.

    Examples
    --------
    >>> print(macro_averaged_mean_absolute_error([1, 1, 1, 5], [1, 1, 1, 2]))
    1.5
    """
    truth, predicted = as_label_pair(y_true, y_pred)
    if truth.dtype.kind not in "biuf":
        raise DataError("An absolute error needs numbers. Replace the labels with their ranks.")
    weights = as_weights(sample_weight, len(truth))
    errors = np.abs(truth.astype(np.float64) - predicted)
    _, codes = np.unique(truth, return_inverse=True)
    sizes = np.bincount(codes, weights)
    totals = np.bincount(codes, errors if weights is None else errors * weights)
    return np.mean(totals[sizes > 0] / sizes[sizes > 0])
