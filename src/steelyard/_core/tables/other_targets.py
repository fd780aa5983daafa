"""Targets that are not one class for each row: a matrix of labels, or a number."""

from __future__ import annotations

import sys
import warnings
from typing import Any

import numpy as np
from scipy import sparse

from steelyard._core.arrays import Floats, Matrix
from steelyard._core.plan import Plan, with_offsets
from steelyard._core.tables.dispatch import as_table, is_a
from steelyard._core.tables.table import Table
from steelyard._core.tables.vectors import take_rows
from steelyard._core.tables.view import numbers_of
from steelyard.exceptions import DataError, Remedy, SteelyardWarning

_NUMERIC = ("float", "integer", "boolean")
_BINARIZE = "scikit-learn's MultiLabelBinarizer makes such columns from sets of labels."
_FOR_CLASSES = Remedy(
    "For one column of classes, use steelyard.over_sampling or steelyard.under_sampling.",
    "For one column of classes, use --method smote or rus.",
)


class TargetColumns:
    """The caller's `y` as a table, so that its synthetic cells are made as those of X are."""

    def __init__(self, y: Any) -> None:
        if y is None:
            raise DataError("This requires y to be passed, but the target y is None.")
        self.native = y
        try:
            self._is_vector = len(np.shape(y)) == 1
            self.table: Table = as_table(_as_column(y) if self._is_vector else y)
        except ValueError:
            raise DataError(
                f"y must have one or more rows, all of one length. {_BINARIZE}"
            ) from None

    def apply(self, plan: Plan, offsets: Matrix | None, *, keep_index: bool) -> Any:
        """The planned rows, where the synthetic ones add `offsets` to their source."""
        if not plan.synthetic.any():
            return take_rows(self.native, plan.source, keep_index=keep_index)
        made = self.table.apply(with_offsets(plan, offsets))
        return _as_vector(made, self.native) if self._is_vector else made


class LabelMatrix(TargetColumns):
    """`matrix` is CSR, and stores a 1 for each label of each row and nothing else."""

    def __init__(self, Y: Any) -> None:
        super().__init__(Y)
        table = self.table
        if table.n_columns < 2 or len(table.shape) != 2:
            raise DataError(
                "y must have a column of 0 and 1 for each of two or more labels, but its shape is "
                f"{np.shape(Y)}. {_BINARIZE}",
                code="not_many_labels",
                remedy=_FOR_CLASSES,
            )
        for position, kind in enumerate(table.kinds()):
            if kind not in _NUMERIC:
                raise self._not_binary(position, "text, categories or dates")
        cells = sparse.coo_matrix(numbers_of(table, list(range(table.n_columns))))
        if (wrong := (cells.data != 0) & (cells.data != 1)).any():
            at = wrong.argmax()
            found = "a missing value" if np.isnan(cells.data[at]) else f"{cells.data[at]:g}"
            raise self._not_binary(int(cells.col[at]), f"{found} at position {cells.row[at]}")
        self.matrix = sparse.csr_matrix(cells, dtype=np.int32)
        self.matrix.eliminate_zeros()

    def check_occurrence(self) -> None:
        """Refuse a matrix without any label, and warn of labels that never occur."""
        if not self.matrix.nnz:
            raise DataError("No row of y has any label. Check that these are the right columns.")
        if absent := self.describe(self.matrix.getnnz(axis=0) == 0):
            check = "Check that these are the right columns."
            in_python = f"{check} In cross-validation, only the rows of the training fold count."
            warnings.warn(
                SteelyardWarning(
                    f"These labels never occur, and are left out of account: {absent}.",
                    code="absent_labels",
                    remedy=Remedy(in_python, check),
                ),
                stacklevel=3,
            )

    def describe(self, chosen: Any) -> str:
        """The labels of a mask, for a message; "" if there are none."""
        positions = np.flatnonzero(chosen).tolist()
        names = ", ".join(map(self.table.describe, positions[:5]))
        return names if len(positions) <= 5 else f"{names} and {len(positions) - 5} more"

    def _not_binary(self, position: int, found: str) -> DataError:
        return DataError(
            f"Labels must be 0 and 1, or True and False, but {self.table.describe(position)} of "
            f"the target holds {found}. Give each label such a column, without missing values."
        )


class NumericTarget(TargetColumns):
    def __init__(self, y: Any, name: str = "The target") -> None:
        super().__init__(y)
        if self.table.n_columns != 1:
            raise DataError(
                f"{name} must be one column of numbers, but has {self.table.n_columns} columns."
            )
        column = self.table.column(0)
        if column.kind not in _NUMERIC:
            raise DataError(
                f"{name} must be numbers, but holds text, categories or dates.",
                code="not_a_numeric_target",
                remedy=_FOR_CLASSES,
            )
        self.values: Floats = column.values.astype(np.float64)
        if (unusable := column.missing | np.isinf(self.values)).any():
            raise DataError(
                f"{name} is missing or infinite in {unusable.sum():,} of {len(unusable):,} rows, "
                f"first at position {unusable.argmax()}. Fill those rows or remove them."
            )

    def varying_values(self) -> Floats:
        if self.values.min() == self.values.max():
            raise DataError(
                f"The target is constant: it is {self.values[0]:g} in every row, so no value is "
                "rare. Check that it is the right column."
            )
        return self.values


def _as_column(vector: Any) -> Any:
    if is_a(vector, "pandas", "Series") or is_a(vector, "polars", "Series"):
        return vector.to_frame()
    if is_a(vector, "pyarrow", "Array", "ChunkedArray"):
        return sys.modules["pyarrow"].table({"y": vector})
    return np.asarray(vector)[:, None]


def _as_vector(column: Any, like: Any) -> Any:
    if is_a(like, "pandas", "Series"):
        return column.iloc[:, 0].rename(like.name)
    if is_a(like, "polars", "Series"):
        return column.to_series()
    if is_a(like, "pyarrow", "Array", "ChunkedArray"):
        return column[0].combine_chunks() if is_a(like, "pyarrow", "Array") else column[0]
    return column[:, 0].tolist() if isinstance(like, list | tuple) else column[:, 0]
