"""Learn the reference histograms for drift. No edge or key reveals the value of one or two rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.personal import without_identifiers
from steelyard._core.tables import Column
from steelyard._evaluation.stats.stability import design_effect
from steelyard._evaluation.validation.row_values import start_of
from steelyard._features.bands import BandEncoder
from steelyard._features.contract import MIN_COUNT
from steelyard._features.encoders import DatetimeEncoder, as_floats, local_days
from steelyard._features.fields import Field
from steelyard._features.ngrams import FIRST_OF_CHARACTERS, ngrams_of
from steelyard._features.preparing import Prepared
from steelyard._features.roles import FEW_LEVELS
from steelyard._features.table_encoding import Encoder, Feature
from steelyard._features.target_encoder import TargetEncoder
from steelyard._features.text_encoder import TextEncoder, distinct_texts
from steelyard._features.times import zone_of
from steelyard._model.check.histograms import (
    CYCLES,
    AnyHistogram,
    CategoryHistogram,
    CycleHistogram,
    Histogram,
    TextHistogram,
    as_rows,
    lengths_of,
)

_QUANTILES = np.array([0.01, *np.arange(1, 10) / 10, 0.99])
_BANDED_CYCLES = {"hour": 1.0, "weekday": 7.0}
_TIED_SHARE = 0.1  # A value that this share of the rows have gets a bin of its own.
_FENCES = np.array([3, 40])  # In multiples of the middle values' range, for sentinels.
_OFF_GRID = 0.618034
_ROWS_PER_BIN, _MAX_BINS, _FEW_CATEGORIES = 30, 100, 12
_MAX_WORDS, _MAX_CHARACTER_NGRAMS, _MAX_READ_CHARACTERS = 2000, 500, 500_000
_FEWEST_CLUSTERS = 50  # With fewer, such as hospitals, a new one that differs is drift.


@dataclass(frozen=True)
class _Sample:
    """Some training rows of one input."""

    position: int
    column: Column
    weights: Floats
    clusterings: list[Indices]  # Ways in which rows depend on each other, as by their customer.

    def take(self, rows: Indices) -> _Sample:
        own = self.column
        column = replace(own, values=own.values[rows], missing=own.missing[rows])
        return _Sample(
            self.position, column, self.weights[rows], [c[rows] for c in self.clusterings]
        )

    def counted(self, bins: Indices, counts: Array) -> dict[str, Any]:
        effects = (design_effect(bins, clusters, self.weights) for clusters in self.clusterings)
        effect = min(max(effects, default=1.0), max(1.0, self.weights.sum() / _FEWEST_CLUSTERS))
        return {"counts": counts / effect, "design_effect": float(effect)}


def learn_histograms(
    prepared: Prepared, encoder: Encoder, rows: Indices, weights: Floats
) -> tuple[AnyHistogram, ...]:
    """Learn histograms of the encoder's inputs from `rows`, which must be in a random order."""
    problem, schema = prepared.problem, prepared.schema
    assert schema is not None
    inputs, weights, history = problem.table.take(rows), as_rows(weights, len(rows)), schema.history
    clusterings = [] if problem.units is None else [problem.units[rows]]
    if history is not None:
        entities = schema.read_columns(prepared.given.take(rows), history.entities, None)[0]
        clusterings += [c.values for c in entities.values() if c.values.max() > FEW_LEVELS]
    found: list[AnyHistogram] = []
    for j, features in features_by_input(encoder).items():
        if j < len(schema.features):
            sample = _Sample(j, inputs.column(j), weights, clusterings)
            found += _histograms_of_column(sample, schema.inputs[j], features, j in problem.dating)
    if history is not None and problem.time is not None:
        start = min(start_of(problem.time), float(np.median(problem.time)) - history.lead)
        for place, window in history.activity(schema.fields).items():
            j, settled = len(schema.features) + place, problem.time[rows] - start >= window
            if weights[settled].sum() >= _ROWS_PER_BIN:
                sample = _Sample(j, inputs.column(j), weights, clusterings)
                found.append(
                    replace(_number_histogram(sample.take(np.flatnonzero(settled))), lead=window)
                )
    return tuple(found)


