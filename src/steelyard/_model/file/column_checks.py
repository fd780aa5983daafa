"""Checks that a model file's columns, history and encoders fit together."""

from __future__ import annotations

import numpy as np

from steelyard._core.integrity import MISTYPED, Invalid, require
from steelyard._features.categories import CategoryContract
from steelyard._features.fields import Field
from steelyard._features.history import MAX_ENTITIES, MAX_WINDOWS, History
from steelyard._features.numbers import DurationContract, NumberContract
from steelyard._features.schema import Schema
from steelyard._features.table_encoding import MAX_WIDTH, Encoder
from steelyard._features.times import DateContract, TimeOfDayContract
from steelyard._features.unit_change import QUANTILES
from steelyard._io.cells.zones import is_zone

_CONTRACTS = {
    "number": NumberContract,
    "boolean": NumberContract,
    "date": DateContract,
    "duration": DurationContract,
    "time of day": TimeOfDayContract,
    "text": CategoryContract,
}


def validate_columns(schema: Schema, encoder: Encoder | None, n_classes: int) -> None:
    names = {field.name for field in schema.fields}
    named = None not in names and len(names) == len(schema.fields) > 0
    require(named or names == {None}, "its column names repeat or are partly absent")
    for field in schema.fields:
        _field(field)
    if schema.history is not None:
        _history(schema.history, schema.fields, n_classes)
    for j in schema.watched:
        is_idle = 0 <= j < len(schema.fields) and not schema.fields[j].is_feature
        require(is_idle and schema.fields[j].contract is not None, "it watches no such column")
    require(0 < len(schema.inputs) <= 2 * MAX_WIDTH, "it reads no column, or too many")
    if encoder is None:
        require(schema.history is None, "it has a history that nothing reads")
        return
    require(not schema.watched, "it watches columns beside a blend")
    for feature in encoder.features:
        places = feature.columns
        require(places and all(0 <= j < len(schema.inputs) for j in places), "no such column")
        feature.validate(schema.inputs[places[0]])
    require(encoder.width <= 2 * MAX_WIDTH, f"it has more than {2 * MAX_WIDTH:,} features")


def _field(field: Field) -> None:
    contract = field.contract
    if contract is None:
        return require(not field.is_feature, "a column in use has no contract")
    require(isinstance(contract, _CONTRACTS[field.kind]), MISTYPED)
    if isinstance(contract, DateContract):
        require(not contract.zone or is_zone(contract.zone), "it has an unknown time zone")
        require(2000 <= contract.last_year < 10_000, "its two-digit years are out of range")
    shares = [getattr(contract, name, 0) for name in ("unknown_share", "word_share")]
    require(all(0 <= share <= 1 for share in (*shares, field.missing_share)), "a share is no share")
    if isinstance(contract, NumberContract):
        sizes = contract.quantiles
        require(len(sizes) in (0, len(QUANTILES)) and min(sizes, default=1) > 0, "bad quantiles")
        require(len(contract.limits) in (0, 2), "a range must have two ends")
        require(len(contract.codes) in (0, 2), "a flag must have two codes")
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
    require(0 <= history.unlabelled_share <= 1, "its share of unlabelled rows is no share")
    require(len(history.classes) == len(history.class_names) <= n_classes, "no such class")
    require(all(0 <= code < n_classes for code in history.classes), "no such class")
