"""The compiled search for a row's cell, against SciPy's densities."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats
from scipy.spatial.distance import cdist

from steelyard._sampling.algorithms.gaussian import interval_edges
from steelyard._sampling.algorithms.standard_space import Projection
from steelyard._sampling.kernels.mixture import CellFinder, Mixture


@pytest.mark.parametrize(("width", "n_intervals"), [(1, 1), (4, 2), (7, 10), (9, 37)])
def test_cells_are_those_of_the_densities(width, n_intervals):
    rng = np.random.default_rng(0)
    weights, means = np.array([0.5, 0.2, 0.3]), rng.normal(size=(3, width))
    covariances = np.array([np.atleast_2d(np.cov(rng.normal(size=(width, 30)))) for _ in means])
    whiteners = np.tril(np.linalg.inv(np.linalg.cholesky(covariances)))
    mixture, Z = Mixture(weights, means, covariances, whiteners), rng.normal(size=(301, width))

    parts = list(zip(means, covariances, strict=True))
    densities = np.array([stats.multivariate_normal(*part).pdf(Z) for part in parts])
    component = (weights[:, None] * densities).argmax(axis=0)
    distances = np.hstack([cdist(Z, [m], "mahalanobis", VI=np.linalg.inv(c)) for m, c in parts])
    share = stats.chi2(width).cdf(distances[np.arange(len(Z)), component] ** 2)
    interval = np.minimum(share * n_intervals, n_intervals - 1).astype(int)
    finder = CellFinder(mixture, interval_edges(width, n_intervals))
    assert_array_equal(finder.cells(Z.T), component * n_intervals + interval)


@pytest.mark.parametrize("kept", [[0, 1, 2], [0, 2], [], None])
def test_a_projection_by_columns_has_the_same_bits(kept):
    rng = np.random.default_rng(0)
    axes = rng.normal(size=(3, 2)) if kept is None else np.diag(rng.random(3))[:, kept]
    projection, features = Projection(rng.normal(size=3), axes), rng.normal(size=(50, 3))
    assert_array_equal(projection.transform_columns(features), projection.transform(features).T)
