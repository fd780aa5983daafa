"""Finds the columns that could decide a split: those that date the rows, and recurring units."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices, Mask
from steelyard._core.tables import Column
from steelyard._evaluation.periods import DAY
from steelyard._evaluation.validation.row_values import in_seconds
from steelyard._features.categories import spelled
from steelyard._features.fields import Field
from steelyard._features.roles import FEW_LEVELS
from steelyard._io.cells.ids import is_named_like_an_id

_NO_EVENT = re.compile(r"(?i)birth|born|(?<![a-z])(dob|bday)(?![a-z])|expir|valid_?until|出生|生日")
_CLOCK = re.compile(r"(?i)(^|[\W_])(time(stamp)?|date|day|week|month|year|period|step|ts?)$")
_UNIT = re.compile(
    r"(?i)(patient|subject|person|participant|customer|client|user|member|account|card|device|"
    r"terminal|merchant|shop|store|household|employee|student|machine|session|e-?mail|mrn)s?$"
)
_LIFETIME = 30 * 365 * DAY
_MOST_UNDATED, _FEWEST_TIMES = 0.2, 3
_LONGEST_LIST = 300  # Closed lists, such as countries and occupations, have fewer values.
_OFTEN, _CLEAR_AGREEMENT, _STEADY = 0.05, 0.1, 0.8
_DEFAULT_SHARE = 0.1  # A value that is more common is a default, such as "guest", and no unit.
_MOST_WORDS, _SURVEYED, _MOST_VISITS = 5, 200, 50


def times_in(field: Field, column: Column) -> Floats | None:
    """Return a column's times if it could date the rows. Undated rows count as the earliest."""
    name = field.name or ""
    if column.missing.mean() > _MOST_UNDATED or _NO_EVENT.search(name):
        return None
    if field.kind != "date" and not (field.kind == "number" and _CLOCK.search(name)):
        return None
    times = in_seconds(column)
    present = times[~column.missing]
    steps = np.diff(present)
    in_order = (steps >= 0).all() or (steps <= 0).all()
    if field.kind == "date":
        early, late = np.quantile(present, [0.02, 0.98])
        # Whole days over a lifetime, in no order, are dates of birth under another name.
        possible = in_order or late - early < _LIFETIME or (present % DAY).any()
    else:  # A number such as "days" or "year" may be any quantity, unless the rows follow it.
        possible = in_order
    if not possible or len(np.unique(present)) < _FEWEST_TIMES:
        return None
    return np.where(column.missing, present.min(), times)


@dataclass(frozen=True)
class Unit:
    """A column of recurring values, such as a patient, and how the class clusters within them."""

    codes: Indices  # From 0, in the order of the values. A row without a value has its own code.
    truth: Mask
    weights: Floats  # How many rows of the table each stands for; 0 for a copy of a record.

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.codes[self.weights > 0], minlength=self.codes.max() + 1)

    @cached_property
    def _totals(self) -> tuple[Array, Array, float]:
        """The weight of each value's cases and of all its rows, and the overall rate."""
        cases, rows = (
            np.bincount(self.codes, w) for w in (self.weights * self.truth, self.weights)
        )
        return cases, rows, float(cases.sum() / rows.sum())

    @cached_property
    def agreement(self) -> float:
        """Fleiss's kappa: 1 if the rows of a value share their class, and 0 if only by chance."""
        cases, rows, rate = self._totals
        own = float(self.weights**2 @ self.truth)  # A row is no evidence for itself.
        pairs = float(cases @ rows) - own
        return ((float(cases @ cases) - own) / pairs - rate) / (1 - rate) if pairs > 1e-6 else 0.0

    @property
    def is_steady(self) -> bool:
        """Whether the class hardly varies within a value: in most values, not just the largest."""
        cases, rows, _ = self._totals
        with_case = (cases > 0) & (self.sizes > 1)
        return self.agreement >= _STEADY and (cases[with_case] / rows[with_case]).mean() >= _STEADY

    @property
    def recurring_cases(self) -> int:
        """The number of values that have a case and another row."""
        return int(np.count_nonzero((self._totals[0] > 0) & (self.sizes > 1)))

    @property
    def recurring_share(self) -> float:
        """The share of the cases whose value has another row."""
        return float(self._totals[0][self.sizes > 1].sum() / self._totals[0].sum())

    @property
    def is_arbitrary(self) -> bool:
        """Whether neighbouring values have little in common, unlike those of a quantity."""
        cases, rows, rate = self._totals
        mates = float(cases[1:] @ rows[:-1] + cases[:-1] @ rows[1:]) / 2
        across = (float(cases[1:] @ cases[:-1]) / max(mates, 1e-9) - rate) / (1 - rate)
        return across < self.agreement / 2


def unit_in(field: Field, column: Column, truth: Mask, weights: Floats) -> Unit | None:
    """Return the column as a unit, if it is like an id or new rows will often bring new values."""
    is_whole = column.kind == "integer" or (
        column.kind == "float" and not (column.values[~column.missing] % 1).any()
    )
    if field.kind not in ("text", "number") or not (is_whole or column.kind == "category"):
        return None
    values = column.as_category()
    counts = np.bincount(values.values)
    absent = values.missing | (counts > _DEFAULT_SHARE * len(truth))[values.values]
    codes = np.where(absent, len(counts) + np.cumsum(absent), values.values)
    unit = Unit(np.unique(codes, return_inverse=True)[1], truth, weights)
    if np.count_nonzero(unit.sizes > 1) <= FEW_LEVELS:
        return None
    name, levels = field.name or "", np.asarray(values.levels)
    if is_named_like_an_id(name) or _UNIT.search(name):
        return unit
    if is_whole and absent.mean() > 0.5:  # An amount that is mostly 0, such as a capital gain.
        return None
    texts = list(map(spelled, levels[:: max(1, len(levels) // _SURVEYED)]))
    if np.mean([len(text.split()) for text in texts]) >= _MOST_WORDS:
        return None
    # An id has a serial number, of some length if it has nothing else.
    serial = re.compile(r"\d{5}" if is_whole else r"\d\d|\d$|@")
    shaped = np.mean([bool(serial.search(text)) for text in texts]) > 0.9
    present = values.values[~absent]
    # A short list may be open too, if each value has few rows that are adjacent or of one class.
    in_blocks = np.count_nonzero(np.diff(present)) < len(levels)
    like_visits = len(present) < _MOST_VISITS * len(levels) and (in_blocks or unit.is_steady)
    is_open = len(levels) > _LONGEST_LIST or (counts[present] == 1).mean() >= _OFTEN or like_visits
    if is_whole:  # Most whole numbers are quantities, so the labels must show that these are not.
        is_open = is_open and unit.agreement >= _CLEAR_AGREEMENT
    return unit if (shaped or is_open) and (not is_whole or unit.is_arbitrary) else None
