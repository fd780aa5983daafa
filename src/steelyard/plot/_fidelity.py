"""A sample's errors, beside those of random samples."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from steelyard._app.report.words import ERRORS, random_sampling
from steelyard._core.params import NONE, instance, integer, one_of
from steelyard._core.tables import Target, as_table
from steelyard.exceptions import DataError
from steelyard.metrics import Fidelity, SampleError, sample_fidelity
from steelyard.plot._display import Display
from steelyard.plot._sampled import named_class, run_sampler
from steelyard.plot._style import BLUE, GREY, VERMILION, legend_above
from steelyard.plot._text import label

_STYLES: dict[str, dict[str, Any]] = {
    "better": {"marker": "^", "color": BLUE, "label": "closer"},
    "unclear": {"marker": "o", "color": "black", "markerfacecolor": "white", "label": "like it"},
    "worse": {"marker": "v", "color": VERMILION, "label": "further"},
}


class FidelityDisplay(Display):
    """How well a sample keeps the mean, the variance and the shape of a class.

    A point is the sample's error, and a grey bar is the range of random samples of its size.

    Parameters
    ----------
    fidelity : Fidelity
        From `steelyard.metrics.sample_fidelity`.

    Attributes
    ----------
    points_ : dict of matplotlib.lines.Line2D
        By measure, or by column.
    ranges_ : matplotlib.collections.LineCollection

    Examples
    --------
    >>> from steelyard.under_sampling import GaussianUnderSampler
    >>> X, y = np.random.default_rng(0).normal(size=(1100, 4)), [0] * 1000 + [1] * 100
    >>> gus = GaussianUnderSampler(n_components=2, random_state=0)
    >>> FidelityDisplay.from_sampler(gus, X, y).fidelity.errors["energy"].finding
    'better'
    """

    def __init__(self, fidelity: Fidelity) -> None:
        instance("the result of sample_fidelity", Fidelity).check("fidelity", fidelity)
        self.fidelity = fidelity

    @classmethod
    def from_sampler(
        cls,
        sampler: Any,
        X: Any,
        y: Any,
        *,
        of_class: Any = None,
        ax: Axes | None = None,
        **options: Any,
    ) -> Self:
        """Run a copy of any `sampler` and measure one class against what it was.

        `of_class` is by default the class whose size changes most. `options` are for `plot`.
        """
        labels = Target(y).labels
        code = named_class(labels, of_class)
        _, X_new, new_codes = run_sampler(sampler, X, y, labels)
        sizes = np.bincount(new_codes, minlength=labels.n_classes)
        code = int(np.abs(sizes - labels.counts).argmax()) if code is None else code
        if not sizes[code]:
            raise DataError(
                f"The sampler kept no row of class {labels.label(code)!r}. Set of_class to another."
            )
        before = as_table(X).take(labels.rows(code))
        after = as_table(X_new).take(np.flatnonzero(new_codes == code))
        return cls(sample_fidelity(before, after)).plot(ax, **options)

    def plot(
        self, ax: Axes | None = None, *, by_column: str | None = None, max_columns: int = 20
    ) -> Self:
        """Draw on `ax`, or on a new figure.

        By default, the four errors are drawn as multiples of random sampling's. `by_column` is
        "mean", "variance" or "ks": that error, in the `max_columns` columns where it is largest.
        """
        (one_of("mean", "variance", "ks") | NONE).check("by_column", by_column, "FidelityDisplay")
        integer(1).check("max_columns", max_columns, "FidelityDisplay")
        baseline = random_sampling(self.fidelity)
        errors = self._of_columns(by_column, max_columns) if by_column else self.fidelity.errors
        figures = np.array([[e.value, e.random, e.low, e.high] for e in errors.values()])
        if not by_column:
            figures /= np.where(figures[:, [1]] > 0, figures[:, [1]], 1)
        (values, typical, lows, highs), places = figures.T, range(len(errors))
        ax = self._use_axes(ax, (6.2, 1.4 + 0.3 * len(errors)))
        self.ranges_ = ax.hlines(places, lows, highs, "#cccccc", linewidth=7, label=baseline)
        ax.plot(typical, places, "|", color=GREY, markersize=11)
        self.points_ = {
            name: ax.plot(value, place, linestyle="", clip_on=False, **_STYLES[error.finding])[0]
            for place, value, (name, error) in zip(places, values, errors.items(), strict=True)
        }
        ax.set_yticks(places, [_column(name) if by_column else ERRORS[name] for name in errors])
        quantity = f"Error, as a multiple of {baseline}'s"
        if by_column:
            quantity = ERRORS[by_column]
            if len(self.fidelity.columns) > max_columns:
                quantity += f" ({len(errors)} largest)"
        ax.set(xlabel=quantity, xlim=(0, None), ylim=(len(errors) - 0.4, -0.6))
        legend_above(ax)
        return self

    def _of_columns(self, measure: str, most: int) -> dict[Any, SampleError]:
        found = [(name, e[measure]) for name, e in self.fidelity.columns.items() if measure in e]
        if not found:
            raise DataError(
                f"No column has a {measure!r} error: text has no mean or variance, and a constant "
                "column has no error at all. Leave out by_column."
            )
        return dict(sorted(found, key=lambda pair: -pair[1].value)[:most])


def _column(name: Any) -> str:
    return f"Column {name}" if isinstance(name, int) else label(name)
