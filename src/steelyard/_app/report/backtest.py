"""The report on a backtest."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from steelyard._app.report import words
from steelyard._app.report.charts import Axis, Chart
from steelyard._app.report.data import ReportOrigin
from steelyard._app.report.page import deliver, render_page
from steelyard._app.report.slices import TimeAxis
from steelyard._training.backtests.result import FIGURE_WORDS
from steelyard.model_selection import Backtest

_HEADLINES = {
    "pays": "Refitting pays",
    "hurts": "Refitting does harm",
    "unclear": "Refitting makes no clear difference",
    "unknown": "These rows cannot tell whether refitting pays",
}


def backtest_to_html(result: Backtest, path: str | Path | None) -> str | None:
    return deliver(lambda: backtest_page(result, ReportOrigin()), path)


def backtest_page(result: Backtest, origin: ReportOrigin) -> str:
    names = result._shown_figures("roc_auc")
    return render_page(
        "backtest.html",
        result=result,
        origin=origin,
        headline=_HEADLINES[result.finding],
        warnings=[*origin.warnings, *result.warnings],
        words=FIGURE_WORDS,
        names=result._shown_figures(),
        charts=[_chart(result, name) for name in names if len(result.periods) > 1],
        views=[],
        subgroups=[],
        importance=None,
        importance_obstacle=None,
        seed=result.seed,
        command=origin.command or "steelyard.model_selection.backtest(model, X, y, ...)",
    )


def _chart(result: Backtest, name: str) -> Chart:
    along = TimeAxis.along([own.start for own in result.periods])
    sides = {
        side: np.array([getattr(own, side).get(name, np.nan) for own in result.periods])
        for side in ("frozen", "refitted")
    }
    up = Axis.around(np.concatenate(list(sides.values())), percent=name in ("recall", "precision"))
    chart = Chart("period", words.capital(FIGURE_WORDS[name]), "", "Period", along, up)
    for style, (side, values) in zip(("second", "main"), sides.items(), strict=True):
        known = np.isfinite(values)
        chart.line(style, along.starts[known], values[known], side)
    return chart
