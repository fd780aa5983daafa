"""Checks that a sampler's output mirrors its input."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from steelyard.utils.estimator_checks._support import (
    assert_usual_rows,
    refuses,
    resample,
    sample_dataset_generator,
    sample_frame,
    seeded,
)


def check_samplers_sparse(name: str, sampler_orig: Any) -> None:
    """CSR and CSC matrices keep their format, and give the rows that an array gives."""
    X, y = sample_dataset_generator()
    sampler = _alike_for_sparse(sampler_orig)
    for matrix in (sparse.csr_matrix(X), sparse.csc_matrix(X)):
        X_out, y_out = resample(sampler, matrix, y)
        assert getattr(X_out, "format", None) == matrix.format, (
            f"{name} must return a {matrix.format} matrix when it is given one."
        )
        assert_usual_rows(name, sampler, X_out.toarray(), y_out, "a sparse matrix")


def check_samplers_pandas(name: str, sampler_orig: Any) -> None:
    """Data frames and series come back as such, with their names and types."""
    X, y = sample_frame()
    X_out, y_out = resample(sampler_orig, X, y)
    _assert_same_columns(name, X_out, X)
    assert getattr(y_out, "name", None) == y.name, f"{name} must return y as a named Series."
    assert X_out.index.equals(y_out.index), f"{name} must give X and y the same index."
    assert_usual_rows(name, sampler_orig, X_out, y_out, "a data frame")
    _assert_same_columns(name, resample(sampler_orig, X, y.to_frame())[1], y.to_frame())


def check_samplers_pandas_sparse(name: str, sampler_orig: Any) -> None:
    """The sparse columns of a data frame stay sparse."""
    X, y = sample_frame()
    X = X.astype(import_module("pandas").SparseDtype(float, 0.0))
    sampler = _alike_for_sparse(sampler_orig)
    X_out, y_out = resample(sampler, X, y)
    _assert_same_columns(name, X_out, X)
    assert_usual_rows(name, sampler, X_out, y_out, "sparse columns")


def check_samplers_list(name: str, sampler_orig: Any) -> None:
    """Lists come back as lists."""
    X, y = sample_dataset_generator()
    X_out, y_out = resample(sampler_orig, X.tolist(), y.tolist())
    assert type(X_out) is type(y_out) is list, f"{name} must return lists when it is given lists."
    assert_usual_rows(name, sampler_orig, X_out, y_out, "lists")


def check_samplers_multiclass_ova(name: str, sampler_orig: Any) -> None:
    """One-hot labels come back one-hot."""
    X, y = sample_dataset_generator()
    X_out, y_out = resample(sampler_orig, X, np.eye(3, dtype=int)[y])
    assert y_out.shape == (len(X_out), 3), f"{name} must return one-hot labels for one-hot labels."
    assert_usual_rows(name, sampler_orig, X_out, y_out.argmax(axis=1), "one-hot labels")


def check_samplers_2d_target(name: str, sampler_orig: Any) -> None:
    """Labels may be a single column."""
    X, y = sample_dataset_generator()
    X_out, y_out = resample(sampler_orig, X, y[:, None])
    assert_usual_rows(name, sampler_orig, X_out, np.ravel(y_out), "a column of labels")


def check_samplers_preserve_dtype(name: str, sampler_orig: Any) -> None:
    """float32 features and int32 labels keep their types."""
    X, y = sample_dataset_generator()
    X_out, y_out = resample(sampler_orig, X.astype(np.float32), y.astype(np.int32))
    assert (X_out.dtype, y_out.dtype) == (np.float32, np.int32), (
        f"{name} turns float32 and int32 into {X_out.dtype} and {y_out.dtype}."
    )


def check_samplers_string(name: str, sampler_orig: Any) -> None:
    """A sampler with the `string` input tag takes a column of text, and invents no new values."""
    numbers, y = sample_dataset_generator()
    X = numbers.astype(object)
    X[:, 3] = np.where(numbers[:, 3] > 0, "high", "low")
    X_out, _ = resample(sampler_orig, X, y)
    assert X_out.dtype == object, f"{name} turns an object array into {X_out.dtype}."
    assert set(X_out[:, 3]) <= {"high", "low"}, f"{name} invents values in a column of text."


def check_samplers_nan(name: str, sampler_orig: Any) -> None:
    """A sampler with the `allow_nan` input tag takes NaN, and lets none into other columns."""
    X, y = sample_dataset_generator()
    X[::10, -1] = np.nan
    X_out, _ = resample(sampler_orig, X, y)
    assert np.isfinite(X_out[:, :-1]).all(), f"{name} spreads NaN to columns that had none."


def check_sampler_get_feature_names_out(name: str, sampler_orig: Any) -> None:
    """An array's columns are named x0, x1 and so on, unless names are given."""
    X, y = sample_dataset_generator()
    sampler = seeded(sampler_orig)
    sampler.fit_resample(X, y)
    generated, given = ([f"{prefix}{j}" for j in range(X.shape[1])] for prefix in "xz")
    message = f"{name}.get_feature_names_out must give each input column's name."
    assert list(sampler.get_feature_names_out()) == generated, message
    assert list(sampler.get_feature_names_out(given)) == given, message
    with refuses(name, "too few input_features"):
        sampler.get_feature_names_out(given[1:])


def check_sampler_get_feature_names_out_pandas(name: str, sampler_orig: Any) -> None:
    """A data frame's column names are passed on, and other names are refused."""
    X, y = sample_frame()
    sampler = seeded(sampler_orig)
    sampler.fit_resample(X, y)
    assert list(sampler.get_feature_names_out()) == list(X.columns), (
        f"{name}.get_feature_names_out must give the data frame's column names."
    )
    with refuses(name, "input_features that differ from the column names"):
        sampler.get_feature_names_out(X.columns[::-1])


def _alike_for_sparse(sampler: Any) -> Any:
    """ClusterCentroids' default is by design another method on sparse data."""
    by_container = sampler.get_params().get("voting") == "auto"
    return seeded(sampler).set_params(voting="soft") if by_container else sampler


def _assert_same_columns(name: str, returned: Any, given: Any) -> None:
    assert type(returned) is type(given), f"{name} must return a DataFrame when it is given one."
    assert returned.dtypes.equals(given.dtypes), f"{name} changes the columns' names or types."
