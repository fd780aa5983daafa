"""The values at which a model's answer jumps, where another runtime's last digit would show."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from steelyard._core.arrays import Array, Floats
from steelyard._core.tables.objects import object_array
from steelyard._evaluation.periods import DAY
from steelyard._features.bands import BandEncoder
from steelyard._features.categories import CategoryContract
from steelyard._features.durations import HOUR
from steelyard._features.encoders import DatetimeEncoder, NumberEncoder
from steelyard._features.numbers import NumberContract, numeric_marks
from steelyard._features.table_encoding import Feature
from steelyard._features.target_encoder import TargetEncoder
from steelyard._features.times import zone_of
from steelyard._io.cells.zones import clock_changes
from steelyard._model.arrays import Trees
from steelyard._model.model import Model

TIME_TYPES = {"date": "M8[us]", "duration": "m8[us]", "time of day": "m8[us]"}

# Of one column's splits, categories or codes. A forest has too many splits to try each alone.
_MOST = 256
_MONDAY = 20_094 * DAY  # 2025-01-06.


def splits_by_feature(model: Model) -> list[Floats]:
    """Return for each encoded feature the sorted thresholds at which any tree splits it."""
    forests = [leaf for leaf in model.blend.leaves if isinstance(leaf, Trees)]
    features = np.concatenate([[], *(trees.feature for trees in forests)])
    thresholds = np.concatenate([[], *(trees.threshold for trees in forests)])
    order = np.argsort(features)
    starts = np.searchsorted(features[order], np.arange(model.encoder.width))
    return [np.unique(own) for own in np.split(thresholds[order], starts)[1:]]


def boundary_values(model: Model, splits: list[Floats]) -> list[Array]:
    """Return for each input the raw values on and beside its boundaries. Times are in seconds."""
    features = model.encoder.features
    starts = list(accumulate((len(feature.suffixes) for feature in features), initial=0))
    found: list[Array] = []
    for position, field in enumerate(model.schema.inputs):
        if isinstance(field.contract, CategoryContract):
            found.append(object_array([*field.levels[:_MOST], "", "unseen"]))
            continue
        is_time, parts = field.kind in TIME_TYPES, [np.array([0.0, np.nan])]
        for feature, start in zip(features, starts, strict=False):
            if position in feature.columns:
                parts += _of_feature(feature, position, splits[start], is_time)
        if isinstance(field.contract, NumberContract):
            parts.append(np.array([np.inf, -np.inf, *numeric_marks(model.schema.missing)]))
        if zone := zone_of(field.contract):
            changes = clock_changes(zone)[0]
            parts += [changes - 1, changes]
        values = np.concatenate(parts)
        found.append(np.unique(whole_seconds(values) if is_time else values))
    return found


def whole_seconds(seconds: Floats) -> Floats:
    """Round times to the second, within the years in which a double holds every microsecond."""
    return seconds.clip(-4e9, 8e9).round()


def _of_feature(feature: Feature, position: int, splits: Floats, is_time: bool) -> Iterator[Floats]:
    """Yield one encoder's boundary values. `splits` are those of its first feature."""
    unit = DAY if is_time else 1

    def around(values: Floats) -> Floats:
        if is_time:
            return np.concatenate([values - 1, values, values + 1])
        below, above = np.nextafter(values, -np.inf), np.nextafter(values, np.inf)
        return np.concatenate([below, values, above, values.clip(-1e38, 1e38).astype(np.float32)])

    number = feature.trend if isinstance(feature, DatetimeEncoder) else feature
    if isinstance(number, NumberEncoder):
        limits = [limit for limit in (number.low, number.median, number.high) if limit is not None]
        yield around(np.array(limits) * unit)
        last_left = _thinned(splits).astype(np.float32)
        for scaled in (last_left, np.nextafter(last_left, np.float32(np.inf))):
            yield (number.median + number.scale * scaled.astype(np.float64)) * unit
    if isinstance(feature, TargetEncoder):
        yield _thinned(feature.values[feature.columns.index(position)]) * float(unit)
    hours = _MONDAY + HOUR * np.arange(7 * 24.0)
    if isinstance(feature, DatetimeEncoder) and feature.cycles:
        yield hours
        for length in feature.cycles:  # A sine or a cosine is 0 at each quarter of its cycle.
            yield (np.arange(-4, 4) / 4 + [[0], [_MONDAY // (length * DAY)]]).ravel() * length * DAY
    if isinstance(feature, BandEncoder) and feature.measure in ("hour", "weekday"):
        starts = hours[:24] if feature.measure == "hour" else hours[::24]
        yield around(np.append(starts, starts - _MONDAY - 3 * DAY))  # Also before 1970.
    elif isinstance(feature, BandEncoder):
        yield around(np.append(feature.edges, feature.special))


def _thinned(values: Array) -> Array:
    return values[:: max(1, -(-len(values) // _MOST))]
