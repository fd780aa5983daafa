"""Reads ordinary cells one at a time, as their contracts would, and declines all others.

A number is a float, and a date its microseconds since 1970; NaN is missing. A known category is
its code, an unknown one its key, and a missing one `MISSING_CODE`.
"""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from steelyard._features.categories import CategoryContract
from steelyard._features.encoders import MISSING_CODE
from steelyard._features.fields import Contract
from steelyard._features.numbers import NumberContract, numeric_marks
from steelyard._features.times import DateContract
from steelyard._io.cells.spellings import is_unicode, iso_time

Violations = list[tuple[int, str]]  # Each violation of a contract, by its field and kind.
CellReader = Callable[[Any, Violations], Any]

_NUMBERS = frozenset([float, int, bool, np.float64, np.int64])
_EXACT_IN_FLOAT = 2**53
_EPOCH, _MICROSECOND = dt.datetime(1970, 1, 1), dt.timedelta(microseconds=1)
_YEARS = range(1900, 2200)
MICROSECONDS_A_DAY = 86_400e6


class Unusual(Exception):
    """Raised when a cell or a model needs the general path through the column's contract."""


def cell_reader(contract: Contract | None, position: int, missing: tuple[str, ...]) -> CellReader:
    if isinstance(contract, NumberContract):
        return _number_reader(contract, position, missing)
    if isinstance(contract, CategoryContract):
        return _category_reader(contract, position, missing)
    if isinstance(contract, DateContract):
        return _date_reader(contract, position, missing)
    raise Unusual


def _is_absent(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def _number_reader(contract: NumberContract, position: int, missing: tuple[str, ...]) -> CellReader:
    marks, codes = frozenset(numeric_marks(missing)), contract.flag_codes
    largest = min(float(_EXACT_IN_FLOAT), contract.largest_fraction)
    low, high = contract.limits or (-largest, largest)
    low, high = max(low, -largest), min(high, largest)

    def read(cell: Any, violations: Violations) -> float:
        if type(cell) in _NUMBERS and low <= cell <= high and cell not in marks:
            if codes and cell not in codes:
                raise Unusual
            return float(cell)
        if not _is_absent(cell):
            raise Unusual
        violations.append((position, "missing"))
        return math.nan

    return read


def _category_reader(
    contract: CategoryContract, position: int, missing: tuple[str, ...]
) -> CellReader:
    codes, absent = contract.codes, contract.missing_keys(missing)

    def read(cell: Any, violations: Violations) -> int | str:
        if type(cell) is str:
            text = cell.strip()
        elif type(cell) is int and abs(cell) < _EXACT_IN_FLOAT and not contract.keeps_numerals:
            text = str(cell)
        elif _is_absent(cell):
            violations.append((position, "missing"))
            return MISSING_CODE
        else:
            raise Unusual
        if (code := codes.get(text)) is not None:
            return code
        if not is_unicode(text):
            raise Unusual
        if (code := contract.codes_by_key.get(key := contract.key(text))) is not None:
            return code
        if contract.is_two_valued and key not in absent:
            raise Unusual
        violations.append((position, "missing" if key in absent else "unknown"))
        return MISSING_CODE if key in absent else key

    return read


def _date_reader(contract: DateContract, position: int, missing: tuple[str, ...]) -> CellReader:
    def read(cell: Any, violations: Violations) -> float:
        if _is_absent(cell):
            violations.append((position, "missing"))
            return math.nan
        moment = _moment(cell) if type(cell) is not str or cell not in missing else None
        if moment is None or moment.year not in _YEARS:
            raise Unusual
        offset = moment.utcoffset()
        since = moment.replace(tzinfo=None) - _EPOCH - (offset or dt.timedelta())
        ticks = float(since // _MICROSECOND)
        lost_time = contract.has_times and not ticks % MICROSECONDS_A_DAY
        if lost_time or bool(contract.zoned) != (offset is not None):
            raise Unusual
        return ticks

    return read


def _moment(cell: Any) -> dt.datetime | None:
    if type(cell) is dt.datetime:
        return cell
    if type(cell) is dt.date:
        return dt.datetime.combine(cell, dt.time())
    return iso_time(cell) if type(cell) is str else None
