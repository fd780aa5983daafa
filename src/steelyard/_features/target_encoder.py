"""Target encoding (Micci-Barreca, 2001) of a column, or of the cross of several.

A training row's features come from other inner folds alone, so its own label never reaches them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.integrity import require, require_shape, rises
from steelyard._core.tables import Column, Table
from steelyard._features.contract import MIN_COUNT
from steelyard._features.encoders import as_floats, category_codes
from steelyard._features.fields import Field
from steelyard._features.supervision import Supervision, log_odds

_MIN_SMOOTHING, _MAX_SMOOTHING = 2.0, 300.0
COUNT_SCALE = 0.5  # Brings the logarithm of a count near the size of the other features.


@dataclass(frozen=True, eq=False)
class Keys:
    """The values, or combinations of values, that recur in some columns of the training rows."""

    columns: tuple[int, ...]
    values: tuple[Array, ...]  # For each column, sorted.
    keys: Indices  # Sorted. Their digits, each to its own base, are places in `values`.
    places: Indices  # Of each row's key, or -1.

    @classmethod
    def of(cls, position: int, column: Column, field: Field) -> Keys:
        values = key_values(column)
        values[np.abs(values) > 2**63] = np.nan
        if column.kind == "category":
            values[values >= len(field.levels)] = np.nan
        known, places = _recurring(values, ~np.isnan(values))
        return cls((position,), (known,), np.arange(len(known)), places)

    def crossed(self, other: Keys) -> Keys:
        """Return the recurring combinations of these keys with those of one more column."""
        valid = (self.places >= 0) & (other.places >= 0)
        own = np.append(self.keys, 0)[self.places]
        keys, places = _recurring(own * len(other.keys) + other.places, valid)
        return Keys(self.columns + other.columns, self.values + other.values, keys, places)

    @property
    def coverage(self) -> float:
        return float((self.places >= 0).mean())


def key_values(column: Column) -> Floats:
    """Return the values that target encoding groups by: category codes, or the numbers."""
    return category_codes(column).astype(float) if column.kind == "category" else as_floats(column)


def _recurring(values: Array, valid: Array) -> tuple[Array, Indices]:
    distinct, inverse, counts = np.unique(values[valid], return_inverse=True, return_counts=True)
    common, places = counts >= MIN_COUNT, np.full(len(values), -1)
    places[valid] = np.where(common, np.cumsum(common) - 1, -1)[inverse]
    return distinct[common], places


def places_in(known: Array, values: Array) -> Indices:
    """Return the place of each value among the sorted `known` ones, or -1."""
    if not len(known):
        return np.full(len(values), -1)
    places = np.searchsorted(known, values).clip(max=len(known) - 1)
    return np.where(known[places] == values, places, -1)


@dataclass(frozen=True, eq=False)
class TargetEncoder:
    """Target encoding: a value's shrunken log-odds ratio for each class, then its log count.

    All are 0 for a value that is rare or new.
    """

    columns: tuple[int, ...]
    values: tuple[NDArray[np.float64], ...]
    keys: NDArray[np.int64]
    statistics: NDArray[np.float32]  # (key, feature)

    @classmethod
    def learn(cls, keys: Keys, labels: Supervision) -> tuple[TargetEncoder, Floats]:
        """Return the fitted encoder, and the cross-fitted features of the training rows."""
        sums = FoldSums.of(keys, labels)
        rates = _log_odds_ratios(sums.hits.sum(axis=0), sums.weights.sum(axis=0), labels.prior)
        counts = COUNT_SCALE * np.log1p(sums.rows.sum(axis=0))
        # Coarse figures say less about single rows, and lose nothing that a model could use.
        statistics = np.column_stack([rates, counts]).round(3).astype(np.float32)
        encoder = cls(keys.columns, keys.values, keys.keys.astype(np.int64), statistics)
        return encoder, sums.out_of_fold(keys, labels)

    @property
    def counts(self) -> Floats:
        return np.expm1(self.statistics[:, -1] / COUNT_SCALE)

    @property
    def suffixes(self) -> list[str]:
        n_classes = self.statistics.shape[1] - 1
        return [*(f" rate {c}" if n_classes > 1 else " rate" for c in range(n_classes)), " count"]

    def encode(self, table: Table) -> list[Array]:
        places = self.places([key_values(table.column(j)) for j in self.columns])
        return list(np.where(places[:, None] >= 0, self.statistics[places], 0).T)

    def places(self, columns: Sequence[Floats]) -> Indices:
        keys, valid = np.zeros(len(columns[0]), np.int64), np.ones(len(columns[0]), dtype=bool)
        for values, known in zip(columns, self.values, strict=True):
            digits = places_in(known, values)
            keys, valid = keys * len(known) + digits, valid & (digits >= 0)
        return places_in(self.keys, np.where(valid, keys, -1))

    def validate(self, field: Field) -> None:
        require(len(self.values) == len(self.columns) <= 3, "a cross has the wrong shape")
        ordered = all(rises(each) and each.size for each in (*self.values, self.keys))
        require(ordered, "keys are out of order")
        require(math.prod(map(len, self.values)) < 2**63, "a cross is too large")
        shape = len(self.keys), max(2, self.statistics.shape[-1])
        require_shape("a table of rates", shape, self.statistics)


@dataclass(frozen=True, eq=False)
class FoldSums:
    """The counts, weights and class weights of the training rows, by inner fold and key."""

    rows: Floats
    weights: Floats
    hits: Floats  # (fold, key, class)

    @classmethod
    def of(cls, keys: Keys, labels: Supervision) -> FoldSums:
        known, shape = keys.places >= 0, (len(labels.folds.sources), len(keys.keys))
        cells = labels.folds.fold[known] * shape[1] + keys.places[known]

        def summed(values: Floats | None) -> Floats:
            return np.bincount(cells, values, shape[0] * shape[1]).reshape(shape).astype(np.float32)

        own = labels.weights[known]
        weights = summed(own)
        hits = np.stack([summed(own * truth) for truth in labels.truth[known].T], axis=2)
        return cls(summed(None), weights, hits)

    def out_of_fold(self, keys: Keys, labels: Supervision) -> Floats:
        """Encode each row from other folds alone, which also give the prior and the shrinkage."""
        folds, sources = labels.folds, labels.folds.sources.astype(np.float32)
        rows, weights, hits = (
            np.tensordot(sources, sums, 1) for sums in (self.rows, self.weights, self.hits)
        )
        sizes = sources @ np.bincount(folds.fold, minlength=len(sources))
        by_fold = np.zeros((len(sources), len(keys.keys) + 1, hits.shape[2] + 1), np.float32)
        for fold in np.flatnonzero(sizes):
            known = np.flatnonzero(rows[fold] >= MIN_COUNT)
            prior = labels.fold_priors[fold]
            by_fold[fold, known, :-1] = _log_odds_ratios(
                hits[fold, known], weights[fold, known], prior
            )
            # Scale the counts up to the whole table, which is what new rows are encoded from.
            counts = rows[fold, known] * len(folds.fold) / sizes[fold]
            by_fold[fold, known, -1] = COUNT_SCALE * np.log1p(counts)
        return by_fold[folds.fold, keys.places]


def _log_odds_ratios(hits: Floats, weights: Floats, prior: Floats) -> Floats:
    smoothing = _smoothing(hits, weights)
    shrunk = (hits + smoothing * prior) / (weights[:, None] + smoothing)
    return log_odds(shrunk.clip(1e-9, 1 - 1e-9)) - log_odds(prior)


def _smoothing(hits: Floats, weights: Floats) -> Floats:
    """Estimate the beta prior's strength from how much more rates vary than chance explains."""
    hits, weights = hits.astype(np.float64), np.maximum(weights.astype(np.float64), 1e-9)
    total = max(weights.sum(), 1e-9)
    mean = (hits.sum(axis=0) + 0.5) / (total + 1)
    chance = mean * (1 - mean)
    excess = weights @ (hits / weights[:, None] - mean) ** 2 - (len(weights) - 1) * chance
    between = excess / max(total - weights @ weights / total, 1e-9)
    return np.clip(chance / np.maximum(between, 1e-12) - 1, _MIN_SMOOTHING, _MAX_SMOOTHING)
