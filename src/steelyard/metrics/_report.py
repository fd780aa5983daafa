"""A table of the main rates, one row per class."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import UndefinedMetricWarning

from steelyard._core.params import BOOLEAN, Rule, integer, one_of, real
from steelyard._evaluation.stats.confusion import Confusion
from steelyard.exceptions import InvalidParameterError
from steelyard.metrics._balanced_index import weigh_by_dominance
from steelyard.metrics._per_class import averaged, count_per_class

_ZERO_DIVISION = one_of("warn") | Rule("0 or 1", lambda value: value in (0, 1))
_LAST_ROW = "avg / total"


def classification_report_imbalanced(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    target_names: Iterable[Any] | None = None,
    sample_weight: Any = None,
    digits: int = 2,
    alpha: float = 0.1,
    output_dict: bool = False,
    zero_division: Literal["warn", 0, 1] = "warn",
) -> str | dict[str, Any]:
    """Tabulate each class's rates against the rest, and their averages by class size.

    The columns are precision, recall, specificity, F1, G-mean, the index of balanced accuracy of
    the G-mean, and support.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        True and predicted labels.
    labels : array-like, optional
        The classes to show, in order. By default all that occur, sorted.
    target_names : array-like of str, optional
        A distinct name for each class shown.
    sample_weight : array-like of shape (n_samples,), optional
        What each row counts for.
    digits : int, default=2
        Decimal places in the text.
    alpha : float, default=0.1
        As in `make_index_balanced_accuracy`.
    output_dict : bool, default=False
        Whether to return unrounded numbers instead of text.
    zero_division : {"warn", 0, 1}, default="warn"
        The value of a precision, recall or F1 of 0/0. "warn" gives 0 and a warning.

    Returns
    -------
    str or dict
        The dict maps each name to its row, and has "avg_pre" … "avg_iba" and "total_support".

    Examples
    --------
    >>> print(classification_report_imbalanced([0, 0, 0, 0, 1], [0, 0, 0, 1, 1]))
                       pre       rec       spe        f1       geo       iba       sup
    <BLANKLINE>
              0       1.00      0.75      1.00      0.86      0.87      0.73         4
              1       0.50      1.00      0.75      0.67      0.87      0.77         1
    <BLANKLINE>
    avg / total       0.90      0.80      0.95      0.82      0.87      0.74         5
    """
    integer(0).check("digits", digits)
    real(-float("inf")).check("alpha", alpha)
    BOOLEAN.check("output_dict", output_dict)
    _ZERO_DIVISION.check("zero_division", zero_division)
    shown, counts = count_per_class(y_true, y_pred, labels, sample_weight)
    names = [str(name) for name in (shown if target_names is None else target_names)]
    if len(names) != len(shown):
        raise InvalidParameterError(
            f"target_names has {len(names)} names, but the report has {len(shown)} classes. "
            "Give one name per class, or choose the classes with `labels`."
        )

    rates = _rates(counts, alpha, zero_division)
    support = counts.tp + counts.fn
    rows = [
        {key: column[row] for key, column in rates.items()} | {"sup": support[row]}
        for row in range(len(names))
    ]
    means = {key: averaged(column, counts, "weighted") for key, column in rates.items()}
    if not output_dict:
        return _as_text(names, rows, means | {"sup": support.sum()}, digits)

    summary = {f"avg_{key}": mean for key, mean in means.items()} | {"total_support": support.sum()}
    report = dict(zip(names, rows, strict=True)) | summary
    if len(report) < len(names) + len(summary):
        raise InvalidParameterError(
            f"The class names {names} would overwrite other keys of the report. "
            "Give distinct target_names."
        )
    return report


def _rates(counts: Confusion, alpha: float, zero_division: Any) -> dict[str, NDArray[np.float64]]:
    flagged, support = counts.tp + counts.fp, counts.tp + counts.fn
    if zero_division == "warn" and not (flagged.all() and support.all()):
        warnings.warn(
            "Precision or recall is ill-defined and set to 0.0 for a label that is never "
            "predicted or never true. Choose the value with zero_division.",
            UndefinedMetricWarning,
            stacklevel=3,
        )
    undefined = float(zero_division == 1)
    recall, specificity, g_mean = counts.recall, counts.specificity, counts.g_mean
    return {
        "pre": np.where(flagged, counts.precision, undefined),
        "rec": np.where(support, recall, undefined),
        "spe": specificity,
        "f1": np.where(flagged + support, counts.f1, undefined),
        "geo": g_mean,
        "iba": weigh_by_dominance(g_mean**2, recall, specificity, alpha),
    }


def _as_text(
    names: list[str], rows: list[dict[str, Any]], total: dict[str, Any], digits: int
) -> str:
    width = max(len(_LAST_ROW), digits, *map(len, names))

    def line(name: str, cells: Iterable[str]) -> str:
        return f"{name:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def cells(row: dict[str, Any]) -> list[str]:
        *rates, support = row.values()
        return [*(f"{rate:.{digits}f}" for rate in rates), str(round(support, digits))]

    body = "".join(line(name, cells(row)) for name, row in zip(names, rows, strict=True))
    return "\n".join([line("", total), body, line(_LAST_ROW, cells(total))])
