"""A fit's held-out rows in the user's units: counts a day, the saving, and precision at k."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._evaluation.decisions.goals import Goal
from steelyard._evaluation.impact import DailyCount, Impact, ImpactSums, every_day
from steelyard._evaluation.periods import ONE_DAY
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.stats.stability import SparseSums
from steelyard._features.preparing import Prepared
from steelyard._model.check.labels import entity_keys, ranked_entities


def rows_per_day(prepared: Prepared, held: Indices | slice = slice(None)) -> DailyCount | None:
    """Count all of the table's rows on each of the days that the `held` rows span."""
    if (span := _span(prepared, held)) is None:
        return None
    dates, inside, weights = span
    return DailyCount.of(
        every_day(SparseSums.of(ONE_DAY.number_of(dates[inside]), weights[inside]))[0]
    )


def held_out_impact(prepared: Prepared, held: Indices, scored: Scored, goal: Goal) -> Impact:
    """Measure the decided rows `held`. A sample of some days' rows stands for all of those."""
    positive, schema = prepared.problem.positive, prepared.schema
    assert schema is not None
    if positive is None:
        return Impact()
    scored = replace(scored, times=None)
    if (span := _span(prepared, held)) is None:
        return ImpactSums.of(scored, goal, positive).impact(goal)
    dates, inside, weights = span
    held, scored = held[inside[held]], scored.take(inside[held])
    scale = weights[inside].sum() / scored.row_weights.sum()
    scored = replace(scored, times=dates[held], weights=scored.row_weights * scale)
    events = prepared.events and prepared.events.take(held)
    sums = ImpactSums.of(scored, goal, positive, entity_keys(schema, events, len(held)))
    found = sums.impact(goal, list(ranked_entities(schema).values()))
    if not np.isclose(scale, 1):  # The range would be that of the sample's noise.
        alerts, caught = (
            own and DailyCount(own.mean) for own in (found.alerts_per_day, found.caught_per_day)
        )
        found = replace(found, alerts_per_day=alerts, caught_per_day=caught)
    return replace(found, rows_per_day=rows_per_day(prepared, held))


def _span(prepared: Prepared, held: Indices | slice) -> tuple[Floats, Mask, Floats] | None:
    """Return the rows' dates, which rows lie in the days that `held` spans, and their weights."""
    if (dates := prepared.dates) is None or not np.isfinite(dates[held]).any():
        return None
    first, last = float(np.nanmin(dates[held])), float(np.nanmax(dates[held]))
    midnight = ONE_DAY.start_of(int(ONE_DAY.number_of(np.array(first))))
    if (dates[dates >= midnight] < first).any() and last >= midnight + ONE_DAY.length:
        first = midnight + ONE_DAY.length  # A fold that begins at noon would count half a day.
    weights = prepared.problem.weights_of()
    inside = (dates >= first) & (dates <= last)
    return dates, inside, np.ones(len(dates)) if weights is None else weights
