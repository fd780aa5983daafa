"""Connects a `k_neighbors` argument, a number or a user's estimator, to a `Search`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from steelyard._core.arrays import Indices, Mask
from steelyard._core.labels import Labels
from steelyard._core.params import Rule, has_methods, integer
from steelyard._core.points import Points
from steelyard._sampling.algorithms.search import Search
from steelyard._sampling.kernels.neighbours import ClassTrees, Neighbours, leading_own_class
from steelyard.exceptions import InvalidParameterError

NEIGHBOURS = integer(1) | has_methods("kneighbors", "kneighbors_graph")
NEIGHBOUR_COUNT = Rule(
    "a number of neighbours", lambda value: isinstance(value, Integral) or is_plain_euclidean(value)
)


class ExactSearch(Search):
    """The engine, which also offers the equivalent scikit-learn estimator on demand."""

    def __init__(self, k: int, parameter: str, n_jobs: int | None, own: int, model: Any) -> None:
        super().__init__(k, parameter, n_jobs)
        self._own, self._model = own, model
        self._searched: Points | Callable[[], Points] | None = None

    def note(self, points: Points, among: Indices | None) -> None:
        small = among is not None and 2 * len(among) <= len(points)
        self._searched, self._among = (points.take(among), None) if small else (points, among)  # type: ignore[arg-type]

    def release(self, n_rows: int, remake: Callable[[], Points]) -> None:
        """Let go of a searched table of `n_rows`, which `remake` gives again if it is needed."""
        if isinstance(self._searched, Points) and len(self._searched) == n_rows:
            self._searched = remake

    @cached_property
    def estimator(self) -> Any:
        from sklearn.neighbors import NearestNeighbors

        model = self._model
        if model is None:
            model = NearestNeighbors(n_neighbors=self.k + self._own, n_jobs=self.n_jobs)
        if self._searched is None:
            return model
        points = self._searched if isinstance(self._searched, Points) else self._searched()
        if self._among is not None:
            points = points.take(self._among)
        return model.fit(points.embedded(), np.zeros(len(points)))


class EstimatorSearch(Search):
    """A user's estimator, with its own metric or approximation."""

    is_exact = False

    def __init__(self, estimator: Any, parameter: str, own: int) -> None:
        super().__init__(estimator.n_neighbors - own, parameter, None)
        self.estimator = estimator

    def nearest(
        self,
        points: Points,
        queries: Indices,
        among: Indices | None = None,
        *,
        k: int | None = None,
        farthest: bool = False,
        include_self: bool = False,
    ) -> Neighbours:
        k = self.k if k is None else k
        if not len(queries):
            return Neighbours(np.empty((0, k), np.intp), np.empty((0, k)))
        among = np.arange(len(points)) if among is None else among
        matrix = points.embedded()
        if hasattr(self.estimator, "predict"):  # A classifier insists on labels, but needs none.
            self.estimator.fit(matrix[among], np.zeros(len(among)))
        else:
            self.estimator.fit(matrix[among])
        needed = len(among) if farthest else k + (not include_self)
        count = {} if needed == self.estimator.n_neighbors else {"n_neighbors": needed}
        distances, found = self.estimator.kneighbors(matrix[queries], return_distance=True, **count)
        rows, squared = among[np.asarray(found)], np.asarray(distances) ** 2
        if farthest:
            return Neighbours(rows[:, ::-1][:, :k], squared[:, ::-1][:, :k])
        if include_self:
            return Neighbours(rows, squared)
        # Among twins a row need not come first, or at all, so it is dropped by its number.
        others = np.argsort(rows == queries[:, None], axis=1, kind="stable")[:, :k]
        return Neighbours(*(np.take_along_axis(a, others, axis=1) for a in (rows, squared)))

    def witnesses(
        self,
        points: Points,
        labels: Labels,
        k: int,
        asked: Mask,
        among: Indices | None,
        trees: ClassTrees | None,
    ) -> Iterator[tuple[Indices, Indices]]:
        queries = np.flatnonzero(asked)
        found = self.nearest(points, queries, among, k=k).rows
        yield queries, leading_own_class(found, labels, queries)


def is_plain_euclidean(estimator: Any) -> bool:
    """Whether the engine finds just what this scikit-learn estimator would."""
    from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

    if type(estimator) not in (NearestNeighbors, KNeighborsClassifier):
        return False
    metric = (estimator.metric, estimator.p if estimator.metric == "minkowski" else 2)
    return (
        metric in (("minkowski", 2), ("euclidean", 2), ("l2", 2))
        and not estimator.metric_params
        and getattr(estimator, "weights", "uniform") == "uniform"
    )


def search_for(sampler: Any, parameter: str, *, counts_self: bool = True) -> Search:
    """The search that an argument of `sampler` asks for, kept for its `FittedNeighbours`.

    A number is the count of other rows. An estimator's `n_neighbors` also counts the row itself.
    """
    search = as_search(getattr(sampler, parameter), parameter, sampler.n_jobs, int(counts_self))
    sampler._searches = {**getattr(sampler, "_searches", {}), parameter: search}
    return search


def release_points(sampler: Any, n_rows: int, remake: Callable[[], Points]) -> None:
    """Keep a fitted `sampler` from holding on to a table that was made only for it."""
    for search in getattr(sampler, "_searches", {}).values():
        if isinstance(search, ExactSearch):
            search.release(n_rows, remake)


def as_search(value: Any, parameter: str, n_jobs: int | None, own: int) -> Search:
    if isinstance(value, Search):
        return value
    if isinstance(value, Integral):
        return ExactSearch(int(value), parameter, n_jobs, own, None)
    estimator = clone(value, safe=False)
    if (
        not isinstance(getattr(estimator, "n_neighbors", None), Integral)
        or estimator.n_neighbors <= own
    ):
        raise InvalidParameterError(
            f"The estimator given as {parameter} needs an n_neighbors of at least {own + 1}"
            + (", since its count includes the row itself." if own else ".")
        )
    if is_plain_euclidean(estimator):
        return ExactSearch(estimator.n_neighbors - own, parameter, n_jobs, own, estimator)
    return EstimatorSearch(estimator, parameter, own)


class FittedNeighbours:
    """A fitted attribute such as `nn_k_`, built when it is first read: few callers do."""

    def __init__(self, parameter: str) -> None:
        self._parameter = parameter

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, sampler: Any, owner: type | None = None) -> Any:
        if sampler is None:
            return self
        search = getattr(sampler, "_searches", {}).get(self._parameter)
        if search is None:
            raise AttributeError(
                f"{type(sampler).__name__} has no {self._name} before fit_resample, or after "
                "pickling."
            )
        return search.estimator
