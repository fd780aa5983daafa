from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from steelyard._core.params import BOOLEAN, CALLABLE, SEED, Seed, instance
from steelyard._core.tables import Target
from steelyard.under_sampling import RandomUnderSampler

_SIZES = instance("a dict of class sizes, such as {0: 100, 1: 10},", Mapping) | CALLABLE


def make_imbalance(
    X: Any,
    y: Any,
    *,
    sampling_strategy: Mapping[Any, int] | Callable[..., Mapping[Any, int]] | None = None,
    random_state: Seed = None,
    verbose: bool = False,
    **kwargs: Any,
) -> tuple[Any, Any]:
    """Make classes rare by keeping a random part of their rows.

    Parameters
    ----------
    X : array, list, sparse matrix, or pandas, polars or Arrow table
        One row for each sample.
    y : vector
        The class of each row.
    sampling_strategy : dict or callable
        By label, the rows to keep, or a function of `y` that returns such a dict. Classes that
        it leaves out stay whole. Required.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    verbose : bool, default=False
        Print the class sizes before and after.
    **kwargs
        Passed to a callable `sampling_strategy`, after `y`.

    Returns
    -------
    tuple
        `X` and `y`, grouped by class, in the containers that they came in.

    Examples
    --------
    >>> X, y = [[1], [2], [3], [4], [5], [6]], [0, 0, 0, 1, 1, 1]
    >>> make_imbalance(X, y, sampling_strategy={1: 1}, random_state=0)
    ([[1], [2], [3], [6]], [0, 0, 0, 1])
    """
    _SIZES.check("sampling_strategy", sampling_strategy, "make_imbalance")
    SEED.check("random_state", random_state, "make_imbalance")
    BOOLEAN.check("verbose", verbose, "make_imbalance")
    sizes: Any = sampling_strategy
    sampler = RandomUnderSampler(
        sampling_strategy=partial(sizes, **kwargs) if callable(sizes) else sizes,
        random_state=random_state,
    )
    X_kept, y_kept = sampler.fit_resample(X, y)
    if verbose:
        print(f"Class sizes before: {Target(y).labels.sizes()}")
        print(f"Class sizes after: {Target(y_kept).labels.sizes()}")
    return X_kept, y_kept
