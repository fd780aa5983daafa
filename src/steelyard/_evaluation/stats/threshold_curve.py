"""The confusion counts at every threshold, from one sort."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Array, Floats
from steelyard._core.params import CALLABLE, one_of
from steelyard._evaluation.stats.confusion import Confusion
from steelyard._evaluation.stats.inputs import as_numbers, as_weights, positive_mask
from steelyard.exceptions import InvalidParameterError

ThresholdMetric = Literal["mcc", "f1", "g_mean"] | Callable[[Confusion], Any]
METRIC = one_of("mcc", "f1", "g_mean") | CALLABLE


@dataclass(frozen=True, eq=False)
class ThresholdCurve:
    """What the rule `score > threshold` does at every threshold. Made by `threshold_curve`.

    Attributes
    ----------
    thresholds : ndarray of shape (n_distinct_scores + 1,)
        In falling order. The first flags no row and the last flags every row; the others lie
        halfway between neighbouring distinct scores.
    confusion : Confusion
        Arrays with one entry per threshold.

    Examples
    --------
    >>> curve = threshold_curve([0, 0, 1, 1], [1, 4, 3, 8])
    >>> curve.thresholds
    array([8. , 6. , 3.5, 2. , 1. ])
    >>> curve.confusion.recall
    array([0. , 0.5, 0.5, 1. , 1. ])
    """

    thresholds: NDArray[np.float64]
    confusion: Confusion

    @property
    def roc_auc(self) -> float:
        """The chance that a positive outscores a negative, ties counting half.

        NaN if either class is absent.
        """
        if not (self.confusion.tp[-1] and self.confusion.fp[-1]):
            return float("nan")
        recall, false_alarms = self.confusion.recall, self.confusion.fp / self.confusion.fp[-1]
        return float(np.sum(np.diff(false_alarms) * (recall[1:] + recall[:-1])) / 2)

    @property
    def average_precision(self) -> float:
        """The mean over the positives of the precision at which each is first flagged."""
        return float(np.sum(np.diff(self.confusion.recall) * self.confusion.precision[1:]))

    def best_threshold(self, metric: ThresholdMetric = "mcc") -> float:
        """The threshold at which `metric` is largest.

        Of equally good thresholds the highest wins, but flagging no row or every row is chosen
        only if it beats every cut between two scores.

        Parameters
        ----------
        metric : {"mcc", "f1", "g_mean"} or callable, default="mcc"
            A callable gets `confusion` and returns one value per threshold. NaN rules one out.

        Returns
        -------
        float
            Flag the rows with `score > threshold`.
        """
        METRIC.check("metric", metric, "best_threshold")
        values = np.asarray(
            metric(self.confusion) if callable(metric) else getattr(self.confusion, metric),
            dtype=np.float64,
        )
        if values.shape != self.thresholds.shape or np.isnan(values).all():
            raise InvalidParameterError(
                f"metric must return a number for each of the {len(self.thresholds)} thresholds. "
                "Compute it from the arrays it is given, as in `lambda c: c.f_beta(2)`."
            )
        return float(self.thresholds[best_cut(values)])


def best_cut(values: NDArray[np.float64]) -> int:
    """Return the first position of the largest value, preferring one that is not at an end."""
    best = np.flatnonzero(values == np.fmax.reduce(values))
    inner = best[(best > 0) & (best < len(values) - 1)]
    return int(inner[0] if len(inner) else best[0])


def rank_and_cut(
    scores: NDArray[np.floating[Any]],
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """Return the rows by falling score, how many each threshold flags, and the thresholds."""
    order = np.argsort(-scores, kind="stable")
    ranked = scores[order]
    steps = np.flatnonzero(ranked[1:] != ranked[:-1]) + 1
    above, below = ranked[steps - 1], ranked[steps]
    # Cut in the scores' own precision, as that is where NumPy will compare them. Halfway between
    # adjacent floats may round up, and then only the lower one separates them.
    halfway = above / 2 + below / 2
    inner = np.where(halfway < above, halfway, below)
    lowest = np.nextafter(ranked[-1:], ranked.dtype.type(-np.inf))
    thresholds = np.concatenate([ranked[:1], inner, lowest], dtype=np.float64)
    return order, np.concatenate([[0], steps, [len(ranked)]]), thresholds


def running_total(values: NDArray[Any], flagged: NDArray[np.intp]) -> NDArray[Any]:
    """Return the sum of the first `flagged[i]` values, for every i."""
    return np.concatenate([[0], np.cumsum(values)])[flagged]


def sweep(
    scores: Floats, weights: Floats | None, *values: Array
) -> tuple[Array, Array, Array, list[Array]]:
    """Return each threshold, its lowest flagged score, its flagged rows, and their sums.

    Rows of weight 0 are left out.
    """
    if weights is not None:
        scores, values = scores[weights > 0], tuple(part[weights > 0] for part in values)
    order, flagged, thresholds = rank_and_cut(scores)
    floors = scores[order[np.maximum(flagged - 1, 0)]].astype(np.float64)
    return thresholds, floors, flagged, [running_total(part[order], flagged) for part in values]


def curve_of(thresholds: Array, tp: Array, fp: Array) -> ThresholdCurve:
    return ThresholdCurve(thresholds, Confusion(tp=tp, fp=fp, fn=tp[-1] - tp, tn=fp[-1] - fp))


def threshold_curve(
    y_true: Any, scores: Any, *, pos_label: Any = 1, sample_weight: Any = None
) -> ThresholdCurve:
    """Count the right and wrong decisions about one class at every threshold.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels, or booleans that mark the positives.
    scores : array-like of shape (n_samples,)
        Finite numbers, higher for rows more likely to be positive.
    pos_label : label, default=1
        The class to be found, against all the others. The default also matches True.
    sample_weight : array-like of shape (n_samples,), optional
        What each row counts for. Rows of weight 0 are left out.

    Examples
    --------
    >>> curve = threshold_curve([0, 0, 1, 0, 1], [0.1, 0.2, 0.4, 0.5, 0.9])
    >>> round(curve.average_precision, 2), round(curve.roc_auc, 2)
    (0.83, 0.83)
    >>> round(curve.best_threshold("f1"), 2)
    0.3
    """
    hits = positive_mask(y_true, pos_label)
    scores, alarms = as_numbers("scores", scores, len(hits)), ~hits
    weights = as_weights(sample_weight, len(hits))
    parts = (hits, alarms) if weights is None else (weights * hits, weights * alarms)
    thresholds, _, _, (tp, fp) = sweep(scores, weights, *parts)
    return curve_of(thresholds, tp, fp)
