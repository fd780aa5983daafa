from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from steelyard._core.arrays import Floats, Indices, Matrix, dense
from steelyard._core.params import SEED, Rules, Seed, one_of, real
from steelyard._core.plan import NewRows, Plan, assemble
from steelyard._core.tables import Metric, Table, view_of
from steelyard._core.tables.other_targets import NumericTarget
from steelyard._sampling.algorithms.search import Search
from steelyard._sampling.algorithms.smoter import (
    BinStrategy,
    GrowingBin,
    Synthetic,
    bin_sizes,
    cut_bins,
    smogn,
    smoter,
)
from steelyard._sampling.neighbours import NEIGHBOURS, as_search
from steelyard._sampling.planned import DISTANCE_RULES
from steelyard.exceptions import NotApplicableError, SteelyardWarning
from steelyard.regression._relevance import RELEVANCE, RelevanceFunction, RelevanceSampler


class SMOTER(RelevanceSampler):
    """SMOTE for regression (Torgo, Ribeiro, Pfahringer and Branco, 2013).

    The target is cut into bins wherever its relevance crosses a threshold. Large bins shrink at
    random. Small ones grow by rows between neighbours, whose target lies between theirs. The
    table keeps its size, and an integer target is rounded, like any integer column.

    Parameters
    ----------
    relevance : Relevance, callable or None, default=None
        Maps targets to [0, 1]. A `Relevance` is fitted to the rows given; None is `Relevance()`.
    threshold : float, default=0.5
        The relevance from which a value is rare.
    sampling_strategy : {"balance", "extreme"}, default="balance"
        Bins become equally large, or inversely proportional to their sizes.
    k_neighbors : int or neighbours estimator, default=5
        How many neighbours a new row may head for, or as many as its bin has. An estimator's
        count includes the row itself.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        As in `SMOTE`. The target is no part of the distance.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.

    Attributes
    ----------
    relevance_ : Relevance or callable
        The relevance function that was used.
    bins_ : list of (float, float, int, int)
        Each bin's least and greatest target, and its rows before and after.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> y = np.append(np.linspace(0, 1, 96), [7, 8, 9, 10])
    >>> sampler = SMOTER(relevance=lambda y: y > 5, random_state=0)
    >>> X_new, y_new = sampler.fit_resample(y[:, None], y)
    >>> sampler.bins_
    [(0.0, 1.0, 96, 50), (7.0, 10.0, 4, 50)]
    """

    _rules: ClassVar[Rules] = {
        **DISTANCE_RULES,
        "relevance": RELEVANCE,
        "threshold": real(0, 1, open_low=True),
        "sampling_strategy": one_of("balance", "extreme"),
        "k_neighbors": NEIGHBOURS,
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        relevance: RelevanceFunction | None = None,
        threshold: float = 0.5,
        sampling_strategy: BinStrategy = "balance",
        k_neighbors: Any = 5,
        metric: Metric = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.relevance = relevance
        self.threshold = threshold
        self.sampling_strategy = sampling_strategy
        self.k_neighbors = k_neighbors
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _grow(
        self, rows: GrowingBin, search: Search, rng: np.random.RandomState
    ) -> Iterator[Synthetic]:
        return smoter(rows, search, rng)

    def _plan(self, table: Table, target: NumericTarget) -> tuple[Plan, Floats]:
        y, view = target.values, view_of(table, self.metric)
        self.metric_ = view.metric
        search = as_search(self.k_neighbors, "k_neighbors", self.n_jobs, 1)
        rng = check_random_state(self.random_state)
        kept, made = [], []
        target_offsets: list[Floats] = [np.empty(0)]
        for rows, size in self._sized_bins(y):
            if size <= len(rows) or len(rows) == 1:
                kept.append(np.resize(rng.permutation(rows), size))
                continue
            kept.append(rows)
            own = GrowingBin(
                view.points.take(rows), view.category_columns, y[rows], size - len(rows)
            )
            for new, offsets in self._grow(own, search, rng):
                new = _numbered_as(new, rows)
                if new.offsets is not None:
                    new = _within_range(view.in_table_units(new), table, view.number_columns)
                    offsets = _held(offsets, y[new.source], y.min(), y.max())
                made.append(new)
                target_offsets.append(offsets)
        plan = assemble(len(y), [np.sort(np.concatenate(kept)), *made])
        return plan, np.concatenate(target_offsets)[:, None]

    def _sized_bins(self, y: Floats) -> list[tuple[Indices, int]]:
        relevance = self._relevance_of(y)
        bins = cut_bins(y, relevance >= self.threshold)
        if len(bins) < 2:
            raise NotApplicableError(
                f"The relevance runs from {relevance.min():g} to {relevance.max():g}, so "
                f"threshold={self.threshold:g} does not part rare values from usual ones. Use a "
                "threshold within that range."
            )
        sized = list(zip(bins, bin_sizes(bins, self.sampling_strategy).tolist(), strict=True))
        self.bins_ = [
            (float(y[rows].min()), float(y[rows].max()), len(rows), n) for rows, n in sized
        ]
        for low, high, before, after in self.bins_:
            if after == 0 or (before == 1 and after > 1):
                fate = f"copies its one row {after - 1:,} times" if after else "drops all its rows"
                warnings.warn(
                    f"In the bin of targets from {low:g} to {high:g}, {type(self).__name__} "
                    f"{fate}. Check for stray extreme values, or choose another relevance.",
                    SteelyardWarning,
                    stacklevel=4,
                )
        return sized


class SMOGN(SMOTER):
    """SMOTER where a neighbour is near, and Gaussian noise where not (Branco et al., 2017).

    A neighbour is near within half the median distance from the seed to the rows of its bin. In a
    sparse table, only the cells that are not zero get noise. No new value lies beyond the range
    that its column, or the target, has in the table.

    Parameters
    ----------
    relevance, threshold, sampling_strategy, k_neighbors, metric, random_state, n_jobs
        As in `SMOTER`.
    perturbation : float, default=0.02
        The most noise, in standard deviations of each column, and of the target, within the bin.

    Attributes
    ----------
    relevance_, bins_
        As in `SMOTER`.
    plan_ : Plan
        Where each output row came from. A row made by noise is its own source's `partner`.

    Examples
    --------
    >>> y = np.append(np.linspace(0, 1, 96), [7, 8, 9, 10])
    >>> X_new, y_new = SMOGN(relevance=lambda y: y > 5, random_state=0).fit_resample(y[:, None], y)
    >>> int((y_new > 5).sum())
    50
    """

    _rules: ClassVar[Rules] = {**SMOTER._rules, "perturbation": real(0)}

    def __init__(
        self,
        *,
        relevance: RelevanceFunction | None = None,
        threshold: float = 0.5,
        sampling_strategy: BinStrategy = "balance",
        k_neighbors: Any = 5,
        perturbation: float = 0.02,
        metric: Metric = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            relevance=relevance,
            threshold=threshold,
            sampling_strategy=sampling_strategy,
            k_neighbors=k_neighbors,
            metric=metric,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        self.perturbation = perturbation

    def _grow(
        self, rows: GrowingBin, search: Search, rng: np.random.RandomState
    ) -> Iterator[Synthetic]:
        return smogn(rows, search, rng, perturbation=self.perturbation)


def _numbered_as(new: NewRows, rows: Indices) -> NewRows:
    """`new`, which refers to positions in `rows`, with the table's own row numbers."""
    donors = {j: rows[donor] for j, donor in new.donors.items()}
    return NewRows(rows[new.source], rows[new.partner], new.step, donors, new.offsets)


def _within_range(new: NewRows, table: Table, columns: list[int]) -> NewRows:
    """Shorten each offset that would take a cell beyond the observed range of its column."""
    offsets: Matrix = new.offsets
    if not len(new):
        return new
    if sparse.issparse(table.native):
        numbers, offsets = sparse.csr_matrix(table.numbers()), sparse.coo_matrix(offsets, copy=True)
        low, high = (dense(bound(axis=0)).ravel() for bound in (numbers.min, numbers.max))
        starts = np.asarray(numbers[new.source[offsets.row], offsets.col]).ravel()
        if offsets.nnz:
            offsets.data = _held(offsets.data, starts, low[offsets.col], high[offsets.col])
        return replace(new, offsets=offsets.tocsr())
    offsets = np.array(dense(offsets))
    for j in columns:
        values = table.column(j).floats()
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        offsets[:, j] = _held(offsets[:, j], values[new.source], low, high)
    return replace(new, offsets=offsets)


def _held(offsets: Floats, starts: Floats, low: Any, high: Any) -> Floats:
    """Limit offsets to a hair less than the room that is left, so that rounding stays inside."""
    down, up = ((bound - starts.astype(np.float64)) * (1 - 1e-6) for bound in (low, high))
    return np.fmin(np.fmax(offsets, down), up).astype(offsets.dtype)
