"""A backtest, as it is printed in a terminal."""

from __future__ import annotations

from steelyard._app.cli.output import Page
from steelyard._app.report.data import ReportOrigin
from steelyard._evaluation.impact import amount
from steelyard._training.backtests.result import FIGURE_WORDS
from steelyard.model_selection import Backtest, BacktestPeriod


def print_backtest(result: Backtest, origin: ReportOrigin) -> None:
    page, names = Page(), result._shown_figures()
    page.text(result.method_in_words, heading=origin.title)
    page.table(
        "The refitted model (and the frozen one)",
        ["period", "rows", "cases", *(FIGURE_WORDS[name] for name in names)],
        (
            [own.start, f"{own.rows:,}", f"{own.positives:,}", *(_pair(own, n) for n in names)]
            for own in result.periods
        ),
    )
    for side, impact in (("refitted", result.refitted), ("frozen", result.frozen)):
        if sentences := impact.sentences():
            page.text(*sentences, heading=f"The {side} model, over all periods")
    page.text(result.verdict, heading="Verdict")


def _pair(period: BacktestPeriod, name: str) -> str:
    now, then = (
        amount(own[name]) if name in own else "-" for own in (period.refitted, period.frozen)
    )
    return f"{now} ({then})"
