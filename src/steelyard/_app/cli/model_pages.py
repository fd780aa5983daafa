"""A fit, as it is printed in a terminal."""

from __future__ import annotations

import shlex
from collections import defaultdict

from steelyard._app.cli.check_page import print_slices
from steelyard._app.cli.output import Page, class_summary
from steelyard._app.workflows.loading import InputTable
from steelyard._core.words import listed, percent
from steelyard._model.summary import MEASURE_WORDS, in_words
from steelyard.classifier import Slice, Summary


def print_fit(
    summary: Summary,
    data: InputTable,
    output: str,
    details: bool,
    follows_entities: bool,
    sites: list[Slice],
) -> None:
    page = Page()
    page.text(
        f"{data.n_rows:,} rows; {data.target!r} is {class_summary(summary.classes)}.",
        *data.sampling,
        *summary.split_in_words,
        *([override.worded("command line")] if (override := summary.split.override) else []),
        heading=data.title,
    )
    _print_roles(page, summary, details)
    if details and any(c.roc_auc is not None for c in summary.candidates):
        page.table(
            "Candidates, on rows that they were not fitted on",
            ["candidate", "weight", "avg. precision", "ROC AUC", "log loss"],
            (
                [
                    c.name,
                    percent(c.weight, 0),
                    *(f"{v or 0:.3f}" for v in (c.average_precision, c.roc_auc, c.log_loss)),
                ]
                for c in summary.candidates
                if c.skipped is None
            ),
        )
    shown = [c for c in summary.candidates if details or not c.stopped_early]
    if skipped := [f"{c.name}: {c.skipped}" for c in shown if c.skipped]:
        page.text(*skipped, heading="Left out")
    page.text(summary.explanation, heading="Choice")
    page.text(summary.rule_in_words, *summary.goal.notes, heading="Rule")
    _print_measures(page, summary)
    if sites:
        print_slices(page, sites[0].by, sites, summary.goal.measure)
    if sentences := summary.impact.sentences():
        page.text(*sentences, heading="In practice, going by those rows")
    past = " --history PAST" if follows_entities else ""
    page.text(
        f"Saved {output}. Next: steelyard score {shlex.quote(output)} FILE{past} -o scored.csv"
    )


def print_recalibration(summary: Summary, before: float | None, title: str, output: str) -> None:
    page = Page()
    rows = f"{sum(summary.classes.values()):,} labelled rows: {class_summary(summary.classes)}."
    page.text(rows, *summary.split_in_words, heading=title)
    page.text(summary.explanation, heading="Calibration")
    moved = [] if None in (before, summary.threshold) else [f"The threshold was {before:.3g}."]
    page.text(summary.rule_in_words, *moved, *summary.goal.notes, heading="Rule")
    _print_measures(page, summary)
    page.text(f"Saved {output}. From now on, steelyard check compares it with these rows.")


def _print_measures(page: Page, summary: Summary) -> None:
    if not summary.goal.measures:
        return
    aside, known = summary.rows_set_aside, summary.known_values

    def beside(name: str) -> list[str]:
        return [f"{known[name]:.3g}" if name in known else ""] if known else []

    page.table(
        f"On the {aside:,} rows that were set aside" if aside else "On the folds' held-out rows",
        ["measure", *([f"new {summary.split.unit}", "known"] if known else ["value"])],
        (
            [MEASURE_WORDS[name], in_words(figure), *beside(name)]
            for name, figure in (summary.goal.measures | (summary.performance or {})).items()
        ),
        left=2,
    )


def _print_roles(page: Page, summary: Summary, details: bool) -> None:
    if details:
        rows = ([c.name, c.role if c.used else "unused", c.note] for c in summary.columns)
        page.table("Columns", ["name", "role", "use"], rows, left=3)
        return
    names = defaultdict(list)
    for column in summary.columns:
        names[column.role.capitalize() if column.used else f"Unused, since {column.note}"].append(
            column.name
        )
    page.text(*(f"{role}: {listed(own, 12)}." for role, own in names.items()), heading="Columns")
