"""A study's methods, side by side."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

from matplotlib.axes import Axes

from steelyard._app.diagnostics.of_study import intervals_of
from steelyard._app.report.words import capital
from steelyard._core.params import one_of
from steelyard._training.studies.results import LOWER_IS_BETTER
from steelyard._training.studies.verdict import WORDS
from steelyard.exceptions import InvalidParameterError
from steelyard.model_selection import Interval, Study
from steelyard.plot._display import STUDY, Display
from steelyard.plot._style import BLUE, GREY, GUIDE, VERMILION, legend_above
from steelyard.plot._text import label

_STYLES: dict[str | None, dict[str, Any]] = {
    None: {"marker": "o", "color": GREY},
    "better": {"marker": "^", "color": BLUE, "label": "better than none"},
    "unclear": {"marker": "o", "color": GREY, "markerfacecolor": "white", "label": "within noise"},
    "worse": {"marker": "v", "color": VERMILION, "label": "worse than none"},
}


class ComparisonDisplay(Display):
    """Each method's mean and 95% interval, in the study's order. Make one with `from_study`.

    In the study's own metric, a point's shape gives the finding against `none`.

    Attributes
    ----------
    intervals : dict of Interval
    findings : dict of str
    points_ : dict of matplotlib.lines.Line2D
    ranges_ : matplotlib.collections.LineCollection
    baseline_ : matplotlib.lines.Line2D

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from steelyard import compare
    >>> X, y = make_classification(200, weights=[0.8], random_state=0)
    >>> study = compare(X, y, methods=["rus"], model="logistic", repeats=1, n_jobs=1)
    >>> list(ComparisonDisplay.from_study(study).intervals)
    ['none', 'rus']
    """

    def __init__(
        self,
        intervals: Mapping[str, Interval],
        findings: Mapping[str, str],
        baseline: float,
        quantity: str,
    ) -> None:
        self.intervals, self.findings = dict(intervals), dict(findings)
        self._baseline, self._quantity = baseline, quantity

    @classmethod
    def from_study(
        cls,
        study: Study,
        metric: str | None = None,
        *,
        difference: bool = False,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a study.

        Parameters
        ----------
        study : Study
        metric : str, optional
            The default is the one that the verdict rests on.
        difference : bool, default=False
            Draw the differences from `none`, paired by fold, in the study's own metric. They can
            be clear where the methods' own intervals overlap.
        ax : matplotlib.axes.Axes, optional
        """
        STUDY.check("study", study, "from_study")
        metric, none = metric or study.metric, study.results[0]
        one_of(*{**none.metrics, **(none.goal or {})}).check("metric", metric, "from_study")
        differences = {
            r.name: r.difference for r in study if r.difference and metric == study.metric
        }
        findings: dict[str, str] = {name: paired.finding for name, paired in differences.items()}
        words = WORDS.get(metric, metric)
        if metric in LOWER_IS_BETTER:
            words += ", lower is better"
        if not difference:
            spans = intervals_of(study, metric)
            return cls(spans, findings, spans[none.name].mean, capital(words)).plot(ax)
        if not differences:
            raise InvalidParameterError(
                f"This study has no differences in {metric}: they need a method besides none, and "
                f"compare(..., metric={metric!r})."
            )
        return cls(differences, findings, 0.0, f"Difference from none in {words}").plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        names, spans = list(self.intervals), self.intervals.values()
        ax = self._use_axes(ax, (6.2, 1.4 + 0.3 * len(names)))
        found = [self.findings.get(name) for name in names]
        styles = [_STYLES["unclear" if finding == "same" else finding] for finding in found]
        self.baseline_ = ax.axvline(self._baseline, **GUIDE)
        self.ranges_ = ax.hlines(
            range(len(names)),
            [span.low for span in spans],
            [span.high for span in spans],
            colors=[style["color"] for style in styles],
        )
        self.points_ = {
            name: ax.plot(span.mean, row, linestyle="", markersize=7, **style)[0]
            for row, (name, span, style) in enumerate(zip(names, spans, styles, strict=True))
        }
        ax.set_yticks(range(len(names)), [label(name) for name in names])
        ax.set(xlabel=f"{self._quantity} (95% interval)", ylim=(len(names) - 0.4, -0.6))
        legend_above(ax)
        return self