def features_by_input(encoder: Encoder) -> dict[int, list[Feature]]:
    found: dict[int, list[Feature]] = {}
    for feature in encoder.features:
        for j in feature.columns:
            found.setdefault(j, []).append(feature)
    return dict(sorted(found.items()))


def cycles_of(features: Sequence[Feature]) -> list[float]:
    """Return the lengths, in days, of the cycles that these features read in a date."""
    waves = [cycle for f in features if isinstance(f, DatetimeEncoder) for cycle in f.cycles]
    measures = [f.measure for f in features if isinstance(f, BandEncoder)]
    return waves + [_BANDED_CYCLES[name] for name in measures if name in _BANDED_CYCLES]


def reads_the_calendar(features: Sequence[Feature]) -> bool:
    """Whether a model reads more in a date than its place in the day and the week."""
    with_trend = any(isinstance(f, DatetimeEncoder) and f.trend for f in features)
    cycles = [cycles_of([feature]) for feature in features]
    return with_trend or not all(own and set(own) <= CYCLES.keys() for own in cycles)


def reads_words(features: Sequence[Feature]) -> bool:
    return any(isinstance(feature, TextEncoder) for feature in features)


def _histograms_of_column(
    sample: _Sample, field: Field, features: Sequence[Feature], orders: bool
) -> Iterator[AnyHistogram]:
    if field.kind == "date" or orders:  # Newer rows are meant to be later.
        yield _binned(sample, "missing values", np.zeros(0))
        for cycle in cycles_of(features):
            yield from (
                _cycle_histogram(sample, cycle, zone_of(field.contract)) if cycle in CYCLES else ()
            )
    elif field.kind == "text":
        if field.levels or not reads_words(features):
            yield _category_histogram(sample, len(field.levels))
        if reads_words(features):
            lengths = lengths_of(sample.column)[~sample.column.missing]
            yield _binned(sample, "length", _edges(lengths))
            yield from _text_histogram(sample)
    else:
        yield _number_histogram(sample)
        if any(isinstance(feature, TargetEncoder) for feature in features):
            yield _category_histogram(sample, np.inf)


def _number_histogram(sample: _Sample) -> Histogram:
    return _binned(sample, "values", _edges(as_floats(sample.column)[~sample.column.missing]))


def _binned(sample: _Sample, aspect: Any, edges: Floats) -> Histogram:
    blank = Histogram(sample.position, aspect, edges.astype(np.float64), np.zeros(0))
    bins = blank.bins_of(sample.column)
    return replace(blank, **sample.counted(bins, np.bincount(bins, sample.weights, len(edges) + 2)))


