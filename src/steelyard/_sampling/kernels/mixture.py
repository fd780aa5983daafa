"""Gaussian mixtures: fitting by EM, one more component at a time, and putting rows in their cells.

Rows are columns here, `Z[feature, row]`, so that every inner loop runs along memory.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._sampling.kernels.frame import LANES, aligned_floats

CovarianceType: TypeAlias = Literal["full", "tied", "diag", "spherical"]

# Added to every variance, in standardised units. Without it a component collapses onto one
# value of a discrete feature, and the likelihood says nothing about the fit.
VARIANCE_FLOOR = 1e-3
_TOLERANCE = 1e-3  # EM ends when the mean log-likelihood gains less than this.
_TRIAL_STEPS = 2
_MAX_STEPS = 100
_NEGLIGIBLE = 1e-4  # A responsibility below this does not enter a covariance.


@dataclass(frozen=True)
class Mixture:
    weights: Floats
    means: Floats
    covariances: Floats  # Always full matrices, whatever constraint they were fitted under.
    whiteners: Floats  # Inverse Cholesky factors: `whitener @ (z - mean)` is standard normal.

    def squared_mahalanobis(self, Z: Floats) -> Floats:
        """One row for each component."""
        squared = np.empty((len(self.weights), Z.shape[1]), Z.dtype)
        for k, (mean, whitener) in enumerate(zip(self.means, self.whiteners, strict=True)):
            white = whitener.astype(Z.dtype) @ (Z - mean.astype(Z.dtype)[:, None])
            np.einsum("ij,ij->j", white, white, out=squared[k])
        return squared

    def log_peaks(self) -> Floats:
        """log(weight × density) of each component at its mean."""
        log_scale = np.log(np.einsum("kii->ki", self.whiteners)).sum(axis=1)
        return np.log(self.weights) + log_scale - self.means.shape[1] / 2 * math.log(2 * math.pi)

    def log_joint(self, squared: Floats) -> Floats:
        """log(weight × density), from `squared_mahalanobis`."""
        return self.log_peaks().astype(squared.dtype)[:, None] - squared / 2


@dataclass(frozen=True)
class Fit:
    mixture: Mixture
    responsibilities: Floats
    log_likelihood: float  # Mean over the rows.


def n_parameters(n_components: int, width: int, covariance_type: CovarianceType) -> int:
    triangle = width * (width + 1) // 2
    spread = {
        "full": n_components * triangle,
        "tied": triangle,
        "diag": n_components * width,
        "spherical": n_components,
    }[covariance_type]
    return spread + n_components * width + n_components - 1


def growing_fits(
    Z: Floats, max_components: int, covariance_type: CovarianceType, rng: np.random.RandomState
) -> Iterator[Fit]:
    """The fits for 1, 2, ... components. Each starts from the better of two cheap guesses."""
    fit = _step(Z, np.ones((1, Z.shape[1]), Z.dtype), covariance_type)
    yield fit
    for n_components in range(2, max_components + 1):
        guesses = (_split_widest(Z, fit), _k_means(Z, n_components, rng))
        trials = [_improve(Z, guess, covariance_type, _TRIAL_STEPS) for guess in guesses]
        fit = max(trials, key=lambda trial: trial.log_likelihood)
        fit = _improve(Z, fit.responsibilities, covariance_type, _MAX_STEPS)
        yield fit


def _improve(Z: Floats, start: Floats, covariance_type: CovarianceType, max_steps: int) -> Fit:
    # The likelihood is a sum over features, so the gain that is worth a step grows with them.
    tolerance = _TOLERANCE * max(1, len(Z) / 4)
    fit = _step(Z, start, covariance_type)
    for _ in range(max_steps - 1):
        previous, fit = fit, _step(Z, fit.responsibilities, covariance_type)
        if fit.log_likelihood - previous.log_likelihood < tolerance:
            break
    return fit


def _step(Z: Floats, responsibilities: Floats, covariance_type: CovarianceType) -> Fit:
    mixture = _maximise(Z, responsibilities, covariance_type)
    log_joint = mixture.log_joint(mixture.squared_mahalanobis(Z))
    largest = log_joint.max(axis=0)
    # The floor keeps float32 out of its subnormal range, where arithmetic is slow.
    joint = np.exp(np.maximum(log_joint - largest, -40))
    total = joint.sum(axis=0)
    return Fit(mixture, joint / total, float(np.mean(largest + np.log(total), dtype=np.float64)))


def _maximise(Z: Floats, responsibilities: Floats, covariance_type: CovarianceType) -> Mixture:
    width = len(Z)
    sizes = responsibilities.sum(axis=1, dtype=np.float64) + 1e-12
    means = (responsibilities @ Z.T) / sizes[:, None]
    covariances = np.empty((len(sizes), width, width))
    for k, share in enumerate(responsibilities):
        held = np.flatnonzero(share > _NEGLIGIBLE)
        deviations = Z.take(held, axis=1)
        deviations -= means[k].astype(Z.dtype)[:, None]
        deviations *= np.sqrt(share[held])
        covariances[k] = (deviations @ deviations.T) / sizes[k]
    weights, identity = sizes / sizes.sum(), np.eye(width)
    if covariance_type == "tied":
        covariances[:] = np.tensordot(weights, covariances, axes=1)
    elif covariance_type == "diag":
        covariances *= identity
    elif covariance_type == "spherical":
        covariances = np.einsum("kii->k", covariances)[:, None, None] / max(width, 1) * identity
    # The second term outweighs float32's rounding, which could leave a variance below 0.
    floor = VARIANCE_FLOOR + 1e-6 * np.einsum("kii->k", covariances)
    covariances += floor[:, None, None] * identity
    return Mixture(
        weights, means, covariances, np.tril(np.linalg.inv(np.linalg.cholesky(covariances)))
    )


def _split_widest(Z: Floats, fit: Fit) -> Floats:
    """Responsibilities with the component that spreads most cut across its longest axis."""
    mixture, shares = fit.mixture, fit.responsibilities
    variances, axes = np.linalg.eigh(mixture.covariances)
    k = int(np.argmax(mixture.weights * variances[:, -1]))
    beyond = axes[k, :, -1] @ Z > axes[k, :, -1] @ mixture.means[k]
    split = np.vstack([shares, shares[k] * beyond])
    split[k] *= ~beyond
    return split


def _k_means(Z: Floats, n_clusters: int, rng: np.random.RandomState) -> Floats:
    """Hard responsibilities from k-means++ seeds and a few of Lloyd's steps."""
    centres = np.empty((n_clusters, len(Z)), Z.dtype)
    norms, gaps = np.einsum("ij,ij->j", Z, Z), np.ones(Z.shape[1])
    for k in range(n_clusters):
        reach = np.cumsum(gaps)
        centres[k] = Z[
            :, min(int(np.searchsorted(reach, rng.uniform() * reach[-1])), len(gaps) - 1)
        ]
        to_centre = np.maximum(norms - 2 * centres[k] @ Z + centres[k] @ centres[k], 0)
        gaps = np.minimum(gaps, to_centre) if k else to_centre.astype(np.float64)
    for _ in range(4):
        cluster: Indices = np.argmin((centres**2).sum(axis=1)[:, None] - 2 * centres @ Z, axis=0)
        members = (cluster == np.arange(n_clusters)[:, None]).astype(Z.dtype)
        centres = members @ Z.T / np.maximum(members.sum(axis=1), 1)[:, None]
    return members


