"""Checks that a model file's columns, history and encoders fit together."""

from __future__ import annotations

import math

import numpy as np

from steelyard._core.arrays import Array
from steelyard._features.bands import BandEncoder
from steelyard._features.categories import CategoryContract
from steelyard._features.encoders import MISSING_CODE, DatetimeEncoder, NumberEncoder, OneHotEncoder
from steelyard._features.fields import Field
from steelyard._features.history import MAX_ENTITIES, MAX_WINDOWS, History
from steelyard._features.numbers import DurationContract, NumberContract
from steelyard._features.roles import FEW_LEVELS
from steelyard._features.schema import Schema
from steelyard._features.table_encoding import MAX_WIDTH, Encoder, Feature
from steelyard._features.target_encoder import TargetEncoder
from steelyard._features.times import DateContract, TimeOfDayContract
from steelyard._model.file.codec import Invalid, require, require_shape

_CONTRACTS = {
    "number": NumberContract,
    "boolean": NumberContract,
    "date": DateContract,
    "duration": DurationContract,
    "time of day": TimeOfDayContract,
    "text": CategoryContract,
}
_BANDED_KINDS = {
    "number": ("number", "boolean"),
    "date": ("date",),
    "duration": ("duration",),
    "hour": ("date", "time of day"),
    "weekday": ("date",),
    "category": ("text",),
}
_MISTYPED = "a column is mistyped"


def validate_columns(schema: Schema, encoder: Encoder, n_classes: int) -> None:
    names = {field.name for field in schema.fields}
    named = None not in names and len(names) == len(schema.fields) > 0
    require(named or names == {None}, "its column names repeat or are partly absent")
    for field in schema.fields:
        _field(field)
    if schema.history is not None:
        _history(schema.history, schema.fields, n_classes)
    require(0 < len(schema.inputs) <= 2 * MAX_WIDTH, "it reads no column, or too many")
    for feature in encoder.features:
        places = feature.columns
        require(places and all(0 <= j < len(schema.inputs) for j in places), "no such column")
        _feature(feature, schema.inputs[places[0]])
    require(encoder.width <= 2 * MAX_WIDTH, f"it has more than {2 * MAX_WIDTH:,} features")


def _field(field: Field) -> None:
    contract = field.contract
    if contract is None:
        return require(not field.is_feature, "a column in use has no contract")
    require(isinstance(contract, _CONTRACTS[field.kind]), _MISTYPED)
    shares = [getattr(contract, name, 0) for name in ("unknown_share", "word_share")]
    require(all(0 <= share <= 1 for share in (*shares, field.missing_share)), "a share is no share")
    try:
        require(np.ndim(getattr(contract, "vocabulary", [0])) == 1, "bad categories")
        require(len(set(field.levels)) == len(field.levels), "bad categories")
    except UnicodeError:
        raise Invalid("it holds text that is not Unicode") from None


def _history(history: History, fields: tuple[Field, ...], n_classes: int) -> None:
    def all_are(columns: tuple[int, ...], *kinds: str) -> bool:
        return all(
            0 <= j < len(fields) and fields[j].contract and fields[j].kind in kinds for j in columns
        )

    timed = all_are((history.time,), "date", "number", "duration", "time of day")
    typed = all_are(history.entities, "text") and all_are(history.amounts, "number", "boolean")
    require(timed and typed and len(history.amounts) <= 100, "its history reads no such column")
    require(0 < len(history.entities) == len(history.windows) <= MAX_ENTITIES, "bad entities")
    for windows in history.windows:
        rising = 0 < len(windows) <= MAX_WINDOWS and (np.diff([0, *windows]) > 0).all()
        require(rising and windows[-1] < 1e30, "its history's windows do not rise")
    require(0 <= history.label_delay < 1e30, "its label delay is out of range")
    require(len(history.classes) == len(history.class_names) <= n_classes, "no such class")
    require(all(0 <= code < n_classes for code in history.classes), "no such class")


def _feature(feature: Feature, field: Field) -> None:
    if isinstance(feature, NumberEncoder):
        require(field.kind != "text", _MISTYPED)
        require(feature.scale > 0, "a column's scale is not positive")
    elif isinstance(feature, DatetimeEncoder):
        require(field.kind in ("date", "duration", "time of day"), _MISTYPED)
        require(all(1e-6 <= c <= 1e6 for c in feature.cycles), "a date's cycle is out of range")
        if feature.trend is not None:
            _feature(feature.trend, field)
    elif isinstance(feature, OneHotEncoder):
        codes = feature.codes
        require(field.kind == "text", _MISTYPED)
        known = all(MISSING_CODE <= code < len(field.levels) for code in codes)
        require(known and len(set(codes)) == len(codes) <= FEW_LEVELS, "bad categories")
    elif isinstance(feature, BandEncoder):
        _bands(feature, field)
    elif isinstance(feature, TargetEncoder):
        require(len(feature.values) == len(feature.columns) <= 3, "a cross has the wrong shape")
        require(all(map(_rises, (*feature.values, feature.keys))), "keys are out of order")
        require(math.prod(map(len, feature.values)) < 2**63, "a cross is too large")
        shape = len(feature.keys), max(2, feature.statistics.shape[-1])
        require_shape("a table of rates", shape, feature.statistics)
    else:
        size, n_scores = feature.hashes.size, max(1, feature.intercepts.size)
        require(field.kind == "text", _MISTYPED)
        require(_rises(feature.hashes) or feature.hashes.shape == (0,), "keys are out of order")
        require_shape("a text model", (size,), feature.idf)
        require_shape("a text model", (size, n_scores), feature.coefficients)
        require_shape("an intercept", (n_scores,), feature.intercepts)
        require(
            (feature.idf >= 1).all() and abs(feature.usual_length) < 100,
            "a text model is out of range",
        )


def _bands(feature: BandEncoder, field: Field) -> None:
    edges, measure = feature.edges, feature.measure
    require(field.kind in _BANDED_KINDS[measure], _MISTYPED)
    require(_rises(edges) or edges.shape == (0,), "bands are out of order")
    require_shape("a column's bands", (feature.n_bands,), feature.shares, most=1)
    require((feature.shares >= 0).all(), "a count is negative")
    if measure == "category":
        known = np.arange(1, len(field.levels) + 1)[: len(edges)]
        require(np.array_equal(edges, known), "bad categories")
    elif last := {"hour": 23, "weekday": 6}.get(measure):
        require(((edges > 0) & (edges <= last)).all(), "a band is out of range")


def _rises(values: Array) -> bool:
    return values.ndim == 1 and len(values) > 0 and bool((values[1:] > values[:-1]).all())
