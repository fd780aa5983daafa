from __future__ import annotations

from collections import OrderedDict
from numbers import Integral
from typing import Any

from sklearn.base import clone

from steelyard._core.params import has_methods, integer
from steelyard._core.strategy import SAMPLING_TYPE, SIZED_TYPES, resolve
from steelyard._core.tables import Target


def check_sampling_strategy(
    sampling_strategy: Any, y: Any, sampling_type: Any, **kwargs: Any
) -> Any:
    """Work out what a `sampling_strategy` asks of each class.

    Parameters
    ----------
    sampling_strategy : str, float, Ratio, dict, list or callable
        Any form that a sampler takes.
    y : vector
        The labels.
    sampling_type : str
        "over-sampling", "under-sampling" or "clean-sampling". "ensemble" and "bypass" return
        `sampling_strategy` as it is.
    **kwargs
        Passed to a callable strategy, after `y`.

    Returns
    -------
    OrderedDict
        By label, the rows to add (over-sampling) or to keep (under-sampling).

    Examples
    --------
    >>> dict(check_sampling_strategy("auto", ["a"] * 5 + ["b"] * 2, "over-sampling"))
    {'b': 3}
    """
    SAMPLING_TYPE.check("sampling_type", sampling_type)
    labels = Target(y).labels
    labels.require_several()
    if sampling_type not in SIZED_TYPES:
        return sampling_strategy
    targets = resolve(sampling_strategy, labels, sampling_type, **kwargs)
    return OrderedDict((labels.label(code), count) for code, count in targets.items())


def check_neighbors_object(nn_name: str, nn_object: Any, additional_neighbor: int = 0) -> Any:
    """A `NearestNeighbors` for a number, or a clone of an estimator.

    Parameters
    ----------
    nn_name : str
        The argument's name, for the error message.
    nn_object : int or neighbours estimator
        The argument.
    additional_neighbor : int, default=0
        Added to a number, usually to make room for the row itself.

    Examples
    --------
    >>> check_neighbors_object("k_neighbors", 5, additional_neighbor=1)
    NearestNeighbors(n_neighbors=6)
    """
    from sklearn.neighbors import NearestNeighbors

    (integer(1) | has_methods("kneighbors")).check(nn_name, nn_object)
    if isinstance(nn_object, Integral):
        return NearestNeighbors(n_neighbors=int(nn_object) + additional_neighbor)
    return clone(nn_object)


def check_target_type(y: Any, indicate_one_vs_all: bool = False) -> Any:
    """The labels as a one-dimensional array; one-hot rows become their column numbers.

    Parameters
    ----------
    y : vector, single column, or one-hot rows
        The labels.
    indicate_one_vs_all : bool, default=False
        Also return whether `y` was one-hot.

    Examples
    --------
    >>> check_target_type([[0, 1], [1, 0]], indicate_one_vs_all=True)
    (array([1, 0]), True)
    """
    target = Target(y)
    values = target.labels.values
    return (values, target.is_one_hot) if indicate_one_vs_all else values
