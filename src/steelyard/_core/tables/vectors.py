"""Labels, weights and groups: values that are carried with their rows, never interpolated."""

from __future__ import annotations

from typing import Any

import numpy as np

from steelyard._core import sparse
from steelyard._core.arrays import Array, Indices, dense
from steelyard._core.labels import Labels
from steelyard._core.tables.dispatch import collected, is_a
from steelyard._core.tables.objects import object_array
from steelyard.exceptions import DataError


def _is_arrow(values: Any) -> bool:
    return is_a(values, "polars", "Series", "DataFrame") or is_a(
        values, "pyarrow", "Table", "Array", "ChunkedArray"
    )


def length_of(values: Any) -> int:
    values = collected(values)
    if shape := getattr(values, "shape", None):
        return int(shape[0])
    return len(values if hasattr(values, "__len__") else np.asarray(values))


def require_length(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise DataError(
            f"X and {name} have inconsistent numbers of samples: {n_rows} and {length}. "
            f"Give one value of {name} for each row of X."
        )


def take_rows(values: Any, rows: Indices, *, keep_index: bool = True) -> Any:
    """Rows of any container, by position, in a container of the same kind."""
    values = collected(values)
    if is_a(values, "pandas", "Series", "DataFrame"):
        from steelyard._core.tables.pandas_frame import take_pandas

        return take_pandas(values, rows, keep_index)
    if is_a(values, "pandas", "Index", "Categorical"):
        return values.take(rows)
    if _is_arrow(values):
        from steelyard._core.tables.arrow_frame import take_arrow

        return take_arrow(values, rows)
    if isinstance(values, list | tuple):
        return [values[row] for row in rows.tolist()]
    if sparse.issparse(values):
        return values.tocsr()[rows].asformat("csc" if values.format == "csc" else "csr")
    return np.asarray(values)[rows]


def vector_values(values: Any) -> Array:
    """Any vector as NumPy, with None or NaN where it is missing."""
    values = collected(values)
    if is_a(values, "pyarrow", "Array", "ChunkedArray") and (
        values.null_count or hasattr(values.type, "index_type")
    ):
        return object_array(values.to_pylist())
    array = np.asarray(dense(values))
    spelled = isinstance(values, list | tuple) and array.ndim == 1 and array.dtype.kind == "U"
    if spelled and not all(isinstance(cell, str) for cell in values):
        return object_array(list(values))  # NumPy has turned NaN and numbers into text.
    return array


class Target:
    """The caller's `y`: a vector, a single column, or one-hot rows."""

    def __init__(self, y: Any) -> None:
        if y is None:
            raise DataError("This requires y to be passed, but the target y is None.")
        values = vector_values(y := collected(y))
        self.is_one_hot = values.ndim == 2 and values.shape[1] > 1
        if self.is_one_hot:
            values = _decode_one_hot(values)
        elif values.ndim == 2:
            values = values[:, 0]
            if not (is_a(y, "pandas", "DataFrame") or _is_arrow(y)):
                y = values.tolist() if isinstance(y, list) else values
        elif values.ndim != 1:
            raise DataError(f"y must hold one label per row, but its shape is {values.shape}.")
        self.native, self.labels = y, Labels.encode(values)

    def take(self, rows: Indices, *, keep_index: bool = False) -> Any:
        return take_rows(self.native, rows, keep_index=keep_index)

    def wrap(self, values: Any) -> Any:
        """Labels that other code returned, in the caller's container if they are known ones."""
        new = Labels.encode(np.asarray(values).ravel())
        code_of = {label: code for code, label in enumerate(self.labels.classes.tolist())}
        if all(label in code_of for label in new.classes.tolist()):
            examples = [self.labels.rows(code_of[label])[0] for label in new.classes.tolist()]
            return self.take(np.array(examples, dtype=np.intp)[new.codes])
        if is_a(self.native, "pandas", "Series") or is_a(self.native, "polars", "Series"):
            return type(self.native)(new.values).rename(self.native.name)
        return new.values.tolist() if isinstance(self.native, list) else values


def _decode_one_hot(values: Array) -> Indices:
    ones = values == 1
    if not ((ones | (values == 0)).all() and (ones.sum(axis=1) == 1).all()):
        raise DataError(
            f"y has {values.shape[1]} columns but is not one-hot, and multilabel or multi-output "
            "targets are not supported here. Pass one column of class labels, or resample many "
            "labels with steelyard.multilabel."
        )
    return ones.argmax(axis=1)
