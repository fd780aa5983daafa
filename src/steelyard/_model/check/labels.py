"""What the labelled rows of a check can stand for: how they were picked, and how they cluster."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.tables import Table
from steelyard._evaluation.evaluate import Totals
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.stats.dependence import design_effect
from steelyard._evaluation.stats.stability import distance
from steelyard._evaluation.subgroups import MOST_SITES
from steelyard._evaluation.validation.row_values import as_column
from steelyard._features.events import Events
from steelyard._features.schema import Schema, look_for, names_of
from steelyard._model.model import Model

_LEVEL = 0.005
_LARGE_INDEX, _LARGE_RATIO = 0.05, 1.25  # A smaller bias hardly moves the figures.
_NEARLY_ALL = 0.95
_FEWEST_ALERTS = 10


def picked_by_score(model: Model, totals: Totals, bins: Floats, labelled_bins: Floats) -> bool:
    """Say whether the labelled rows differ from the rest in their decisions or their scores."""
    if not totals.labelled_rows:
        return False
    known = totals.confusion.weights.sum(axis=0)
    unknown, scale = (totals.decided - known).clip(0), totals.weight / totals.squares
    if unknown.sum() * scale < 0.5:
        return False
    if model.positive is not None:
        sides = np.array([known, unknown]) * scale
        sides = np.column_stack([sides[:, model.positive], sides.sum(axis=1)])
        sides[:, 1] -= sides[:, 0]  # (labelled or not, flagged or not)
        if sides[0, 1] < 0.5 <= sides[1, 1]:
            return True
        shares = sides[0] / np.maximum(sides.sum(axis=0), 1e-9)
        if shares.max() > _LARGE_RATIO * shares.min() and distance(*sides)[1] < _LEVEL:
            return True
    for code in model.judged:
        every, own = bins[code] * scale, labelled_bins[code] * scale
        is_clear = distance(own, (every - own).clip(0))[1] < _LEVEL / len(model.judged)
        if is_clear and distance(own, every)[0] >= _LARGE_INDEX:
            return True
    return False


def are_all_alerts(model: Model, totals: Totals) -> bool:
    """Say whether the rows seem to be the alerts alone: all are flagged, and about as rightly."""
    then = model.summary.goal.measures
    if model.positive is None or "alert_rate" not in then or totals.rows < _FEWEST_ALERTS:
        return False
    cells = totals.confusion.weights
    is_right = cells[model.positive].sum() >= then["precision"].low * cells.sum() / 2
    are_flagged = np.flatnonzero(totals.decided).tolist() == [model.positive]
    return bool(are_flagged and is_right and then["alert_rate"].value < 0.5)


def flagged_are_labelled(model: Model, totals: Totals) -> bool:
    """Say whether nearly every flagged row has a label, so that the precision is known."""
    if model.positive is None:
        return False
    known = totals.confusion.weights[:, model.positive].sum()
    return bool(0 < known >= _NEARLY_ALL * totals.decided[model.positive])


def ranked_entities(schema: Schema) -> dict[int, str]:
    """Return the names of the many-valued entities, by their places among the history's."""
    entities = enumerate(schema.history.entities if schema.history else ())
    return {e: schema.name_of(j) for e, j in entities if not schema.fields[j].is_feature}


def entity_keys(schema: Schema, events: Events | None, n_rows: int) -> Indices:
    """Return a column for each many-valued entity, with keys that agree between a table's parts."""
    keys = []
    for e in ranked_entities(schema):
        assert events is not None
        keys.append(_keys(events.entities[e], events.levels[e]))
    return np.array(keys, np.int64).reshape(len(keys), n_rows).T


def grouping_column(model: Model) -> str | None:
    """Return the column that grouped the rows of the fit, or was found to recur."""
    return model.summary.split.group or model.summary.split.unit or model.origin.group


def groups_in(model: Model, table: Table, given: Any = None) -> Any:
    """Return the groups that are `given`, or else the table's values of the fit's column."""
    names = names_of(table) or []
    if given is None and (name := look_for(grouping_column(model), names)):
        return table.column(names.index(name)).cells()
    return given


def group_keys(groups: Any, n_rows: int) -> Indices:
    """Return a column of keys, as of an entity, or no column if there are no groups."""
    if groups is None:
        return np.zeros((n_rows, 0), np.int64)
    column = as_column("groups", groups, n_rows).as_category()
    codes = np.where(column.missing, -1, column.values.astype(np.int64))
    return _keys(codes, map(str, column.distinct()))[:, None]


def _keys(codes: Indices, levels: Iterable[str]) -> Indices:
    hashes = [zlib.crc32(level.encode(errors="replace")) for level in levels]
    # A row without a value belongs with no other.
    return np.where(codes < 0, -1 - np.arange(len(codes)), np.array([*hashes, 0])[codes])


def clusters_of(
    model: Model, scored: Scored, entities: Indices, groups: Indices
) -> tuple[Indices | None, float]:
    """Return the entity or group in which the cases cluster most, and the design effect of that.

    Ten frauds at one compromised terminal say little more than one does. Without labelled cases,
    it goes by the alerts. A few groups are sites, and a check is about those very ones.
    """
    keys = np.hstack([entities, groups]) if len(np.unique(groups)) > MOST_SITES else entities
    rows, outcomes = scored.row_labels >= 0, scored.row_labels
    if not np.isin(outcomes, model.judged).any():
        rows, outcomes = np.ones(len(scored), dtype=bool), scored.row_decisions
    events = (
        outcomes != model.commonest_other if model.positive is None else outcomes == model.positive
    )
    if not keys.size or not 0 < events[rows].sum() < rows.sum():
        return None, 1.0
    each = [np.unique(own, return_inverse=True)[1] for own in keys.T]
    effects = [design_effect(events[rows], scored.row_weights[rows], own[rows]) for own in each]
    return each[int(np.argmax(effects))], max(effects)
