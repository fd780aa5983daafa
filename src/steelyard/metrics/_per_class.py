"""Each class against the rest, and the averages over classes."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from dataclasses import astuple
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import UndefinedMetricWarning

from steelyard._core.params import NONE, one_of
from steelyard._evaluation.stats.confusion import Confusion, ratio
from steelyard._evaluation.stats.inputs import as_label_pair, as_labels, as_weights, check_pos_label
from steelyard.exceptions import DataError, SteelyardWarning

Average = Literal["binary", "micro", "macro", "weighted"] | None
AVERAGE = one_of("binary", "micro", "macro", "weighted") | NONE


def count_per_class(
    y_true: Any, y_pred: Any, labels: Any, sample_weight: Any
) -> tuple[list[Any], Confusion]:
    """The labels (by default all that occur, sorted) and the counts of each against the rest."""
    truth, predicted = as_label_pair(y_true, y_pred)
    weights = as_weights(sample_weight, len(truth))
    present, codes = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    true_codes, predicted_codes = np.split(codes, 2)
    wanted = present.tolist() if labels is None else as_labels("labels", labels).tolist()
    if isinstance(wanted[0], str) != isinstance(truth[0], str):
        raise DataError("labels and y_true mix text and numbers. Spell the labels alike in both.")
    # A label that never occurs reads the empty bin after the last class.
    position = {label: code for code, label in enumerate(present.tolist())}
    bins = [position.get(label, len(present)) for label in wanted]

    def count(of: NDArray[np.intp], rows: NDArray[np.bool_]) -> NDArray[Any]:
        counted = None if weights is None else weights[rows]
        return np.bincount(of[rows], counted, minlength=len(present) + 1)

    wrong = true_codes != predicted_codes
    tp, fp, fn = count(true_codes, ~wrong), count(predicted_codes, wrong), count(true_codes, wrong)
    support = tp + fn
    tn = np.maximum(support.sum() - support - fp, 0)  # Sums of weights may round below zero.
    return wanted, Confusion(tp=tp[bins], fp=fp[bins], fn=fn[bins], tn=tn[bins])


def count_for_average(
    y_true: Any, y_pred: Any, labels: Any, pos_label: Any, average: Average, sample_weight: Any
) -> Confusion:
    """Return the counts that `average` is taken over, as `recall_score` chooses them."""
    AVERAGE.check("average", average)
    if average == "binary":
        y_true, y_pred = as_label_pair(y_true, y_pred)
        classes = len(np.union1d(y_true, y_pred))
        if classes > 2:
            raise DataError(
                f"The target is multiclass ({classes} classes) but average='binary'. "
                "Use average='macro', 'micro', 'weighted' or None."
            )
        check_pos_label(pos_label, y_true, y_pred)
        labels = [pos_label]
    elif pos_label not in (None, 1):
        warnings.warn(
            f"pos_label={pos_label!r} is ignored when average={average!r}. "
            f"To score one class, pass labels=[{pos_label!r}].",
            SteelyardWarning,
            stacklevel=3,
        )
    _, counts = count_per_class(y_true, y_pred, labels, sample_weight)
    if average == "micro":
        return Confusion(*(count.sum(keepdims=True) for count in astuple(counts)))
    return counts


def averaged(rates: NDArray[np.float64], counts: Confusion, average: Average) -> Any:
    if average is None:
        return rates
    if average == "weighted":
        support = counts.tp + counts.fn
        return ratio(np.sum(rates * support), support.sum())
    return rates.mean()


def warn_if_undefined(counts: Confusion, rates: Collection[str]) -> None:
    for rate, denominator, cause in [
        ("sensitivity", counts.tp + counts.fn, "no true rows"),
        ("specificity", counts.tn + counts.fp, "no true rows of any other class"),
    ]:
        if rate in rates and not denominator.all():
            warnings.warn(
                f"{rate.capitalize()} is ill-defined and set to 0.0 for a label with {cause}. "
                "Choose the classes with `labels`, or score rows that hold every class.",
                UndefinedMetricWarning,
                stacklevel=3,
            )
