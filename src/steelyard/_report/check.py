"""The report on a check of newer rows."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from steelyard._decisions.costs import decide
from steelyard._diagnostics import of_model
from steelyard._report import scored as _scored
from steelyard._report.charts import Axis
from steelyard._report.data import ReportOrigin, describe_columns
from steelyard._report.page import render_page
from steelyard._tables import Table
from steelyard._validation.known_labels import known_codes
from steelyard._validation.row_values import read_weights
from steelyard.classifier import Check, RareEventClassifier

_MOST_DRIFTS = 40


def check_page(
    classifier: RareEventClassifier,
    found: Check,
    origin: ReportOrigin,
    X: Any,
    inputs: Table,
    y: Any,
    weights: Any,
    class_sizes: Any = None,
) -> str:
    """The rows may be a weighted sample of those that were checked, which had `class_sizes`."""
    model, n_rows = classifier._fitted(), len(X)
    codes, weights = (
        known_codes(y, classifier.classes_, n_rows),
        read_weights(weights, n_rows),
    )
    problem = of_model.problem_of(model, inputs, codes.clip(0), weights)
    scores = model.probabilities(problem.table, classifier.n_jobs).astype(np.float64)
    decided = decide(model.goal, model.rule, scores, X)
    counted = np.ones(n_rows, dtype=bool) if weights is None else weights > 0
    rows = np.flatnonzero(counted & (codes >= 0) if found.labelled_rows else counted)
    scored = codes[rows], scores[rows], problem.weights_of(rows)
    groupings = [grouping.take(rows) for grouping in origin.groupings]
    views = _scored.views_of(model, origin, *scored)
    importance = partial(of_model.importance_on, classifier, problem, rows)
    if class_sizes is None:
        class_sizes = np.bincount(codes[codes >= 0], minlength=len(model.classes))
    counts = class_sizes.tolist()
    return render_page(
        "check.html",
        **_scored.about(model, origin),
        **_scored.importance_section(importance if views else None),
        found=found,
        headline=_headline(found),
        classes=dict(zip(model.names, counts, strict=True)) if any(counts) else {},
        n_rows=found.rows,
        weighted=weights is not None,
        columns=describe_columns(problem.table),
        warnings=origin.shareable_warnings,
        measures=_scored.as_intervals(found.goal.measures),
        before=_scored.as_intervals(found.goal_before.measures),
        drifts=found.columns[:_MOST_DRIFTS],
        drift_axis=Axis(0, min(2, max(0.4, found.scores.psi, *(c.psi for c in found.columns)))),
        views=views,
        unlabelled=not found.labelled_rows,
        subgroups=_scored.subgroups_of(model, groupings, *scored, decided[rows]),
        seed=None,
        command=origin.command,
    )


def _headline(found: Check) -> str:
    if found.goal.status == "missed":
        return "The goal is no longer met"
    if not found.ok:
        still = ", though the goal is still met" if found.goal.status == "met" else ""
        return f"The data has changed since the fit{still}"
    return {
        "met": "No drift was found, and the goal is still met",
        "unclear": "No drift was found; the goal falls short, but within noise",
    }.get(found.goal.status, "No drift was found; the goal could not be checked")
