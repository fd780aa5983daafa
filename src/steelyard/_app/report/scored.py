"""The sections that the reports on a fit and on a check share: curves, subgroups and columns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from steelyard._app.diagnostics.importance import Importance
from steelyard._app.report.data import ReportOrigin, subject_of
from steelyard._app.report.explorer import MAX_VIEWS, OWN_RULE, ErrorCosts, ScoreView, make_view
from steelyard._evaluation.decisions.rules import ThresholdRule
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.stats.decision_curve import decision_curve
from steelyard._evaluation.subgroups import Grouping
from steelyard._model.check.slices import measure_slices
from steelyard._model.disclosure import disclosed_columns, disclosure_in_words
from steelyard._model.model import Model
from steelyard._model.summary import MEASURE_WORDS
from steelyard.exceptions import SteelyardError


def rarest_first(model: Model) -> list[int]:
    return sorted(model.judged, key=lambda code: model.prior[code])


def about(model: Model, origin: ReportOrigin) -> dict[str, Any]:
    rare = model.classes[rarest_first(model)[0]]
    return {
        "origin": origin,
        "summary": model.summary,
        "rare": str(rare),
        "subject": subject_of(origin.target, rare),
        "many_classes": model.positive is None,
        "n_views": len(model.judged),
        "n_columns": len(model.schema.needed),
        "words": MEASURE_WORDS,
        "disclosure": disclosure_in_words(disclosed_columns(model), "The model"),
    }


def views_of(model: Model, origin: ReportOrigin, scored: Scored) -> list[ScoreView]:
    codes = scored.row_labels
    if (scored.row_weights == 1).all():
        scored = replace(scored, weights=None)
    threshold = model.summary.threshold
    has_own = scored.decisions is not None and not isinstance(model.rule, ThresholdRule)
    rules = ({} if threshold is None or has_own else {OWN_RULE: threshold}) | {"Best MCC": None}
    present = [code for code in rarest_first(model) if 0 < (codes == code).sum() < len(codes)]
    return [
        make_view(
            subject_of(origin.target, model.classes[code]),
            scored.of_class(code),
            "probability",
            rules,
            ErrorCosts.of(model.goal, model.positive, scored.costs),
            benefits=decision_curve(scored.of_class(code), scored.groups),
            own=scored.row_decisions == code if has_own else None,
        )
        for code in present[:MAX_VIEWS]
    ]


def subgroups_of(model: Model, groupings: list[Grouping], scored: Scored) -> list[Any]:
    code = rarest_first(model)[0]
    return [(grouping, measure_slices(grouping, scored, code)) for grouping in groupings]


def importance_section(measure: Callable[[], Importance] | None) -> dict[str, Any]:
    """Return the report's section on importance, or the reason why it could not be measured."""
    try:
        return {"importance": measure and measure(), "importance_obstacle": None}
    except SteelyardError as refusal:
        return {"importance": None, "importance_obstacle": str(refusal)}
