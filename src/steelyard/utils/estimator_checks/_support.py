"""The data and assertions that the checks share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any
from unittest import SkipTest

import numpy as np
from sklearn.base import clone

from steelyard._core.arrays import Array
from steelyard._sampling.seeding import reseed


def sample_dataset_generator() -> tuple[Array, Array]:
    """The table that the checks use: 8 columns, and overlapping classes of 60, 90 and 150 rows.

    Examples
    --------
    >>> X, y = sample_dataset_generator()
    >>> X.shape, np.bincount(y).tolist()
    ((300, 8), [60, 90, 150])
    """
    rng = np.random.RandomState(0)
    y = rng.permutation(np.repeat([0, 1, 2], [60, 90, 150]))
    return rng.normal(size=(len(y), 8)) + 2.5 * np.eye(3, 8)[y], y


def sample_frame() -> tuple[Any, Any]:
    """The same table in pandas, with an index that differs from the row positions."""
    try:
        pandas = import_module("pandas")
    except ImportError:
        raise SkipTest("This check needs pandas.") from None
    X, y = sample_dataset_generator()
    index, names = np.arange(len(y))[::-1] + 1000, [f"column_{j}" for j in range(X.shape[1])]
    return pandas.DataFrame(X, index, names), pandas.Series(y, index, name="label")


def seeded(estimator: Any) -> Any:
    """An unfitted copy that makes the same draws as every other such copy."""
    return reseed(clone(estimator), np.random.RandomState(0))


def resample(sampler: Any, X: Any, y: Any) -> tuple[Any, Any]:
    X_out, y_out, *_ = seeded(sampler).fit_resample(X, y)
    return X_out, y_out


def class_sizes(y: Any) -> Counter[Any]:
    return Counter(np.asarray(y).tolist())


def assert_usual_rows(name: str, sampler: Any, X_out: Any, y_out: Any, given: str) -> None:
    """The output must be what the sample table gives as plain arrays."""
    X_usual, y_usual = resample(sampler, *sample_dataset_generator())
    message = f"{name} returns other rows for {given} than for plain arrays."
    np.testing.assert_array_equal(np.asarray(y_out), y_usual, err_msg=message)
    np.testing.assert_allclose(np.asarray(X_out), X_usual, rtol=1e-5, atol=1e-8, err_msg=message)


@contextmanager
def refuses(name: str, what: str) -> Iterator[None]:
    try:
        yield
    except ValueError:
        return
    raise AssertionError(f"{name} accepts {what}, but should raise ValueError.")
