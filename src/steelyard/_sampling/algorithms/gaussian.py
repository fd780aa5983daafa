"""Gaussian under-sampling (Zhou, 2019): shrink a class and keep its distribution.

The paper draws from "probability intervals" without defining them. Here a row's place in its
component is the chi-squared CDF of its squared Mahalanobis distance, cut into equal intervals.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import chdtri

from steelyard._core.arrays import Floats, Indices, row_blocks
from steelyard._core.points import Points
from steelyard._core.threads import serial_blas
from steelyard._sampling.algorithms.standard_space import Projection, standardise
from steelyard._sampling.kernels.mixture import CovarianceType, Mixture, growing_fits, n_parameters

Criterion: TypeAlias = Literal["aic", "bic"]

# The mixture only has to cut the class into sensible cells, so a sample is enough to fit it.
FIT_ROWS = 4000


@dataclass(frozen=True)
class MixtureCells:
    """A class's mixture, and the (component, interval) cell of each of its rows."""

    projection: Projection
    mixture: Mixture
    aic: dict[int, float]
    bic: dict[int, float]
    component: Indices
    interval: Indices

    def in_line(self) -> Indices:
        """Each row's cell, numbered out through one component and back in through the next."""
        last = int(self.interval.max())
        turned = np.where(self.component % 2, last - self.interval, self.interval)
        return self.component * (last + 1) + turned


def find_cells(
    points: Points,
    rows: Indices,
    rng: np.random.RandomState,
    *,
    n_components: int | Criterion,
    max_components: int,
    n_intervals: int,
    covariance_type: CovarianceType,
) -> tuple[MixtureCells, Floats]:
    """Steps 1 and 2. Also returns the rows in the mixture's space."""
    with serial_blas:
        projection, Z = standardise(points, rows, rng)
        sample = Z if len(Z) <= FIT_ROWS else Z[rng.permutation(len(Z))[:FIT_ROWS]]
        most = max_components if isinstance(n_components, str) else n_components
        most = min(most, _count_distinct(sample, most))
        mixtures, aic, bic = {}, {}, {}
        fits = growing_fits(np.ascontiguousarray(sample.T), most, covariance_type, rng)
        for k, fit in enumerate(fits, start=1):
            deviance = -2 * len(sample) * fit.log_likelihood
            size = n_parameters(k, Z.shape[1], covariance_type)
            mixtures[k] = fit.mixture
            aic[k], bic[k] = deviance + 2 * size, deviance + math.log(len(sample)) * size
        scores = bic if n_components == "bic" else aic
        mixture = mixtures[
            min(scores, key=scores.__getitem__) if isinstance(n_components, str) else most
        ]
        return MixtureCells(projection, mixture, aic, bic, *assign(mixture, Z, n_intervals)), Z


def _count_distinct(Z: Floats, enough: int) -> int:
    seen: set[bytes] = set()
    for row in Z:
        seen.add(row.tobytes())
        if len(seen) >= enough:
            break
    return len(seen)


def interval_edges(width: int, n_intervals: int) -> Floats:
    """The squared Mahalanobis distances that cut a component into equally likely intervals."""
    return chdtri(max(1, width), 1 - np.arange(1, n_intervals) / n_intervals)


def assign(mixture: Mixture, Z: Floats, n_intervals: int) -> tuple[Indices, Indices]:
    """Each row's most responsible component, and its interval there."""
    edges = interval_edges(Z.shape[1], n_intervals)
    component, interval = np.empty(len(Z), np.intp), np.empty(len(Z), np.intp)
    for block in row_blocks(len(Z), 8 * Z.shape[1]):
        squared = mixture.squared_mahalanobis(np.ascontiguousarray(Z[block].T))
        component[block] = mixture.log_joint(squared).argmax(axis=0)
        own = np.take_along_axis(squared, component[None, block], axis=0)[0]
        interval[block] = np.searchsorted(edges, own, side="right")
    return component, interval
