"""A scorecard's features: the band or category that each row falls in, as a whole number."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.integrity import MISTYPED, require, require_shape, rises
from steelyard._core.tables import Column, Table
from steelyard._evaluation.periods import DAY
from steelyard._evaluation.validation.row_values import in_seconds
from steelyard._features.contract import MIN_COUNT
from steelyard._features.durations import HOUR, unit_for
from steelyard._features.encoders import DatetimeEncoder
from steelyard._features.fields import Field
from steelyard._features.roles import FEW_LEVELS
from steelyard._features.times import zone_of
from steelyard._io.cells.zones import on_the_clock

if TYPE_CHECKING:
    from steelyard._evaluation.validation.problem import Problem

Measure = Literal["number", "date", "duration", "hour", "weekday", "category"]

_MIN_EDGES, _MAX_EDGES, _RARE_ROWS_PER_EDGE = 3, 20, 5
_MAX_BANDS = 1200  # Over all columns: a wide table gets fewer for each.
_MIN_CATEGORIES = 10
_MAX_SURVEYED_ROWS = 100_000
_LARGEST = 1e150
_KINDS_BY_MEASURE = {
    "number": ("number", "boolean"),
    "date": ("date",),
    "duration": ("duration",),
    "hour": ("date", "time of day"),
    "weekday": ("date",),
    "category": ("text",),
}


def measured(column: Column, measure: Measure, zone: str) -> Floats:
    """Return the values to bin: times in seconds, Monday as 0, a category's code, or NaN."""
    return measure_of(in_seconds(column), measure, zone)


