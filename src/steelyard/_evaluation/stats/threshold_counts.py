"""What each threshold would have done on held-out rows. It holds counts, and no row."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._evaluation.stats.confusion import ratio
from steelyard._evaluation.stats.intervals import FlaggedWeight
from steelyard._evaluation.stats.threshold_curve import ThresholdCurve, curve_of, sweep

_STEP = 1.05


@dataclass(frozen=True, eq=False)
class ThresholdCounts:
    """The counts of each rule `score > thresholds[i]`. The first flags no row, the last all."""

    thresholds: NDArray[np.float64]
    floors: NDArray[np.float64]  # The lowest score that is flagged.
    rows: NDArray[np.int64]
    tp: NDArray[np.float64]
    fp: NDArray[np.float64]
    # Sums of squared weights, which tell how many equal rows the weighted ones are worth.
    tp_squares: NDArray[np.float64]
    fp_squares: NDArray[np.float64]

    @classmethod
    def of(cls, truth: Mask, scores: Floats, weights: Floats | None) -> ThresholdCounts:
        weights = np.ones(len(truth)) if weights is None else weights
        hits, alarms = weights * truth, weights * ~truth
        thresholds, floors, flagged, totals = sweep(
            scores, weights, hits, alarms, hits**2, alarms**2
        )
        return cls(thresholds, floors, flagged.astype(np.int64), *totals)

    @property
    def curve(self) -> ThresholdCurve:
        return curve_of(self.thresholds, self.tp, self.fp)

    def flagged_weights(self, cuts: Indices) -> tuple[FlaggedWeight, FlaggedWeight]:
        """Return the weights of the true and the false positives at these cuts."""
        hits, alarms = (
            FlaggedWeight(total[cuts], squares[cuts], float(ratio(squares[-1], total[-1])))
            for total, squares in ((self.tp, self.tp_squares), (self.fp, self.fp_squares))
        )
        return hits, alarms

    @property
    def weighs_each_class_evenly(self) -> bool:
        both = ((self.tp, self.tp_squares), (self.fp, self.fp_squares))
        worth = sum(ratio(total[-1] ** 2, squares[-1]) for total, squares in both)
        return bool(worth >= self.rows[-1] * (1 - 1e-6))

    def geometric_cuts(self) -> Indices:
        """Return cuts that each flag about 5% more rows than the last, whatever the labels."""
        counts = np.ceil(_STEP ** np.arange(np.log(self.rows[-1]) / np.log(_STEP) + 1))
        return np.unique(np.searchsorted(self.rows, np.minimum(counts, self.rows[-1])))

    def compact(self, steps: int) -> ThresholdCounts:
        """Keep only the geometric cuts, and those around `steps` even steps of recall and rows."""
        shares = np.linspace(0, 1, steps + 1)
        even = np.concatenate([np.searchsorted(v, shares * v[-1]) for v in (self.tp, self.rows)])
        kept = np.concatenate([even, even - 1, self.geometric_cuts(), self.geometric_cuts() - 1])
        kept = np.unique(kept.clip(0, len(self.rows) - 1))
        return ThresholdCounts(*(getattr(self, field.name)[kept] for field in fields(self)))
