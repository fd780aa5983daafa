"""The errors of many samples of one class, cheaply enough to measure thousands."""

from collections.abc import Iterator

import numpy as np

from .datasets import Array

ERRORS = ("mean", "variance", "KS", "energy")
_DIRECTIONS = 32
_SAMPLES_FOR_SHAPE = 20


def standardised(X: Array) -> Array:
    X = X[:, np.ptp(X, axis=0) > 0]
    return (X - X.mean(axis=0)) / X.std(axis=0)


def errors_of(Z: Array, samples: list[Array]) -> list[float]:
    """`ERRORS`, each as a root mean square over the samples but KS, which is a mean.

    Energy distance is a squared distance. It is measured along fixed random directions, which
    gives it up to a factor that cancels when two designs are compared.
    """
    moments = [
        [np.mean(Z[rows].mean(axis=0) ** 2), np.mean((Z[rows].var(axis=0) - 1) ** 2)]
        for rows in samples
    ]
    some = samples[:: max(1, len(samples) // _SAMPLES_FOR_SHAPE)]
    directions = np.random.default_rng(0).normal(size=(Z.shape[1], _DIRECTIONS))
    ks = [np.abs(gap[:, step > 0]).max(axis=1).mean() for gap, step in _cdf_gaps(Z, some)]
    energy = [np.mean(gap**2 @ step) for gap, step in _cdf_gaps(Z @ directions, some)]
    mean, variance = np.sqrt(np.mean(moments, axis=0))
    return [float(e) for e in (mean, variance, np.mean(ks), np.sqrt(np.mean(energy)))]


def _cdf_gaps(columns: Array, samples: list[Array]) -> Iterator[tuple[Array, Array]]:
    """For each column, the samples' CDFs less the class's, and the way to the next value."""
    weights = np.full((len(samples), len(columns)), -1 / len(columns))
    for of_sample, rows in zip(weights, samples, strict=True):
        of_sample[rows] += 1 / len(rows)
    for column in columns.T:
        order = np.argsort(column)
        yield np.cumsum(weights[:, order], axis=1)[:, :-1], np.diff(column[order])


def variance_floor(Z: Array, count: int) -> float:
    """An error in the variances that no draw can avoid if it keeps the means and equal chances.

    A row with z² above `count` takes a sample's variance past the class's all by itself.
    """
    excess = np.maximum(Z**2 / count - 1, 0)
    return float(np.sqrt(np.mean((excess**2).sum(axis=0)) * count / len(Z)))
