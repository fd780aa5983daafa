"""Lets the inner folds decide which whole numbers are codes, and which crosses are worth having.

A gain is in out-of-fold log-likelihood, estimated by a score test.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from steelyard._core.arrays import Array, Floats
from steelyard._evaluation.stats.logistic import newton_logistic
from steelyard._features.supervision import Supervision, log_odds
from steelyard._features.target_encoder import FoldSums, Keys

# Two rows of a value inform each other, which doubles the variance: this is three such deviations.
_MIN_GAIN = 9.0
_MIN_SHARE_OF_LOSS = 0.002
_MIN_CODES, _MIN_COVERAGE = 6, 0.2
_MAX_CROSSED_COLUMNS, _MAX_CROSSES = 10, 8
_MAX_CLASSES = 3
_RESIDUAL_SMOOTHING = 1.0


def is_code(keys: Keys, labels: Supervision) -> bool:
    """Whether single values say much that a smooth curve through them does not."""
    if len(keys.keys) < _MIN_CODES or keys.coverage < _MIN_COVERAGE:
        return False
    sums, rows = FoldSums.of(keys, labels), np.flatnonzero(keys.places >= 0)
    totals, at = sums.weights.sum(axis=0), (labels.folds.fold[rows], keys.places[rows])
    basis, sources = _spline_of_ranks(totals), labels.folds.sources.astype(np.float32)
    own_gain = smooth_gain = 0.0
    for c in range(labels.truth.shape[1]):
        hits = sums.hits[:, :, c]
        rates, mean = hits.sum(axis=0) / np.maximum(totals, 1e-9), labels.prior[c]
        smooth = _logistic(basis, rates, totals, mean)
        smooth_gain += _loss(np.full(len(rates), mean), rates, totals) - _loss(
            smooth, rates, totals
        )
        excess = sources @ (hits - sums.weights * smooth)
        information = sources @ sums.weights * smooth * (1 - smooth)
        effects = (excess / (information + _RESIDUAL_SMOOTHING))[at]
        expected, weights = smooth[at[1]], labels.weights[rows]
        slope = weights @ (effects * (labels.truth[rows, c] - expected))
        curvature = weights @ (effects**2 * expected * (1 - expected))
        own_gain += max(float(slope), 0) ** 2 / (2 * float(curvature) + 1e-9)
    return own_gain > max(_MIN_GAIN, smooth_gain / 2, _MIN_SHARE_OF_LOSS * _prior_loss(labels))


def is_also_a_quantity(values: Array, counts: Array, n_rows: int) -> bool:
    """Numbers that are signed, mostly 0 or mostly rare stay numbers, though some have rates."""
    mostly_zero = values[0] == 0 and counts[0] > n_rows / 2
    return bool(values[0] < -1 or mostly_zero or counts.sum() < n_rows / 2)


def _spline_of_ranks(weights: Floats) -> Floats:
    ranks = (np.cumsum(weights) - weights / 2) / weights.sum()
    # Half by rows and half by values, so that a long thin tail gets knots too.
    places = (ranks + np.linspace(0, 1, len(ranks))) / 2
    n_knots = int(np.clip(len(ranks) // 3, 3, 12))
    return np.maximum(0, 1 - np.abs(places[:, None] * (n_knots - 1) - np.arange(n_knots)))


def choose_crosses(
    singles: Mapping[int, Keys], many_valued: set[int], labels: Supervision
) -> list[Keys]:
    """Add, one at a time, the pair or triple that gains most over an additive model of the rest.

    Each has a many-valued column in it: trees find the crosses of the others themselves.
    """
    if len(singles) < 2 or not many_valued:
        return []
    rates = {j: _rates(keys, labels) for j, keys in singles.items()}
    alone = _gains([], list(rates.values()), labels)
    ranked = sorted(
        zip(singles, alone, strict=True), key=lambda it: (it[0] not in many_valued, -it[1])
    )
    crossed = sorted(j for j, _ in ranked[:_MAX_CROSSED_COLUMNS])
    model, least = (
        [rates[j] for j in crossed],
        max(_MIN_GAIN, _MIN_SHARE_OF_LOSS * _prior_loss(labels)),
    )
    tried: set[frozenset[int]] = set()
    waiting: list[tuple[Keys, Floats]] = []

    def consider(keys: Keys, column: int) -> None:
        if (columns := frozenset([*keys.columns, column])) not in tried:
            tried.add(columns)
            if (cross := keys.crossed(singles[column])).coverage >= _MIN_COVERAGE / 2:
                waiting.append((cross, _rates(cross, labels)))

    for first, second in combinations(crossed, 2):
        if many_valued & {first, second}:
            consider(singles[first], second)
    chosen: list[Keys] = []
    while waiting and len(chosen) < _MAX_CROSSES:
        gains = _gains(model, [features for _, features in waiting], labels)
        if gains.max() < least:
            break
        best, features = waiting.pop(int(gains.argmax()))
        chosen.append(best)
        model.append(features)
        for column in crossed if len(best.columns) == 2 else ():
            if column not in best.columns:
                consider(best, column)
    return chosen


def _rates(keys: Keys, labels: Supervision) -> Floats:
    return FoldSums.of(keys, labels).out_of_fold(keys, labels)[:, :-1][:, :_MAX_CLASSES]


def _gains(model: list[Floats], candidates: list[Floats], labels: Supervision) -> Floats:
    """Of adding each candidate to a logistic regression on the features of `model`."""
    gains, weights = np.zeros(len(candidates)), labels.weights
    for c in range(candidates[0].shape[1]):
        design = np.column_stack([np.ones(len(weights)), *(features[:, c] for features in model)])
        fitted = _logistic(design, labels.truth[:, c], weights, labels.prior[c])
        curvature = weights * fitted * (1 - fitted)
        tried = np.array([features[:, c] for features in candidates])
        overlap = tried @ (design * curvature[:, None]).astype(np.float32)
        gram = design.T @ (design * curvature[:, None]) + 1e-3 * np.eye(design.shape[1])
        explained = (overlap * np.linalg.solve(gram, overlap.T).T).sum(axis=1)
        left = np.maximum(tried**2 @ curvature.astype(np.float32) - explained, 1.0)
        slopes = tried @ (weights * (labels.truth[:, c] - fitted)).astype(np.float32)
        gains += np.maximum(slopes, 0) ** 2 / (2 * left)
    return gains


def _logistic(design: Floats, truth: Array, weights: Floats, prior: float) -> Floats:
    """Return the probabilities of a logistic regression that is shrunk towards the prior."""
    offset = log_odds(np.array(prior))
    fit = newton_logistic(design, truth, weights, offset=offset, penalty=0.05, tolerance=0.005)
    return fit.probabilities


def _loss(fitted: Floats, rates: Floats, weights: Floats) -> float:
    return float(-weights @ (rates * np.log(fitted) + (1 - rates) * np.log1p(-fitted)))


def _prior_loss(labels: Supervision) -> float:
    prior = labels.prior
    return _loss(prior, prior, np.full(len(prior), labels.weights.sum()))
