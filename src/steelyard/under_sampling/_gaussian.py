from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.labels import Labels
from steelyard._core.params import SEED, Rule, Rules, Seed, integer, one_of
from steelyard._core.plan import Plan
from steelyard._core.points import Points
from steelyard._core.strategy import Strategy, Targets
from steelyard._core.tables import Table, view_of
from steelyard._sampling.algorithms.gaussian import Criterion, MixtureCells, find_cells
from steelyard._sampling.algorithms.gaussian_pool import Draw, Pool, find_guide
from steelyard._sampling.algorithms.random_draws import equal_chance_plan
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.kernels.mixture import CovarianceType, Mixture
from steelyard._sampling.partitioned import PartitionedPlan, Source
from steelyard._sampling.partitioned.gaussian import gus
from steelyard._sampling.planned import PlannedSampler
from steelyard.exceptions import ComponentLimitWarning, Remedy
from steelyard.under_sampling.base import BaseUnderSampler


class GaussianUnderSampler(PlannedSampler, BaseUnderSampler):
    """Shrink the common classes and keep their distribution (GUS; Zhou, 2019).

    A Gaussian mixture is fitted to each class that shrinks. Its rows fall into cells, by
    component and by probability interval, and each cell gives its proportional share. Every row
    of a class has the same chance of being kept. Categories, dates and missing values are fine.

    Parameters
    ----------
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes shrink, and to what size. By default all shrink to the size of the smallest.
    n_components : "aic", "bic" or int, default="aic"
        The number of components, or the criterion that chooses it.
    max_components : int, default=10
        The most components that a criterion tries. Choosing that many gives a
        `ComponentLimitWarning`.
    n_intervals : int, default=10
        Intervals of equal probability in each component, by Mahalanobis distance from its mean.
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
        As in scikit-learn's `GaussianMixture`.
    draw : {"spread", "guided", "random"}, default="spread"
        "random" draws at random within each cell, as the paper does. "spread" has the same
        quotas and chances, but picks rows so as to keep the means, variances and shape better.
        "guided" also has them, and attends most to the rows that resemble the other classes,
        which makes a linear model steadier from one sample to the next.
    random_state : int, RandomState or None, default=None
        Seeds the draws.

    Attributes
    ----------
    sample_indices_ : ndarray of int
        The input position of each output row.
    mixtures_ : dict of GaussianMixture
        By label, for each class that shrank: its mixture, in standardised coordinates.
    projections_ : dict
        By label: `centre` and `axes`, where ``(X - centre) @ axes`` gives those coordinates for a
        table of plain numbers.
    n_components_ : dict of int
        By label, the number of components chosen.
    criteria_ : dict of dict
        By label, the criterion for each number of components tried: BIC if that chose, else AIC.
    aic_, bic_ : dict of dict
        Both criteria, in the same form. They refer to at most 4,000 rows of the class.
    cells_ : dict of ndarray of shape (rows in the class, 2)
        By label, the component and the interval of each of its rows, in input order.
    plan_ : Plan
        Also gives each input row's chance of being kept.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, blob = make_blobs([600, 300, 30], centers=[[0, 0], [9, 9], [4, 4]], random_state=0)
    >>> gus = GaussianUnderSampler(n_components="bic", random_state=0)
    >>> X_new, y_new = gus.fit_resample(X, (blob == 2).astype(int))
    >>> gus.n_components_, np.bincount(blob[gus.sample_indices_])
    ({0: 2}, array([20, 10, 30]))
    """

    _holds_rows = ("mixtures_", "projections_", "cells_")
    _selects_rows = True
    _partition_rules: ClassVar[Rules] = {
        "draw": Rule("draw='spread'", lambda draw: draw != "guided")
    }
    _rules: ClassVar[Rules] = {
        "n_components": one_of("aic", "bic") | integer(1),
        "max_components": integer(1),
        "n_intervals": integer(1),
        "covariance_type": one_of("full", "tied", "diag", "spherical"),
        "draw": one_of("spread", "guided", "random"),
        "random_state": SEED,
    }

    def __init__(
        self,
        sampling_strategy: Strategy = "auto",
        n_components: int | Criterion = "aic",
        max_components: int = 10,
        n_intervals: int = 10,
        covariance_type: CovarianceType = "full",
        draw: Draw = "spread",
        random_state: Seed = None,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.n_components = n_components
        self.max_components = max_components
        self.n_intervals = n_intervals
        self.covariance_type = covariance_type
        self.draw = draw
        self.random_state = random_state

    def _plan(self, table: Table, labels: Labels, targets: Targets) -> Plan:
        rng, fitted = self._draws()(), {}
        kept = [labels.rows(code) for code in range(labels.n_classes)]
        for code, pool in self._pools(table, labels, targets, rng):
            fitted[labels.label(code)] = pool.cells
            kept[code] = np.sort(kept[code][next(pool.samples(targets[code], rng))])
        self._describe(fitted)
        return equal_chance_plan(labels, targets, kept)

    def _plan_partitions(self, source: Source, task: Task) -> PartitionedPlan:
        return gus(self, source, task)

    def _pools(
        self, table: Table, labels: Labels, targets: Targets, rng: np.random.RandomState
    ) -> Iterator[tuple[int, Pool]]:
        """Steps 1 and 2 for each class that shrinks, by its code."""
        points = view_of(table, "auto").points
        for code in range(labels.n_classes):
            rows = labels.rows(code)
            if targets.get(code, len(rows)) < len(rows):
                cells, Z = self._find_cells(points, rows, rng)
                guided = self.draw == "guided"
                guide = find_guide(points, labels, targets, code, cells, Z, rng) if guided else None
                yield code, Pool(cells, None if self.draw == "random" else Z, guide)

    def _find_cells(
        self, points: Points, rows: Indices, rng: np.random.RandomState
    ) -> tuple[MixtureCells, Floats]:
        return find_cells(
            points,
            rows,
            rng,
            n_components=self.n_components,
            max_components=self.max_components,
            n_intervals=self.n_intervals,
            covariance_type=self.covariance_type,
        )

    def _describe(self, fitted: dict[Any, MixtureCells]) -> None:
        self.mixtures_, self.projections_, self.cells_ = {}, {}, {}
        self.n_components_, self.aic_, self.bic_ = {}, {}, {}
        for label, cells in fitted.items():
            self.mixtures_[label] = _as_estimator(cells.mixture, self.covariance_type)
            self.projections_[label] = cells.projection
            self.cells_[label] = np.column_stack([cells.component, cells.interval])
            self.n_components_[label] = len(cells.mixture.weights)
            self.aic_[label], self.bic_[label] = cells.aic, cells.bic
        self.criteria_ = self.bic_ if self.n_components == "bic" else self.aic_
        at_limit = [label for label, k in self.n_components_.items() if k == self.max_components]
        if at_limit and isinstance(self.n_components, str):
            valid = "The sample is valid either way."
            advice = f"{valid} Raise max_components, or give n_components a number."
            warnings.warn(
                ComponentLimitWarning(
                    f"{self.n_components.upper()} chose the most components allowed, "
                    f"{self.max_components}, for class {', '.join(map(repr, at_limit))}, so more "
                    "might fit better.",
                    code="component_limit",
                    remedy=Remedy(advice, valid),
                ),
                stacklevel=2,
            )


def _as_estimator(mixture: Mixture, covariance_type: CovarianceType) -> Any:
    from sklearn.mixture import GaussianMixture

    def constrained(matrices: Any) -> Any:
        if covariance_type in ("full", "tied"):
            return matrices if covariance_type == "full" else matrices[0]
        diagonals = np.einsum("kii->ki", matrices)
        return diagonals if covariance_type == "diag" else diagonals.max(axis=1, initial=0)

    factors = mixture.whiteners.transpose(0, 2, 1)
    model = GaussianMixture(len(mixture.weights), covariance_type=covariance_type)
    model.weights_, model.means_ = mixture.weights, mixture.means
    model.covariances_ = constrained(mixture.covariances)
    model.precisions_ = constrained(factors @ mixture.whiteners)
    model.precisions_cholesky_ = constrained(factors)
    model.n_features_in_ = mixture.means.shape[1]
    return model
