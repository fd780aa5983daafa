"""The report's section on a GUS mixture."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard._app.diagnostics.mixture import ClassCells, Marginal, project_mixture
from steelyard._app.report.charts import Axis, Chart
from steelyard._app.report.words import clipped
from steelyard._core.arrays import Floats
from steelyard._core.tables import Table
from steelyard.exceptions import DataError

MIN_ROWS = 10  # A contour around fewer rows would give away their values.


@dataclass(frozen=True)
class MixtureView:
    label: Any
    held: list[list[int]]
    drawn: list[list[int]]
    at_limit: bool
    charts: list[Chart]


def view_of_mixture(sampler: Any, table: Table, cells: ClassCells) -> MixtureView:
    aic, bic, held = sampler.aic_[cells.label], sampler.bic_[cells.label], cells.held
    charts = [_criteria(aic, bic, len(held))] if len(aic) > 1 else []
    if (large := held.sum(axis=1) >= MIN_ROWS).any():
        try:
            marginal, _ = project_mixture(sampler, table, cells)
        except DataError:  # Rows that are all alike have no density.
            pass
        else:
            charts.append(_density(marginal.only(large), partly=not large.all()))
    charts.append(_intervals(cells))
    at_limit = isinstance(sampler.n_components, str) and len(held) == sampler.max_components
    return MixtureView(cells.label, held.tolist(), cells.drawn.tolist(), at_limit, charts)


def _criteria(aic: dict[int, float], bic: dict[int, float], chosen: int) -> Chart:
    # Only differences matter, and the criteria themselves are too long for an axis.
    excess = [np.array(list(c.values())) - min(c.values()) for c in (aic, bic)]
    unit, words = (1000, ", in thousands") if np.max(excess) >= 10_000 else (1, "")
    chart = Chart(
        "criteria",
        "How many components",
        f"How far each criterion is above its least value{words}. Lower is better.",
        "Components, K",
        Axis(0, max(5, *aic), percent=False),
        Axis.around(np.ravel(excess) / unit),
    )
    for style, name, scores in zip(("main", "second"), ("AIC", "BIC"), excess, strict=True):
        chart.line(style, np.array(list(aic), float), scores / unit, name)
    chart.line("guide", np.full(2, float(chosen)), np.array([0, chart.y.high]), "chosen")
    return chart


def _density(marginal: Marginal, *, partly: bool) -> Chart:
    steps, heights, levels = marginal.density_grid()
    names = [clipped(str(name), 36) for name in marginal.names]
    units = [_unit(step) for step in steps]
    steps = [(step - origin) / scale for step, (origin, scale) in zip(steps, units, strict=True)]
    names = [_in_units(name, *unit) for name, unit in zip(names, units, strict=True)]
    note = f" Components of under {MIN_ROWS} rows are left out." if partly else ""
    axes = [Axis(step[0], step[-1], percent=False) for step in steps]
    if len(steps) == 1:
        caption = f"As a share of its peak.{note}"
        chart = Chart("density", "The mixture's density", caption, names[0], axes[0], Axis())
        chart.line("main", steps[0], heights / heights.max())
        return chart
    caption = f"The lines enclose 25, 50, 75, 90 and 99% of it. Upwards: {names[1]}.{note}"
    chart = Chart("density", "The mixture's density", caption, names[0], axes[0], axes[1])
    for rank, pieces in enumerate(_contours(steps, heights, levels)):
        chart.outline("contour" if rank else "guide", pieces)
    return chart


def _unit(values: Floats) -> tuple[float, float]:
    """An origin and a power of ten that keep the labels of an axis short."""
    power = 10.0 ** np.floor(np.log10(np.ptp(values)))
    origin = np.floor(values[0] / power) * power if abs(values[0]) > 100 * power else 0.0
    return float(origin), 1.0 if 0.1 <= power <= 1000 else float(power)


def _in_units(name: str, origin: float, scale: float) -> str:
    shifted = f"{name} {'−' if origin > 0 else '+'} {abs(origin):,.12g}" if origin else name
    return shifted if scale == 1 else f"{shifted}, in units of {scale:,g}"


def _contours(steps: list[Floats], heights: Floats, levels: Floats) -> list[list[Floats]]:
    from matplotlib.figure import Figure

    return Figure().add_subplot().contour(*steps, heights, levels).allsegs


def _intervals(cells: ClassCells) -> Chart:
    held, drawn = (rows.sum(axis=0) / max(1, rows.sum()) for rows in (cells.held, cells.drawn))
    chart = Chart(
        "intervals",
        "Rows by probability interval",
        "The share of the rows in each. Gaussian components would fill them evenly.",
        "From a component's centre to its edge",
        Axis(),
        Axis.around([0, *held, *drawn], percent=True),
    )
    middles = (np.arange(len(held)) + 0.5) / len(held)
    chart.line("main", middles, held, "held")
    chart.line("second", middles, drawn, "drawn")
    chart.level(1 / len(held), "even")
    return chart
