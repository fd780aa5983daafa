"""A fit and a check, as they are printed in a terminal."""

from __future__ import annotations

import shlex
from collections import defaultdict

from steelyard._models.summary import MEASURE_WORDS, OUTRUN, in_words
from steelyard._words import listed
from steelyard._workflows.loading import InputTable
from steelyard.classifier import Check, Estimate, Summary
from steelyard.cli._output import Page, class_summary

_MOST_COLUMNS = 10


def print_fit(
    summary: Summary, data: InputTable, output: str, details: bool, follows_entities: bool
) -> None:
    page = Page()
    page.text(
        f"{data.n_rows:,} rows; {data.target!r} is {class_summary(summary.classes)}.",
        *data.sampling,
        heading=data.title,
    )
    _print_roles(page, summary, details)
    if details:
        page.table(
            "Candidates, on rows that they were not fitted on",
            ["candidate", "weight", "avg. precision", "ROC AUC", "log loss"],
            (
                [
                    c.name,
                    f"{c.weight:.0%}",
                    *(f"{v or 0:.3f}" for v in (c.average_precision, c.roc_auc, c.log_loss)),
                ]
                for c in summary.candidates
                if c.skipped is None
            ),
        )
    unsaid = (None,) if details else (None, OUTRUN)
    if skipped := [f"{c.name}: {c.skipped}" for c in summary.candidates if c.skipped not in unsaid]:
        page.text(*skipped, heading="Left out")
    page.text(summary.explanation, heading="Choice")
    page.text(summary.rule_in_words, *summary.goal.notes, heading="Rule")
    aside = summary.rows_set_aside
    page.table(
        f"On the {aside:,} rows that were set aside" if aside else "On the folds' held-out rows",
        ["measure", "value"],
        ([MEASURE_WORDS[name], in_words(figure)] for name, figure in summary.goal.measures.items()),
        left=2,
    )
    past = " --history PAST" if follows_entities else ""
    page.text(
        f"Saved {output}. Next: steelyard score {shlex.quote(output)} FILE{past} -o scored.csv"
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


def print_check(found: Check, title: str) -> None:
    page = Page()
    page.text(f"{found.rows:,} rows, {found.labelled_rows:,} with a label.", heading=title)
    shown = [c for n, c in enumerate(found.columns) if c.drifted or n < _MOST_COLUMNS]
    rows = [["(the scores)", _finding(found.scores.drifted), f"{found.scores.psi:.3f}", ""]]
    rows += [
        [
            c.name,
            _finding(c.drifted),
            f"{c.psi:.3f}",
            f"{c.missing_before:.0%} to {c.missing_now:.0%}",
        ]
        for c in shown
    ]
    part = f", in the {len(shown)} of {len(found.columns)} columns that moved most"
    heading = "Drift" + part * (len(shown) < len(found.columns))
    page.table(heading, ["column", "finding", "PSI", "missing"], rows, left=2)
    page.table(
        "Prevalence",
        ["class", "expected", "mean probability", "observed"],
        (
            [label, f"{p['expected']:.3g}", f"{p['predicted'].value:.3g}", _or_blank(p["observed"])]
            for label, p in found.prevalence.items()
        ),
    )
    if found.goal.measures:
        before = found.goal_before.measures
        page.table(
            "Decisions",
            ["measure", "at the fit", "now"],
            (
                [
                    MEASURE_WORDS[name],
                    f"{before[name].value:.3g}" if name in before else "",
                    in_words(now),
                ]
                for name, now in found.goal.measures.items()
            ),
            left=3,
        )
    page.text(*str(found).splitlines(), heading="Verdict")


def _finding(drifted: bool) -> str:
    return "drifted" if drifted else "stable"


def _or_blank(figure: Estimate | None) -> str:
    return in_words(figure) if figure else "no labels"