def _edges(values: Floats) -> Floats:
    """Return bin edges: around common values, near the others' quantiles, and far outside."""
    distinct, counts = np.unique(values.clip(-1e99, 1e99), return_counts=True)
    is_tied = counts >= max(MIN_COUNT, _TIED_SHARE * len(values))
    tied, others = distinct[is_tied], np.repeat(distinct[~is_tied], counts[~is_tied])
    edges = [tied - _margin(tied), tied + _margin(tied)]
    if len(others) > 2 * MIN_COUNT:
        places = (_QUANTILES * len(others)).astype(int).clip(MIN_COUNT, len(others) - 1 - MIN_COUNT)
        below, at, above = (others[places + shift] for shift in (-MIN_COUNT, 0, MIN_COUNT))
        shared = counts[np.searchsorted(distinct, at)] >= MIN_COUNT
        # Otherwise a point of a grid so coarse that one step spans several rows.
        width = np.maximum(np.minimum(at - below, above - at), np.abs(at) * 1e-12 + 1e-99)
        step = 2 ** np.ceil(np.log2(width))
        cuts = np.sort(np.where(shared, at + _margin(at), (at // step + _OFF_GRID) * step))
        reach = _FENCES * (cuts[-3] - cuts[2])
        edges += [cuts, cuts[2] - reach, cuts[-3] + reach]
    return np.unique(np.concatenate(edges))


def _margin(values: Floats) -> Floats:
    """Return a gap that covers float32 rounding, but is too small to reach the next value."""
    return np.clip(1e-6 * np.abs(values), 1e-15, np.maximum(0.5, 1e-15 * np.abs(values)))


def _category_histogram(sample: _Sample, n_known: float) -> CategoryHistogram:
    column = sample.column
    values = np.where(column.missing, np.inf, as_floats(column))
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    known = np.flatnonzero((counts >= MIN_COUNT) & (distinct < n_known))
    ranks = np.argsort(np.argsort(-counts[known], kind="stable"))
    # A rare category's count is mostly noise, so rare ones are pooled, round robin, in shared bins.
    n_own = min(int((counts[known] >= _ROWS_PER_BIN).sum()), _MAX_BINS)
    n_own = len(known) if len(known) <= _FEW_CATEGORIES else n_own
    rare = ranks >= n_own
    n_shared = int(np.clip(counts[known][rare].sum() // _ROWS_PER_BIN, 1, _MAX_BINS))
    own_bins = np.where(rare, n_own + (ranks - n_own) % n_shared, ranks).astype(np.int32)
    size = int(own_bins.max(initial=-1)) + 3
    blank = CategoryHistogram(sample.position, distinct[known], own_bins, np.zeros(size))
    bins = blank.bins_of(column)
    totals = np.bincount(bins, sample.weights, size)
    # Leave-one-out estimate of unseen categories: rows whose category is known only thanks to them.
    lucky = np.bincount(bins, sample.weights * (counts[places] <= MIN_COUNT), size)[:-2]
    if totals[n_own:-2].any():
        lucky[n_own:] = totals[n_own:-2] * (lucky[n_own:].sum() / totals[n_own:-2].sum())
    of_known = np.maximum(totals[:-2] - lucky, 0)
    # Likewise leave each cluster out, since newer rows may be of new customers.
    for clusters in sample.clusterings if of_known.any() else ():
        pairs = places * (int(clusters.max()) + 1) + clusters
        _, pair_of, together = np.unique(pairs, return_inverse=True, return_counts=True)
        elsewhere = (counts[places] - together[pair_of] >= MIN_COUNT) & (bins < size - 2)
        of_known *= min(1, sample.weights @ elsewhere / max(of_known.sum(), 1e-9))
    totals = np.append(of_known, [max(totals[:-1].sum() - of_known.sum(), 0), totals[-1]])
    return replace(blank, **sample.counted(bins, totals))


def _cycle_histogram(sample: _Sample, cycle: float, zone: str) -> Iterator[CycleHistogram]:
    blank = CycleHistogram(sample.position, cycle, np.zeros(CYCLES[cycle][1]), zone=zone)
    counts, spanned, dispersion = blank.fold(blank.count(sample.column, sample.weights), 1.0)
    if spanned.all() and counts.any():
        bins = (
            np.nan_to_num(local_days(sample.column, zone)) % cycle / cycle * len(counts)
        ).astype(int)
        effect = max(dispersion, sample.counted(bins, counts)["design_effect"])
        yield replace(blank, counts=counts * spanned.min() / spanned / effect, design_effect=effect)


def _text_histogram(sample: _Sample) -> Iterator[TextHistogram]:
    """Choose common n-grams on half of the rows, and count them on the other half, without bias."""
    present = np.flatnonzero(~sample.column.missing)
    read = np.cumsum(lengths_of(sample.column)[present]) <= 2 * _MAX_READ_CHARACTERS
    present = present[: max(np.count_nonzero(read), 10 * _ROWS_PER_BIN)]
    units = sample.clusterings[0][present] if sample.clusterings else present
    first = np.unique(units, return_inverse=True)[1] % 2 == 0
    if first.all():
        return
    texts = list(map(without_identifiers, distinct_texts(sample.take(present[first]).column)[0]))
    other = sample.take(present[~first])
    hashes, counts = np.unique(
        np.concatenate([chunk.hashes for chunk in ngrams_of(texts)]), return_counts=True
    )
    common = hashes[np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= MIN_COUNT)]]
    is_word = common < FIRST_OF_CHARACTERS
    kept = np.append(common[is_word][:_MAX_WORDS], common[~is_word][:_MAX_CHARACTER_NGRAMS])
    blank = TextHistogram(sample.position, np.sort(kept).astype(np.int32), np.zeros(0))
    totals, bins = blank.tally(other.column, other.weights)
    yield replace(blank, **other.counted(bins, totals))
