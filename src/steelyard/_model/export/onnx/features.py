"""ONNX nodes from the inputs to the encoded features, as in `_features`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import assert_never

import numpy as np

from steelyard._evaluation.periods import DAY
from steelyard._features.bands import BandEncoder
from steelyard._features.categories import CategoryContract
from steelyard._features.durations import HOUR
from steelyard._features.encoders import (
    EXCESS_WEIGHT,
    LIMIT,
    MISSING_CODE,
    DatetimeEncoder,
    NumberEncoder,
    OneHotEncoder,
)
from steelyard._features.numbers import numeric_marks
from steelyard._features.schema import Schema
from steelyard._features.table_encoding import Encoder, Feature
from steelyard._features.target_encoder import TargetEncoder
from steelyard._features.text_encoder import TextEncoder
from steelyard._io.cells.zones import clock_changes
from steelyard._model.export.inputs import Input
from steelyard._model.export.onnx.graph import Tensor, side_by_side
from steelyard._model.export.spellings import (
    SPACE,
    UNKNOWN_CODE,
    listed_spellings,
    spelling_patterns,
)

_MAX_GROUP_BYTES = 6000  # With a few times more, RE2 runs out of memory and logs that for each row.

Place = tuple[Tensor, int]  # A matrix, and one of its columns.


def category_codes(text: Tensor, contract: CategoryContract, missing: Sequence[str]) -> Tensor:
    """Map text to category codes, which are doubles like every other column."""
    listed = listed_spellings(contract, missing)
    codes = text.look_up(np.array(list(listed), object), list(listed.values()), UNKNOWN_CODE)
    # The patterns are slower, and give up at once on this.
    unlisted = codes.equals(UNKNOWN_CODE).choose(text, np.array("\0", object))
    for patterns in _groups(spelling_patterns(contract, missing)):
        codes = codes.equals(UNKNOWN_CODE).choose(_matched(unlisted, patterns), codes)
    return codes.cast(np.float64)


def _groups(tiers: list[dict[str, int]]) -> Iterator[dict[int, list[str]]]:
    for tier in tiers:
        by_code = defaultdict[int, list[str]](list)
        for pattern, code in tier.items():
            by_code[code].append(pattern)
        group, size = dict[int, list[str]](), 0
        for code, patterns in by_code.items():
            group[code], size = patterns, size + len("|".join(patterns).encode())
            if size > _MAX_GROUP_BYTES:
                yield group
                group, size = {}, 0
        if group:
            yield group


def _matched(text: Tensor, patterns: dict[int, list[str]]) -> Tensor:
    """Return the code whose pattern matches, by one yes-or-no regex for each bit of its index."""
    bits = [1 << place for place in range(len(patterns).bit_length())]
    matches = []
    for bit in bits:
        chosen = (p for number, own in enumerate(patterns.values(), 1) if number & bit for p in own)
        matches.append(
            text.apply("RegexFullMatch", pattern=f"{SPACE}*(?:{'|'.join(chosen)}){SPACE}*")
        )
    numbers = (side_by_side(matches).cast(np.int64) * bits).reduce("Sum")
    return numbers.take_from([UNKNOWN_CODE, *patterns])


class InputTensors:
    """The schema's inputs side by side: categories as codes, and other missing values as NaN."""

    def __init__(self, schema: Schema, given: Mapping[Input, Tensor]) -> None:
        own = {i.position: t for i, t in given.items() if i.source in ("column", "history")}
        self._places = {position: place for place, position in enumerate(own)}
        self._scores = {i: tensor for i, tensor in given.items() if i.source == "text"}
        if not own:
            return
        fields = [schema.inputs[position] for position in own if position is not None]
        values = side_by_side(
            [
                category_codes(tensor, field.contract, schema.missing)
                if isinstance(field.contract, CategoryContract)
                else tensor
                for field, tensor in zip(fields, own.values(), strict=True)
            ]
        )
        absent = values.apply("IsInf")
        numbers = [f.contract is not None and f.kind in ("number", "boolean") for f in fields]
        for mark in numeric_marks(schema.missing):
            absent |= values.equals(np.where(numbers, mark, np.nan))
        self._values = absent.choose(np.nan, values)
        self._units = np.array(
            [DAY if f.kind in ("date", "duration", "time of day") else 1 for f in fields], float
        )

    def raw(self, position: int) -> Tensor:
        """Return one input, with times in seconds."""
        return self._values.columns([self._places[position]])

    def local(self, position: int, zone: str) -> Tensor:
        """Return one input like `raw`, but on the clock of a zone if there is one."""
        seconds = self.raw(position)
        if not zone:
            return seconds
        changes, offsets = clock_changes(zone)
        passed = (seconds >= np.append(changes, np.nan)).cast(np.int64).reduce("Sum")
        return seconds + passed.take_from(offsets)

    def floats(self, *positions: int) -> Tensor:
        """Return some inputs, with times in days, as `as_floats` gives them."""
        places = [self._places[position] for position in positions]
        values, units = self._values.columns(places), self._units[places]
        return values if (units == 1).all() else values / units

    def text_scores(self, position: int) -> Tensor:
        return side_by_side([t for i, t in self._scores.items() if i.position == position])


def encode(encoder: Encoder, columns: InputTensors) -> Tensor:
    """Encode the features, rounded to float32 as they were in training."""
    # All numbers share their nodes, so that a wide table makes no large graph.
    trends = (f.trend if isinstance(f, DatetimeEncoder) else f for f in encoder.features)
    numbers = _standardise([f for f in trends if isinstance(f, NumberEncoder)], columns)
    places = [place for feature in encoder.features for place in _places(feature, columns, numbers)]
    widths: dict[Tensor, int] = {}
    for block, column in places:
        widths[block] = column + 1  # Each block's columns come in order, and its last is used.
    starts = dict(zip(widths, np.cumsum([0, *widths.values()]), strict=False))
    encoded = side_by_side(list(widths)).columns([starts[block] + at for block, at in places])
    return encoded.cast(np.float32).cast(np.float64)


