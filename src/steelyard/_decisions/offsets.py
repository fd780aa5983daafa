"""Coordinate ascent for a multiclass rule: one offset per class, improved in turn."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from steelyard._decisions.rules import Codes, OffsetRule, Scores, additive, best_other
from steelyard._stats.confusion import Confusion
from steelyard._stats.threshold_curve import best_cut, rank_and_cut, running_total
from steelyard._validation.cross_fit import OutOfFoldScores

Measure = Callable[[Confusion], Any]

_MAX_SWEEPS = 10
_ROUNDING = 1e-12


def search_offsets(held_out: OutOfFoldScores, measure: Measure) -> OffsetRule:
    """Raise the mean over classes of `measure`, each class taken against the rest.

    The best offset of one class is found exactly while the others stay fixed, so the result is a
    local optimum, and no worse than the plain rule or than rescaling by the prior.
    """
    weights = held_out.row_weights
    counted = weights > 0
    scores = additive(held_out.scores[counted], held_out.are_probabilities)
    codes, weights = held_out.codes[counted].astype(np.intp), weights[counted]
    totals = np.bincount(codes, weights, scores.shape[1])

    def value_of(offsets: Scores) -> float:
        decided = (scores + offsets).argmax(axis=1)
        hits = np.bincount(codes, weights * (decided == codes), len(offsets))
        flagged = np.bincount(decided, weights, len(offsets))
        return float(measure(_counts(hits, flagged, totals, weights.sum())).mean())

    starts = [np.zeros(len(totals))]
    if held_out.are_probabilities and totals.all():
        starts.append(-np.log(totals / totals.max()))
    offsets = max(starts, key=value_of)
    best = value_of(offsets)
    for _ in range(_MAX_SWEEPS):
        before = best
        for code in range(len(offsets)):
            trial = offsets.copy()
            trial[code] -= _best_margin(scores + offsets, code, codes, weights, measure)
            if (value := value_of(trial)) > best + _ROUNDING:
                offsets, best = trial, value
        if best == before:
            break
    return OffsetRule(offsets, held_out.are_probabilities)


def _best_margin(
    scores: Scores, code: int, codes: Codes, weights: Scores, measure: Measure
) -> float:
    """By how much class `code` should have to lead the runner-up to be chosen."""
    runner_up = best_other(scores, code)
    # Equal margins that differ only by rounding cannot be told apart once an offset is added.
    margin = np.round(scores[:, code] - scores[np.arange(len(scores)), runner_up], 9)
    order, taken, margins = rank_and_cut(margin)
    margins[[0, -1]] += [1, -1]  # Clear of every row, so that no tie decides the two extremes.
    codes, runner_up, weights = codes[order], runner_up[order], weights[order]
    total = np.zeros(len(margins))
    for each in range(scores.shape[1]):
        own = weights * (codes == each)
        if each == code:
            hits, flagged = running_total(own, taken), running_total(weights, taken)
        else:
            # The runner-up keeps its rows until `code` takes them.
            lost = (running_total(part * (runner_up == each), taken) for part in (own, weights))
            hits, flagged = (so_far[-1] - so_far for so_far in lost)
        total += measure(_counts(hits, flagged, own.sum(), weights.sum()))
    return float(margins[best_cut(total)])


def _counts(hits: Any, flagged: Any, support: Any, everything: float) -> Confusion:
    counts = hits, flagged - hits, support - hits, everything - support - flagged + hits
    # Differences of sums of weights may round to just below zero.
    return Confusion(*(np.maximum(count, 0) for count in counts))
