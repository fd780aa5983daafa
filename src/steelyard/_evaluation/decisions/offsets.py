"""Coordinate ascent for a multiclass rule: one offset per class, improved in turn."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from steelyard._evaluation.decisions.rules import Codes, OffsetRule, Scores, additive, best_other
from steelyard._evaluation.stats.confusion import Confusion
from steelyard._evaluation.stats.threshold_curve import best_cut, rank_and_cut, running_total
from steelyard._evaluation.validation.cross_fit import OutOfFoldScores

Measure = Callable[[Confusion], Any]

_MAX_SWEEPS = 10
_ROUNDING = 1e-12


def search_offsets(held_out: OutOfFoldScores, measure: Measure) -> OffsetRule:
    """Find the offsets that maximise the mean of `measure`, each class against the rest.

    The best offset of one class is found exactly while the others stay fixed, so the result is a
    local optimum, and no worse than the plain rule or than rescaling by the prior.
    """
    weights = held_out.row_weights
    counted = weights > 0
    scores = additive(held_out.scores[counted], held_out.are_probabilities)
    codes, weights = held_out.codes[counted].astype(np.intp), weights[counted]
    totals = np.bincount(codes, weights, scores.shape[1])

    def value_of(decided: Codes) -> float:
        hits = np.bincount(codes, weights * (decided == codes), len(totals))
        flagged = np.bincount(decided, weights, len(totals))
        return float(measure(_counts(hits, flagged, totals, weights.sum())).mean())

    starts = [np.zeros(len(totals))]
    if held_out.are_probabilities and totals.all():
        starts.append(-np.log(totals / totals.max()))
    offsets = max(starts, key=lambda start: value_of((scores + start).argmax(axis=1)))
    decided, rows = (scores + offsets).argmax(axis=1), np.arange(len(codes))
    best = value_of(decided)
    for _ in range(_MAX_SWEEPS):
        before = best
        for code in range(len(offsets)):
            runner_up, won = decided.copy(), decided == code
            runner_up[won] = best_other(scores[won] + offsets, code)
            rival = scores[rows, runner_up] + offsets[runner_up]
            # Equal margins that differ only by rounding cannot be told apart with an offset added.
            margin = np.round(scores[:, code] + offsets[code] - rival, 9)
            offset = offsets[code] - _best_margin(
                margin, code, runner_up, codes, weights, totals, measure
            )
            own = scores[:, code] + offset
            trial = np.where((own > rival) | ((own == rival) & (code < runner_up)), code, runner_up)
            if (value := value_of(trial)) > best + _ROUNDING:
                offsets[code], decided, best = offset, trial, value
        if best == before:
            break
    return OffsetRule(offsets, held_out.are_probabilities)


def _best_margin(
    margin: Scores,
    code: int,
    runner_up: Codes,
    codes: Codes,
    weights: Scores,
    totals: Scores,
    measure: Measure,
) -> float:
    """Find by how much class `code` should have to lead the runner-up to be chosen."""
    order, taken, margins = rank_and_cut(margin)
    margins[[0, -1]] += [1, -1]  # Clear of every row, so that no tie decides the two extremes.
    codes, runner_up, weights = codes[order], runner_up[order], weights[order]
    hits, flagged = running_total(weights * (codes == code), taken), running_total(weights, taken)
    own = measure(_counts(hits, flagged, totals[code], weights.sum()))
    others = running_total(_changes(runner_up, codes, weights, totals, measure), taken)
    return float(margins[best_cut(np.round(own + others, 11))])


def _changes(
    holders: Codes, codes: Codes, weights: Scores, totals: Scores, measure: Measure
) -> Scores:
    """Return how `measure` changes as the classes in `holders` give up their rows one by one."""
    order = np.argsort(holders.astype(np.uint16), kind="stable")
    holder, own = holders[order], weights[order]
    right, ends = own * (codes[order] == holder), np.cumsum(np.bincount(holder))[holder]

    def held_from_here(values: Scores) -> Scores:
        passed = np.append(0, np.cumsum(values))
        return passed[ends] - passed[:-1]

    hits, flagged = held_from_here(right), held_from_here(own)
    before = measure(_counts(hits, flagged, totals[holder], own.sum()))
    none_left = measure(_counts(0 * totals, 0 * totals, totals, own.sum()))
    is_last = np.arange(1, len(own) + 1) == ends
    changes = np.empty(len(own))
    changes[order] = np.where(is_last, none_left[holder], np.roll(before, -1)) - before
    return changes


def _counts(hits: Any, flagged: Any, support: Any, everything: float) -> Confusion:
    counts = hits, flagged - hits, support - hits, everything - support - flagged + hits
    # Differences of sums of weights may round to just below zero.
    return Confusion(*(np.maximum(count, 0) for count in counts))
