"""The report on a check of newer rows."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from steelyard._app.diagnostics import of_model
from steelyard._app.report import scored as _scored
from steelyard._app.report.charts import Axis
from steelyard._app.report.data import ReportOrigin, describe_columns
from steelyard._app.report.page import render_page
from steelyard._app.report.slices import slice_sections
from steelyard._core.arrays import Indices
from steelyard._core.tables import Table
from steelyard._evaluation.scored import Scored
from steelyard._model.check.verdicts import RANKING_WORDS, changes_in_words, finding_of
from steelyard.classifier import Check, RareEventClassifier

_MOST_DRIFTS = 40


def check_page(
    classifier: RareEventClassifier,
    found: Check,
    origin: ReportOrigin,
    scored: Scored,
    inputs: Table,
    class_sizes: Indices,
) -> str:
    """Render a check's report. The rows may be a weighted sample of a table with `class_sizes`."""
    unlabelled = found.labels_picked or not found.labelled_rows
    scored = replace(scored, labels=None) if unlabelled else scored
    model, codes, counted = classifier._fitted(), scored.row_labels, scored.row_weights > 0
    weights = None if (scored.row_weights == 1).all() else scored.weights
    problem = of_model.problem_of(model, inputs, codes.clip(0), weights)
    rows = np.flatnonzero(counted if unlabelled else counted & (codes >= 0))
    scored = scored.take(rows)
    views = _scored.views_of(model, origin, scored)
    importance = partial(of_model.importance_on, classifier, problem, rows)
    counts = class_sizes.tolist()
    return render_page(
        "check.html",
        **_scored.about(model, origin),
        **_scored.importance_section(importance if views else None),
        found=found,
        headline=found.verdict.removesuffix("."),
        ranking=found.ranking.measures,
        lines=[
            (line, {"intercept": line.intercept, "slope": line.slope})
            for line in found.recalibration
        ],
        differences=(
            {name: each.difference for name, each in found.against.measures.items()}
            if found.against
            else {}
        ),
        findings={c.name: finding_of(c, found) for c in found.columns},
        scores_finding=finding_of(found.scores, found),
        ranking_words=RANKING_WORDS
        | ({} if found.ranking.before else {"held": "better than chance"}),
        changes=changes_in_words(found.against, found.rows) if found.against else "",
        classes=dict(zip(model.names, counts, strict=True)) if any(counts) else {},
        n_rows=found.rows,
        weighted=weights is not None,
        columns=describe_columns(problem.table),
        warnings=origin.warnings,
        measures=found.goal.measures,
        before=found.goal_before.measures,
        drifts=[c for n, c in enumerate(found.columns) if c.drifted or n < _MOST_DRIFTS],
        drift_axis=Axis(0, min(2, max(0.4, found.scores.psi, *(c.psi for c in found.columns)))),
        views=views,
        unlabelled=unlabelled,
        slices=slice_sections(found),
        seed=None,
        command=origin.command,
    )
