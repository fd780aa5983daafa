"""The report on a comparison."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from steelyard._app.diagnostics import of_study
from steelyard._app.report import words
from steelyard._app.report.charts import Axis
from steelyard._app.report.data import SCHEMES, ReportOrigin, describe_columns, subject_of
from steelyard._app.report.explorer import MAX_VIEWS, ErrorCosts, ScoreKind, ScoreView, make_view
from steelyard._app.report.page import deliver, render_card, render_page
from steelyard._app.report.scored import importance_section
from steelyard._evaluation.decisions.goals import goal_argument
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.subgroups import read_groupings
from steelyard._model.check.slices import measure_slices
from steelyard._training.recipes.methods import METHODS
from steelyard._training.studies.results import LOWER_IS_BETTER, ranking_metric
from steelyard._training.studies.verdict import WORDS
from steelyard.model_selection import Interval, Result, Study

_MAX_METHODS = 100


@dataclass(frozen=True)
class MethodRow:
    result: Result
    span: Interval  # Of the study's metric.
    does: str | None
    mean_score: float | None  # None where scores are only margins.


def study_to_html(study: Study, path: str | Path | None, by: Any) -> str | None:
    groupings = read_groupings(by, study._given, study._problem.kept)
    return deliver(lambda: study_page(study, ReportOrigin(groupings=groupings)), path)


def study_card(study: Study) -> str:
    spans = of_study.intervals_of(study, study.metric)
    return render_card(
        headline=_headline(study),
        paragraphs=[study.finding, study.advice, *study.split_in_words],
        warnings=[*study.warnings, *(f"{s.name} could not run: {s.reason}" for s in study.skipped)],
        columns=["Method", f"{words.capital(WORDS[study.metric])}, 95% interval", "Against none"],
        rows=[(r.name, spans[r.name], r.difference and r.difference.finding) for r in study],
        axis=Axis.over(spans.values()),
    )


def study_page(study: Study, origin: ReportOrigin) -> str:
    problem, method = study._problem, study._advised
    tested = of_study.tested_rows(study)
    counts = np.bincount(problem.labels.codes[tested], minlength=problem.labels.n_classes)
    codes = sorted((c for c in problem.judged if counts[c]), key=problem.labels.counts.__getitem__)
    subjects = {code: subject_of(origin.target, problem.labels.label(code)) for code in codes}
    views = _views(study, method, subjects)
    first, rows = views[0], _rows(study, codes[0])
    flags = first.ranking.scores > first.threshold
    gaps = [row.result.difference for row in rows if row.result.difference]
    model_metric = ranking_metric(study.metric)
    with warnings.catch_warnings(action="ignore"):  # The study has given the same ones, as notes.
        importance = importance_section(lambda: of_study.column_importance(study, method))
    return render_page(
        "study.html",
        study=study,
        origin=origin,
        headline=_headline(study),
        method=method,
        models=study.models,
        model_metric=model_metric,
        model_axis=Axis.over(result.figure(model_metric) for result in study.models),
        subject=subjects[codes[0]],
        many_classes=study.positive is None,
        classes=study.classes,
        rare=problem.labels.label(codes[0]),
        n_rows=sum(study.classes.values()),
        n_columns=problem.table.n_columns,
        weighted=problem.weights is not None,
        columns=describe_columns(problem.table),
        warnings=[*origin.warnings, *study.warnings],
        words=WORDS,
        scheme=SCHEMES[study.scheme],
        lower_is_better=study.metric in LOWER_IS_BETTER,
        rows=rows,
        notes=_notes(study),
        level_axis=Axis.over(row.span for row in rows),
        gap_axis=Axis.over(gaps, 0),
        score_axis=Axis.around([0, first.ranking.rate, *(row.mean_score or 0 for row in rows)]),
        views=views,
        n_views=len(codes) if study.positive is None else len(study.results),
        subgroups=[
            (
                grouping,
                measure_slices(
                    grouping.take(tested),
                    Scored.of_one_class(first.ranking, flags),
                    1,
                    calibrated=False,
                ),
            )
            for grouping in origin.groupings
        ],
        **importance,
        seed=study.seed,
        command=origin.command or _call(study),
    )


def _headline(study: Study) -> str:
    if study.score is not None:
        return f"{'Nothing' if study._keeps_score else 'A model'} here beats your scores"
    if len(study.results) == 1:
        return "Only the untreated model ran"
    if study.winner is None:
        return "No treatment clearly beats doing nothing"
    if study.advised.method == "none":
        return "No treatment is needed: choose the model and its threshold"
    if study.tied:
        return f"{len(study.tied) + 1} treatments beat doing nothing, and none stands out"
    return f"{words.name(study.winner)} beats doing nothing"


def _rows(study: Study, code: int) -> list[MethodRow]:
    spans = of_study.intervals_of(study, study.metric)
    return [
        MethodRow(
            result,
            spans[result.name],
            METHODS[result.method].does if result.method in METHODS else None,
            of_study.held_out(study, result.name, code).mean_score
            if of_study.gives_probabilities(study, result.name)
            else None,
        )
        for result in study.results[:_MAX_METHODS]
    ]


def _notes(study: Study) -> list[str]:
    said_by: dict[str, list[str]] = {}
    for result in study:
        for note in result.notes:
            said_by.setdefault(note, []).append(words.name(result.name))
    return [f"{note} ({', '.join(names)})" for note, names in said_by.items()]


def _views(study: Study, method: str, subjects: dict[int, str]) -> list[ScoreView]:
    """Build a view for each method, the advised one first; among many classes, for each class."""
    if study.positive is None:
        shown = [(subject, method, code) for code, subject in subjects.items()]
    else:
        names = dict.fromkeys([method, *(result.name for result in study)])
        shown = [(name, name, code) for name in names for code in subjects]
    views = []
    for title, name, code in shown[:MAX_VIEWS]:
        ranking = of_study.held_out(study, name, code)
        kind: ScoreKind = "score" if of_study.gives_probabilities(study, name) else "margin"
        rules: dict[str, float | None] = {"Best MCC": None}
        if study.positive is not None:
            moved = study._treatments[name].family == "rule"
            rules |= {"Class share": ranking.rate} if moved else {"Default (0.5)": 0.5}
        views.append(make_view(title, ranking, kind, rules, ErrorCosts.of(study.goal)))
    return views


def _call(study: Study) -> str:
    problem = study._problem
    others = [recipe for recipe in study._treatments.values() if recipe.family != "baseline"]
    split = study.split
    per_row = {
        "groups": None if "group" in split.found else problem.groups,
        "time": None if split.time else problem.time,
        "sample_weight": problem.weights,
    }
    methods = dict.fromkeys(
        repr(t.method) if t.given is None else " ".join(repr(t.given).split()) for t in others
    )
    ratios = list(dict.fromkeys(t.ratio for t in others if t.ratio is not None))
    arguments = [
        "X, y",
        f"methods=[{', '.join(methods)}]",
        *([] if study._model is None else [f"model={' '.join(repr(study._model).split())}"]),
        *([] if study.score is None else [f"score_column={study._score_column!r}"]),
        f"metric={study.metric!r}",
        *([] if study.goal is None else [f"goal={goal_argument(study.goal)!r}"]),
        *([f"ratio={ratios}"] if ratios else []),
        f"folds={study.folds}" + ("" if study.further_repeats else f", repeats={study.repeats}"),
        *([] if study.positive is None else [f"positive={study.positive!r}"]),
        *(f"{name}={name}" for name, values in per_row.items() if values is not None),
        *([f"time={split.time or False!r}"] if split.time or split.ignores_time else []),
        *(f"{name}={value!r}" for name, value in study._columns.items()),
        *([] if study.results[0].tuned else ["tune=False"]),
        f"random_state={study.seed}",
    ]
    return "steelyard.compare(\n" + "".join(f"    {part},\n" for part in arguments) + ")"
