"""The multi-label samplers that copy or remove rows."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from steelyard._core.arrays import Indices
from steelyard._core.params import SEED, Rules, Seed, real
from steelyard._core.plan import Plan
from steelyard._core.tables import Metric, Table, view_of
from steelyard._core.tables.other_targets import LabelMatrix
from steelyard._sampling.algorithms.label_selection import ml_ros, ml_rus, mlenn
from steelyard._sampling.neighbours import NEIGHBOURS, as_search
from steelyard._sampling.planned import DISTANCE_RULES
from steelyard.exceptions import NotApplicableError
from steelyard.multilabel._base import MultilabelSampler


class MLROS(MultilabelSampler):
    """Random over-sampling for many labels: copy rows with minority labels (Charte et al., 2015).

    The labels whose IRLbl is above MeanIR take turns, each until it is no longer above.

    Parameters
    ----------
    share : float, default=0.25
        The most rows to add, as a share of the table.
    random_state : int, RandomState or None, default=None
        Seeds the draws.

    Attributes
    ----------
    sample_indices_ : ndarray of int
        The input position of each output row.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> X, Y = [["a"], ["b"], ["c"], ["d"]], [[1, 0], [1, 0], [1, 0], [0, 1]]
    >>> MLROS().fit_resample(X, Y)[0]
    [['a'], ['b'], ['c'], ['d'], ['d']]
    """

    _rules: ClassVar[Rules] = {"share": real(0), "random_state": SEED}

    def __init__(self, *, share: float = 0.25, random_state: Seed = None) -> None:
        self.share = share
        self.random_state = random_state

    def _plan(self, table: Table, target: LabelMatrix) -> tuple[Plan, None]:
        self._warn_if_balanced(target)
        budget = round(self.share * table.n_rows)
        copies = ml_ros(target.matrix, budget, check_random_state(self.random_state))
        return Plan(table.n_rows, np.concatenate([np.arange(table.n_rows), copies])), None


class _RemovingSampler(MultilabelSampler):
    _only_removes = True

    @abstractmethod
    def _rows_to_keep(self, table: Table, target: LabelMatrix) -> Indices: ...

    def _plan(self, table: Table, target: LabelMatrix) -> tuple[Plan, None]:
        kept, Y = self._rows_to_keep(table, target), target.matrix
        if not len(kept):
            raise NotApplicableError(
                f"{type(self).__name__} would remove every row. Use milder settings, or leave "
                "this table as it is."
            )
        if lost := target.describe((Y[kept].getnnz(axis=0) == 0) & (Y.getnnz(axis=0) > 0)):
            self._warn(f"removes every row of these labels: {lost}. Use milder settings.")
        return Plan(table.n_rows, kept), None


class MLRUS(_RemovingSampler):
    """Random under-sampling for many labels: remove rows of common labels (Charte et al., 2015).

    The labels whose IRLbl is below MeanIR take turns, each until it is no longer below. A row with
    a minority label is never removed.

    Parameters
    ----------
    share : float, default=0.25
        The most rows to remove, as a share of the table.
    random_state : int, RandomState or None, default=None
        Seeds the draws.

    Attributes
    ----------
    sample_indices_ : ndarray of int
        The input position of each output row.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> X, Y = [["a"], ["b"], ["c"], ["d"]], [[1, 0], [1, 0], [1, 0], [0, 1]]
    >>> MLRUS().fit_resample(X, Y)[1]
    [[1, 0], [1, 0], [0, 1]]
    """

    _rules: ClassVar[Rules] = {"share": real(0, 1, open_high=True), "random_state": SEED}

    def __init__(self, *, share: float = 0.25, random_state: Seed = None) -> None:
        self.share = share
        self.random_state = random_state

    def _rows_to_keep(self, table: Table, target: LabelMatrix) -> Indices:
        self._warn_if_balanced(target)
        budget = round(self.share * table.n_rows)
        return ml_rus(target.matrix, budget, check_random_state(self.random_state))


class MLeNN(_RemovingSampler):
    """Edited nearest neighbours for many labels (Charte et al., 2014).

    A row without a minority label is removed if at least half of its neighbours have other labels.

    Parameters
    ----------
    n_neighbors : int or neighbours estimator, default=3
        How many neighbours judge a row. An estimator's count includes the row itself.
    threshold : float, default=0.5
        The `label_distance` above which a neighbour has other labels.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        As in `SMOTE`.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.

    Attributes
    ----------
    sample_indices_ : ndarray of int
        The input position of each output row.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> X = [[0], [1], [2], [3], [4], [50]]
    >>> Y = [[1, 0], [1, 0], [0, 0], [1, 0], [1, 0], [0, 1]]
    >>> MLeNN().fit_resample(X, Y)[0]
    [[0], [1], [3], [4], [50]]
    """

    _rules: ClassVar[Rules] = {**DISTANCE_RULES, "n_neighbors": NEIGHBOURS, "threshold": real(0, 1)}

    def __init__(
        self,
        *,
        n_neighbors: Any = 3,
        threshold: float = 0.5,
        metric: Metric = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.threshold = threshold
        self.metric = metric
        self.n_jobs = n_jobs

    def _rows_to_keep(self, table: Table, target: LabelMatrix) -> Indices:
        view = view_of(table, self.metric)
        self.metric_ = view.metric
        search = as_search(self.n_neighbors, "n_neighbors", self.n_jobs, 1)
        return mlenn(view.points, target.matrix, search, self.threshold)