def _places(
    feature: Feature, columns: InputTensors, numbers: Mapping[NumberEncoder, list[Place]]
) -> list[Place]:
    places, block = list[Place](), None
    match feature:
        case NumberEncoder():
            places = numbers[feature]
        case DatetimeEncoder():
            places = numbers[feature.trend] if feature.trend else []
            block = (
                _cyclic_encoding(feature, columns.local(feature.column, feature.zone) / float(DAY))
                if feature.cycles
                else None
            )
        case OneHotEncoder() if not feature.codes:
            pass
        case OneHotEncoder():
            codes = columns.raw(feature.column)
            block = codes.equals(np.array(feature.codes, float)).cast(np.float64)
        case TargetEncoder():
            block = _target_encoding(feature, columns)
        case TextEncoder():
            block = columns.text_scores(feature.column)
        case BandEncoder():
            zone = feature.zone if feature.measure in ("hour", "weekday") else ""
            block = _bands(feature, columns.local(feature.column, zone))
        case _:
            assert_never(feature)
    if block is None:
        return places
    return places + [(block, at) for at in range(len(feature.suffixes) - len(places))]


def _standardise(
    encoders: Sequence[NumberEncoder], columns: InputTensors
) -> dict[NumberEncoder, list[Place]]:
    if not encoders:
        return {}
    values = columns.floats(*(encoder.column for encoder in encoders))
    missing = values.apply("IsNaN")
    medians = np.array([encoder.median for encoder in encoders], float)
    values = missing.choose(medians, values)
    held = values.clip(
        np.array([-np.inf if e.low is None else e.low for e in encoders], float),
        np.array([np.inf if e.high is None else e.high for e in encoders], float),
    )
    scaled = ((held - medians) / np.array([e.scale for e in encoders], float)).clip(-LIMIT, LIMIT)
    places = {encoder: [(scaled, at)] for at, encoder in enumerate(encoders)}

    def add(block: Tensor, chosen: list[int]) -> None:
        for at, position in enumerate(chosen):
            places[encoders[position]].append((block, at))

    if chosen := [at for at, encoder in enumerate(encoders) if encoder.flags_missing]:
        add(missing.columns(chosen).cast(np.float64), chosen)
    if chosen := [at for at, encoder in enumerate(encoders) if encoder.flags_beyond]:
        excess = values.columns(chosen) / 2.0 - held.columns(chosen) / 2.0
        size = 1.0 + EXCESS_WEIGHT * (1.0 + excess.apply("Abs")).apply("Log")
        add(excess.apply("Sign") * size, chosen)
    return places


def _cyclic_encoding(encoder: DatetimeEncoder, days: Tensor) -> Tensor:
    angles = [2 * np.pi * days.modulo(length) / length for length in map(float, encoder.cycles)]
    waves = side_by_side([wave for angle in angles for wave in (_sine(angle), _cosine(angle))])
    return days.apply("IsNaN").choose(0.0, waves)


def _sine(angle: Tensor) -> Tensor:
    """Compute the sine of an angle from 0 to 2π, to NumPy's last digits.

    NumPy's sin(π) is 1.2e-16, which a tree may split from 0. onnxruntime's is 0 in a batch, but is
    exact near 0. So the angle is measured from the nearest zero, and that zero's own error added.
    """
    from_half, from_whole = np.pi - angle + np.sin(np.pi), angle - 2 * np.pi + np.sin(2 * np.pi)
    near = (angle < np.pi / 2).choose(angle, (angle < 3 * np.pi / 2).choose(from_half, from_whole))
    return near.apply("Sin")


def _cosine(angle: Tensor) -> Tensor:
    """Compute a cosine as a sine, to NumPy's last digits, which may decide a tree's split."""
    first, second = np.pi / 2, 3 * np.pi / 2
    near = (angle < np.pi).choose(first - angle + np.cos(first), angle - second + np.cos(second))
    return near.apply("Sin")


def _target_encoding(encoder: TargetEncoder, columns: InputTensors) -> Tensor:
    digits = [
        columns.floats(position).look_up(known.astype(np.float64), np.arange(len(known)), -1)
        for position, known in zip(encoder.columns, encoder.values, strict=True)
    ]
    keys, valid = digits[0], digits[0] >= 0
    for digit, known in zip(digits[1:], encoder.values[1:], strict=True):
        keys, valid = keys * len(known) + digit, valid & (digit >= 0)
    rows = valid.choose(keys, -1).look_up(encoder.keys, 1 + np.arange(len(encoder.keys)), 0)
    return rows.take_from(np.pad(encoder.statistics, ((1, 0), (0, 0)))).apply("Flatten")


def _bands(encoder: BandEncoder, values: Tensor) -> Tensor:
    missing = values.apply("IsNaN")
    if encoder.measure == "category":
        missing = values.equals(float(MISSING_CODE))
        values = (values < 0.0).choose(np.inf, values)  # Unknown values lie beyond all codes.
    elif encoder.measure == "hour":
        values = (values / float(HOUR)).apply("Floor").modulo(24.0)
    elif encoder.measure == "weekday":
        values = ((values / float(DAY)).apply("Floor") + 3.0).modulo(7.0)
    # NaN is passed by no value, and leaves something to add up where there is no edge.
    passed = (values >= np.append(encoder.edges, np.nan)).cast(np.float64).reduce("Sum")
    for code, band in encoder.special_bands.items():
        passed = values.equals(code).choose(float(band), passed)
    return missing.choose(float(encoder.n_bands - 1), passed)
