"""What the rule `score > threshold` does as the threshold moves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from steelyard._core.params import NONE, one_of, real
from steelyard._evaluation.stats.discrimination import cost, net_benefit, net_benefit_of_all
from steelyard._training.studies.measuring import RULE_METRICS
from steelyard._training.studies.verdict import WORDS
from steelyard.exceptions import InvalidParameterError
from steelyard.plot._display import ScoreDisplay
from steelyard.plot._ranking import POINTS, UNIT
from steelyard.plot._style import GUIDE, draw_guide, draw_series, legend

_WORDS = {metric: WORDS[metric] for metric in RULE_METRICS} | {"specificity": "specificity"}


class ThresholdDisplay(ScoreDisplay):
    """Metrics against the threshold.

    Make one with `from_predictions`, `from_estimator` or `from_study`.

    Attributes
    ----------
    thresholds : ndarray
        Falling; thinned on a large table.
    values : dict of ndarray
        Each metric at those thresholds. Precision is NaN where no row is flagged.
    lines_ : dict of matplotlib.lines.Line2D
    threshold_line_ : matplotlib.lines.Line2D or None

    Examples
    --------
    >>> display = ThresholdDisplay.from_predictions([0, 0, 1], [0.1, 0.5, 0.3], metrics=["recall"])
    >>> display.values
    {'recall': array([0., 0., 1., 1.])}
    """

    def plot(
        self,
        ax: Axes | None = None,
        *,
        metrics: str | Sequence[str] = ("recall", "precision", "f1", "mcc"),
        threshold: float | None = None,
        **options: Any,
    ) -> Self:
        """Draw on `ax`, or on a new figure.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        metrics : sequence of str, default=("recall", "precision", "f1", "mcc")
            Also "specificity" and "g_mean".
        threshold : float, optional
            One to mark, such as the one in use.
        **options
            Style the lines.
        """
        metrics = [metrics] if isinstance(metrics, str) else list(metrics)
        for metric in metrics or [""]:
            one_of(*_WORDS).check("metrics", metric, "ThresholdDisplay")
        (real(-np.inf) | NONE).check("threshold", threshold, "ThresholdDisplay")
        ax, curve = self._use_axes(ax), self._ranking.outline(POINTS)
        self.thresholds = curve.thresholds
        self.values = {metric: getattr(curve.confusion, metric) for metric in metrics}
        if "precision" in self.values:
            self.values["precision"][0] = np.nan
        self.lines_ = {
            metric: draw_series(
                ax, self.thresholds, values, self._legend_entry(_WORDS[metric]), **options
            )
            for metric, values in self.values.items()
        }
        self.threshold_line_ = None
        if threshold is not None:
            self.threshold_line_ = ax.axvline(threshold, label=f"at {threshold:.3g}", **GUIDE)
        lowest = min(0, *(np.nanmin(values) for values in self.values.values()))
        ax.set(xlabel="Threshold", ylim=(lowest + UNIT[0], UNIT[1]))
        legend(ax, "best")
        return self


class CostDisplay(ScoreDisplay):
    """The total cost of false alarms and misses against the threshold, with the least marked.

    Make one with `from_predictions`, `from_estimator` or `from_study`, and give it the two costs.

    Attributes
    ----------
    thresholds, costs : ndarray
        By falling threshold; thinned on a large table.
    best_threshold, least_cost : float
        Found on these rows, so new ones will cost a little more.
    line_, best_, no_alerts_ : matplotlib.lines.Line2D

    Examples
    --------
    >>> display = CostDisplay.from_predictions([0, 0, 1], [1, 5, 3], false_alarm=1, miss=20)
    >>> display.best_threshold, display.least_cost
    (2.0, 1.0)
    """

    _prices: tuple[float | None, float | None] = (None, None)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        false_alarm: float | None = None,
        miss: float | None = None,
        **options: Any,
    ) -> Self:
        """Draw on `ax`, or on a new figure.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        false_alarm, miss : float
            The cost of flagging a negative, and of overlooking a positive. Needed the first time.
        **options
            Style the line.
        """
        false_alarm = self._prices[0] if false_alarm is None else false_alarm
        miss = self._prices[1] if miss is None else miss
        if false_alarm is None or miss is None:
            raise InvalidParameterError(
                "CostDisplay needs the cost of each mistake, such as false_alarm=1, miss=20."
            )
        for name, price in (("false_alarm", false_alarm), ("miss", miss)):
            real(0, open_low=True).check(name, price, "CostDisplay")
        self._prices = prices = (false_alarm, miss)
        ax, whole, curve = self._use_axes(ax), self._ranking.curve, self._ranking.outline(POINTS)
        self.thresholds, self.costs = curve.thresholds, cost(curve.confusion, *prices)
        self.best_threshold = whole.best_threshold(lambda counts: -cost(counts, *prices))
        self.least_cost = float(cost(whole.confusion, *prices).min())
        idle, ends = float(self.costs[0]), self.thresholds[[0, -1]]
        self.no_alerts_ = draw_guide(ax, ends, [idle, idle], f"flag nothing ({_amount(idle)})")
        entry = self._legend_entry(
            f"least {_amount(self.least_cost)}, at {self.best_threshold:.3g}"
        )
        self.line_ = draw_series(ax, self.thresholds, self.costs, entry, **options)
        colour = self.line_.get_color()
        (self.best_,) = ax.plot(self.best_threshold, self.least_cost, "o", color=colour)
        # Flagging every row of a rare class's table would dwarf the part that matters.
        top = min(self.costs.max(), 2 * min(idle, self.costs[-1]))
        ax.set(
            xlabel="Threshold",
            ylabel=f"Cost (false alarm {false_alarm:g}, miss {miss:g})",
            ylim=(0, 1.05 * top),
        )
        legend(ax, "best")
        return self


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


class NetBenefitDisplay(ScoreDisplay):
    """The decision curve of Vickers and Elkin (2006).

    Net benefit is the catches per row, less the false alarms weighed by the threshold's odds. A
    model is of use where it lies above both flagging every row and flagging none.
    Make one with `from_predictions`, `from_estimator` or `from_study`.

    Attributes
    ----------
    thresholds, net_benefit : ndarray
        By rising threshold.
    line_, all_, none_ : matplotlib.lines.Line2D

    Examples
    --------
    >>> display = NetBenefitDisplay.from_predictions([0, 0, 0, 1], [0.1, 0.1, 0.2, 0.9])
    >>> print(display.net_benefit.max())
    0.25
    """

    _needs_probabilities = True

    def plot(self, ax: Axes | None = None, **options: Any) -> Self:
        """Draw on `ax`, or on a new figure. `options` style the line."""
        ax, ranking = self._use_axes(ax), self._ranking
        top = min(0.99, max(ranking.scores.max(), 2 * ranking.rate))
        self.thresholds = top * np.linspace(0, 1, 400) ** 2
        self.net_benefit = net_benefit(ranking.counts_at(self.thresholds), self.thresholds)
        everyone = net_benefit_of_all(ranking.rate, self.thresholds)
        self.all_ = draw_guide(ax, self.thresholds, everyone, "flag every row")
        self.none_ = draw_guide(ax, [0, top], [0, 0], "flag nothing", linestyle="-", linewidth=0.8)
        self.line_ = draw_series(ax, self.thresholds, self.net_benefit, self.name, **options)
        ax.set(
            xlabel="Threshold",
            ylabel="Net benefit per row",
            ylim=(-0.25 * ranking.rate, 1.05 * ranking.rate),
        )
        legend(ax, "upper right")
        return self
