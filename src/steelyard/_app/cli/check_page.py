"""A check, as it is printed in a terminal."""

from __future__ import annotations

from itertools import groupby

from steelyard._app.cli.output import Page
from steelyard._core.words import percent
from steelyard._model.check.verdicts import finding_of
from steelyard._model.summary import MEASURE_WORDS, in_words
from steelyard.classifier import Check, Estimate, ModelComparison, Slice

_MOST_COLUMNS = 10


def print_check(found: Check, title: str) -> None:
    page = Page()
    page.text(f"{found.rows:,} rows, {found.labelled_rows:,} with a label.", heading=title)
    _print_drift(page, found)
    page.table(
        "Prevalence",
        ["class", "expected", "mean probability", "observed"],
        (
            [label, f"{p['expected']:.3g}", f"{p['predicted'].value:.3g}", _or_blank(p["observed"])]
            for label, p in found.prevalence.items()
        ),
    )
    _print_then_and_now(page, "Ranking", found.ranking.before, found.ranking.measures)
    if found.recalibration:
        page.table(
            "Calibration",
            ["class", "intercept (0 is right)", "slope (1 is right)"],
            ([r.label, in_words(r.intercept), in_words(r.slope)] for r in found.recalibration),
            left=3,
        )
    if found.performance:
        page.text(f"The Brier score is {in_words(found.performance['brier'])}.")
    before = {name: figure.value for name, figure in found.goal_before.measures.items()}
    _print_then_and_now(page, "Decisions", before, found.goal.measures)
    if found.against and found.against.measures:
        _print_comparison(page, found.against)
    for by, slices in groupby(found.slices, key=lambda own: own.by):
        print_slices(page, by, list(slices), found.goal.measure)
    page.text(*str(found).removesuffix(f" {found.command}").splitlines(), heading="Verdict")
    if found.command:
        page.line(found.command)


def _print_drift(page: Page, found: Check) -> None:
    shown = [c for n, c in enumerate(found.columns) if c.drifted or n < _MOST_COLUMNS]
    rows = [["(the scores)", finding_of(found.scores, found), "", f"{found.scores.psi:.3f}", ""]]
    for c in shown:
        missing = f"{percent(c.missing_before, 0)} to {percent(c.missing_now, 0)}"
        aspect = c.aspect if c.drifted else ""
        rows.append([c.name, finding_of(c, found), aspect, f"{c.psi:.3f}", missing])
    checked = {c.name for c in found.columns}
    absent = dict.fromkeys(each.name for each in found.unchecked if each.name not in checked)
    rows += [[name, "unchecked", "", "", ""] for name in absent]
    heading = "Drift"
    if len(shown) < len(found.columns):
        heading += f", in the {len(shown)} of {len(found.columns)} columns that moved most"
    page.table(heading, ["column", "finding", "in", "PSI", "missing"], rows, left=3)


def _print_then_and_now(
    page: Page, heading: str, before: dict[str, float], now: dict[str, Estimate]
) -> None:
    rows = [
        [MEASURE_WORDS[name], f"{before[name]:.3g}" if name in before else "", in_words(figure)]
        for name, figure in now.items()
    ]
    if rows:
        page.table(heading, ["measure", "at the fit", "now"], rows, left=3)


def _print_comparison(page: Page, against: ModelComparison) -> None:
    findings = dict.fromkeys(against.better, "better") | dict.fromkeys(against.worse, "worse")
    page.table(
        "Against the old model",
        ["measure", "old", "new", "difference", "finding"],
        (
            [
                MEASURE_WORDS[name],
                f"{m.old:.3g}",
                f"{m.new:.3g}",
                in_words(m.difference),
                findings.get(name, ""),
            ]
            for name, m in against.measures.items()
        ),
        left=5,
    )


def print_slices(page: Page, by: str, slices: list[Slice], measure: str) -> None:
    cells = [_cells_of(own, measure) for own in slices]
    names = [name for name in cells[0] if any(row[name] for row in cells)]
    rows = ([own.value, *map(row.get, names)] for own, row in zip(slices, cells, strict=True))
    page.table(f"By {by}, with 95% intervals", [by, *names], rows)


def _cells_of(own: Slice, measure: str) -> dict[str, str]:
    measures, flagged = own.goal.measures, own.goal.measures.get("alert_rate")
    line = max(own.recalibration, key=lambda line: bool(line.fault), default=None)
    awaits_labels = own.labelled_rows < own.rows and own.expected_precision is not None
    return {
        "rows": f"{own.rows:,}",
        "cases": f"{own.positives:,}" if own.prevalence else "",
        "ROC AUC": _brief(own.ranking.get("roc_auc")),
        "intercept": _brief(line.intercept if line else None),
        "slope": _brief(line.slope if line else None),
        MEASURE_WORDS[measure]: _brief(measures.get(measure)),
        "flagged": percent(flagged.value) if flagged and measure != "alert_rate" else "",
        "expected precision": f"{own.expected_precision:.2f}" if awaits_labels else "",
        "goal": "" if own.goal.status == "unknown" else own.goal.status,
        "finding": "cannot tell" if own.finding == "unknown" else own.finding,
    }


def _brief(figure: Estimate | None) -> str:
    if figure is None:
        return ""
    digits = 4 if 0 < abs(figure.high) < 0.05 and figure.low >= 0 else 2
    return f"{figure.value:.{digits}f} ({figure.low:.{digits}f} to {figure.high:.{digits}f})"


def _or_blank(figure: Estimate | None) -> str:
    return in_words(figure) if figure else "no labels"
