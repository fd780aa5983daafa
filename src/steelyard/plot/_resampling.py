"""A table before and after a sampler."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection

from steelyard._app.diagnostics.row_provenance import RowProvenance, project_2d, provenance_of
from steelyard._core.arrays import Floats, Indices
from steelyard._core.labels import Labels
from steelyard._core.params import integer
from steelyard._core.tables import Target
from steelyard._features.raw import read_features
from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.plot._sampled import run_sampler
from steelyard.plot._style import axes_or_new, colour_of, legend
from steelyard.plot._text import label

_SHAPES = "os^DvPh"  # By class; a synthetic row is its class's shape, hollow.
_MAX_CLASSES = 42


class ResamplingDisplay:
    """The rows before and after a sampler: kept, dropped, repeated and synthetic.

    A class has a colour and a shape. Dropped rows are crosses, repeated rows are larger,
    and synthetic rows are hollow. Make one with `from_sampler`.

    Attributes
    ----------
    counts : dict
        For each class, its "kept", "dropped", "repeated" and "synthetic" rows. "repeated" counts
        the further copies, so all but "dropped" add up to the output.
    before_ : dict of matplotlib.collections.PathCollection
        By class; empty if only one Axes was given.
    after_ : dict of matplotlib.collections.PathCollection
        By (class, status), where the status is a key of `counts`.
    ax_ : ndarray of matplotlib.axes.Axes, or one Axes if one was given
    figure_

    Examples
    --------
    >>> from steelyard.under_sampling import RandomUnderSampler
    >>> X, y = np.arange(20).reshape(10, 2), [0] * 8 + [1] * 2
    >>> ResamplingDisplay.from_sampler(RandomUnderSampler(), X, y).counts[0]
    {'kept': 2, 'dropped': 6, 'repeated': 0, 'synthetic': 0}
    """

    def __init__(
        self,
        name: str,
        labels: Labels,
        new_codes: Indices,
        provenance: RowProvenance,
        plane: tuple[Floats, Floats, list[str]],
    ) -> None:
        self.name, self._labels, self._copies = name, labels, provenance.copies
        self._before, after, self._axis_names = plane
        self._made, self._made_codes = after[provenance.synthetic], new_codes[provenance.synthetic]
        self.counts = {}
        for code in range(labels.n_classes):
            copies = provenance.copies[labels.rows(code)]
            self.counts[labels.label(code)] = {
                "kept": int((copies > 0).sum()),
                "dropped": int((copies == 0).sum()),
                "repeated": int((copies[copies > 0] - 1).sum()),
                "synthetic": int((self._made_codes == code).sum()),
            }

    @classmethod
    def from_sampler(
        cls, sampler: Any, X: Any, y: Any, *, columns: Any = None, ax: Any = None, **options: Any
    ) -> Self:
        """Run a copy of `sampler` and draw what it did.

        Parameters
        ----------
        sampler : object with `fit_resample`
            If it does not say where its rows come from, they are matched by their values.
        X : table
        y : vector
        columns : pair of names or positions, optional
            Two numeric columns to draw; a row that lacks either is counted, but not drawn. By
            default, a table of more is drawn on its first two principal components.
        ax : Axes or pair of Axes, optional
            A pair gets before and after; one gets only after.
        **options
            For `plot`.
        """
        labels, before = Target(y).labels, read_features(X)
        if labels.n_classes > _MAX_CLASSES:
            raise DataError(
                f"ResamplingDisplay tells up to {_MAX_CLASSES} classes apart, but got "
                f"{labels.n_classes:,}. Draw the rows of a few classes."
            )
        sampler, X_new, new_codes = run_sampler(sampler, X, y, labels)
        after = read_features(X_new)
        provenance = provenance_of(sampler, before, labels.codes, after, new_codes)
        plane = project_2d(before, after, columns)
        return cls(type(sampler).__name__, labels, new_codes, provenance, plane).plot(ax, **options)

    def plot(self, ax: Any = None, *, max_points: int = 5000) -> Self:
        """Draw on `ax`, or on a new figure.

        Of each class and status, a random `max_points` rows are drawn; the legend counts them all.
        """
        integer(1).check("max_points", max_points, "ResamplingDisplay")
        self._max_points, panels = max_points, _panels(ax)
        self.ax_, self.figure_ = panels[0] if len(panels) == 1 else panels, panels[0].figure
        self.before_: dict[Any, PathCollection] = {}
        self.after_: dict[tuple[Any, str], PathCollection] = {}
        # Large classes first, so that the rare ones lie on top.
        for rank, code in enumerate(np.argsort(-self._labels.counts, kind="stable").tolist()):
            style = {"color": colour_of(rank), "marker": _SHAPES[rank % len(_SHAPES)]}
            if len(panels) == 2:
                name, rows = self._labels.label(code), self._labels.rows(code)
                entry = f"{label(name)} ({len(rows):,})"
                self.before_[name] = self._scatter(panels[0], self._before[rows], entry, **style)
            self._draw_after(panels[-1], code, style)
        for panel, title in zip(panels[::-1], (f"After {self.name}", "Before"), strict=False):
            x_name, y_name = (label(name) for name in self._axis_names)
            panel.set(title=label(title, 60), xlabel=x_name, ylabel=y_name)
            legend(panel, "best")
        return self

    def _draw_after(self, ax: Axes, code: int, style: dict[str, Any]) -> None:
        name, rows = self._labels.label(code), self._labels.rows(code)
        points, copies, counts = self._before[rows], self._copies[rows], self.counts[name]
        colour, made = style["color"], self._made[self._made_codes == code]
        hollow = {"color": "none", "edgecolors": colour, "linewidths": 0.5, "alpha": 0.45}
        layers: dict[str, tuple[Floats, dict[str, Any]]] = {
            "dropped": (points[copies == 0], {"marker": "x", "linewidths": 0.8, "alpha": 0.5}),
            "synthetic": (made, hollow | {"s": 18}),
            "repeated": (points[copies > 1], {"s": 80, "alpha": 0.3}),
            "kept": (points[copies > 0], {"edgecolors": "black", "linewidths": 0.5, "zorder": 2}),
        }
        for status, (shown, own) in layers.items():
            if counts[status]:
                entry = f"{label(name)}, {status} ({counts[status]:,})"
                self.after_[name, status] = self._scatter(ax, shown, entry, **style | own)

    def _scatter(self, ax: Axes, points: Floats, entry: str, **style: Any) -> PathCollection:
        if len(points) > self._max_points:
            points = np.random.default_rng(0).choice(points, self._max_points, replace=False)
        own: dict[str, Any] = {"s": 13, "linewidths": 0, "alpha": 0.8, "label": entry}
        return ax.scatter(points[:, 0], points[:, 1], **own | style)


def _panels(ax: Any) -> Any:
    if ax is None:
        import matplotlib.pyplot as plt

        return plt.subplots(
            1, 2, figsize=(10, 4.4), sharex=True, sharey=True, layout="constrained"
        )[1]
    panels = np.ravel(ax)
    if len(panels) not in (1, 2):
        raise InvalidParameterError(f"ax takes one Axes or two, but got {len(panels)}.")
    return np.array([axes_or_new(panel) for panel in panels], dtype=object)
