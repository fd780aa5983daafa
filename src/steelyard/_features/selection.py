"""Recognises rows that were labelled because they were flagged, among which cases are not rare."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from steelyard._core.arrays import Floats
from steelyard._core.labels import Labels
from steelyard._core.tables import Table
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.target import spelled_positive
from steelyard._features.categories import spelled
from steelyard._features.schema import look_for, names_of
from steelyard._features.weight_columns import audit_weights
from steelyard._io.cells.spellings import match_label
from steelyard.exceptions import DataError, Notice, Remedy

_PLAINLY_RARE = 0.1
LABEL_AN_AUDIT = Remedy(
    "To learn about all rows, label those of the old model's `audit`, and fit with its weights.",
    "To learn about all rows, label those that `steelyard audit` writes, and fit on that file.",
)


def with_selection(
    table: Table, problem: Problem, *, is_named: bool
) -> tuple[Problem, list[Notice]]:
    """Say if the rows are only alerts, and find their positive class unless it `is_named`."""
    if (
        not is_named
        and (code := selected_positive(table, problem.labels, problem.weights)) is not None
    ):
        problem = replace(problem, target=replace(problem.target, positive=code))
    if not _are_alerts(table, problem.labels):
        return problem, []
    text = (
        "These rows seem to be selected: they are all alerts of an earlier model. The "
        "probabilities and the figures hold only for such rows."
    )
    return problem, [Notice("selected_rows", text, remedy=LABEL_AN_AUDIT)]


def selected_positive(
    table: Table, labels: Labels, weights: Floats | None, *, mostly_unlabelled: bool = False
) -> int | None:
    """Return the class to find, if the rows were so selected that their counts cannot show it."""
    if labels.n_classes != 2:
        return None
    commoner, by_spelling = int(labels.counts.argmax()), spelled_positive(labels.classes)
    of_audit = audit_weights(table)
    if of_audit is not None and (of_audit > 1).any():
        return int(np.bincount(labels.codes, of_audit).argmin())
    if weights is not None and by_spelling == commoner and _undo_an_audit(weights, labels):
        return commoner
    if (flagged := _only_decision(table, labels)) is not None:
        return flagged
    if of_audit is None and not mostly_unlabelled:
        return None
    rarer_share = labels.counts.min() / len(labels)
    if by_spelling is not None and (by_spelling != commoner or rarer_share >= _PLAINLY_RARE):
        return by_spelling
    if by_spelling is None and rarer_share < _PLAINLY_RARE:
        return None
    raise DataError(
        f"The labelled rows may be selected, as when only alerts are reviewed, so their counts "
        f"cannot show whether {labels.label(0)!r} or {labels.label(1)!r} is the rare class.",
        code="no_positive_class",
        remedy=Remedy("Name it as the positive class.", "Name it with --positive."),
    )


def _undo_an_audit(weights: Floats, labels: Labels) -> bool:
    """Say whether weights of 1 and more make the commoner class rare, with some of each at 1."""
    is_rare = np.bincount(labels.codes, weights)[labels.counts.argmax()] < weights.sum() / 2
    return bool(is_rare and weights.min() == 1 and np.ptp(labels.codes[weights == 1]))


def _are_alerts(table: Table, labels: Labels) -> bool:
    of_audit = audit_weights(table)
    if of_audit is not None:
        return bool((of_audit == 1).all())
    return _only_decision(table, labels) is not None


def _only_decision(table: Table, labels: Labels) -> int | None:
    """Return the class that `steelyard score` gave every one of these rows, if it did."""
    names = names_of(table) or []
    if not (look_for("probability", names) and (name := look_for("decision", names))):
        return None
    values = table.column(names.index(name)).as_category().distinct()
    classes = list(map(spelled, labels.classes.tolist()))
    match = match_label(spelled(values[0]), classes) if len(values) == 1 else None
    return None if match is None else classes.index(match)