class CellFinder:
    """A cell is a row's most responsible component, and then its interval between `edges`.

    The edges are squared Mahalanobis distances. A finder serves one thread.
    """

    def __init__(self, mixture: Mixture, edges: Floats) -> None:
        from steelyard._sampling.kernels.cell_loops import STEP

        width = mixture.means.shape[1]
        whiteners = np.pad(mixture.whiteners, [(0, 0), (0, 0), (0, -width % STEP)])
        parameters = mixture.means, whiteners, mixture.log_peaks()
        self._parameters = [np.ascontiguousarray(part, np.float32) for part in parameters]
        self._edges, self._gaps = edges, aligned_floats(whiteners.shape[2], LANES)
        self._gaps[:] = 0

    def cells(self, Z: Floats) -> Indices:
        """`Z` is (feature, row)."""
        from steelyard._sampling.kernels.cell_loops import add_intervals, likeliest_components

        width, n_rows = Z.shape
        padded = aligned_floats(width, n_rows + -n_rows % LANES)
        padded[:, :n_rows], padded[:, n_rows:] = Z, 0
        cell, squared = np.empty(padded.shape[1], np.int32), np.empty(padded.shape[1], np.float32)
        likeliest_components(padded, *self._parameters, self._gaps, cell, squared)
        add_intervals(self._edges, cell, squared)
        return cell[:n_rows]
