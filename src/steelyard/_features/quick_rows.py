"""Reads and encodes a few rows in plain Python, where a table's set-up would take most of the time.

It takes only what it can read exactly as `Schema.read` and `Encoder.encode` do.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats
from steelyard._core.tables import Column
from steelyard._core.tables.objects import object_array
from steelyard._evaluation.periods import DAY
from steelyard._features.bands import BandEncoder, measure_of
from steelyard._features.encoders import (
    LIMIT,
    MISSING_CODE,
    DatetimeEncoder,
    NumberEncoder,
    OneHotEncoder,
)
from steelyard._features.events import Events
from steelyard._features.fields import Field
from steelyard._features.numbers import ROWS_TO_JUDGE
from steelyard._features.quick_cells import MICROSECONDS_A_DAY, Unusual, Violations, cell_reader
from steelyard._features.records import Record, keys_of
from steelyard._features.schema import Schema
from steelyard._features.table_encoding import Encoder, Feature
from steelyard._features.target_encoder import TargetEncoder
from steelyard._features.text_encoder import TextEncoder
from steelyard._features.violations import ContractViolations
from steelyard._io.cells.zones import on_the_clock
from steelyard.exceptions import Notice

# Given a row's inputs as `quick_cells` reads them, it writes its features among zeros.
Writer = Callable[[list[Any], Any], None]


class QuickEncoder:
    def __init__(self, schema: Schema, encoder: Encoder) -> None:
        """Prepare the readers, or raise `Unusual` if the model needs the general path."""
        if schema.history is None and schema.needed != schema.features:
            raise Unusual
        self._schema, self._width = schema, encoder.width
        self._positions = list(dict.fromkeys(schema.features + schema.needed))
        self._readers = [
            (key, cell_reader(schema.fields[j].contract, j, schema.missing))
            for key, j in zip(keys_of(schema, self._positions), self._positions, strict=True)
        ]
        starts = accumulate((len(feature.suffixes) for feature in encoder.features), initial=0)
        self._writers = [
            _writer(feature, schema.inputs, start)
            for feature, start in zip(encoder.features, starts, strict=False)
        ]

    def encode(self, records: Sequence[Record]) -> tuple[Floats, list[Notice]] | None:
        """Return features and warnings, or None if the rows are unusual or too many."""
        found = self.read(records) if self._schema.history is None else None
        return found and (self.write(found[0]), found[1])

    def read(self, records: Sequence[Record]) -> tuple[list[list[Any]], list[Notice]] | None:
        """Return each row's cells and the warnings, or None if the rows are unusual or too many."""
        if len(records) >= ROWS_TO_JUDGE:
            return None
        rows, violations = [], Violations()
        for record in records:
            if type(record) is not dict:
                return None
            try:
                rows.append([read(record[key], violations) for key, read in self._readers])
            except (Unusual, KeyError):
                return None
        if not violations:
            return rows, []
        history, counts = self._schema.history, Counter(violations)
        if history is not None and counts[history.time, "missing"]:
            return None
        return rows, ContractViolations(len(records), counts).notices(self._schema.fields)

    def events(self, rows: list[list[Any]]) -> Events:
        history, fields = self._schema.history, self._schema.fields
        assert history is not None
        cells = dict(zip(self._positions, zip(*rows, strict=True), strict=True))
        columns = {j: _entities(cells[j], fields[j].levels) for j in history.entities}
        for j in (history.time, *history.amounts):
            unit = 1e6 if fields[j].kind == "date" else 1.0
            columns[j] = Column.of_array(np.array(cells[j]) / unit)
        return history.events(columns, None)

    def write(self, rows: list[list[Any]], history_features: Floats | None = None) -> Floats:
        if history_features is not None:
            n_own, made = len(self._schema.features), history_features.tolist()
            rows = [cells[:n_own] + more for cells, more in zip(rows, made, strict=True)]
        encoded = np.zeros((len(rows), self._width), np.float32)
        for row, inputs in enumerate(rows):
            out = encoded[row].data  # A memoryview sets a cell in half of an array's time.
            for write in self._writers:
                write(inputs, out)
        return encoded


def _entities(cells: Sequence[int | str], known: list[str]) -> Column:
    values = [c if isinstance(c, str) else None if c == MISSING_CODE else known[c] for c in cells]
    levels = [value for value in dict.fromkeys(values) if value is not None]
    codes = np.array([len(levels) if v is None else levels.index(v) for v in values], np.int32)
    return Column("category", codes, codes == len(levels), object_array(levels))


