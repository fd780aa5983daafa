"""Lossless, compact forms of a plan's arrays. Pickles hold them, so the format must not change."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices

_MAX_LEVELS = 256


@dataclass(frozen=True)
class Packed:
    """A vector of integers, or else of positions in `levels`, compressed."""

    data: bytes
    stored_as: str
    dtype: str
    differenced: bool
    levels: Array | None = None


def mostly_ascending(values: Indices) -> bool:
    return bool(np.count_nonzero(values[1:] >= values[:-1]) >= 0.7 * len(values))


def pack(values: Any) -> Any:
    """A vector of integers or of a few distinct floats, packed. Anything else stays as it is."""
    if not (isinstance(values, np.ndarray) and values.ndim == 1 and len(values)):
        return values
    levels, integers = None, values
    if values.dtype.kind == "f":
        levels, integers = np.unique(values, return_inverse=True)
        if len(levels) > _MAX_LEVELS:
            return values
    elif values.dtype.kind != "i":
        return values
    if differenced := levels is None and mostly_ascending(integers):
        integers = np.diff(integers, prepend=0)
    narrow = integers.astype(np.min_scalar_type(-1 - int(np.abs(integers).max())))
    data = zlib.compress(narrow.tobytes())
    return Packed(data, narrow.dtype.str, values.dtype.str, differenced, levels)


def unpack(packed: Any) -> Any:
    if not isinstance(packed, Packed):
        return packed
    integers = np.frombuffer(zlib.decompress(packed.data), packed.stored_as)
    if packed.levels is not None:
        return packed.levels[integers]
    return (integers.cumsum() if packed.differenced else integers).astype(packed.dtype)


def pack_by(values: Indices, keys: Indices) -> tuple[Any, Any]:
    """Pack values that mostly follow from `keys`, as a table by key and the departures from it."""
    table = np.zeros(keys.max() + 1, values.dtype)
    table[keys] = values
    return pack(table), pack(values - table[keys])


def unpack_by(packed: tuple[Any, Any], keys: Indices) -> Indices:
    table, departures = map(unpack, packed)
    return table[keys] + departures


@dataclass(frozen=True)
class SegmentDraws:
    """The random numbers behind a run of new rows: `count` choices below `high`, then the steps.

    Random steps cannot be compressed, but `RandomState` is guaranteed to repeat them.
    """

    start: Any  # A seed, or the generator's state.
    high: int
    count: int

    def repeat(self) -> tuple[Indices, Floats]:
        if isinstance(self.start, tuple):
            rng = np.random.RandomState(0)
            rng.set_state(self.start)
        else:
            rng = np.random.RandomState(self.start)
        return rng.randint(0, self.high, self.count), rng.uniform(size=self.count)


def repeat_draws(runs: tuple[SegmentDraws, ...]) -> tuple[Indices, Floats]:
    """Redraw the choices, numbered on from run to run, and the steps."""
    choices, steps, first = [], [], 0
    for run in runs:
        own, step = run.repeat()
        choices.append(first + own.astype(np.int64))
        steps.append(step)
        first += run.high
    return np.concatenate(choices), np.concatenate(steps)
