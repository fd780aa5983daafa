"""Where rows fall, as counts in bins; and how far two such counts lie apart."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Floats
from steelyard._features.encoders import as_floats
from steelyard._features.fields import Field
from steelyard._features.roles import FEW_LEVELS
from steelyard._stats import special
from steelyard._tables import Column, Table

SCORE_BINS = 13
_LOWEST_SCORE = -3.0  # In log-odds from the prior. Below it, a score's exact size is of no account.


@dataclass(frozen=True, eq=False)
class Histogram:
    """Numbers by `edges`; categories by their codes, the last bin for new ones; then missing."""

    edges: NDArray[np.float64]
    counts: NDArray[np.float64]

    @classmethod
    def learn(cls, field: Field, column: Column, weights: Floats | None) -> Histogram:
        edges = np.zeros(0)
        if column.kind == "category":
            cuts = [*range(1, FEW_LEVELS + 1), len(field.levels)]
            edges = np.unique(np.minimum(cuts, len(field.levels))) - 0.5
        elif field.kind != "date" and not column.missing.all():
            values = as_floats(column)[~column.missing].clip(-1e99, 1e99)
            distinct, repeats = np.unique(
                np.quantile(values, np.arange(1, 10) / 10), return_counts=True
            )
            # Cutting on both sides gives a value that many rows share a bin of its own.
            margin = 1e-6 * np.maximum(np.abs(distinct), 1e-9)
            edges = np.unique(np.concatenate([distinct + margin, (distinct - margin)[repeats > 1]]))
        return cls(edges, count(column, edges, _as_rows(weights, len(column.values))))


def count(column: Column, edges: Floats, weights: Floats | None = None) -> NDArray[np.float64]:
    """A date has one bin, since newer rows are meant to be later."""
    bins = np.where(column.missing, len(edges) + 1, np.searchsorted(edges, as_floats(column)))
    return np.bincount(bins, weights, len(edges) + 2).astype(np.float64)


def count_columns(
    histograms: tuple[Histogram | None, ...], inputs: Table, weights: Floats | None = None
) -> tuple[Floats, ...]:
    """For each input, by the bins of its histogram, if it has one."""
    return tuple(
        count(inputs.column(j), known.edges, weights) if known else np.zeros(0)
        for j, known in enumerate(histograms)
    )


def _as_rows(weights: Floats | None, n_rows: int) -> Floats:
    """Scaled to add up to the number of equal rows that they are worth."""
    return np.ones(n_rows) if weights is None else weights * (weights.sum() / (weights @ weights))


def count_scores(
    probabilities: Floats, prior: Floats, weights: Floats | None
) -> NDArray[np.float64]:
    return sum_scores(probabilities, prior, _as_rows(weights, len(probabilities)))


def sum_scores(probabilities: Floats, prior: Floats, weights: Floats) -> NDArray[np.float64]:
    """For each class, by log-odds. A row is shared between its two nearest bins.

    The reference comes from the models of the folds. With hard edges, a clump of tied scores that
    the refitted model moves a little would look like drift.
    """
    odds = special.logit(probabilities.clip(1e-12, 1 - 1e-12)) - special.logit(
        prior.clip(1e-12, 1 - 1e-12)
    )
    places = (np.where(prior > 0.5, -odds, odds) - _LOWEST_SCORE).clip(0, SCORE_BINS - 1 - 1e-9)
    counts = np.zeros((len(prior), SCORE_BINS))
    for row, place in zip(counts, places.T, strict=True):
        below, part = place.astype(np.intp), place % 1
        row += np.bincount(below, weights * (1 - part), SCORE_BINS)
        row += np.bincount(below + 1, weights * part, SCORE_BINS)
    return counts


def distance(before: Floats, now: Floats) -> tuple[float, float]:
    """The population stability index, and the p-value of a χ² test that nothing changed."""
    used = before + now > 0
    table = np.array([before[used], now[used]])
    if used.sum() < 2 or not table.sum(axis=1).all():
        return 0.0, 1.0
    pooled = table.sum(axis=0) / table.sum()
    # One more row, spread as all the rows are, keeps an empty bin's logarithm finite.
    old, new = (table + pooled) / (table.sum(axis=1, keepdims=True) + 1)
    index = float((new - old) @ np.log(new / old))
    # The test needs several rows expected in every bin, so the thin ones are merged.
    thin = pooled * table.sum(axis=1).min() < 5
    merged = table[:, thin].sum(axis=1)
    table = table[:, ~thin]
    if merged.sum() * table.sum(axis=1).min() >= 2 * table.sum() > 0:
        table = np.column_stack([table, merged])
    elif table.size:
        table[:, table.sum(axis=0).argmin()] += merged
    if table.shape[1] < 2:
        return index, 1.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return index, float(
        special.chdtrc(table.shape[1] - 1, ((table - expected) ** 2 / expected).sum())
    )