def _writer(feature: Feature, inputs: Sequence[Field], start: int) -> Writer:
    field = inputs[feature.columns[0]]
    if isinstance(feature, NumberEncoder):
        return _number(feature, start, MICROSECONDS_A_DAY if field.kind == "date" else 1.0)
    if isinstance(feature, DatetimeEncoder):
        return _datetime(feature, start)
    if isinstance(feature, OneHotEncoder):
        return _one_hot(feature, start)
    if isinstance(feature, TargetEncoder) and all(
        inputs[j].kind != "date" for j in feature.columns
    ):
        return _target_rates(feature, start)
    if isinstance(feature, TextEncoder):
        return _text(feature, field.levels, start)
    if isinstance(feature, BandEncoder):
        return _band(feature, 1e6 if field.kind == "date" else 1.0, start)
    raise Unusual


def _number(encoder: NumberEncoder, start: int, unit: float) -> Writer:
    column, median, scale = encoder.column, encoder.median, encoder.scale
    low = -math.inf if encoder.low is None else encoder.low
    high = math.inf if encoder.high is None else encoder.high

    def write(inputs: list[Any], out: Any) -> None:
        value = inputs[column] / unit
        if value != value:
            if encoder.flags_missing:
                out[start + 1] = 1.0
            return
        held = value if low <= value <= high else min(max(value, low), high)
        standard = (held - median) / scale
        out[start] = standard if -LIMIT < standard < LIMIT else math.copysign(LIMIT, standard)
        if held != value and encoder.flags_beyond:
            out[start + 1 + encoder.flags_missing] = encoder.standardise(np.array([value]))[-1][0]

    return write


def _datetime(encoder: DatetimeEncoder, start: int) -> Writer:
    trend = None if encoder.trend is None else _number(encoder.trend, start, MICROSECONDS_A_DAY)
    first = start + len(encoder.suffixes) - 2 * len(encoder.cycles)

    def write(inputs: list[Any], out: Any) -> None:
        if trend is not None:
            trend(inputs, out)
        if not math.isnan(days := inputs[encoder.column] / MICROSECONDS_A_DAY):
            if encoder.zone:
                days = on_the_clock(inputs[encoder.column] / 1e6, encoder.zone) / DAY
            for at, length in enumerate(encoder.cycles):
                angle = 2 * math.pi * (days % length) / length
                out[first + 2 * at], out[first + 2 * at + 1] = math.sin(angle), math.cos(angle)

    return write


def _one_hot(encoder: OneHotEncoder, start: int) -> Writer:
    column, places = encoder.column, {code: at for at, code in enumerate(encoder.codes, start)}

    def write(inputs: list[Any], out: Any) -> None:
        if (at := places.get(inputs[column])) is not None:
            out[at] = 1.0

    return write


def _target_rates(encoder: TargetEncoder, start: int) -> Writer:
    digits = [
        (column, {value: digit for digit, value in enumerate(known.tolist())})
        for column, known in zip(encoder.columns, encoder.values, strict=True)
    ]
    places = {key: place for place, key in enumerate(encoder.keys.tolist())}
    statistics = encoder.statistics

    def write(inputs: list[Any], out: Any) -> None:
        key = 0
        for column, digit_of in digits:
            if (digit := digit_of.get(inputs[column])) is None:
                return
            key = key * len(digit_of) + digit
        if (place := places.get(key)) is not None:
            for at, statistic in enumerate(statistics[place].tolist(), start):
                out[at] = statistic

    return write


def _text(encoder: TextEncoder, levels: list[str], start: int) -> Writer:
    def write(inputs: list[Any], out: Any) -> None:
        cell = inputs[encoder.column]
        text = cell if isinstance(cell, str) else "" if cell == MISSING_CODE else levels[cell]
        for at, feature in enumerate(encoder.features([text])[0].tolist(), start):
            out[at] = feature

    return write


def _band(encoder: BandEncoder, unit: float, start: int) -> Writer:
    edges, is_category = encoder.edges.tolist(), encoder.measure == "category"
    special = encoder.special_bands

    def write(inputs: list[Any], out: Any) -> None:
        cell = inputs[encoder.column]
        if isinstance(cell, str):
            out[start] = len(edges)
        elif math.isnan(cell) or (is_category and cell == MISSING_CODE):
            out[start] = encoder.n_bands - 1
        elif cell in special:
            out[start] = special[cell]
        else:
            out[start] = bisect_right(edges, measure_of(cell / unit, encoder.measure, encoder.zone))

    return write
