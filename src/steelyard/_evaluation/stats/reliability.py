"""Reliability bins: the same for the tables, the JSON and the pictures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Mask
from steelyard._core.params import integer
from steelyard._evaluation.stats.inputs import as_numbers, as_weights, positive_mask
from steelyard._evaluation.stats.intervals import rate
from steelyard._evaluation.stats.odds import checked_probabilities

_POSITIVES_PER_BIN = 10
_MIN_BINS = 3


def calibration_table(
    y_true: Any,
    probabilities: Any,
    *,
    pos_label: Any = 1,
    bins: int = 10,
    sample_weight: Any = None,
) -> list[dict[str, Any]]:
    """Predicted against observed rates, in bins that each expect equally many positives.

    Bins of equal width or size would put nearly all of a rare class into one.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
    probabilities : array-like of shape (n_samples,)
        Of the class `pos_label`.
    pos_label : label, default=1
    bins : int, default=10
        At most this many; tied probabilities share a bin.
    sample_weight : array-like of shape (n_samples,), optional

    Returns
    -------
    list of dict
        By rising probability: `rows`, `predicted`, `observed`, and the latter's 95% interval from
        `low` to `high`.

    Examples
    --------
    >>> table = calibration_table([0, 0, 0, 1, 1, 0], [0.25] * 4 + [0.5] * 2)
    >>> [(row["rows"], row["predicted"], row["observed"]) for row in table]
    [(4, 0.25, 0.25), (2, 0.5, 0.5)]
    """
    integer(1).check("bins", bins, "calibration_table")
    truth = positive_mask(y_true, pos_label)
    p = checked_probabilities(as_numbers("probabilities", probabilities, len(truth)))
    return _binned(truth, p, as_weights(sample_weight, len(truth)), bins)


def reliability_bins(
    truth: Mask, scores: Floats, weights: Floats | None, max_bins: int = 10
) -> list[dict[str, Any]]:
    """Bin the rows as `calibration_table` does, with fewer bins if positives are few."""
    bins = min(max_bins, max(_MIN_BINS, int(truth.sum()) // _POSITIVES_PER_BIN))
    if len(np.unique(scores)) <= max_bins:  # Each distinct score can have a bin.
        bins = max_bins
    return _binned(truth, scores, weights, bins)


def reliability_columns(bins: Sequence[Mapping[str, Any]]) -> list[Floats]:
    """Return the predicted rates, the observed rates, and the ends of their intervals."""
    keys = ("predicted", "observed", "low", "high")
    return [np.array([row[key] for row in bins]) for key in keys]


def _binned(truth: Mask, p: Floats, weights: Floats | None, bins: int) -> list[dict[str, Any]]:
    weights = np.ones(len(p)) if weights is None else weights
    truth, p, weights = truth[weights > 0], p[weights > 0], weights[weights > 0]
    order = np.argsort(p)
    expected = np.cumsum((weights * p)[order])
    edges = p[order[np.searchsorted(expected, expected[-1] * np.arange(1, bins) / bins)]]
    place, table = np.searchsorted(edges, p), []
    for number in np.unique(place):
        inside = place == number
        w = weights[inside]
        seen = rate(w @ truth[inside], w.sum(), w @ w)
        predicted = float(w @ p[inside] / w.sum())
        table.append(
            {"rows": len(w), "predicted": predicted, "observed": seen.value}
            | {"low": seen.low, "high": seen.high}
        )
    return table
