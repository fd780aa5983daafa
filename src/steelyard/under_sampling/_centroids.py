from __future__ import annotations

from typing import Any, ClassVar, Literal

import numpy as np
from scipy import sparse
from sklearn.base import clone

from steelyard._core.arrays import Floats, Indices, Matrix, dense, stack_rows
from steelyard._core.params import NONE, SEED, Rules, Seed, has_methods, one_of
from steelyard._core.plan import NewRows, Plan, assemble
from steelyard._core.points import Points
from steelyard._core.strategy import Strategy
from steelyard._core.tables import Metric, Table, View
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.kernels.neighbours import nearest
from steelyard._sampling.planned import DISTANCE_RULES, DistanceSampler
from steelyard.exceptions import InvalidParameterError, NotApplicableError
from steelyard.under_sampling.base import BaseUnderSampler


def rows_at_centres(matrix: Matrix, rows: Indices, centres: Floats, n_jobs: int | None) -> NewRows:
    """Each centre as a move from the nearest of `rows`, whose coordinates are `matrix`."""
    points = Points.plain(stack_rows([matrix, np.ascontiguousarray(centres, matrix.dtype)]))
    queries, among = np.arange(len(rows), len(points)), np.arange(len(rows))
    closest = nearest(points, 1, queries, among, n_jobs=n_jobs).rows[:, 0]
    return NewRows.shifted(rows[closest], centres.astype(np.float64) - dense(matrix[closest]))


class ClusterCentroids(DistanceSampler, BaseUnderSampler):
    """Replace each common class by the centres of its k-means clusters.

    A centre takes its categories, weight and group from the real row nearest to it.

    Parameters
    ----------
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes shrink, and to what size. By default all shrink to the size of the smallest.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    estimator : estimator or None, default=None
        A clusterer with `n_clusters` and `cluster_centers_`. The default is `KMeans`.
    voting : {"auto", "hard", "soft"}, default="auto"
        "soft" gives the centres, "hard" the real row nearest to each. "auto" is "hard" for
        sparse input only.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        "mixed" standardises the columns and takes categories, dates and missing values. "auto"
        uses it for tables that have any of those, and "euclidean" for plain numbers.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.

    Attributes
    ----------
    estimator_ : estimator
        The clusterer, fitted on the last class.
    voting_ : str
        The voting that was used.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> ClusterCentroids().fit_resample([[0.0], [1.0], [5.0], [9.0]], [0, 0, 0, 1])
    ([[2.0], [9.0]], [0, 1])
    """

    _holds_rows = ("estimator_",)
    _rules: ClassVar[Rules] = {
        **DISTANCE_RULES,
        "random_state": SEED,
        "estimator": has_methods("fit", "get_params") | NONE,
        "voting": one_of("auto", "hard", "soft"),
    }

    def __init__(
        self,
        *,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        estimator: Any = None,
        voting: Literal["auto", "hard", "soft"] = "auto",
        metric: Metric = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state
        self.estimator = estimator
        self.voting = voting
        self.metric = metric
        self.n_jobs = n_jobs

    def _view(self, table: Table) -> View:
        default = "hard" if sparse.issparse(table.native) else "soft"
        self.voting_ = default if self.voting == "auto" else self.voting
        return super()._view(table)

    def _plan_points(self, task: Task, view: View) -> Plan:
        self.estimator_, labels = self._clusterer(), task.labels
        points = task.points.recentred()
        parts: list[Indices | NewRows] = []
        for code in range(labels.n_classes):
            rows = labels.rows(code)
            if not task.targets.get(code):
                parts.append(rows[: task.targets.get(code)])
                continue
            matrix = points.embedded(rows)
            new = rows_at_centres(
                matrix, rows, self._centres(matrix, task.targets[code]), self.n_jobs
            )
            parts.append(new.source if self.voting_ == "hard" else view.in_table_units(new))
        return assemble(len(labels), parts)

    def _clusterer(self) -> Any:
        from sklearn.cluster import KMeans

        if self.estimator is None:
            return KMeans(random_state=self.random_state)
        if "n_clusters" not in self.estimator.get_params():
            raise InvalidParameterError(
                f"estimator must have an n_clusters parameter, but {type(self.estimator).__name__} "
                "does not. Use KMeans or MiniBatchKMeans."
            )
        return clone(self.estimator)

    def _centres(self, matrix: Matrix, count: int) -> Floats:
        self.estimator_.set_params(n_clusters=count).fit(matrix)
        if not hasattr(self.estimator_, "cluster_centers_"):
            raise NotApplicableError(
                f"estimator must have cluster_centers_ once fitted, but "
                f"{type(self.estimator_).__name__} does not. Use KMeans or MiniBatchKMeans."
            )
        return self.estimator_.cluster_centers_
