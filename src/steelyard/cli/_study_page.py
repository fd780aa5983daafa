"""A study, as it is printed in a terminal."""

from __future__ import annotations

from steelyard._studies.verdict import WORDS
from steelyard._workflows.loading import InputTable
from steelyard.cli._output import Page, class_summary
from steelyard.model_selection import Interval, Result, Study

_SCHEMES = {
    "stratified": "stratified folds",
    "grouped": "folds that keep each group together",
    "time": "folds that go forward in time",
}
_RULE_COLUMNS = ("recall", "precision", "f1", "g_mean", "mcc")


def print_study(study: Study, data: InputTable) -> None:
    page = Page()
    aim = "each class against the rest" if study.positive is None else f"finding {study.positive!r}"
    repeats = f", drawn {study.repeats} times" if study.repeats > 1 else ""
    page.text(
        f"{data.n_rows:,} rows; {data.target!r} is {class_summary(study.classes)}.",
        *data.sampling,
        f"Measured for {aim}, on {study.folds} {_SCHEMES[study.scheme]}{repeats}; ± is a 95% "
        "interval.",
        heading=data.title,
    )
    page.table(
        "How well each method ranks the rows",
        ["method", "model", "avg. precision", "ROC AUC", "Brier"],
        (
            [
                r.name,
                r.model,
                *(_figure(r.metrics[m], 3) for m in ("average_precision", "roc_auc", "brier")),
            ]
            for r in study
        ),
        left=2,
    )
    tuned = ["tuned MCC"] if study.results[0].tuned else []
    page.table(
        "What it flags at its own threshold" + (", and MCC at a tuned one" if tuned else ""),
        ["method", *(WORDS[metric] for metric in _RULE_COLUMNS), *tuned],
        map(_decisions, study),
    )
    if at_goal := study.results[0].goal:
        shown = [m for m in ("cost", "f_beta", "alert_rate", *_RULE_COLUMNS) if m in at_goal]
        page.table(
            f"Calibrated, and aiming for {study.goal}" + " (cost is per row)" * ("cost" in shown),
            ["method", *(WORDS[metric] for metric in shown)],
            ([r.name, *(_figure((r.goal or {})[m], 3) for m in shown)] for r in study),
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
                for r in study
            ),
        )
    if len(study.results) > 1:
        page.table(
            f"Difference from none in {WORDS[study.metric]}",
            ["method", "finding", "difference", "p (Holm)"],
            (
                [r.name, gap.finding, _figure(gap, 3, "+"), f"{gap.p_value:.3f}"]
                for r in study
                if (gap := r.difference)
            ),
            left=2,
        )
    if study.skipped:
        page.text(
            *(f"{entry.name}: {entry.reason}" for entry in study.skipped), heading="Could not run"
        )
    if notes := [f"{result.name}: {note}" for result in study for note in result.notes]:
        page.text(*notes, heading="Notes")
    page.text(study.finding, heading="Verdict")
    page.text(study.advice, heading="What to do")


def _decisions(result: Result) -> list[str]:
    spans = [result.metrics[metric] for metric in _RULE_COLUMNS]
    spans += [result.tuned["mcc"]] if result.tuned else []
    return [result.name, *(_figure(span, 2) for span in spans)]


def _figure(span: Interval, digits: int, sign: str = "") -> str:
    reach = max(span.high - span.mean, span.mean - span.low)
    return f"{span.mean:{sign}.{digits}f}±{f'{reach:.{digits}f}'.removeprefix('0')}"