def measure_of(values: Any, measure: Measure, zone: str) -> Any:
    """Return the hour or the weekday of times on a zone's clock, or else the values themselves."""
    if measure == "hour":
        return on_the_clock(values, zone) // HOUR % 24
    if measure == "weekday":
        return (on_the_clock(values, zone) // DAY + 3) % 7  # 1970 began on a Thursday.
    return values


@dataclass(frozen=True, eq=False)
class BandEncoder:
    """Bins a value by counting the `edges` at or below it. Missing values get a last bin.

    A category's edges are 1, 2, …: each common one has a band, and all others share the next.
    Each `special` code has a bin of its own, before that of missing values.
    """

    column: int
    measure: Measure
    edges: NDArray[np.float64]
    shares: NDArray[np.float64]  # Of the training rows, in each band.
    zone: str = ""  # Whose clock gives the hour or the weekday.
    special: tuple[float, ...] = ()
    direction: int = (
        0  # 1 if the second class's odds may only rise with the value, -1 if only fall.
    )
    keeps_edges: bool = False  # Then no bands merge.

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    @property
    def suffixes(self) -> list[str]:
        return [f" {self.measure}" if self.measure in ("hour", "weekday") else ""]

    @property
    def n_bands(self) -> int:
        return len(self.edges) + len(self.special) + 2

    @cached_property
    def special_bands(self) -> dict[float, int]:
        """The band of each special code, and of the same code after a float32 has held it."""
        exact = {code: band for band, code in enumerate(self.special, len(self.edges) + 1)}
        return {as_float32(code): band for code, band in exact.items()} | exact

    def bands(self, values: Floats) -> Indices:
        places = np.searchsorted(self.edges, values, side="right")
        for code, band in self.special_bands.items():
            places[values == code] = band
        return np.where(np.isnan(values), self.n_bands - 1, places)

    def encode(self, table: Table) -> list[Array]:
        return [self.bands(measured(table.column(self.column), self.measure, self.zone))]

    def validate(self, field: Field) -> None:
        edges, measure = self.edges, self.measure
        require(field.kind in _KINDS_BY_MEASURE[measure], MISTYPED)
        require(self.zone == zone_of(field.contract), MISTYPED)
        require(rises(edges), "bands are out of order")
        require_shape("a column's bands", (self.n_bands,), self.shares, most=1)
        require((self.shares >= 0).all(), "a count is negative")
        require(measure == "number" or not self.special, MISTYPED)
        if measure == "category":
            known = np.arange(1, len(field.levels) + 1)[: len(edges)]
            require(np.array_equal(edges, known), "bad categories")
        elif last := {"hour": 23, "weekday": 6}.get(measure):
            require(((edges > 0) & (edges <= last)).all(), "a band is out of range")


def as_float32(value: float) -> float:
    return float(np.float32(np.clip(value, -3e38, 3e38)))


def learn_bands(problem: Problem, inputs: Iterable[int]) -> tuple[BandEncoder, ...]:
    """Learn a binning for each of the inputs that falls into more than one band."""
    counts = problem.labels.counts
    allowance = _MAX_BANDS // len(problem.fields)
    affordable = min(allowance, (counts.sum() - counts.max()) // _RARE_ROWS_PER_EDGE)
    n_edges = int(np.clip(affordable, _MIN_EDGES, _MAX_EDGES))
    n_categories = int(np.clip(2 * allowance, _MIN_CATEGORIES, FEW_LEVELS))
    return tuple(each for j in inputs for each in learn_bands_of(problem, j, n_edges, n_categories))


def learn_bands_of(
    problem: Problem, j: int, n_edges: int, n_categories: int
) -> Iterator[BandEncoder]:
    """Learn the binnings of one input. A date may be binned by itself, its hour and its weekday."""
    zone = zone_of(problem.fields[j].contract)
    for measure in _measures(problem, j):
        values = measured(problem.table.column(j), measure, zone)
        encoder = BandEncoder(j, measure, np.zeros(0), np.zeros(0), zone)
        if problem.bandings and measure not in ("hour", "weekday"):
            asked = problem.bandings[j]
            own = {"special": asked.special, "direction": asked.direction}
            encoder = replace(encoder, **own, keeps_edges=bool(asked.edges))  # type: ignore[arg-type]
        if encoder.keeps_edges:
            edges: Floats = np.array(problem.bandings[j].edges)
        elif measure == "category":
            edges = np.arange(1.0, min(len(problem.fields[j].levels), n_categories) + 1)
        else:  # Each class counts alike, so that the bands are narrow where the rare rows lie.
            balanced = 1 / problem.labels.counts[problem.labels.codes]
            ordinary = np.where(encoder.bands(values) == 0, values, np.nan)
            edges = _edges(ordinary, balanced, n_edges, measure)
        encoder = with_shares(replace(encoder, edges=edges.astype(np.float64)), problem)
        if np.count_nonzero(encoder.shares) > 1:
            yield encoder


def with_shares(encoder: BandEncoder, problem: Problem) -> BandEncoder:
    [bands] = encoder.encode(problem.table)
    totals = np.bincount(bands, problem.weights_of(), encoder.n_bands)
    return replace(encoder, shares=totals / totals.sum())


def _measures(problem: Problem, j: int) -> list[Measure]:
    field = problem.fields[j]
    if field.kind == "text":
        return ["category"]
    if field.kind == "time of day":
        return ["hour"]
    if field.kind != "date":
        return ["duration" if field.kind == "duration" else "number"]
    cycles = DatetimeEncoder.learn(j, problem.table.column(j), zone_of(field.contract)).cycles
    # All later rows lie beyond the last band of the rows' own time.
    wanted: dict[Measure, bool] = {"date": j not in problem.dating, "hour": 1 in cycles}
    wanted["weekday"] = 7 in cycles
    return [measure for measure, useful in wanted.items() if useful]


def _edges(values: Floats, weights: Floats, n_edges: int, measure: Measure) -> Floats:
    """Choose bin edges at round numbers near weighted quantiles, closer together in the tails."""
    present = np.flatnonzero(~np.isnan(values))
    present = present[:: max(1, len(present) // _MAX_SURVEYED_ROWS)]
    values, weights = values[present].clip(-_LARGEST, _LARGEST), weights[present]
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    below = np.cumsum(counts)[:-1]  # Cut i lies between the distinct values i and i + 1.
    cuts = np.flatnonzero((below >= MIN_COUNT) & (len(values) - below >= MIN_COUNT))
    if not len(cuts):
        return np.zeros(0)
    spans = list(zip(cuts, cuts, strict=True))
    if len(cuts) > n_edges:
        shares = (np.cumsum(np.bincount(places, weights)) / weights.sum())[cuts]
        positions = np.arccos((1 - 2 * shares).clip(-1, 1)) / np.pi * (n_edges + 1)
        spans = []
        for wanted in range(1, n_edges + 1):
            distances = np.abs(positions - wanted)
            near = cuts[distances <= max(distances.min(), 0.25)]
            spans.append((near[0], near[-1]))
    edges = np.unique([_edge_among(distinct[a : b + 2], measure) for a, b in spans])
    # Two edges between the same two values would leave a band empty.
    return edges[np.unique(np.searchsorted(distinct, edges), return_index=True)[1]]


def _edge_among(values: Floats, measure: Measure) -> float:
    """Return the roundest edge that splits these sorted values, and does so in float32 too.

    As a float32 or a REAL, 0.7 is 0.69999999, which an edge of 0.7 would put in the band below.
    """
    low, high = values[0], values[-1]
    for edge in _round_values(low, high, measure) if measure == "number" else ():
        at = np.searchsorted(values, edge)
        with np.errstate(over="ignore"):
            below, own, above = np.array([values[at - 1], edge, values[at]], np.float32).tolist()
        # Only an edge that float32 holds exactly, such as 40 or 0.5, may lie on a value.
        if below < edge <= own and (own == edge or own < above):
            return edge
    return roundest(low, high, measure)


def roundest(low: float, high: float, measure: Measure) -> float:
    """Return the roundest value above `low` and at most `high`."""
    return next(_round_values(low, high, measure), high)


def _round_values(low: float, high: float, measure: Measure) -> Iterator[float]:
    """Yield values above `low` and at most `high`, near their middle, the roundest first."""
    if measure == "date":
        middles = (math.ceil((low + high) / 2 / unit) * unit for unit in (DAY, HOUR, 60, 1))
        yield from (edge for edge in middles if low < edge <= high)
        return
    unit = unit_for(abs(high))[0] if measure == "duration" else 1
    if low < 0 <= high:
        yield 0.0
    middle, top = (low + high) / 2 / unit, math.ceil(math.log10(max(-low, high) / unit))
    for power in range(top, max(top - 15, -300), -1):
        for step in (10.0**power, 10.0**power / 2):
            for offset in (0, 1, -1):
                edge = float(f"{(round(middle / step) + offset) * step:.15g}") * unit
                if low < edge <= high:
                    yield edge
