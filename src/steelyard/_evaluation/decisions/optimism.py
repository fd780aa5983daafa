"""Judges a searched rule on rows that did not choose it, by cross-validating the search."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._evaluation.decisions.offsets import Measure, search_offsets
from steelyard._evaluation.decisions.outcomes import ConfusionMatrix
from steelyard._evaluation.stats.confusion import Confusion, ratio
from steelyard._evaluation.stats.threshold_counts import COUNT_STEPS, ThresholdCounts
from steelyard._evaluation.validation.cross_fit import OutOfFoldScores
from steelyard._evaluation.validation.problem import draw_each

_FOLDS, _REPEATS = 10, 5
_OFFSET_FOLDS, _MOST_SEARCHED_ROWS = 3, 5_000  # The search is slow. The rows are of each class.


def without_optimism(
    cells: ConfusionMatrix, counts: ThresholdCounts, measure: Measure
) -> ConfusionMatrix:
    """Correct what the best threshold does to the rows that chose it, to what new rows would show.

    The search is lucky in which rows it flags, and not in how many. So hits become false alarms
    until `measure` is down to its cross-validated value.
    """
    (tn, fp), (fn, tp) = cells.weights
    lost = np.linspace(0, min(tp, tn), 2001)
    values = measure(Confusion(tp=tp - lost, fp=fp + lost, fn=fn + lost, tn=tn - lost))
    reached = values <= _cross_validated(counts.compact(COUNT_STEPS), measure)
    moved = lost[reached.argmax() if reached.any() else -1]
    weights = cells.weights + moved * np.array([[-1, 1], [1, -1]])
    unit = ratio(cells.squares.sum(axis=1), cells.weights.sum(axis=1))[:, None]
    unit = np.where(cells.weights > 0, ratio(cells.squares, cells.weights), unit)
    return ConfusionMatrix(weights, weights * unit)


def _cross_validated(counts: ThresholdCounts, measure: Measure) -> float:
    """Return `measure` of all folds together, each cut where the other folds do best.

    It needs only the counts, so a loaded model gets the same figure.
    """
    rng, design = np.random.default_rng(0), counts.design_at(0)
    tp = _dealt(counts.tp, counts.tp_squares[-1] * design.recall, rng)
    fp = _dealt(counts.fp, counts.fp_squares[-1] * design.alert_rate, rng)
    hits, alarms = counts.tp - tp, counts.fp - fp
    values = measure(_confusion(hits, alarms, hits[:, -1:], alarms[:, -1:]))
    # Of the cuts that only the fold's own rows tell apart, take the middle one, as a fit would.
    best = values >= values.max(axis=1, keepdims=True) - 1e-12
    first = best.argmax(axis=1)
    run = np.cumsum(~best, axis=1) == first[:, None]
    chosen = np.arange(len(tp)), first + ((run & best).sum(axis=1) - 1) // 2
    true, false = (flagged[chosen].sum() / _REPEATS for flagged in (tp, fp))
    return float(measure(_confusion(true, false, counts.tp[-1], counts.fp[-1])))


def _dealt(flagged: Floats, squares: float, rng: np.random.Generator) -> Floats:
    """Deal a class to the folds, and return the weight that each cut flags in each fold.

    What is dealt are runs of the ranking that are each worth one independent row.
    """
    n_runs = max(1, round(float(ratio(flagged[-1] ** 2, squares))))
    place = np.round(ratio(flagged, flagged[-1]) * n_runs, 6)
    ends = np.unique(np.concatenate([np.floor(place), np.ceil(place)])).astype(np.int64)
    shares = np.full(_FOLDS, 1 / _FOLDS)
    runs = rng.multinomial(np.diff(ends, prepend=0), shares, (_REPEATS, len(ends)))
    by_fold = runs.cumsum(axis=1).transpose(0, 2, 1).reshape(-1, len(ends))
    return np.array([np.interp(place, ends, fold) for fold in by_fold]) * flagged[-1] / n_runs


def _confusion(tp: Floats, fp: Floats, positives: Floats, negatives: Floats) -> Confusion:
    # Differences of sums of weights may round to just below zero.
    return Confusion(*(np.maximum(count, 0) for count in (tp, fp, positives - tp, negatives - fp)))


def cross_fitted_decisions(held_out: OutOfFoldScores, measure: Measure) -> Indices:
    """Decide among many classes, each row by offsets that were searched for on other rows."""
    rng, codes = np.random.RandomState(0), held_out.codes
    _, first, unit = np.unique(held_out.units, return_index=True, return_inverse=True)
    turns = np.argsort(np.argsort(codes[first] + rng.uniform(size=len(first))))
    fold, decisions = turns[unit] % _OFFSET_FOLDS, np.empty(len(codes), np.intp)
    for number in np.unique(fold):
        others = held_out.take(np.flatnonzero(fold != number))
        if not others.row_weights.any():  # All rows are of one group.
            others = held_out
        sizes = np.bincount(others.codes)
        sample = others.take(draw_each(others.codes, _MOST_SEARCHED_ROWS, rng))
        stands_for = np.maximum(sizes / _MOST_SEARCHED_ROWS, 1)[sample.codes]
        rule = search_offsets(replace(sample, weights=sample.row_weights * stands_for), measure)
        decisions[fold == number] = rule.decide(held_out.scores[fold == number])
    return decisions
