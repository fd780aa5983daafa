"""AIC and BIC against the number of components."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from steelyard.plot._display import Display
from steelyard.plot._sampled import run_gus
from steelyard.plot._style import GUIDE, draw_series, legend, marker_of


class CriteriaDisplay(Display):
    """AIC and BIC for each number of components that GUS tried. Make one with `from_sampler`.

    Attributes
    ----------
    aic, bic : dict of float
        By number of components.
    n_components : int
        The number that was used.
    lines_ : dict of matplotlib.lines.Line2D
        By "AIC" and "BIC".
    chosen_ : matplotlib.lines.Line2D

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from steelyard.under_sampling import GaussianUnderSampler
    >>> X, blob = make_blobs([300, 200, 30], centers=[[0, 0], [9, 9], [4, 4]], random_state=0)
    >>> gus = GaussianUnderSampler(n_components="bic", random_state=0)
    >>> CriteriaDisplay.from_sampler(gus, X, blob == 2).n_components
    2
    """

    def __init__(
        self, aic: Mapping[int, float], bic: Mapping[int, float], n_components: int
    ) -> None:
        self.aic, self.bic, self.n_components = dict(aic), dict(bic), n_components

    @classmethod
    def from_sampler(
        cls, sampler: Any, X: Any, y: Any, *, of_class: Any = None, ax: Axes | None = None
    ) -> Self:
        """Run a copy of a `GaussianUnderSampler` and draw its criteria for one class.

        `of_class` is by default the largest class that shrinks.
        """
        sampler, cells = run_gus(sampler, X, y, of_class)
        return cls(sampler.aic_[cells.label], sampler.bic_[cells.label], cells.shape[0]).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        ax, self.lines_ = self._use_axes(ax), {}
        for position, (name, scores) in enumerate({"AIC": self.aic, "BIC": self.bic}.items()):
            entry = f"{name} (least at {min(scores, key=scores.__getitem__)})"
            style = {"marker": marker_of(position), "markersize": 4}
            self.lines_[name] = draw_series(ax, list(scores), list(scores.values()), entry, **style)
        self.chosen_ = ax.axvline(self.n_components, label=f"Used: {self.n_components}", **GUIDE)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.set(xlabel="Components, K", ylabel="Criterion (lower is better)")
        legend(ax, "best")
        return self
