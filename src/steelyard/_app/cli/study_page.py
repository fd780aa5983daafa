"""A study, as it is printed in a terminal."""

from __future__ import annotations

from steelyard._app.cli.output import Page, class_summary
from steelyard._app.report.data import SCHEMES
from steelyard._app.workflows.loading import InputTable
from steelyard._training.studies.results import ranking_metric
from steelyard._training.studies.verdict import WORDS
from steelyard.model_selection import Interval, Result, Study

_FINDINGS = {"better": "better", "worse": "worse", "unclear": "within noise", "same": "same"}
_RULE_COLUMNS = ("recall", "precision", "f1", "g_mean", "mcc")


def print_study(study: Study, data: InputTable, details: bool) -> None:
    page = Page()
    aim = "each class against the rest" if study.positive is None else f"finding {study.positive!r}"
    repeats = f", drawn {study.repeats} times" if study.repeats > 1 else ""
    page.text(
        f"{data.n_rows:,} rows; {data.target!r} is {class_summary(study.classes)}.",
        *data.sampling,
        f"Measured for {aim}, on {study.folds} {SCHEMES[study.scheme]}{repeats}; ± is a 95% "
        "interval.",
        *study.further_in_words,
        *study.split_in_words,
        *([override.worded("command line")] if (override := study.split.override) else []),
        heading=data.title,
    )
    asked = {result.name for result in study}
    results = [*study, *(model for model in study.models if model.name not in asked)]
    results += [study.score] if study.score else []
    if details:
        _print_details(page, study, results)
    _print_overview(page, study, results, asked)
    if study.skipped:
        reasons = (f"{entry.name}: {entry.reason}" for entry in study.skipped)
        page.text(*reasons, heading="Could not run")
    page.text(study.finding, study.advice, heading="Verdict")
    if not details:
        page.line("--details shows every table and note. To build what is advised:")
    page.line(str(study.command))


def _print_overview(page: Page, study: Study, results: list[Result], asked: set[str]) -> None:
    beside = "roc_auc" if study.metric == "average_precision" else "average_precision"

    def row(result: Result) -> list[str]:
        method = result.method if result.ratio is None else f"{result.method}@{result.ratio:g}"
        gap = result.difference if result.name in asked else None
        figures = (_figure(result.figure(metric), 3) for metric in (study.metric, beside))
        gaps = [gap, study.against_score.get(result.name)] if study.score else [gap]
        return [method, result.model, *figures, *(_FINDINGS[g.finding] if g else "" for g in gaps)]

    columns = ["method", "model", WORDS[study.metric], WORDS[beside], "against none"]
    columns += ["against yours"] if study.score else []
    page.table(None, columns, map(row, results), left=2)


def _print_details(page: Page, study: Study, results: list[Result]) -> None:
    page.table(
        "How well each method ranks the rows",
        ["method", "model", "avg. precision", "ROC AUC", "Brier"],
        (
            [
                r.name,
                r.model,
                *(_figure(r.metrics[m], 3) for m in ("average_precision", "roc_auc", "brier")),
            ]
            for r in results
        ),
        left=2,
    )
    tuned = ["tuned MCC"] if study.results[0].tuned else []
    page.table(
        "What it flags at its own threshold" + (", and MCC at a tuned one" if tuned else ""),
        ["method", *(WORDS[metric] for metric in _RULE_COLUMNS), *tuned],
        map(_decisions, results),
    )
    if at_goal := study.results[0].goal:
        shown = [m for m in ("cost", "f_beta", "alert_rate", *_RULE_COLUMNS) if m in at_goal]
        page.table(
            f"Calibrated, and aiming for {study.goal}"
            + (" (cost is per row)" if "cost" in shown else ""),
            ["method", *(WORDS[metric] for metric in shown)],
            ([r.name, *(_figure((r.goal or {})[m], 3) for m in shown)] for r in results),
        )
    if study.positive is None:
        page.table(
            "Average precision of each class",
            ["method", *map(str, study.classes)],
            (
                [
                    r.name,
                    *(_figure(m["average_precision"], 2) for m in (r.per_class or {}).values()),
                ]
                for r in results
            ),
        )
    for heading, entries in (
        (f"Difference from none in {WORDS[study.metric]}", study.results),
        (f"Difference from the best model in {WORDS[ranking_metric(study.metric)]}", study.models),
    ):
        rows = [
            [r.name, _FINDINGS[gap.finding], _figure(gap, 3, "+"), f"{gap.p_value:.3f}"]
            for r in entries
            if (gap := r.difference)
        ]
        if rows:
            page.table(heading, ["", "finding", "difference", "p (Holm)"], rows, left=2)
    if notes := [f"{result.name}: {note}" for result in results for note in result.notes]:
        page.text(*notes, heading="Notes")


def _decisions(result: Result) -> list[str]:
    spans = [result.metrics[metric] for metric in _RULE_COLUMNS]
    spans += [result.tuned["mcc"]] if result.tuned else []
    return [result.name, *(_figure(span, 2) for span in spans)]


def _figure(span: Interval, digits: int, sign: str = "") -> str:
    reach = max(span.high - span.mean, span.mean - span.low)
    return f"{span.mean:{sign}.{digits}f}±{f'{reach:.{digits}f}'.removeprefix('0')}"
