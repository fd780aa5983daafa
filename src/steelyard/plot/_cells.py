"""The rows that each cell of a GUS mixture holds and gives."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from steelyard._core.arrays import Indices
from steelyard.plot._display import Display
from steelyard.plot._sampled import run_gus
from steelyard.plot._style import write_in_cell

_MAX_WRITTEN = (25, 15)  # Components and intervals; more leave no room for their counts.


class CellsDisplay(Display):
    """Rows drawn and held, by component and probability interval. Make one with `from_sampler`.

    A component that is truly Gaussian holds about as many rows in each interval.

    Attributes
    ----------
    held, drawn : ndarray of shape (components, intervals)
    image_ : matplotlib.image.AxesImage
    text_ : dict of matplotlib.text.Text
        By (component, interval); empty above 25 components or 15 intervals.

    Examples
    --------
    >>> from steelyard.under_sampling import GaussianUnderSampler
    >>> X, y = np.random.default_rng(0).normal(size=(220, 2)), [0] * 200 + [1] * 20
    >>> display = CellsDisplay.from_sampler(GaussianUnderSampler(n_components=2), X, y)
    >>> display.held.shape, int(display.held.sum()), int(display.drawn.sum())
    ((2, 10), 200, 20)
    """

    def __init__(self, held: Indices, drawn: Indices) -> None:
        self.held, self.drawn = held, drawn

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
        """Run a copy of a `GaussianUnderSampler` and draw the cells of one class.

        `of_class` is by default the largest class that shrinks. `options` are for `plot`.
        """
        _, cells = run_gus(sampler, X, y, of_class)
        return cls(cells.held, cells.drawn).plot(ax, **options)

    def plot(self, ax: Axes | None = None, *, cmap: Any = "Blues") -> Self:
        """Draw on `ax`, or on a new figure, shaded by the rows held."""
        n_components, n_intervals = self.held.shape
        written = n_components <= _MAX_WRITTEN[0] and n_intervals <= _MAX_WRITTEN[1]
        ax = self._use_axes(ax, (6.4, 1.3 + 0.4 * n_components) if written else (6.4, 4.8))
        extent = (0, 1, n_components - 0.5, -0.5)
        self.image_ = ax.imshow(self.held, cmap, vmin=0, aspect="auto", extent=extent)
        self.text_ = {}
        if written:
            for k, i in np.argwhere(self.held).tolist():
                x, text = (i + 0.5) / n_intervals, f"{self.drawn[k, i]:,}\n{self.held[k, i]:,}"
                colour = self.image_.to_rgba(self.held[k, i])
                self.text_[k, i] = write_in_cell(ax, x, k, text, colour, "x-small")
            ax.set_yticks(range(n_components))
        else:
            ax.figure.colorbar(self.image_, ax=ax, label="Rows held")
            ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.set(xlabel="Probability interval, from the centre outwards", ylabel="Component")
        total = f"{self.drawn.sum():,} of {self.held.sum():,}"
        title = "Rows drawn, over rows held" if written else "Rows drawn"
        ax.set_title(f"{title} ({total})", fontsize="medium")
        return self
