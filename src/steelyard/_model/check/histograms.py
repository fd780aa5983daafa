"""Histograms of a model's training columns and scores, and how newer rows are counted in them.

`column` is a position among the schema's inputs. Counts are in independent rows: those of the
training rows are already divided by the `design_effect`, and newer ones are when they are compared.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.integrity import require, require_shape
from steelyard._core.tables import Column
from steelyard._evaluation.stats import special
from steelyard._evaluation.stats.stability import SparseSums, distance, share_distances
from steelyard._features.contract import ValueType
from steelyard._features.encoders import as_floats, local_days
from steelyard._features.ngrams import ngrams_of
from steelyard._features.target_encoder import places_in
from steelyard._features.text_encoder import distinct_texts
from steelyard._io.cells.zones import is_zone

LARGE_INDEX = 0.2
FAMILIARITY_BINS = 20
CYCLES = {1.0: ("time of day", 12), 7.0: ("day of the week", 7)}  # By days: its name and its bins.
_DOMINANT_SHARE = 0.3
_STRAY_SHARE = 0.02  # Of the dates at either end, which do not count towards the span.
_DATES = (-25_000, 80_000)  # From 1901 to 2189. Others are sentinels, such as 9999-12-31.

SCORE_BINS = 13
_BLUR = (0.01, 0.09, 0.8, 0.09, 0.01)
_LOWEST_SCORE = -3.0  # In log-odds from the prior. Below it, a score's exact size is of no account.


class Distance(NamedTuple):
    aspect: str
    psi: float
    p_value: float


@dataclass(frozen=True, eq=False)
class Histogram:
    """Counts between `edges`, and then of the missing values.

    Only format version 1 has "deciles", and "common categories", whose last bin is for all others.
    """

    column: int
    aspect: Literal["values", "length", "missing values", "deciles", "common categories"]
    edges: NDArray[np.float64]
    counts: NDArray[np.float64]
    design_effect: float = 1.0
    lead: float = 0.0  # A feature of the history counts only in rows whose past goes back so far.

    def bins_of(self, column: Column) -> Indices:
        values = lengths_of(column) if self.aspect == "length" else as_floats(column)
        return np.where(column.missing, len(self.edges) + 1, np.searchsorted(self.edges, values))

    def count(self, column: Column, weights: Floats) -> Floats:
        return np.bincount(self.bins_of(column), weights, len(self.edges) + 2).astype(np.float64)

    def compare(self, now: Floats, scale: float) -> Iterator[Distance]:
        """Yield the drift of newer counts. `scale` turns their weights into numbers of rows."""
        if now.any():
            name = {"deciles": "values", "common categories": "categories"}.get(self.aspect)
            yield from _distances(
                name or self.aspect, self.counts, now * scale / self.design_effect
            )

    def validate(self, kind: ValueType) -> None:
        require(kind == "text" or self.aspect != "length", "a histogram is of another column")
        _require_bins(self.edges, self.edges.size + 2, self.counts)


@dataclass(frozen=True, eq=False)
class CategoryHistogram:
    """Counts of known categories or codes, rare ones sharing bins; then unknown; then missing."""

    column: int
    keys: NDArray[np.float64]  # Sorted: places in the vocabulary, or the codes themselves.
    bins: NDArray[np.int32]  # Of each key.
    counts: NDArray[np.float64]
    design_effect: float = 1.0

    def bins_of(self, column: Column) -> Indices:
        places = places_in(self.keys, as_floats(column))
        unknown = len(self.counts) - 2
        return np.where(column.missing, unknown + 1, np.append(self.bins, unknown)[places])

    def count(self, column: Column, weights: Floats) -> Floats:
        return np.bincount(self.bins_of(column), weights, len(self.counts)).astype(np.float64)

    def compare(self, now: Floats, scale: float) -> Iterator[Distance]:
        table = np.array([self.counts, now * scale / self.design_effect])
        before, unknown = table[:, -2] / table.sum(axis=1)
        if unknown < before:  # It does no harm, and is what the training rows themselves show.
            table[:, -2] = 0
        yield from _distances("categories", *table)

    def validate(self, kind: ValueType) -> None:
        require_shape("a histogram's bins", self.keys.shape, self.bins)
        require((self.bins >= 0).all(), "a histogram has no such bin")
        _require_bins(self.keys, int(self.bins.max(initial=-1)) + 3, self.counts)


@dataclass(frozen=True, eq=False)
class CycleHistogram:
    """Counts by time of day or day of the week, as if the rows had covered whole cycles."""

    column: int
    cycle: float  # In days.
    counts: NDArray[np.float64]
    design_effect: float = 1.0
    zone: str = ""

    def count(self, column: Column, weights: Floats) -> SparseSums:
        """Sum the weights by slot, which is a bin in one particular day or week."""
        days = local_days(column, self.zone)
        dated = (days > _DATES[0]) & (days < _DATES[1])
        slots = np.floor(days[dated] * (len(self.counts) / self.cycle) + 1e-9)
        return SparseSums.of(slots.astype(np.int64), weights[dated])

    def fold(self, slots: SparseSums, scale: float) -> tuple[Floats, Floats, float]:
        """The counts by bin, how many slots of each the rows span, and the slots' overdispersion.

        That is the design effect, where rows come in bursts or in monthly batches.
        """
        n_bins, rows = len(self.counts), slots.sums[0] * scale
        if not rows.any():
            return np.zeros(n_bins), np.zeros(n_bins), 1.0
        ends = np.searchsorted(np.cumsum(rows) / rows.sum(), [_STRAY_SHARE, 1 - _STRAY_SHARE])
        first, last = slots.keys[ends]
        inner = (slots.keys > first) & (slots.keys < last) & (rows > 0)  # The ends may be partial.
        bins, rows = slots.keys[inner] % n_bins, rows[inner]
        counts = np.bincount(bins, rows, n_bins).astype(np.float64)
        spanned = np.bincount(np.arange(first + 1, last) % n_bins, minlength=n_bins)
        pearson = (rows**2 * spanned[bins] / counts[bins]).sum() - rows.sum()
        freedom = (spanned[counts > 0] - 1).sum()
        return counts, spanned.astype(np.float64), max(1.0, float(pearson / max(freedom, 1)))

    def compare(self, now: SparseSums, scale: float) -> Iterator[Distance]:
        counts, spanned, dispersion = self.fold(now, scale)
        if np.count_nonzero(spanned) > len(spanned) / 2:
            expected = self.counts * spanned / spanned.max()
            found = distance(expected, counts / max(dispersion, self.design_effect))
            yield Distance(CYCLES[self.cycle][0], *found)

    def validate(self, kind: ValueType) -> None:
        require(self.cycle in CYCLES, "a histogram is of no known cycle")
        require(not self.zone or is_zone(self.zone), "it has an unknown time zone")
        require_shape("a histogram", (CYCLES[self.cycle][1],), self.counts)


@dataclass(frozen=True, eq=False)
class TextHistogram:
    """Counts of the texts that have each common n-gram; then by their share of common n-grams."""

    column: int
    hashes: NDArray[np.int32]  # Sorted.
    counts: NDArray[np.float64]
    design_effect: float = 1.0

    def tally(self, column: Column, weights: Floats) -> tuple[Floats, Indices]:
        """Return the counts, and each row's bin by its share of common n-grams."""
        texts, text_of = distinct_texts(column)
        present = weights * ~column.missing
        by_text = np.bincount(text_of, present)
        holders, shares = np.zeros(len(self.hashes)), []
        for chunk in ngrams_of(texts):
            places = places_in(self.hashes, chunk.hashes)
            common = places >= 0
            weighed = by_text[chunk.first + chunk.texts[common]]
            holders += np.bincount(places[common], weighed, len(holders))
            sizes = np.bincount(chunk.texts, minlength=chunk.n_texts)
            shares.append(np.bincount(chunk.texts, common, chunk.n_texts) / np.maximum(sizes, 1))
        bins = (np.concatenate(shares) * (FAMILIARITY_BINS - 1e-6)).astype(np.intp)[text_of]
        return np.append(holders, np.bincount(bins, present, FAMILIARITY_BINS)), bins

    def count(self, column: Column, weights: Floats) -> Floats:
        return self.tally(column, weights)[0]

    def compare(self, now: Floats, scale: float) -> Iterator[Distance]:
        table = np.array([self.counts, now * scale / self.design_effect])
        holders, familiar = np.split(table, [len(self.hashes)], axis=1)
        yield Distance("vocabulary", *distance(*familiar))
        if holders.size and familiar.any(axis=1).all():
            indices, p_values = share_distances(holders, familiar.sum(axis=1))
            clearest = np.argmin(p_values + (indices < LARGE_INDEX))
            yield Distance("common words", float(indices[clearest]), float(p_values[clearest]))

    def validate(self, kind: ValueType) -> None:
        require(kind == "text", "a histogram is of another column")
        require((self.hashes < 2**30).all(), "a hash is out of range")
        _require_bins(self.hashes, self.hashes.size + FAMILIARITY_BINS, self.counts)


