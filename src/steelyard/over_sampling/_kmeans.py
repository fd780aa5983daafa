from __future__ import annotations

import math
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.base import clone

from steelyard._core.arrays import Indices
from steelyard._core.params import BOOLEAN, NONE, Rules, Seed, has_methods, integer, one_of, real
from steelyard._core.plan import NewRows, Plan, extend
from steelyard._core.strategy import Strategy
from steelyard._core.tables import Metric, View
from steelyard._sampling.algorithms.smote_clusters import kmeans_smote
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.neighbours import search_for
from steelyard._sampling.seeding import with_draws
from steelyard.over_sampling._smote import BaseSMOTE


class KMeansSMOTE(BaseSMOTE):
    """SMOTE inside the clusters where a rare class is strong (Douzas, Bacao and Last, 2018).

    Parameters
    ----------
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes grow, and to what size. By default all grow to the size of the largest.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    k_neighbors : int or neighbours estimator, default=2
        How many neighbours, within its cluster, a new row may head for.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.
    kmeans_estimator : int, estimator or None, default=None
        A number of clusters, or a clusterer. The default is `MiniBatchKMeans`.
    cluster_balance_threshold : "auto" or float, default="auto"
        The least share of a cluster that the class must hold. "auto" is 0.5 for two classes.
    density_exponent : "auto" or float, default="auto"
        The power of a cluster's mean distance in its weight. "auto" grows with its size.
    exact_counts : bool, default=False
        Give exactly the class sizes asked for. Otherwise a miss gives a `ShortfallWarning`.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        "mixed" standardises the columns and takes categories, dates and missing values. "auto"
        uses it for tables that have any of those, and "euclidean" for plain numbers.

    Attributes
    ----------
    kmeans_estimator_ : estimator
        The fitted clusterer.
    cluster_balance_threshold_ : "auto" or float
        The threshold in force; with one cluster there is none.
    nn_k_ : estimator
        The neighbour search, as a scikit-learn estimator.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs([90, 10], centers=[[0, 0], [9, 9]], random_state=0)
    >>> int(KMeansSMOTE(kmeans_estimator=2, random_state=0).fit_resample(X, y)[1].sum())
    90
    """

    _holds_rows = ("kmeans_estimator_",)
    _rules: ClassVar[Rules] = {
        **BaseSMOTE._rules,
        "kmeans_estimator": integer(1) | has_methods("fit_predict") | NONE,
        "cluster_balance_threshold": one_of("auto") | real(-math.inf, open_low=True),
        "density_exponent": one_of("auto") | real(0),
        "exact_counts": BOOLEAN,
    }

    def __init__(
        self,
        *,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        k_neighbors: Any = 2,
        n_jobs: int | None = None,
        kmeans_estimator: Any = None,
        cluster_balance_threshold: Literal["auto"] | float = "auto",
        density_exponent: Literal["auto"] | float = "auto",
        exact_counts: bool = False,
        metric: Metric = "auto",
    ) -> None:
        super().__init__(
            sampling_strategy=sampling_strategy,
            random_state=random_state,
            k_neighbors=k_neighbors,
            metric=metric,
            n_jobs=n_jobs,
        )
        self.kmeans_estimator = kmeans_estimator
        self.cluster_balance_threshold = cluster_balance_threshold
        self.density_exponent = density_exponent
        self.exact_counts = exact_counts

    def _plan_points(self, task: Task, view: View) -> Plan:
        self.kmeans_estimator_ = clusterer = self._clusterer()
        single = getattr(clusterer, "n_clusters", None) == 1
        threshold = -math.inf if single else self.cluster_balance_threshold
        self.cluster_balance_threshold_ = threshold
        search, matrix = search_for(self, "k_neighbors"), task.points.recentred().embedded()
        parts: list[NewRows] = []
        for code, _, count in task.growing():
            search.require_rows(task, code)
            cluster_of = clusterer.fit_predict(matrix)
            new = kmeans_smote(
                task,
                code,
                cluster_of,
                search,
                self._draws(),
                least_share=count / sum(task.targets.values()) / 2
                if threshold == "auto"
                else threshold,
                exponent=None if self.density_exponent == "auto" else self.density_exponent,
                exact_counts=self.exact_counts,
            )
            n_pairs = partial(_pairs_in_cluster, cluster_of, task.labels.rows(code), search.k)
            parts += with_draws(new, self.random_state, n_pairs)
        return extend(len(task.labels), parts)

    def _clusterer(self) -> Any:
        from sklearn.cluster import MiniBatchKMeans

        if self.kmeans_estimator is None:
            return MiniBatchKMeans(random_state=self.random_state)
        if isinstance(self.kmeans_estimator, Integral):
            return MiniBatchKMeans(self.kmeans_estimator, random_state=self.random_state)
        return clone(self.kmeans_estimator)


def _pairs_in_cluster(cluster_of: Indices, rows: Indices, k: int, seed: int) -> int:
    return k * int(np.count_nonzero(cluster_of[rows] == cluster_of[seed]))
