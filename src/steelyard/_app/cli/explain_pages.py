"""A model, and the reasons for one row, as they are printed in a terminal."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterator
from textwrap import wrap

from steelyard._app.cli.output import Page, class_summary
from steelyard._app.workflows.explain import ExplainedRow
from steelyard._core.words import counted, percent
from steelyard._features.value_words import number_words
from steelyard._model.model import Model
from steelyard._model.scorecard import Scorecard

_MOST_COLUMNS = 20
_LABEL_WIDTH = 50


def print_model(model: Model, card: Scorecard | None, path: str) -> None:
    page, summary = Page(), model.summary
    subject = "the target" if model.origin.target is None else repr(model.origin.target)
    page.text(
        f"Fitted on {sum(summary.classes.values()):,} rows, where {subject} is "
        f"{class_summary(summary.classes)}.",
        summary.explanation,
        heading=path,
    )
    if card is None:
        members = sorted((c for c in summary.candidates if c.weight), key=lambda c: -c.weight)
        page.table(
            "Members", ["model", "weight"], ([c.name, percent(c.weight, 0)] for c in members)
        )
        rows = ([c.name, c.role if c.used else "unused", c.note] for c in summary.columns)
        page.table("Columns", ["name", "role", "use"], rows, left=3)
    else:
        _print_scorecard(page, card)
    page.text(summary.rule_in_words, *summary.goal.notes, heading="Rule")
    page.text(f"For one row's reasons: steelyard explain {shlex.quote(path)} FILE --row N")
    if card is None:
        page.line("For a model that prints whole: steelyard fit --model scorecard")


def _print_scorecard(page: Page, card: Scorecard) -> None:
    figures = ["log-odds", "odds ratio"]
    if len(card.classes) > 1:
        figures = [f"{label}: {figure}" for label in card.classes for figure in figures]
    page.table("Scorecard", ["column", "value", "rows", *figures], _lines(card), left=2)
    page.text(*card.notes)


def _lines(card: Scorecard) -> Iterator[list[str]]:
    yield ["(intercept)", "", "", *(cell for b in card.intercepts for cell in (f"{b:+.3f}", ""))]
    for term in card.terms:
        for place, band in enumerate(term.lines):
            pairs = zip(band.log_odds, band.odds_ratios, strict=True)
            figures = [cell for b, ratio in pairs for cell in (f"{b:+.3f}", number_words(ratio, 3))]
            first, *rest = wrap(band.label, _LABEL_WIDTH, break_on_hyphens=False) or [""]
            yield ["" if place else term.name, first, percent(band.share), *figures]
            yield from (["", f"  {more}", "", *[""] * len(figures)] for more in rest)


def print_row(found: ExplainedRow, file: str) -> None:
    page, why = Page(), found.why
    verdict = f"The probability of {why.of_class!r} is {why.probability:.3g}."
    if found.threshold is not None:
        verdict += f" The rule flags rows above {found.threshold:.3g}."
    page.text(verdict, heading=f"Row {found.row:,} of {file}")
    moving = [each for each in why.contributions if each.log_odds]
    lines = [(each.words, each.log_odds) for each in moving[:_MOST_COLUMNS]]
    if n_others := len(why.contributions) - len(lines):
        others = sum(each.log_odds for each in moving[_MOST_COLUMNS:])
        lines.append((f"({counted(n_others, 'other column')})", others))
    rows = [
        ["(a row of usual values)", f"{why.base:+.3f}", ""],
        *([words, f"{b:+.3f}", number_words(math.exp(min(b, 700)), 3)] for words, b in lines),
        ["(this row)", f"{why.log_odds:+.3f}", ""],
    ]
    page.table(None, ["column", "log-odds", "odds ×"], rows)
    page.text(
        f"These are {'exact' if why.exact else 'estimated'} Shapley values. They say what moved "
        "the model, not what caused the outcome."
    )
