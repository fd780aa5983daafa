"""The SMOTE variants in which neighbours vote on categories."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning

from steelyard._core.arrays import Array
from steelyard._core.params import (
    BOOLEAN,
    N_JOBS,
    NONE,
    SEED,
    Rule,
    Rules,
    Seed,
    has_methods,
    one_of,
)
from steelyard._core.plan import NewRows, Plan, extend
from steelyard._core.points import Points
from steelyard._core.strategy import Strategy
from steelyard._core.tables import Metric, Table, View, column_positions, view_of
from steelyard._sampling.algorithms.smote_categories import column_deviations, smote_n, smote_nc
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.neighbours import NEIGHBOURS, search_for
from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.over_sampling._smote import SMOTE

_ENCODER = has_methods("fit_transform", "inverse_transform") | NONE
_COLUMNS = Rule(
    "a list of column positions or names, or a mask",
    lambda value: not isinstance(value, str) and np.ndim(value) == 1,
)


class _VotingSMOTE(SMOTE):
    """Categories are compared as codes. An encoder is fitted only if given, or when read."""

    _holds_rows = ("_levels", "categorical_encoder_")
    categorical_encoder: Any
    _levels: list[Array]

    def _default_encoder(self) -> Any:
        raise NotImplementedError

    def _view_with(self, table: Table, columns: Sequence[int], metric: Metric) -> View:
        self.__dict__.pop("categorical_encoder_", None)
        self._levels = [table.column(j).as_category().distinct() for j in columns]
        return view_of(table, metric, columns)

    def _level_rows(self) -> Array:
        """The fewest rows in which every category of every column occurs."""
        length = max(map(len, self._levels))
        return np.column_stack([np.resize(levels, length) for levels in self._levels])

    @cached_property
    def categorical_encoder_(self) -> Any:
        given = self.categorical_encoder
        return (self._default_encoder() if given is None else clone(given)).fit(self._level_rows())


class SMOTENC(_VotingSMOTE):
    """SMOTE for tables of numbers and categories (Chawla et al., 2002).

    Each category of a new row is the most frequent among its seed's neighbours. No one-hot
    matrix is built, so the number of categories costs no memory.

    Parameters
    ----------
    categorical_features : "auto", or array-like of int, str or bool
        The category columns, by position, name or mask. Text and category columns always count;
        "auto" means just those.
    categorical_encoder : estimator or None, default=None
        A one-hot encoder. It must give one column for each category, and changes no result.
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes grow, and to what size. By default all grow to the size of the largest.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    k_neighbors : int or neighbours estimator, default=5
        How many neighbours a new row may head for. An estimator's count includes the row itself.
    metric : {"auto", "euclidean", "mixed"}, default="auto"
        "mixed" standardises the columns and takes categories, dates and missing values. "auto"
        uses it for tables that have any of those, and "euclidean" for plain numbers.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.

    Attributes
    ----------
    categorical_features_, continuous_features_ : ndarray of int
        The positions of the two kinds of column.
    median_std_ : dict
        By label, the median standard deviation of the numbers: the distance between categories.
    categorical_encoder_ : estimator
        The fitted encoder.
    n_features_ : int
        The number of columns.
    nn_k_ : estimator
        The neighbour search, as a scikit-learn estimator.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> X = [[1, "web"], [2, "web"], [3, "web"], [10, "shop"], [20, "shop"]]
    >>> SMOTENC([1], k_neighbors=1, random_state=0).fit_resample(X, [0, 0, 0, 1, 1])[0][-1]
    [16, 'shop']
    """

    _rules: ClassVar[Rules] = {
        **SMOTE._rules,
        "categorical_features": one_of("auto") | _COLUMNS,
        "categorical_encoder": _ENCODER,
    }

    def __init__(
        self,
        categorical_features: Any,
        *,
        categorical_encoder: Any = None,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        k_neighbors: Any = 5,
        metric: Metric = "auto",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            sampling_strategy=sampling_strategy,
            random_state=random_state,
            k_neighbors=k_neighbors,
            metric=metric,
            n_jobs=n_jobs,
        )
        self.categorical_features = categorical_features
        self.categorical_encoder = categorical_encoder

    def _default_encoder(self) -> Any:
        from sklearn.preprocessing import OneHotEncoder

        return OneHotEncoder(handle_unknown="ignore")

    def _view(self, table: Table) -> View:
        named = () if isinstance(self.categorical_features, str) else self.categorical_features
        columns = column_positions(table, named, "categorical_features")
        columns += [
            j for j, kind in enumerate(table.kinds()) if kind == "category" and j not in columns
        ]
        if len(columns) == table.n_columns:
            raise DataError("SMOTENC needs a numeric column, but all are categorical. Use SMOTEN.")
        if not columns:
            raise DataError(
                "SMOTENC needs a categorical column, but found none. Name some in "
                "categorical_features, or use SMOTE."
            )
        self.n_features_ = table.n_columns
        self.categorical_features_ = np.array(columns)
        self.continuous_features_ = np.setdiff1d(np.arange(table.n_columns), columns)
        view = self._view_with(table, columns, self.metric)
        if self.categorical_encoder is not None:
            self._require_one_hot()
        return view

    def _require_one_hot(self) -> None:
        width = self.categorical_encoder_.transform(self._level_rows()[:1]).shape[1]
        if width != sum(map(len, self._levels)):
            raise InvalidParameterError(
                f"categorical_encoder must give one column for each of the "
                f"{sum(map(len, self._levels))} categories, but gives {width}. Leave it as None."
            )

    def _plan_points(self, task: Task, view: View) -> Plan:
        search = search_for(self, "k_neighbors")
        self.median_std_: dict[Any, Any] = {}

        def parts() -> Iterator[NewRows]:
            for code, rows, _ in task.growing():
                deviations = column_deviations(task.points.numbers[rows])
                self.median_std_[task.labels.label(code)] = np.median(deviations)
                yield smote_nc(task, code, deviations, view.category_columns, search, self._draws())

        return self._extend(task, parts(), search.k)


class SMOTEN(_VotingSMOTE):
    """SMOTE for tables in which every column is a category (Chawla et al., 2002).

    Rows are near under the value difference metric, and each value of a new row is the most
    frequent among a seed and its neighbours.

    Parameters
    ----------
    categorical_encoder : estimator or None, default=None
        An ordinal encoder, whose order settles tied votes. By default it is the sorted order.
    sampling_strategy : str, float, Ratio, dict or callable, default="auto"
        Which classes grow, and to what size. By default all grow to the size of the largest.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    k_neighbors : int or neighbours estimator, default=5
        How many neighbours vote. Of an estimator, only the count is used; it includes the seed.
    as_published : bool, default=False
        Settle tied votes at random, instead of in favour of the lowest category.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the thread limits allow.

    Attributes
    ----------
    categorical_encoder_ : estimator
        The fitted encoder.
    nn_k_ : estimator
        A neighbours estimator with the count that was used.
    plan_ : Plan
        Where each output row came from.

    Examples
    --------
    >>> X = [["a"], ["a"], ["a"], ["b"], ["b"]]
    >>> SMOTEN(k_neighbors=1).fit_resample(X, [0, 0, 0, 1, 1])[0][-1]
    ['b']
    """

    _rules: ClassVar[Rules] = {
        "categorical_encoder": _ENCODER,
        "random_state": SEED,
        "k_neighbors": NEIGHBOURS,
        "as_published": BOOLEAN,
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        categorical_encoder: Any = None,
        *,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        k_neighbors: Any = 5,
        as_published: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.categorical_encoder = categorical_encoder
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state
        self.k_neighbors = k_neighbors
        self.as_published = as_published
        self.n_jobs = n_jobs

    def _default_encoder(self) -> Any:
        from sklearn.preprocessing import OrdinalEncoder

        return OrdinalEncoder(dtype=np.int32)

    def _view(self, table: Table) -> View:
        if sparse.issparse(table.native):
            message = "SMOTEN treats zeros as categories, so it works on a dense copy of sparse X."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        view = self._view_with(table, range(table.n_columns), "auto")
        if self.categorical_encoder is None:
            return view
        ranks = np.asarray(self.categorical_encoder_.transform(self._level_rows()))
        ranks = np.nan_to_num(ranks.astype(float), nan=len(ranks)).astype(np.int32)
        codes = np.take_along_axis(ranks - ranks.min(axis=0), view.points.codes, axis=0)
        return replace(view, points=Points(view.points.numbers, codes))

    def _plan_points(self, task: Task, view: View) -> Plan:
        search = search_for(self, "k_neighbors")
        parts = [
            smote_n(task, code, search, self._draws(), random_ties=self.as_published)
            for code, _, _ in task.growing()
        ]
        return extend(len(task.labels), parts)
