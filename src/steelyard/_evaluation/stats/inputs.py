"""Input checks, in plain NumPy: scikit-learn's cost more than a whole curve on a small fold."""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steelyard._core.labels import checked_weights
from steelyard._core.params import did_you_mean
from steelyard._core.sparse import issparse
from steelyard.exceptions import DataError


def _as_vector(name: str, values: Any, rows: int | None = None) -> NDArray[Any]:
    """Return `values` as a vector, which must be as long as the labels if `rows` is given."""
    column = np.asarray(values.toarray() if issparse(values) else values)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise DataError(
            f"{name} must hold one value per row, but has shape {column.shape}. "
            "Pass a single column; multilabel and one-hot targets are not supported."
        )
    if rows is not None and len(column) != rows:
        raise DataError(
            f"{name} has {len(column)} values, but there are {rows} labels. Pass one per row."
        )
    if not len(column):
        raise DataError(f"{name} is empty. Pass at least one row.")
    return column


def as_labels(name: str, values: Any, rows: int | None = None) -> NDArray[Any]:
    labels = _as_vector(name, values, rows)
    if labels.dtype.kind == "O":
        # Text and nullable columns arrive as objects; None, NaN and pandas' NA mark a missing one.
        if any(label is None or str(label == label) != "True" for label in set(labels)):
            raise DataError(f"{name} has missing labels. Drop those rows or fill them in.")
        if not isinstance(labels[0], str):
            labels = np.array(labels.tolist())
    if labels.dtype.kind == "f":
        if not np.isfinite(labels).all():
            raise DataError(f"{name} has missing labels. Drop those rows or fill them in.")
        if (labels != np.rint(labels)).any():
            raise DataError(
                f"{name} holds continuous values, but class labels are needed. "
                "Cut scores at a threshold first, or pass them to threshold_curve."
            )
    return labels


def as_label_pair(y_true: Any, y_pred: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    truth = as_labels("y_true", y_true)
    predicted = as_labels("y_pred", y_pred, len(truth))
    if isinstance(truth[0], str) != isinstance(predicted[0], str):
        raise DataError("y_true and y_pred mix text and numbers. Spell the labels alike in both.")
    return truth, predicted


def as_numbers(name: str, values: Any, rows: int) -> NDArray[np.floating[Any]]:
    """Return `values` as finite floats, in the precision that they came in."""
    numbers = _as_vector(name, values, rows)
    if numbers.dtype.kind != "f":
        try:
            numbers = numbers.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise DataError(f"{name} must hold numbers only: {error}.") from None
    if not np.isfinite(numbers).all():
        raise DataError(f"{name} has missing or infinite values. Drop those rows or fill them in.")
    return numbers


def floats_or_nan(values: Any) -> NDArray[np.float64]:
    """Return floats, or NaN if these are not numbers, so that one range check refuses both."""
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        return np.array(np.nan)


def as_weights(sample_weight: Any, rows: int) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    weights = checked_weights(as_numbers("sample_weight", sample_weight, rows))
    return weights.astype(np.float64, copy=False)


def check_pos_label(pos_label: Any, *columns: NDArray[Any]) -> None:
    """Refuse a `pos_label` that looks misspelled. Rows of one other class may just lack it."""
    present = np.unique(np.concatenate(columns)).tolist()
    same_kind = isinstance(pos_label, str) == isinstance(present[0], str)
    if pos_label not in present and (len(present) > 1 or not same_kind):
        raise DataError(
            f"pos_label={pos_label!r} is not a valid label: the labels are "
            f"{reprlib.repr(present)}. Set pos_label to the class to be found."
            + did_you_mean(pos_label, present)
        )


def positive_mask(y_true: Any, pos_label: Any) -> NDArray[np.bool_]:
    labels = as_labels("y_true", y_true)
    if not (positive := labels == pos_label).any():
        check_pos_label(pos_label, labels)
    return positive
