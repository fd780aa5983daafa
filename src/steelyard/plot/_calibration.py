"""Whether scores match the rates that are observed."""

from __future__ import annotations

from typing import Any, Literal, Self

import numpy as np
from matplotlib.axes import Axes

from steelyard._core.params import integer, one_of
from steelyard._core.words import percent
from steelyard._evaluation.stats.reliability import reliability_bins, reliability_columns
from steelyard.plot._display import ScoreDisplay
from steelyard.plot._style import draw_guide, draw_series, legend, marker_of, series_on
from steelyard.plot._text import label


class CalibrationDisplay(ScoreDisplay):
    """A reliability diagram: the observed rate in each bin of scores, with its 95% interval.

    Points below the diagonal overstate the risk. The bins are those of `calibration_table`: each
    expects equally many positives, so that the high scores of a rare class get several.
    Make one with `from_predictions`, `from_estimator` or `from_study`.

    Attributes
    ----------
    mean_score, observed, low, high : ndarray
        One entry for each bin.
    line_, diagonal_ : matplotlib.lines.Line2D
    intervals_ : matplotlib.collections.LineCollection

    Examples
    --------
    >>> CalibrationDisplay.from_predictions([0, 0, 0, 1], [0.5] * 4).observed
    array([0.25])
    """

    _needs_probabilities = True

    def plot(
        self,
        ax: Axes | None = None,
        *,
        n_bins: int = 10,
        scale: Literal["sqrt", "linear"] = "sqrt",
        **options: Any,
    ) -> Self:
        """Draw on `ax`, or on a new figure.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        n_bins : int, default=10
            The most bins. Ties share one, and beyond three there is one for every ten positives.
        scale : {"sqrt", "linear"}, default="sqrt"
            A square root on both axes opens up the small rates.
        **options
            Style the line.
        """
        integer(1).check("n_bins", n_bins, "CalibrationDisplay")
        one_of("sqrt", "linear").check("scale", scale, "CalibrationDisplay")
        ax, rows = self._use_axes(ax), self._ranking
        bins = reliability_bins(rows.truth, rows.scores, rows.weights, n_bins)
        self.mean_score, self.observed, self.low, self.high = reliability_columns(bins)
        self.diagonal_ = draw_guide(ax, [0, 1], [0, 1], "calibrated")
        style = {"marker": marker_of(series_on(ax)), "markersize": 5, "clip_on": False} | options
        self.line_ = draw_series(ax, self.mean_score, self.observed, self.name, **style)
        self.intervals_ = ax.vlines(
            self.mean_score, self.low, self.high, color=self.line_.get_color(), linewidth=0.9
        )
        if scale == "sqrt":
            roots = (lambda v: np.sign(v) * np.sqrt(np.abs(v)), lambda v: v * np.abs(v))
            ticks = [0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1]
            ax.set_xscale("function", functions=roots)
            ax.set_yscale("function", functions=roots)
            for axis in (ax.xaxis, ax.yaxis):
                axis.set_ticks(ticks, [percent(tick, 0) for tick in ticks])
        ax.set(
            xlabel="Mean score",
            ylabel=f"Observed rate of {label(self.pos_label)}",
            xlim=(0, 1),
            ylim=(0, 1),
        )
        legend(ax, "upper left")
        return self
