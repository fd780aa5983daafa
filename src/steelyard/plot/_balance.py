"""The rows in each class."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

from matplotlib.axes import Axes

from steelyard._app.report.words import percent
from steelyard._core.tables import Target
from steelyard.exceptions import DataError
from steelyard.plot._display import Display
from steelyard.plot._style import BLUE
from steelyard.plot._text import label, make_legible

_MAX_CLASSES = 200


class ClassBalanceDisplay(Display):
    """A bar for each class, largest first, with its count and share written beside it.

    Parameters
    ----------
    counts : mapping
        The rows in each class, such as a study's `classes`.

    Attributes
    ----------
    bars_ : matplotlib.container.BarContainer
    text_ : list of matplotlib.text.Annotation

    Examples
    --------
    >>> ClassBalanceDisplay.from_labels(["ok"] * 98 + ["fraud"] * 2).counts
    {'ok': 98, 'fraud': 2}
    """

    def __init__(self, counts: Mapping[Any, int]) -> None:
        self.counts = dict(sorted(counts.items(), key=lambda pair: -pair[1]))

    @classmethod
    def from_labels(cls, y: Any, *, ax: Axes | None = None, **options: Any) -> Self:
        """Count the labels `y` and draw them. `options` are for `plot`."""
        return cls(Target(y).labels.sizes()).plot(ax, **options)

    def plot(self, ax: Axes | None = None, *, log: bool = False, **options: Any) -> Self:
        """Draw on `ax`, or on a new figure, on a `log` scale if asked. `options` style the bars."""
        sizes, total = list(self.counts.values()), sum(self.counts.values())
        if not total or len(sizes) > _MAX_CLASSES:
            raise DataError(
                f"ClassBalanceDisplay draws 1 to {_MAX_CLASSES} classes, but got "
                f"{len(sizes) if total else 0:,}. Check that these are the class labels."
            )
        ax = self._use_axes(ax, (5.6, 1 + 0.32 * len(sizes)))
        options.setdefault("color", BLUE)
        self.bars_ = ax.barh(range(len(sizes)), sizes, log=log, **options)
        texts = [f"{size:,} ({percent(size / total)})" for size in sizes]
        self.text_ = ax.bar_label(self.bars_, texts, padding=4, fontsize="small")
        ax.set_yticks(range(len(sizes)), [label(name) for name in self.counts])
        limits = (0.7, 1.5 * sizes[0] ** 1.3) if log else (0, 1.35 * sizes[0])
        ax.set(xlabel="Rows", xlim=limits, ylim=(len(sizes) - 0.4, -0.6))
        make_legible(ax)
        return self
