"""Have the scores and the alerts moved since the fit, in the rows whose history is complete?"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Floats, Mask
from steelyard._core.tables import as_table
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.stats.dependence import design_effect
from steelyard._evaluation.stats.intervals import binomial_tail, effective_counts, rate
from steelyard._evaluation.validation.cross_fit import OutOfFoldScores
from steelyard._evaluation.validation.problem import Problem
from steelyard._features.events import UNLABELLED
from steelyard._features.schema import Reading
from steelyard._model.check.histograms import count_scores
from steelyard._model.model import Model

_RECENT_SHARE, _RECENT_ROWS = 0.2, 2000
# A refitted model's alert rate differs from that of the folds' models, by up to about twice.
_LARGE_RATIO, _USUAL_RATIO, _LEVEL = 3.0, 1.5, 0.005


def recent_score_counts(
    model: Model, problem: Problem, held: OutOfFoldScores, n_jobs: int | None
) -> tuple[NDArray[np.float64], ...]:
    """Count the scores of the latest training rows: as held out, and by the finished model.

    Earlier folds learned from few rows with little past, so they score unlike the finished model.
    The last fold is the closer guide to a forest, which remembers its rows, and the finished model
    to most others.
    """
    if problem.time is None:
        return ()
    times = problem.time[held.rows]
    late = held.take(np.flatnonzero(times >= np.quantile(times, 1 - _RECENT_SHARE)))
    some = late.take(np.arange(0, len(late.rows), -(-len(late.rows) // _RECENT_ROWS)))
    own = model.probabilities(as_table(problem.table.take(some.rows)), n_jobs)
    pairs = (late.scores, late.weights), (own, some.weights)
    return tuple(count_scores(scores, model.prior, weights) for scores, weights in pairs)


def with_complete_history(model: Model, reading: Reading) -> Mask:
    """Say which rows have as long a past as training rows had, and labels that are up to date."""
    history, own, leads = model.schema.history, reading.events, reading.leads
    if history is None or own is None or leads is None:
        return np.ones(reading.table.n_rows, dtype=bool)
    if not history.classes:
        return leads >= history.lead
    known = [own] if reading.past is None else [own, reading.past]
    latest = max(each.time[each.codes != UNLABELLED].max(initial=-np.inf) for each in known)
    grace = (history.reach - history.label_delay) / 4
    return (leads >= history.lead) & (own.time - history.label_delay <= latest + grace)


def judge_alerts(model: Model, sums: Floats, scored: Scored) -> dict[str, Any] | None:
    """Compare the alert rate with the fit's. `sums` are of flagged weights, all, and squares.

    The few rows that raise the alerts can all change while no histogram moves by much.
    """
    then = model.summary.goal.measures.get("alert_rate")
    flagged, weight, squares = sums.tolist()
    if then is None or not weight:
        return None
    if flagged:
        is_flagged = scored.row_decisions == model.positive
        squares *= design_effect(is_flagged, scored.row_weights, scored.groups)
    now, (hits, trials) = rate(flagged, weight, squares), effective_counts(flagged, weight, squares)
    p_value = 1.0
    if now.value < then.value / _LARGE_RATIO:
        p_value = float(binomial_tail(trials - hits, trials, 1 - then.low / _USUAL_RATIO))
    elif now.value > then.value * _LARGE_RATIO:
        p_value = float(binomial_tail(hits, trials, min(then.high * _USUAL_RATIO, 1)))
    return {"expected": then.value, "observed": now, "changed": p_value < _LEVEL}
