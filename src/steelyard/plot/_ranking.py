"""How well scores rank the rows."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from steelyard.plot._display import ScoreDisplay
from steelyard.plot._style import draw_guide, draw_series, legend
from steelyard.plot._text import label

POINTS = 2000  # Finer than any screen shows.
UNIT = (-0.02, 1.02)


class PrecisionRecallDisplay(ScoreDisplay):
    """Precision against recall, beside what chance gives.

    Make one with `from_predictions`, `from_estimator` or `from_study`.

    Attributes
    ----------
    precision, recall : ndarray
        By falling threshold; thinned on a large table.
    average_precision : float
    line_, chance_level_ : matplotlib.lines.Line2D

    Examples
    --------
    >>> display = PrecisionRecallDisplay.from_predictions([0, 0, 1, 0, 1], [1, 2, 3, 4, 5])
    >>> round(display.average_precision, 2)
    0.83
    """

    def plot(self, ax: Axes | None = None, **options: Any) -> Self:
        """Draw on `ax`, or on a new figure. `options` style the line."""
        ax, counts = self._use_axes(ax), self._ranking.outline(POINTS).confusion
        self.precision, self.recall = counts.precision[1:], counts.recall[1:]
        self.average_precision = self._ranking.curve.average_precision
        rate = self._ranking.rate
        self.chance_level_ = draw_guide(ax, [0, 1], [rate, rate], f"chance ({rate:.2g})")
        self.line_ = draw_series(
            ax,
            np.append(0, self.recall),
            np.append(self.precision[0], self.precision),
            self._legend_entry(f"AP {self.average_precision:.2f}"),
            **{"drawstyle": "steps-pre"} | options,
        )
        ax.set(
            xlabel=f"Recall of {label(self.pos_label)}", ylabel="Precision", xlim=UNIT, ylim=UNIT
        )
        legend(ax, "best")
        return self


class RocCurveDisplay(ScoreDisplay):
    """The ROC curve: recall against the false positive rate.

    Make one with `from_predictions`, `from_estimator` or `from_study`.

    Attributes
    ----------
    fpr, tpr : ndarray
        By falling threshold; thinned on a large table.
    roc_auc : float
    line_, chance_level_ : matplotlib.lines.Line2D

    Examples
    --------
    >>> RocCurveDisplay.from_predictions([0, 0, 0, 1], [1, 2, 3, 4]).roc_auc
    1.0
    """

    def plot(self, ax: Axes | None = None, **options: Any) -> Self:
        """Draw on `ax`, or on a new figure. `options` style the line."""
        ax, counts = self._use_axes(ax), self._ranking.outline(POINTS).confusion
        self.fpr, self.tpr = counts.fp / counts.fp[-1], counts.recall
        self.roc_auc = self._ranking.curve.roc_auc
        self.chance_level_ = draw_guide(ax, [0, 1], [0, 1], "chance")
        entry = self._legend_entry(f"AUC {self.roc_auc:.2f}")
        self.line_ = draw_series(ax, self.fpr, self.tpr, entry, **options)
        ax.set(
            xlabel="False positive rate",
            ylabel=f"Recall of {label(self.pos_label)}",
            xlim=UNIT,
            ylim=UNIT,
        )
        legend(ax, "lower right")
        return self
