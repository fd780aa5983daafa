"""Colours, axes and legends that all displays share. Matplotlib's settings are left alone."""

from __future__ import annotations

from typing import Any

from matplotlib.axes import Axes

from steelyard.exceptions import InvalidParameterError
from steelyard.plot._text import label, make_legible

# Okabe and Ito's colours. None carries a meaning alone: a dash, shape or word goes with it.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
BLUE, VERMILION = COLOURS[:2]
GREY = "#777777"
GUIDE: dict[str, Any] = {"color": GREY, "linestyle": (0, (1, 2)), "linewidth": 1.2, "zorder": 1}
_DASHES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (2, 1)))
_MARKERS = "os^DvPX"
_SERIES, _GUIDE = "steelyard-series", "steelyard-guide-"
_ALIASES = {"c": "color", "ls": "linestyle", "lw": "linewidth", "ms": "markersize"}


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (5.6, 4.2)) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=size, layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    if not isinstance(ax, Axes):
        raise InvalidParameterError(
            f"ax must be one Matplotlib Axes, but got {type(ax).__name__}. Pass one from "
            "plt.subplots(), or leave it out."
        )
    return ax


def colour_of(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def marker_of(position: int) -> str:
    return _MARKERS[position % len(_MARKERS)]


def series_on(ax: Axes) -> int:
    return sum(line.get_gid() == _SERIES for line in ax.lines)


def draw_series(ax: Axes, x: Any, y: Any, text: str | None, /, **style: Any) -> Any:
    """A line that differs, in colour and in dash, from those that `ax` has already."""
    given = {_ALIASES.get(key, key): value for key, value in style.items()}
    position = series_on(ax)
    own: dict[str, Any] = {"label": text and label(text, 80), "gid": _SERIES}
    own |= {"color": colour_of(position), "linestyle": _DASHES[position % len(_DASHES)]}
    return ax.plot(x, y, **own | given)[0]


def draw_guide(ax: Axes, x: Any, y: Any, text: str, **style: Any) -> Any:
    """A reference line, drawn once however many curves share the axes."""
    drawn = [line for line in ax.lines if line.get_gid() == _GUIDE + text]
    return drawn[0] if drawn else ax.plot(x, y, label=text, gid=_GUIDE + text, **GUIDE | style)[0]


def legend(ax: Axes, where: Any) -> None:
    handles, texts = ax.get_legend_handles_labels()
    if handles:
        beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        inside: dict[str, Any] = {"loc": where, "edgecolor": "none"}
        ax.legend(handles, texts, fontsize="small", **(beside if len(handles) > 7 else inside))
    make_legible(ax)


def legend_above(ax: Axes) -> None:
    """Draw the legend in one line above the axes, with each entry once."""
    handles, texts = ax.get_legend_handles_labels()
    if entries := dict(zip(texts, handles, strict=True)):
        place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 4}
        ax.legend(entries.values(), entries, frameon=False, fontsize="small", **place)
    make_legible(ax)


def write_in_cell(ax: Axes, x: float, y: float, text: str, colour: Any, size: str) -> Any:
    """Write centred text, in black or white to contrast with the cell's `colour`."""
    luma = 0.299 * colour[0] + 0.587 * colour[1] + 0.114 * colour[2]
    ink = "white" if luma < 0.5 else "black"
    return ax.text(x, y, text, color=ink, fontsize=size, ha="center", va="center")
