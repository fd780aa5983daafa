"""Why one row got its probability."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from steelyard._app.report.words import figure, percent
from steelyard._core.params import instance, integer
from steelyard._core.tables import length_of
from steelyard._core.words import counted
from steelyard.classifier import Explanation, RareEventClassifier
from steelyard.exceptions import InvalidParameterError
from steelyard.plot._display import Display
from steelyard.plot._style import BLUE, GUIDE, VERMILION
from steelyard.plot._text import label, make_legible


class ReasonsDisplay(Display):
    """A waterfall from the log-odds of the reference row to those of one row, column by column.

    Parameters
    ----------
    explanation : Explanation
        From `RareEventClassifier.explain`.
    row : int, default=0
        The row's position in it.

    Attributes
    ----------
    contributions : dict
        What each column adds to the log-odds, largest in size first.
    base : float
    bars_ : matplotlib.container.BarContainer
    text_ : list of matplotlib.text.Annotation

    Examples
    --------
    >>> from steelyard.datasets import make_fraud
    >>> payments = make_fraud(1000, rate=0.1)
    >>> X, y = payments.select("amount", "channel"), payments["fraud"]
    >>> model = RareEventClassifier(model="scorecard", random_state=0).fit(X, y)
    >>> sorted(ReasonsDisplay.from_estimator(model, X[:1]).contributions)
    ['amount', 'channel']
    """

    def __init__(self, explanation: Explanation, row: int = 0) -> None:
        instance("the result of explain", Explanation).check("explanation", explanation)
        integer(0).check("row", row)
        if row >= (n_rows := len(explanation.values)):
            raise InvalidParameterError(
                f"row is {row}, but the explanation has {counted(n_rows, 'row')}. Count from 0."
            )
        self._why = explanation._row(row)
        self.contributions = {each.column: each.log_odds for each in self._why.contributions}
        self.base = self._why.base

    @classmethod
    def from_explanation(
        cls, explanation: Explanation, row: int = 0, *, ax: Axes | None = None, **options: Any
    ) -> Self:
        """Draw the row at position `row`. `options` are for `plot`."""
        return cls(explanation, row).plot(ax, **options)

    @classmethod
    def from_estimator(
        cls,
        estimator: RareEventClassifier,
        X: Any,
        *,
        history: Any = None,
        of_class: Any = None,
        ax: Axes | None = None,
        **options: Any,
    ) -> Self:
        """Explain and draw `X`, a table of one row. `options` are for `plot`."""
        instance("a RareEventClassifier", RareEventClassifier).check("estimator", estimator)
        if (n_rows := length_of(X)) != 1:
            raise InvalidParameterError(f"X must have one row, but has {n_rows:,}. Pass X[i:i+1].")
        return cls(estimator.explain(X, history, of_class=of_class)).plot(ax, **options)

    def plot(self, ax: Axes | None = None, *, max_columns: int = 10, **options: Any) -> Self:
        """Draw on `ax`, or on a new figure. Smaller columns share a bar. `options` style bars."""
        integer(1).check("max_columns", max_columns)
        why = self._why
        shown, others = why.contributions[:max_columns], why.contributions[max_columns:]
        names, steps = [label(each.words, 70) for each in shown], [each.log_odds for each in shown]
        if others:
            names.append(counted(len(others), "other column"))
            steps.append(sum(each.log_odds for each in others))
        levels = np.cumsum([why.base, *steps])
        ax = self._use_axes(ax, (8, 1.4 + 0.34 * len(steps)))
        options.setdefault("color", [VERMILION if step > 0 else BLUE for step in steps])
        self.bars_ = ax.barh(range(len(steps)), steps, left=levels[:-1], **options)
        texts = [figure(step, 2, "+") for step in steps]
        self.text_ = ax.bar_label(self.bars_, texts, padding=4, fontsize="small")
        for level in (levels[0], levels[-1]):
            ax.axvline(level, **GUIDE)
        ax.set_yticks(range(len(steps)), names)
        margin = 0.18 * (np.ptp(levels) or 1)
        ax.set(
            title=f"Probability of class {label(why.of_class)}: {percent(why.probability)}",
            xlabel=f"Log-odds, from {figure(why.base, 2)} for a row of usual values",
            xlim=(levels.min() - margin, levels.max() + margin),
            ylim=(len(steps) - 0.4, -0.6),
        )
        make_legible(ax)
        return self
