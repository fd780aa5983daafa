"""An audit: every flagged row and a weighted sample of the others, whose labels give the recall."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._evaluation.decisions.rules import TieSplittingRule, TopKRule, best_other
from steelyard._evaluation.scored import Scored
from steelyard._features.events import Events
from steelyard._features.schema import Formats, Reading
from steelyard._features.weight_columns import with_audit_weights
from steelyard._model.model import Model
from steelyard._model.scorer import Scorer
from steelyard.exceptions import InvalidParameterError, Notice, Remedy

_UNIFORM_SHARE = 0.1  # Of the sample, so that a wrong model cannot hide its misses.
_FLAGGED = -1


@dataclass(frozen=True, eq=False)
class Audit:
    """The rows to label, so that `check` can estimate the recall and the missed cases.

    Attributes
    ----------
    rows : ndarray of int
        Their positions in the table, in its order.
    weights : ndarray of float
        The rows that each stands for: 1 if it is flagged, and else 1 / its chance to be drawn.
    flagged : ndarray of bool
    """

    rows: Indices
    weights: Floats
    flagged: Mask


def require_alerts(model: Model) -> None:
    if model.positive is None:
        raise InvalidParameterError(
            "This model tells many classes apart and flags none, so it has no misses to audit.",
            code="audit_without_positive",
            remedy=Remedy("Fit it with pos_label.", "Fit it with --positive LABEL."),
        )


def audit_levels(model: Model, scored: Scored) -> Indices:
    """Return the level of each unflagged row's root probability, and -1 for a flagged row."""
    from steelyard._sampling.algorithms.informed import levels_of

    levels = levels_of(np.log(np.maximum(scored.probabilities[:, model.positive], 1e-300)) / 2)
    return np.where(scored.row_decisions == model.positive, _FLAGGED, levels.astype(np.int16))


def draw_audit(parts: Sequence[Indices], n: int, rng: np.random.RandomState) -> Iterator[Audit]:
    """Draw `n` unflagged rows in all, from a table whose parts have these `audit_levels`."""
    from steelyard._sampling.algorithms import informed

    counts = np.array([np.bincount(own[own >= 0], minlength=informed.N_LEVELS) for own in parts])
    by_level: Floats = np.ones(informed.N_LEVELS)
    n = min(n, int(counts.sum()))
    if n < counts.sum():
        by_level = informed.level_chances(counts.sum(axis=0), n, _UNIFORM_SHARE)
    for levels, (size, first) in zip(
        parts, informed.split_draw(counts, by_level, n, rng), strict=True
    ):
        flagged = levels == _FLAGGED
        chances, others = np.where(flagged, 1.0, by_level[levels]), np.flatnonzero(~flagged)
        one_cell = np.zeros(len(others), np.int8)
        drawn = informed.draw_by_chance(chances[others], one_cell, size, first, rng)
        rows = np.sort(np.append(np.flatnonzero(flagged), others[drawn]))
        yield Audit(rows, 1 / chances[rows], flagged[rows])


def may_be_audit(weights: Floats | None) -> bool:
    """Say whether weights may be 1 / chance: the least is 1, and some are more."""
    return weights is not None and weights[weights > 0].min(initial=np.inf) == 1 < weights.max()


def as_audit(model: Model, scored: Scored, of_audit: Floats | None) -> Scored:
    """Mark scored rows as an audit, if they have an audit's column or are weighted as one is."""
    declared = of_audit is not None
    if model.positive is None or not (declared or may_be_audit(scored.weights)):
        return scored
    weights = scored.row_weights if of_audit is None else of_audit
    scores = scored.probabilities[:, model.positive]
    flagged, drawn = _flagged_in_whole(model, scored, weights), weights > 1
    certain = scores[~flagged & (weights == 1)]
    if not declared and (flagged[drawn].any() or certain.min(initial=1) < scores[drawn].max()):
        return scored
    decisions = np.where(flagged, model.positive, best_other(scored.probabilities, model.positive))
    return replace(scored, decisions=decisions, is_audit=True)


def score_for_check(
    scorer: Scorer,
    X: Any,
    labels: Indices,
    weights: Floats | None,
    of_audit: Floats | None,
    formats: Formats | None = None,
) -> tuple[Reading, Scored]:
    """Score labelled rows. An audit is scored as when it was drawn, without its labels."""
    model, weights = scorer.model, with_audit_weights(weights, of_audit)
    if of_audit is not None or may_be_audit(weights):
        reading = scorer.read(X, None, formats)
        scored = as_audit(model, scorer.score(X, reading, labels, weights), of_audit)
        # Without its history an audit scores otherwise, so its pattern shows only roughly.
        if (scored.is_audit or _resembles_audit(model, scored)) and scorer.store is None:
            lacks = audit_history_notices(reading.events, scorer.past)
            scored = replace(scored, notices=(*lacks, *scored.notices))
            if lacks:
                return reading, scored
        if scored.is_audit or model.schema.history is None:
            return reading, scored
    reading = scorer.read(X, labels, formats)
    return reading, scorer.score(X, reading, labels, weights)


def _resembles_audit(model: Model, scored: Scored) -> bool:
    """Say whether the rows of weight 1 are of both classes, and the others are seldom cases."""
    weights, is_case = scored.row_weights, scored.row_labels == model.positive
    certain, drawn = is_case[weights == 1], weights > 1
    is_varied = certain.size and drawn.any() and np.ptp(weights[drawn]) > 0
    return bool(is_varied and 1 > certain.mean() > 2 * is_case[drawn].mean())


def _flagged_in_whole(model: Model, scored: Scored, weights: Floats) -> Mask:
    """Say which rows were flagged in the whole table. A budget would flag others in a sample."""
    rule = model.rule
    flagged, certain = scored.row_decisions == model.positive, weights == 1
    if isinstance(rule, TieSplittingRule):
        tied = rule.tied(scored.probabilities)
        return np.where(tied, certain, flagged) if not certain[tied].all() else flagged
    if isinstance(rule, TopKRule):
        budget = rule.share * weights.sum()  # The weights add up to nearly the table's size.
        if abs(certain.sum() - budget) <= 1 + 0.1 * budget:
            return certain
        order = np.argsort(-scored.probabilities[:, rule.positive], kind="stable")
        flagged[order] = np.cumsum(weights[order]) <= budget + 1e-9
    return flagged


def audit_history_notices(own: Events | None, past: Events | None) -> list[Notice]:
    """Refuse an audit whose history lacks its table, since a sample is no past for itself."""
    if own is None or (past is not None and len(own.joined_with(past)) == len(past)):
        return []
    text = "These rows are an audit's sample, and the history does not hold the table it is from."
    remedy = Remedy(
        "Pass that table too, with the earlier rows, as history.",
        "Give that table too, with the earlier rows, as --history: one file, a folder or a glob.",
    )
    return [Notice("audit_history", text, remedy=remedy, refusing=True)]