AnyHistogram = Histogram | CategoryHistogram | CycleHistogram | TextHistogram


def lengths_of(column: Column) -> Floats:
    texts, text_of = distinct_texts(column)
    return np.array([len(text) for text in texts], dtype=np.float64)[text_of]


def _distances(aspect: str, before: Floats, now: Floats) -> Iterator[Distance]:
    """Yield the PSI of all bins, then without missing or dominant ones, which can hide drift."""
    yield Distance(aspect, *distance(before, now))
    others = before < _DOMINANT_SHARE * before[:-1].sum()
    for kept, name in ((np.ones_like(others), aspect), (others, f"less common {aspect}")):
        kept[-1] = False
        if np.count_nonzero(kept) > 1 and before[kept].sum() < (1 - _DOMINANT_SHARE) * before.sum():
            yield Distance(name, *distance(before[kept], now[kept]))


def as_rows(weights: Floats | None, n_rows: int) -> Floats:
    """Scale the weights so that they add up to their effective sample size."""
    return np.ones(n_rows) if weights is None else weights * (weights.sum() / (weights @ weights))


def count_scores(
    probabilities: Floats, prior: Floats, weights: Floats | None
) -> NDArray[np.float64]:
    return sum_scores(probabilities, prior, as_rows(weights, len(probabilities)))


def sum_scores(probabilities: Floats, prior: Floats, weights: Floats) -> NDArray[np.float64]:
    """Return a histogram of each class's log-odds. A row is shared between its two nearest bins.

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


def score_distance(before: Floats, now: Floats) -> tuple[float, float]:
    """Compare two score histograms, smoothed so that a slight shift of tied scores is no drift."""
    return distance(
        *(np.convolve(np.pad(c, 2, "symmetric"), _BLUR, "valid") for c in (before, now))
    )


def _require_bins(keys: Array, n_bins: int, counts: Array) -> None:
    require(keys.ndim == 1 and (keys[1:] >= keys[:-1]).all(), "bins are out of order")
    require_shape("a histogram", (n_bins,), counts)
