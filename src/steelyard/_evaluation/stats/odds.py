"""Probabilities under other class shares: each class's odds are multiplied by a known factor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from steelyard._core.arrays import Array, Floats
from steelyard._core.params import NONE, instance, real
from steelyard._evaluation.stats.inputs import floats_or_nan
from steelyard._evaluation.stats.special import over_classes
from steelyard.exceptions import DataError, InvalidParameterError, Remedy

_TINY = np.finfo(float).tiny
_SHARE = real(0, 1, open_low=True, open_high=True)
PREVALENCE = _SHARE | instance("a dict from class to share", Mapping) | NONE


def correct_undersampling(probabilities: Any, kept: Any) -> Floats:
    """Undo the effect of training on a random part of some classes.

    It is exact only for true probabilities and known rates, so it does not undo SMOTE, cleaning or
    class weights, and a model's output should still be calibrated afterwards.

    Parameters
    ----------
    probabilities : array-like of shape (n_samples,) or (n_samples, n_classes)
        Of the positive class, or of each class.
    kept : float or array-like of shape (n_classes,)
        The share of the negatives that was kept, or of each class.

    Returns
    -------
    ndarray of the shape of `probabilities`

    Examples
    --------
    >>> correct_undersampling([0.5, 0.9], kept=0.1).round(3)
    array([0.091, 0.474])
    """
    return _rescaled(probabilities, 1 / _per_class("kept", kept, lambda share: [share, 1]))


def adjust_prevalence(probabilities: Any, old: Any, new: Any) -> Floats:
    """Move probabilities to a population with other class shares, and otherwise alike.

    Parameters
    ----------
    probabilities : array-like of shape (n_samples,) or (n_samples, n_classes)
        Of the positive class, or of each class.
    old, new : float or array-like of shape (n_classes,)
        The share of the positive class, or of each class, in the rows that the probabilities are
        right for and in the population.

    Returns
    -------
    ndarray of the shape of `probabilities`

    Examples
    --------
    >>> adjust_prevalence([0.2, 0.5], old=0.2, new=0.01).round(3)
    array([0.01 , 0.039])
    """
    old, new = (
        _per_class(name, shares, lambda share: [1 - share, share])
        for name, shares in (("old", old), ("new", new))
    )
    if len(old) != len(new):
        raise InvalidParameterError("old and new must give shares for the same classes.")
    return _rescaled(probabilities, new / old)


def _per_class(name: str, shares: Any, of_two: Any) -> Floats:
    values = floats_or_nan(shares)
    values = np.array(of_two(values)) if values.ndim == 0 else values
    if values.ndim != 1 or not ((values > 0) & (values <= 1)).all():
        raise InvalidParameterError(
            f"{name} must be a share between 0 and 1, or one for each class, but is {shares!r}."
        )
    return values


def _rescaled(probabilities: Any, factors: Floats) -> Floats:
    given = checked_probabilities(probabilities)
    table = np.column_stack([1 - given, given]) if given.ndim == 1 else given
    if table.shape[1] != len(factors):
        raise DataError(
            f"The probabilities are of {table.shape[1]} classes, but the shares of {len(factors)}. "
            "Give a share for each class."
        )
    scaled = rescale(table, factors)
    return scaled[:, 1] if given.ndim == 1 else scaled


def checked_probabilities(probabilities: Any) -> Floats:
    given = np.asarray(probabilities, dtype=np.float64)
    if given.ndim not in (1, 2) or not ((given >= 0) & (given <= 1)).all():
        raise DataError(
            "Probabilities must lie between 0 and 1, with a row for each sample. Calibrate other "
            "scores first, with CalibratedClassifier."
        )
    return given


def rescale(probabilities: Floats, factors: Floats) -> Floats:
    scaled = probabilities * factors
    return scaled / np.maximum(over_classes(np.add, scaled), _TINY)


def log_odds_against_rest(probabilities: Floats) -> Floats:
    """Return each class's log-odds. Summing the rest keeps the digits of a near certainty."""
    rest = np.zeros_like(probabilities)
    rest[:, 1:] += np.cumsum(probabilities[:, :-1], axis=1)
    rest[:, :-1] += np.cumsum(probabilities[:, :0:-1], axis=1)[:, ::-1]
    tiny = np.finfo(float).tiny
    return np.log(np.maximum(probabilities, tiny)) - np.log(np.maximum(rest, tiny))


def stated_prior(prevalence: Any, prior: Floats, classes: list[Any], positive: int | None) -> Array:
    """Return each class's share in use. Classes not named split the rest as in training."""
    if prevalence is None:
        return prior
    if not isinstance(prevalence, Mapping):
        if positive is None:
            raise InvalidParameterError(
                f"One prevalence describes one class, but y has {len(classes)}.",
                code="no_positive_class",
                remedy=Remedy(
                    "Name that class with pos_label, or give a dict from class to share.",
                    "Name that class with --positive.",
                ),
            )
        prevalence = {classes[positive]: prevalence}
    stated = np.zeros(len(classes))
    for label, share in prevalence.items():
        if label not in classes:
            raise InvalidParameterError(f"prevalence names {label!r}; the classes are {classes}.")
        _SHARE.check("prevalence", share)
        stated[classes.index(label)] = share
    left, others = 1 - stated.sum(), prior * (stated == 0)
    if left <= 0 if others.any() else abs(left) > 1e-6:
        raise InvalidParameterError(
            f"The shares in prevalence add up to {stated.sum():g}. They must add up to 1, or to "
            "less if a class is left out."
        )
    return stated + left * others / (others.sum() or 1)
