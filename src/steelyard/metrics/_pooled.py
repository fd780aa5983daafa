"""Stack a table and its sample, as columns and as points. The table alone sets the scale."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from steelyard._core.arrays import Floats, Matrix
from steelyard._core.points import Points
from steelyard._core.tables import Column, Table
from steelyard.exceptions import DataError


def pooled_column(whole: Table, sample: Table, position: int) -> Column:
    first, second = whole.column(position), sample.column(position)
    if second.missing.all():  # Then its type says nothing.
        values = np.zeros(sample.n_rows, first.values.dtype)
        second = second if first.kind == "category" else Column(first.kind, values, second.missing)
    if first.kind == "category":
        return _pooled_categories(first, second.as_category())
    if second.kind == "category" or (first.kind == "time") != (second.kind == "time"):
        raise DataError(
            f"The {whole.describe(position)} holds {first.kind} values in X, but {second.kind} "
            "values in the sample. Give both the same columns, in the same order."
        )
    values = np.concatenate([first.values, second.values])
    missing = np.concatenate([first.missing, second.missing])
    return Column.of_array(
        values, missing | np.isinf(values) if values.dtype.kind == "f" else missing
    )


def _pooled_categories(first: Column, second: Column) -> Column:
    code_of = {level: code for code, level in enumerate(first.distinct().tolist())}
    recoded = [code_of.setdefault(level, len(code_of)) for level in second.distinct().tolist()]
    codes = np.concatenate([first.values, np.array(recoded, np.int32)[second.values]])
    return Column("category", codes, np.concatenate([first.missing, second.missing]))


def pooled_points(columns: list[Column], n_rows: int) -> Matrix:
    """Embed rows under the samplers' mixed-type distance, with a boolean as a number."""
    measured = [column for column in columns if column.kind != "category"]
    numbers = np.empty((len(columns[0].values), len(measured)), order="F")
    for j, column in enumerate(measured):
        numbers[:, j] = _standardised(column.floats(), n_rows)
    codes = [column.values for column in columns if column.kind == "category"]
    codes += [column.missing for column in measured if column.missing.any()]
    return Points(numbers, np.array(codes, np.int32).T).embedded() if codes else numbers


def _standardised(values: Floats, n_rows: int) -> Floats:
    known = values[:n_rows][~np.isnan(values[:n_rows])]
    if not len(known):
        return np.zeros(len(values))
    median, span = np.median(known), np.ptp(known)
    scale = span * ((known - median) / span).std() if span else 1.0
    return np.nan_to_num((values - median) / scale)


def pooled_sparse(whole: Table, sample: Table) -> Matrix:
    """Stack and scale sparse rows, without centring them. A missing value counts as 0."""
    points = sparse.vstack([whole.numbers(), sample.numbers()], format="csr", dtype=np.float64)
    points.data[~np.isfinite(points.data)] = 0
    points = points[:, np.unique(points.indices)]
    top = points[: whole.n_rows]
    mean, square = (np.asarray(part.mean(axis=0)).ravel() for part in (top, top.power(2)))
    variance = square - mean**2
    points.data /= np.sqrt(np.where(variance > 1e-12 * square, variance, 1))[points.indices]
    return points
