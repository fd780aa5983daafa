"""The density of a GUS mixture, over the rows that it was fitted to."""

from __future__ import annotations

from typing import Any, Literal, Self

import numpy as np
from matplotlib.axes import Axes

from steelyard._app.diagnostics.mixture import SHARES, ClassCells, Marginal, project_mixture
from steelyard._core.arrays import Floats
from steelyard._core.params import BOOLEAN, NONE, Seed, integer, one_of
from steelyard._core.tables import as_table
from steelyard.plot._display import Display
from steelyard.plot._sampled import run_gus
from steelyard.plot._style import GREY, colour_of, legend, marker_of
from steelyard.plot._text import label
from steelyard.under_sampling import GaussianUnderSampler

_MAX_NAMED = 12


class MixtureDisplay(Display):
    """A mixture's density contours, over its rows in the colour and shape of their component.

    The contours enclose 25, 50, 75, 90 and 99% of the mixture. Along one axis, the density is a
    curve over a histogram. Make one with `from_sampler` or `from_table`.

    Attributes
    ----------
    points : ndarray of shape (rows in the class, axes)
    components : ndarray of int
        Of each row.
    kept : ndarray of bool
        Whether each row is in the sample.
    weights, means, covariances : ndarray
        The mixture along the axes drawn, in their units.
    density_ : matplotlib.contour.QuadContourSet, matplotlib.lines.Line2D or None
    rows_ : dict
        By component, its scatter or its part of the histogram.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs([300, 100], centers=[[0, 0], [9, 9]], random_state=0)
    >>> display = MixtureDisplay.from_table(X, n_components=2, random_state=0)
    >>> np.sort(display.weights).round(2)
    array([0.25, 0.75])
    """

    def __init__(self, cells: ClassCells, marginal: Marginal, points: Floats) -> None:
        self.points, self.components, self.kept = points, cells.component, cells.kept
        self.weights, self.means = marginal.weights, marginal.means
        self.covariances, self._marginal = marginal.covariances, marginal

    @classmethod
    def from_sampler(
        cls,
        sampler: Any,
        X: Any,
        y: Any,
        *,
        of_class: Any = None,
        columns: Any = None,
        ax: Axes | None = None,
        **options: Any,
    ) -> Self:
        """Run a copy of `sampler` and draw the mixture that it fitted to one class.

        Parameters
        ----------
        sampler : GaussianUnderSampler
        X : table
        y : vector
        of_class : label, optional
            The default is the largest class that shrinks.
        columns : one or two names or positions, optional
            Numeric columns to draw along; a missing value stands at the median. By default, a
            table of more is drawn on the class's first two principal axes.
        ax : matplotlib.axes.Axes, optional
        **options
            For `plot`.
        """
        sampler, cells = run_gus(sampler, X, y, of_class)
        return cls(cells, *project_mixture(sampler, as_table(X), cells, columns)).plot(
            ax, **options
        )

    @classmethod
    def from_table(
        cls,
        X: Any,
        *,
        n_components: int | Literal["aic", "bic"] = "aic",
        random_state: Seed = None,
        columns: Any = None,
        ax: Axes | None = None,
        **options: Any,
    ) -> Self:
        """Fit GUS's mixture to all the rows of `X`, such as a sample, and draw it.

        `n_components` and `random_state` are the sampler's, and the rest are `from_sampler`'s.
        """
        table = as_table(X)
        # The sampler fits only a class that shrinks, so a copy of one row stands for a rare class.
        padded = table.take(np.arange(table.n_rows + 1) % table.n_rows, keep_index=False)
        y = np.arange(table.n_rows + 1) // table.n_rows
        gus = GaussianUnderSampler({0: 0}, n_components, draw="random", random_state=random_state)
        sampler, cells = run_gus(gus, padded, y, 0)
        cells.kept[:] = True
        return cls(cells, *project_mixture(sampler, as_table(padded), cells, columns)).plot(
            ax, **options
        )

    def plot(
        self,
        ax: Axes | None = None,
        *,
        rows: Literal["all", "kept"] | None = "all",
        density: bool = True,
        max_points: int = 5000,
    ) -> Self:
        """Draw on `ax`, or on a new figure.

        `rows` are all the class's, those that were kept, or None. A random `max_points` of them
        are scattered; the legend counts them all.
        """
        (one_of("all", "kept") | NONE).check("rows", rows, "MixtureDisplay")
        BOOLEAN.check("density", density, "MixtureDisplay")
        integer(1).check("max_points", max_points, "MixtureDisplay")
        ax, names = self._use_axes(ax), self._marginal.names
        shown = self.kept if rows == "kept" else np.full(len(self.kept), rows == "all")
        self.rows_: dict[int, Any] = {}
        if len(names) == 2:
            self._scatter(ax, np.flatnonzero(shown), max_points)
        else:
            self._histogram(ax, np.flatnonzero(shown))
        self.density_ = self._draw_density(ax) if density else None
        counts = np.bincount(self.components[shown], minlength=len(self.weights))
        for k, artist in self.rows_.items() if len(self.rows_) <= _MAX_NAMED else ():
            artist.set_label(f"Component {k} ({counts[k]:,})")
        ax.set(xlabel=label(names[0]), ylabel=label(names[1]) if len(names) == 2 else "Density")
        if len(names) == 1:
            ax.set_ylim(0, 1.4 * ax.get_ylim()[1])  # Room for the legend.
        legend(ax, "best" if len(names) == 2 else "upper right")
        return self

    def _scatter(self, ax: Axes, rows: Any, max_points: int) -> None:
        rows = np.random.default_rng(0).permutation(rows)[:max_points]
        size = 16 if len(rows) < 500 else 7
        for k in np.unique(self.components[rows]).tolist():
            x, y = self.points[rows[self.components[rows] == k]].T
            style: dict[str, Any] = {"color": colour_of(k), "marker": marker_of(k)}
            self.rows_[k] = ax.scatter(x, y, size, linewidths=0.5, alpha=0.7, **style)

    def _histogram(self, ax: Axes, rows: Any) -> None:
        edges = np.histogram_bin_edges(self.points, int(np.clip(len(rows) ** 0.5, 10, 60)))
        base = np.zeros(len(edges) - 1)
        for k in np.unique(self.components[rows]).tolist():
            counts = np.histogram(self.points[rows[self.components[rows] == k]], edges)[0]
            top, colour = base + counts / (len(rows) * np.diff(edges)), colour_of(k)
            self.rows_[k] = ax.stairs(top, edges, baseline=base, fill=True, color=colour, alpha=0.6)
            base = top

    def _draw_density(self, ax: Axes) -> Any:
        steps, heights, levels = self._marginal.density_grid()
        if len(steps) == 1:
            return ax.plot(steps[0], heights, color="black", linewidth=1.2, label="Mixture")[0]
        colours, widths = [GREY, *["black"] * (len(SHARES) - 1)], np.linspace(0.6, 1.2, len(SHARES))
        contours = ax.contour(*steps, heights, levels, colors=colours, linewidths=widths)
        ax.use_sticky_edges = False  # Or the axes would end at the grid, and cut off far rows.
        ax.update_datalim([self.points.min(axis=0), self.points.max(axis=0)])
        ax.autoscale_view()
        return contours
