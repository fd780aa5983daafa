"""What a fitted `GaussianUnderSampler` did to one class, and its mixture's marginal on two axes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import multivariate_normal

from steelyard._app.diagnostics.row_provenance import axis_names, columns_to_draw
from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._core.labels import Labels
from steelyard._core.tables import Table, view_of
from steelyard._core.words import percent
from steelyard._sampling.algorithms.standard_space import FeatureBlocks
from steelyard.exceptions import DataError

SHARES = (0.99, 0.9, 0.75, 0.5, 0.25)  # Of the mixture, inside each contour.
_FITTED_ROWS = 20_000
_GRID = 200


@dataclass(frozen=True, eq=False)
class ClassCells:
    label: Any
    rows: Indices  # Of the table. The three that follow are by row of the class.
    component: Indices
    interval: Indices
    kept: Mask
    shape: tuple[int, int]  # Components and intervals.

    @classmethod
    def of(cls, sampler: Any, labels: Labels, code: int) -> ClassCells:
        label, rows = labels.label(code), labels.rows(code)
        component, interval = sampler.cells_[label].T
        shape = sampler.n_components_[label], max(sampler.n_intervals, int(interval.max()) + 1)
        kept = np.bincount(sampler.sample_indices_, minlength=len(labels))[rows] > 0
        return cls(label, rows, component, interval, kept, shape)

    @property
    def held(self) -> Indices:
        return self._count(slice(None))

    @property
    def drawn(self) -> Indices:
        return self._count(self.kept)

    def _count(self, among: Mask | slice) -> Indices:
        cell = np.ravel_multi_index((self.component[among], self.interval[among]), self.shape)
        return np.bincount(cell, minlength=np.prod(self.shape)).reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Marginal:
    """A mixture along one or two axes. A linear map of a Gaussian is Gaussian, so it is exact."""

    names: list[str]
    weights: Floats
    means: Floats
    covariances: Floats

    def only(self, components: Mask) -> Marginal:
        weights = self.weights[components] / self.weights[components].sum()
        means, covariances = self.means[components], self.covariances[components]
        return replace(self, weights=weights, means=means, covariances=covariances)

    def density(self, points: Floats) -> Floats:
        # SciPy would take axes of very different units, such as cents and shares, for singular.
        unit = np.sqrt(np.einsum("k,kii->i", self.weights, self.covariances))
        densities = [
            multivariate_normal.pdf(points / unit, mean / unit, spread / np.outer(unit, unit))
            for mean, spread in zip(self.means, self.covariances, strict=True)
        ]
        return self.weights @ np.reshape(densities, (len(self.weights), -1)) / unit.prod()

    def density_grid(self) -> tuple[list[Floats], Floats, Floats]:
        """Return each axis's grid, the density, and the contour levels that enclose `SHARES`."""
        rng = np.random.default_rng(0)
        component = rng.choice(len(self.weights), 20_000, p=self.weights / self.weights.sum())
        noise = rng.standard_normal((len(component), len(self.names)))
        roots = np.linalg.cholesky(self.covariances)[component]
        drawn = self.means[component] + np.einsum("nij,nj->ni", roots, noise)
        heights = self.density(drawn)
        levels = np.quantile(heights, 1 - np.array(SHARES))
        inside = drawn[heights >= levels[0]]
        margin = 0.06 * np.ptp(inside, axis=0)
        steps = list(np.linspace(inside.min(0) - margin, inside.max(0) + margin, _GRID).T)
        grid = np.stack(np.meshgrid(*steps), axis=-1)
        density = self.density(grid.reshape(-1, len(steps))).reshape(grid.shape[:-1])
        return steps, density, levels


def project_mixture(
    sampler: Any, table: Table, cells: ClassCells, columns: Any = None
) -> tuple[Marginal, Floats]:
    """Project the mixture and the class's rows on columns if possible, else on principal axes."""
    positions = columns_to_draw(table, columns, sizes=(1, 2))
    features = FeatureBlocks(view_of(table, "auto").points, cells.rows)
    projection, mixture = sampler.projections_[cells.label], sampler.mixtures_[cells.label]
    Z = np.vstack([projection.transform(features[b]).astype(np.float32) for b in features.blocks])
    if not Z.shape[1]:
        raise DataError(f"The rows of class {cells.label!r} are all alike: no density to draw.")
    sample = np.random.default_rng(0).permutation(len(Z))[:_FITTED_ROWS]
    if positions is None:
        points, names = _principal_axes(Z, sample)
    else:
        points, names = _along_columns(table, positions, cells, Z.shape[1])
    centre, design = points.mean(axis=0), np.column_stack([np.ones(len(sample)), Z[sample]])
    fit = np.linalg.lstsq(design, points[sample] - centre, rcond=None)[0]
    # The fit is exact, unless the table was so wide that the mixture saw only part of it.
    residuals = points[sample] - centre - design @ fit
    unseen = residuals.T @ residuals / len(sample) + np.diag(1e-7 * points.var(axis=0))
    covariances = fit[1:].T @ _full_covariances(mixture) @ fit[1:] + unseen
    means = centre + fit[0] + mixture.means_ @ fit[1:]
    return Marginal(names, mixture.weights_, means, covariances), points


def _principal_axes(Z: Floats, sample: Indices) -> tuple[Floats, list[str]]:
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(Z[sample].T)))
    shares, axes = variances[::-1][:2] / variances.sum(), axes[:, ::-1][:, :2]
    names = [
        f"Principal axis {n} ({percent(share, 0)} of variance)" for n, share in enumerate(shares, 1)
    ]
    return (Z @ axes.astype(Z.dtype)).astype(np.float64), names


def _along_columns(
    table: Table, positions: list[int], cells: ClassCells, rank: int
) -> tuple[Floats, list[str]]:
    """Return the class's values in the chosen columns, with the median for a missing one."""
    varying: dict[int, Floats] = {}
    for position in positions:
        values = table.column(position).floats()
        if not np.isnan(values).all():
            values = np.where(np.isnan(values), np.nanmedian(values), values)[cells.rows]
            varying |= {position: values} if np.ptp(values) else {}
    if not varying:
        raise DataError(
            f"In class {cells.label!r}, {table.describe(positions[0])} never varies. Choose "
            "other columns."
        )
    shown = list(varying)[:rank]
    return np.column_stack([varying[position] for position in shown]), axis_names(table, shown)


def _full_covariances(mixture: Any) -> Floats:
    (k, width), given = mixture.means_.shape, mixture.covariances_
    if mixture.covariance_type in ("full", "tied"):
        return np.broadcast_to(given, (k, width, width))
    return given.reshape(k, -1, 1) * np.eye(width)
