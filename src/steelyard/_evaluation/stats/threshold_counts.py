"""What each threshold would have done on held-out rows. It holds counts, and no row."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Array, Floats, Indices, Mask
from steelyard._evaluation.stats.confusion import ratio
from steelyard._evaluation.stats.dependence import DesignEffects, design_effects_at, drift_of
from steelyard._evaluation.stats.intervals import FlaggedWeight
from steelyard._evaluation.stats.threshold_curve import ThresholdCurve, curve_of, sweep

COUNT_STEPS = 1000  # Of the counts that a model keeps.
_STEP = 1.05
_BY_CUT = ("thresholds", "floors", "rows", "tp", "fp", "tp_squares", "fp_squares")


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
    # With groups: the `DesignEffects` at each cut, and how many groups hold a positive.
    design_effects: NDArray[np.float64] | None = None
    positive_groups: int | None = None
    # With times: how far the log-odds of each rate are heading below those of these rows.
    recall_drift: float = 0.0
    precision_drift: float = 0.0

    @classmethod
    def of(
        cls,
        truth: Mask,
        scores: Floats,
        weights: Floats | None,
        groups: Indices | None = None,
        times: Floats | None = None,
    ) -> ThresholdCounts:
        weights = np.ones(len(truth)) if weights is None else weights
        hits, alarms = weights * truth, weights * ~truth
        thresholds, floors, flagged, totals = sweep(
            scores, weights, hits, alarms, hits**2, alarms**2
        )
        counts = cls(thresholds, floors, flagged.astype(np.int64), *totals)  # type: ignore[arg-type]
        truth = hits > 0
        if groups is not None and truth.any():
            effects = design_effects_at(floors, truth, scores, weights, groups)
            n_groups = len(np.unique(groups[truth]))
            counts = replace(counts, design_effects=effects, positive_groups=n_groups)
        if times is not None and truth.any():
            recall, precision = drift_of(truth, scores, weights, groups, times)
            counts = replace(counts, recall_drift=recall, precision_drift=precision)
        return counts

    @property
    def columns(self) -> list[Array]:
        """The arrays that hold one number for each cut."""
        return [getattr(self, name) for name in _BY_CUT]

    def design_at(self, cuts: Any) -> DesignEffects:
        if self.design_effects is None:
            return DesignEffects()
        return DesignEffects(*self.design_effects[cuts].T)

    @property
    def effective_positives(self) -> float:
        """The number of independent, unweighted rows that the positives are worth."""
        return float(ratio(self.tp[-1] ** 2, self.tp_squares[-1] * self.design_at(0).recall))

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
        effects = None if self.design_effects is None else self.design_effects[kept]
        columns = {name: getattr(self, name)[kept] for name in _BY_CUT}
        return replace(self, design_effects=effects, **columns)
