"""The report on a fitted classifier."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from steelyard._app.diagnostics import of_model
from steelyard._app.diagnostics.importance import Importance
from steelyard._app.report import scored as _scored
from steelyard._app.report import words
from steelyard._app.report.charts import Axis
from steelyard._app.report.data import SCHEMES, ReportOrigin, describe_columns
from steelyard._app.report.explorer import ErrorCosts, ScoreView, make_view
from steelyard._app.report.page import deliver, render_card, render_page
from steelyard._core.tables import as_table
from steelyard._evaluation.decisions.rules import PerRowCostRule
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.subgroups import Grouping, read_groupings, sites_in
from steelyard._evaluation.validation.cross_fit import OutOfFoldScores
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.row_values import (
    NEW_CLASS,
    as_column,
    known_codes,
    read_groups,
    read_time,
    read_weights,
)
from steelyard._features.preparing import Training
from steelyard._features.raw import read_features
from steelyard._features.records import read_past
from steelyard._features.schema_learning import ordering_times
from steelyard._model.explain.effects import column_effects
from steelyard._model.formula import Term
from steelyard._model.model import Model
from steelyard._model.scorecard import formula_of
from steelyard._model.summary import MEASURE_WORDS
from steelyard.classifier import RareEventClassifier, Summary
from steelyard.exceptions import DataError, InvalidParameterError

_MOST_EFFECTS = 10


def model_to_html(
    classifier: RareEventClassifier, path: str | Path | None, by: Any, given: Training
) -> str | None:
    model, held = classifier._fitted(), classifier._held_out
    if (given.X is None) != (given.y is None):
        raise InvalidParameterError(
            "to_html takes both X and y, as they were given to fit, or none."
        )
    if not model.summary.split.keeps_gap and by is not None:
        raise InvalidParameterError(
            "This model has no held-out rows, so it takes no by. For subgroups of newer rows, run "
            "steelyard check with --report and --by."
        )
    if held is None and model.summary.split.keeps_gap and (by is not None or given.X is not None):
        raise InvalidParameterError(
            "A loaded model does not know which rows were held out, so it takes no by, X or y. "
            "For subgroups of newer rows, run steelyard check with --report and --by."
        )
    training = None if given.X is None else given
    groupings = [] if by is None or held is None else _groupings(by, model, held, training)
    if held is not None and training is not None and training.groups is not None:
        groupings += sites_in("site", as_column("groups", training.groups, len(training.groups)))
    origin = ReportOrigin(target=model.origin.target, groupings=groupings)
    return deliver(lambda: fit_page(classifier, origin, training), path)


def _groupings(
    by: Any, model: Model, held: OutOfFoldScores, training: Training | None
) -> list[Grouping]:
    if training is not None:
        return read_groupings(by, read_features(training.X))
    if isinstance(model.rule, PerRowCostRule):
        raise InvalidParameterError(
            "This model's decisions depend on each row's costs. Pass X and y along with by."
        )
    vector = next(iter(by.values()), ()) if isinstance(by, Mapping) else by
    least = max(sum(model.summary.classes.values()), held.rows.max() + 1)
    if np.isscalar(vector) or len(vector) < least:
        raise InvalidParameterError(
            "A model keeps no rows, so by needs a value for each training row, such as "
            "X['region']. To name a column instead, pass X and y too."
        )
    return read_groupings(by, as_table(np.zeros((len(vector), 1))))


def model_card(classifier: RareEventClassifier) -> str:
    summary = classifier.summary_
    spans = summary.goal.measures
    shares = {name: span for name, span in spans.items() if name != "cost"}
    return render_card(
        headline=_headline(summary),
        paragraphs=[
            f"The goal is {summary.goal.goal}.",
            *summary.goal.notes,
            *summary.split_in_words,
            summary.explanation,
        ],
        warnings=summary.warnings,
        columns=["Measure", "On held-out rows, 95% interval", ""],
        rows=[(MEASURE_WORDS[name], span, None) for name, span in shares.items()],
        axis=Axis(),
    )


def fit_page(
    classifier: RareEventClassifier, origin: ReportOrigin, training: Training | None
) -> str:
    model, held = classifier._fitted(), classifier._held_out
    summary, subgroups, problem, importance = model.summary, [], None, None
    if held is None:
        views = _saved_views(model)
    else:
        if training is not None and not (model.has_own_scores or summary.recalibrated):
            problem = _problem(model, held, _with_found_split(classifier, training))
            importance = partial(of_model.importance_after_fit, classifier, problem, held.rows)
        views = _scored.views_of(model, origin, _decided_if_possible(model, held, training))
        if origin.groupings:
            scored = model.held_out(held, None if training is None else training.X)
            groupings = [grouping.take(held.rows) for grouping in origin.groupings]
            subgroups = _scored.subgroups_of(model, groupings, scored)
    section = _scored.importance_section(importance)
    card = formula_of(model) if model.is_readable else None
    effects = [] if card or not problem else _effects(classifier, problem, section["importance"])
    return render_page(
        "fit.html",
        scorecard=card,
        effects=effects,
        **_scored.about(model, origin),
        **section,
        headline=_headline(summary),
        classes=summary.classes,
        n_rows=sum(summary.classes.values()),
        weighted=held is not None and any(view.ranking.weights is not None for view in views),
        columns=describe_columns(problem.table) if problem else [],
        warnings=[*origin.warnings, *summary.warnings],
        scheme=SCHEMES[summary.scheme],
        measures=summary.goal.measures,
        saved=held is None,
        views=views,
        subgroups=subgroups,
        seed=summary.seed,
        command=origin.command or _call(classifier),
    )


def _decided_if_possible(model: Model, held: OutOfFoldScores, training: Training | None) -> Scored:
    """Decide the held-out rows, unless that takes costs of each row which are not at hand."""
    if not isinstance(model.rule, PerRowCostRule):
        return model.held_out(held)
    has_arrays = any(isinstance(cost, tuple) for cost in vars(model.goal).values())
    if training is None or has_arrays or model.summary.recalibrated:
        return Scored.held_out(held)
    return model.held_out(held, training.X)


def _effects(
    classifier: RareEventClassifier, problem: Problem, importance: Importance | None
) -> list[Term]:
    """Return the partial dependence of columns whose importance is clear, or a tenth of the top."""
    if importance is None:
        return []
    model, names = classifier._model, [field.name for field in problem.fields]
    least = max(importance.losses[0][1].mean, 0) / 10
    mattering = [name for name, loss in importance.losses if loss.low > 0 or loss.mean > least]
    inputs = list(map(names.index, mattering[:_MOST_EFFECTS]))
    return column_effects(model, problem, inputs, _scored.rarest_first(model)[0], classifier.n_jobs)


def _headline(summary: Summary) -> str:
    measures = summary.goal.measures
    if "recall" not in measures:
        return "The model is fitted, but its rule was not measured"
    recall, precision = (words.percent(measures[name].value) for name in ("recall", "precision"))
    if summary.positive is None:
        return f"Over the classes, mean recall is {recall} and mean precision {precision}"
    if not measures["alert_rate"].value:
        return "The rule flagged none of the held-out rows"
    return f"The rule catches {recall} of the cases, and {precision} of its alerts are right"


def _with_found_split(classifier: RareEventClassifier, training: Training) -> Training:
    """Add the groups and times that the fit found for itself, since a model keeps no rows."""
    if not {"group", "time"} & set(classifier.summary_.split.found):
        return training
    fields = classifier._model.schema.fields  # The command line's `drop` names more than `X` has.
    dropped = [j for j, field in enumerate(fields) if field.unused == "dropped"]
    problem = copy(classifier).set_params(drop=dropped)._prepare(training).problem
    rows = slice(None) if problem.kept is None else np.maximum(np.cumsum(problem.kept) - 1, 0)
    groups, time = (None if own is None else own[rows] for own in (problem.groups, problem.time))
    return replace(training, groups=groups, time=time)


def _problem(model: Model, held: OutOfFoldScores, training: Training) -> Problem:
    n_rows = as_table(training.X).n_rows
    given = known_codes(training.y, model.labels, n_rows)
    codes = model.own_codes(given)  # The fit counted a stray class as another.
    if (
        n_rows <= held.rows.max()
        or ((codes[held.rows] != held.codes) & (given[held.rows] != NEW_CLASS)).any()
    ):
        raise DataError("X and y are not those of the fit. Pass the same rows, in the same order.")
    time = None if training.time is False else training.time
    grouped = model.summary.scheme == "grouped" and not model.summary.split.unit
    if (grouped and training.groups is None) or (model.summary.scheme == "time" and time is None):
        raise InvalidParameterError("The fit had groups or times. Pass them to to_html too.")
    weights = read_weights(training.sample_weight, n_rows)
    schema = model.schema
    inputs = schema.read(training.X, read_past(schema, training.history, model.labels), codes).table
    problem = of_model.problem_of(model, inputs, codes.clip(0), weights)
    times = (
        ordering_times(as_table(training.X), time)
        if isinstance(time, str)
        else read_time(time, n_rows)
    )
    return replace(
        problem.drawn_from(training.class_sizes),
        groups=read_groups(training.groups, n_rows),
        time=times,
    ).with_records(None)


def _saved_views(model: Model) -> list[ScoreView]:
    if model.threshold_counts is None or not model.summary.split.keeps_gap:
        return []
    summary, ranking = model.summary, of_model.CountedScores.of(model.threshold_counts)
    if not ranking.has_both_classes:
        return []
    rule = {} if summary.threshold is None else {"Nearest the model's rule": summary.threshold}
    rules, prices = rule | {"Best MCC": None}, ErrorCosts.of(model.goal, model.positive)
    return [
        make_view(
            "", ranking, "probability", rules, prices, summary.calibration, summary.decision_curve
        )
    ]


def _call(classifier: RareEventClassifier) -> str:
    given = classifier.get_params(deep=False) | {"random_state": classifier.summary_.seed}
    usual = RareEventClassifier().get_params(deep=False)
    changed = {name: value for name, value in given.items() if repr(value) != repr(usual[name])}
    lines = [f"    {name}={value!r},\n" for name, value in changed.items() if name != "progress"]
    scheme, split = classifier.summary_.scheme, classifier.summary_.split
    rows = ", groups=groups" if scheme == "grouped" and not split.found else ""
    if scheme == "time" or split.ignores_time:
        rows = f", time={repr(split.time) if split.time else scheme == 'time' and 'time'}"
    mended = ".recalibrate(X_recent, y_recent)" * classifier.summary_.recalibrated
    return f"steelyard.RareEventClassifier(\n{''.join(lines)}).fit(X, y{rows}){mended}"
