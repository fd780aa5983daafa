"""The four counts behind every rate."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard._core.params import real
from steelyard._evaluation.stats.inputs import as_label_pair, as_weights, check_pos_label


def ratio(part: Any, whole: Any) -> Any:
    """Return `part / whole`, where 0/0 is 0: a float for numbers, an array for arrays."""
    return part / (whole + (whole == 0))


@dataclass(frozen=True)
class Confusion:
    """Right and wrong decisions about one class, and the rates that follow from them.

    The counts are numbers, or arrays of one shape (one entry per threshold or per class); each
    rate then has that shape too. A rate of 0/0 is 0.

    Parameters
    ----------
    tp, fp, fn, tn : number or ndarray
        True positives, false positives, false negatives and true negatives, as counts or as
        sums of weights.

    Examples
    --------
    >>> counts = Confusion(tp=8, fp=24, fn=2, tn=966)
    >>> print(counts.recall, counts.precision)
    0.8 0.25
    >>> print(counts.accuracy, counts.majority_accuracy)
    0.974 0.99
    """

    tp: Any
    fp: Any
    fn: Any
    tn: Any

    def _floats(self) -> list[Any]:
        # Sums and products of integer counts would wrap around.
        return [np.float64(count) for count in (self.tp, self.fp, self.fn, self.tn)]

    @property
    def recall(self) -> Any:
        """The share of positives that were flagged; also called sensitivity."""
        tp, _, fn, _ = self._floats()
        return ratio(tp, tp + fn)

    @property
    def precision(self) -> Any:
        """The share of flagged rows that are positive."""
        tp, fp, _, _ = self._floats()
        return ratio(tp, tp + fp)

    @property
    def specificity(self) -> Any:
        """The share of negatives that were left alone."""
        _, fp, _, tn = self._floats()
        return ratio(tn, tn + fp)

    @property
    def f1(self) -> Any:
        """The harmonic mean of precision and recall."""
        return self.f_beta(1)

    def f_beta(self, beta: float) -> Any:
        """The F-measure in which recall matters `beta` times as much as precision."""
        real(0).check("beta", beta)
        tp, fp, fn, _ = self._floats()
        hits = (1 + beta**2) * tp
        return ratio(hits, hits + beta**2 * fn + fp)

    @property
    def g_mean(self) -> Any:
        """The geometric mean of recall and specificity."""
        return np.sqrt(self.recall * self.specificity)

    @property
    def mcc(self) -> Any:
        """Matthews' correlation between truth and decision, from -1 to 1."""
        counts = self._floats()
        # Dividing by a power of two is exact, and keeps a product of four counts in range.
        _, exponent = np.frexp(sum(counts))
        tp, fp, fn, tn = (np.ldexp(count, -exponent) for count in counts)
        return ratio(tp * tn - fp * fn, np.sqrt(((tp + fp) * (tn + fn)) * ((tp + fn) * (tn + fp))))

    @property
    def accuracy(self) -> Any:
        """The share of right decisions. Read it beside `majority_accuracy`."""
        tp, fp, fn, tn = self._floats()
        return ratio(tp + tn, tp + fp + fn + tn)

    @property
    def majority_accuracy(self) -> Any:
        """The accuracy of always answering with the larger class."""
        tp, fp, fn, tn = self._floats()
        return ratio(np.maximum(tp + fn, tn + fp), tp + fp + fn + tn)


def binary_confusion(
    y_true: Any, y_pred: Any, *, pos_label: Any = 1, sample_weight: Any = None
) -> Confusion:
    """Count the right and wrong decisions about one class, against all the others.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        True and predicted labels.
    pos_label : label, default=1
        The class to be found. The default also matches True.
    sample_weight : array-like of shape (n_samples,), optional
        What each row counts for.

    Returns
    -------
    Confusion
        Integers, or floats if there are weights.

    Examples
    --------
    >>> binary_confusion(["ok", "ok", "bad", "bad"], ["ok", "bad", "bad", "bad"], pos_label="bad")
    Confusion(tp=2, fp=1, fn=0, tn=1)
    """
    truth, predicted = as_label_pair(y_true, y_pred)
    weights = as_weights(sample_weight, len(truth))
    cells = 2 * (truth == pos_label) + (predicted == pos_label)
    if not cells.any():
        check_pos_label(pos_label, truth, predicted)
    tn, fp, fn, tp = np.bincount(cells, weights, minlength=4).tolist()
    return Confusion(tp=tp, fp=fp, fn=fn, tn=tn)
