"""A model, and the reasons for one row, as they are printed in a terminal."""

from __future__ import annotations

import math
import shlex

from steelyard._app.cli.output import Page, class_summary
from steelyard._app.workflows.explain import ExplainedRow
from steelyard._core.words import counted, percent
from steelyard._features.value_words import number_words
from steelyard._model.formula import Formula, table_of
from steelyard._model.model import Model

_MOST_COLUMNS = 20


def print_model(model: Model, card: Formula | None, path: str) -> None:
    page, summary = Page(), model.summary
    subject = "the target" if model.origin.target is None else repr(model.origin.target)
    learned = "Recalibrated" if summary.recalibrated else "Fitted"
    page.text(
        f"{learned} on {sum(summary.classes.values()):,} rows, where {subject} is "
        f"{class_summary(summary.classes)}.",
        summary.explanation,
        heading=path,
    )
    if card is None:
        members = sorted((c for c in summary.candidates if c.weight), key=lambda c: -c.weight)
        if members:
            shares = ([c.name, percent(c.weight, 0)] for c in members)
            page.table("Members", ["model", "weight"], shares)
        rows = ([c.name, c.role if c.used else "unused", c.note] for c in summary.columns)
        page.table("Columns", ["name", "role", "use"], rows, left=3)
    else:
        page.table(card.kind.capitalize(), *table_of(card), left=2)
        page.text(*card.notes)
    page.text(summary.rule_in_words, *summary.goal.notes, heading="Rule")
    if model.has_own_scores:
        return
    page.text(f"For one row's reasons: steelyard explain {shlex.quote(path)} FILE --row N")
    if card is None:
        page.line("For a model that prints whole: steelyard fit --model equation, or scorecard")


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
