"""The base of the samplers whose target is a matrix of labels or a number."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, ClassVar, Generic, Self, TypeVar

from sklearn.utils import Tags

from steelyard._core.arrays import Matrix
from steelyard._core.params import check_params
from steelyard._core.plan import Plan, new_rows_of
from steelyard._core.tables import Table, as_table, is_dask, length_of
from steelyard._core.tables.other_targets import TargetColumns
from steelyard._core.tables.vectors import require_length
from steelyard.base import BaseSampler
from steelyard.exceptions import InvalidParameterError

TargetT = TypeVar("TargetT", bound=TargetColumns)


class ClasslessSampler(BaseSampler, Generic[TargetT]):
    _sampling_type = "bypass"
    _only_removes: ClassVar[bool] = False  # Whether a data frame keeps its index.

    @abstractmethod
    def _fit_target(self, y: Any) -> TargetT:
        """Read and check `y`, and learn what depends on it alone."""

    @abstractmethod
    def _plan(self, table: Table, target: TargetT) -> tuple[Plan, Matrix | None]:
        """The plan, and what each synthetic row adds to the target of its source."""

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Check the arguments and the data."""
        self._read(X, y, sample_weight=sample_weight, groups=groups)
        return self

    def fit_resample(
        self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> tuple[Any, ...]:
        """Resample a table and its target.

        Parameters
        ----------
        X : array, list, sparse matrix, or pandas, polars or Arrow table
            One row for each sample. Categories, dates and missing values are fine.
        y : vector or table
            In `steelyard.multilabel`, a column of 0 and 1 for each label, dense, sparse or in a
            data frame. In `steelyard.regression`, one number for each row.
        sample_weight, groups : vector, optional
            Values that follow their rows. They do not affect which rows are chosen.

        Returns
        -------
        tuple
            `X` and `y` in the containers and types that they came in, followed by whichever of
            `sample_weight` and `groups` was given.
        """
        if params:
            raise TypeError(f"{type(self).__name__} takes no parameter {next(iter(params))!r}.")
        table, target, carried = self._read(X, y, sample_weight=sample_weight, groups=groups)
        plan, target_offsets = self._plan(table, target)
        self.plan_, keep_index = plan, self._only_removes
        if new_rows_of(plan) is None:
            self.sample_indices_ = plan.source
        elif hasattr(self, "sample_indices_"):
            del self.sample_indices_
        return (
            table.apply(plan, keep_index=keep_index),
            target.apply(plan, target_offsets, keep_index=keep_index),
            *self._carry(carried, keep_index=keep_index),
        )

    def _fit_resample(self, X: Any, y: Any, **params: Any) -> tuple[Any, ...]:
        return ClasslessSampler.fit_resample(self, X, y, **params)

    def _read(self, X: Any, y: Any, **offered: Any) -> tuple[Table, TargetT, dict[str, Any]]:
        check_params(self, self._rules)
        if is_dask(X) or is_dask(y):
            raise InvalidParameterError(
                f"{type(self).__name__} needs the whole table in memory. Compute X and y first."
            )
        table, target = as_table(X), self._fit_target(y)
        carried = {name: values for name, values in offered.items() if values is not None}
        for name, values in {"y": target.table, **carried}.items():
            require_length(name, length_of(values), table.n_rows)
        self._record_features(table)
        return table, target, carried

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        anything = getattr(self, "metric", "auto") != "euclidean"
        tags.input_tags.allow_nan = tags.input_tags.string = anything
        return tags
