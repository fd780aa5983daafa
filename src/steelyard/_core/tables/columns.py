"""One column of any table, as NumPy values, and the synthetic cells made from it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from steelyard._core.arrays import Array, Floats, Mask, dense
from steelyard._core.kernels.interpolation import integer_gaps, shift_integers
from steelyard._core.plan import NewRows

Kind: TypeAlias = Literal["float", "integer", "boolean", "time", "category"]

KIND_OF_DTYPE: dict[str, Kind] = {
    "f": "float",
    "i": "integer",
    "u": "integer",
    "b": "boolean",
    "m": "time",
    "M": "time",
}
_EXACT_IN_FLOAT = 2**53


def base_for(extremes: tuple[int, ...]) -> int | None:
    """What to subtract from integers between these, if floats would lose their last digits."""
    return min(extremes) if max(map(abs, extremes), default=0) > _EXACT_IN_FLOAT else None


@dataclass(frozen=True)
class Column:
    """`values` hold anything where `missing`, except that a category's code is then the last."""

    kind: Kind
    values: Array  # For a category, int32 positions in `levels`.
    missing: Mask
    levels: Array | None = None  # Sorted, where the values allow it.
    zoned: bool = False  # Whether times came with a zone. They are then in UTC.
    zone: str = ""  # How the container names that zone.
    written: Array | None = None  # Each row's text, if `levels` spell some of it in another way.

    @classmethod
    def of_array(cls, values: Array, missing: Mask | None = None) -> Column:
        """A column of numbers, booleans or NumPy times."""
        is_nan = np.isnan(values) if values.dtype.kind in "fmM" else np.zeros(len(values), bool)
        missing = is_nan if missing is None else is_nan | missing
        return cls(KIND_OF_DTYPE[values.dtype.kind], values, missing)

    @classmethod
    def of_codes(cls, codes: Array, levels: Array) -> Column:
        """A category column from codes in any order, where -1 is missing."""
        used = np.flatnonzero(np.bincount(codes[codes >= 0], minlength=len(levels)))
        try:
            used = used[np.argsort(levels[used], kind="stable")]
        except TypeError:
            used = used[np.argsort([repr(level) for level in levels[used]], kind="stable")]
        rank = np.full(len(levels) + 1, len(used), np.int32)
        rank[used] = np.arange(len(used))
        return cls("category", rank[codes], codes < 0, levels[used])

    def as_category(self) -> Column:
        if self.kind == "category":
            return self
        codes = np.full(len(self.values), -1)
        levels, codes[~self.missing] = np.unique(self.values[~self.missing], return_inverse=True)
        return Column.of_codes(codes, levels)

    def distinct(self) -> Array:
        """Of a category, the value of each code as a Python object; None is for missing."""
        levels = np.asarray(self.levels).astype(object)
        return np.append(levels, [None]) if self.missing.any() else levels

    def cells(self) -> Array:
        """The values as Python objects, with None where they are missing."""
        if self.kind == "category":
            return self.distinct()[self.values]
        cells = self.values.astype(object)
        cells[self.missing] = None
        return cells

    def floats(self, base: int | None = None) -> Floats:
        """The values for measuring distance, NaN where missing; huge integers start from 0.

        For a partition of a column, `base` is the `base_for` the whole of it.
        """
        values = self._ticks() if self.kind == "time" else self.values
        base = base_for(self.extremes()) if base is None else base
        if base is not None and values.dtype.kind in "iu":
            values = integer_gaps(np.array([base], values.dtype), values)
        elif base is not None:
            values = values - base
        return np.where(self.missing, np.nan, values.astype(np.float64))

    def extremes(self) -> tuple[int, ...]:
        """The least and the greatest value, if these are integers that a float may not hold."""
        if self.values.dtype.kind not in "iumM" or self.values.itemsize < 8 or self.missing.all():
            return ()
        present = (self._ticks() if self.kind == "time" else self.values)[~self.missing]
        return int(present.min()), int(present.max())

    def synthetic(self, new: NewRows, position: int) -> Array:
        """The cells of this column in the rows `new`; meaningless where the source is missing."""
        values = self._ticks() if self.kind == "time" else self.values
        start = values[new.source]
        if new.offsets is not None:
            offset = dense(new.offsets[:, [position]]).ravel()
            offset = np.where(self.missing[new.partner], 0, offset)
        else:
            end = values[new.partner]
            difference = end - start if self.kind == "float" else integer_gaps(start, end)
            offset = new.step * np.where(self.missing[new.partner], 0, difference)
        if self.kind == "float":
            return (start + offset).astype(values.dtype)
        if self.kind != "time":
            return shift_integers(start, offset)
        grain = self._time_grain()
        return (shift_integers(start // grain, offset / grain) * grain).view(self.values.dtype)

    def _ticks(self) -> Array:
        return np.where(self.missing, 0, self.values.astype(np.int64))

    def _time_grain(self) -> int:
        """Ticks in the coarsest unit that all values share, so that dates stay whole days."""
        unit, ticks = np.datetime_data(self.values.dtype)[0], self._ticks()
        if unit in ("Y", "M", "generic"):
            return 1
        for coarse in ("D", "s", "ms", "us"):
            grain = int(np.timedelta64(1, coarse) // np.timedelta64(1, unit))  # type: ignore[call-overload]
            if grain > 1 and not (ticks % grain).any():
                return grain
        return 1
