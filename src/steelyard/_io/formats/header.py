"""Judge whether a row holds column names, by comparing it with the rows below it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from steelyard._io.cells.spellings import PLACEHOLDERS

Row = Sequence[str]

_VALUE = re.compile(
    r"(?i)[-+−(]?[$€£¥]? ?[-−]?[.,]?\d[\d.,'\s:/+-]*(e[-+]?\d+|t[\d:.+-]+z?)? ?[%$€£¥)]?"
    r"|\d{1,2}[ -][a-z]{3}[ -]\d{2,4}[\d: ]*|true|false|[-+]?inf"
)
_MAX_COLUMNS = 300


def is_value(cell: str) -> bool:
    """Say whether `cell` looks like a number, a date or a truth value rather than a word."""
    return bool(_VALUE.fullmatch(cell))


@dataclass
class HeaderClues:
    """Counts of a row's cells, by how each relates to its column."""

    words_over_values: int = 0
    new_words: int = 0  # Absent from a column whose other words repeat.
    repeated_words: int = 0
    values: list[str] = field(default_factory=list)
    values_out_of_range: int = 0

    @property
    def like_data(self) -> int:
        return self.repeated_words + len(self.values)

    @property
    def numbered_names(self) -> bool:
        """Whether the values are names such as years, wavelengths or 0, 1, 2."""
        numbers = [_number(value) for value in self.values]
        if self.repeated_words or not numbers:
            return False
        if len(numbers) >= 3 and self.values == [str(n) for n in range(len(numbers))]:
            return True
        rising = all(a < b for a, b in pairwise(numbers))
        years = all(re.fullmatch(r"(19|20)\d\d([-/]\d\d){0,2}", value) for value in self.values)
        apart = self.values_out_of_range == len(numbers)
        if self.words_over_values:
            return years or (rising and len(numbers) > 1)
        return apart and ((years and len(numbers) > 1) or (rising and len(numbers) > 5))


def weigh(row: Row, below: Sequence[Row]) -> HeaderClues:
    evidence = HeaderClues()
    # A header that is repeated further down is no evidence against itself.
    below = [other for other in below if other != row] or below
    positions = list(range(len(row)))
    if len(row) > _MAX_COLUMNS:
        positions = positions[: _MAX_COLUMNS - 5] + positions[-5:]
    for position in positions:
        cell = row[position]
        column = [other[position] for other in below]
        column = [other for other in column if other.lower() not in PLACEHOLDERS]
        if cell.lower() in PLACEHOLDERS:
            continue
        holds_values = sum(map(is_value, column)) > 0.7 * len(column)
        if is_value(cell):
            evidence.values.append(cell)
            evidence.values_out_of_range += _out_of_range(cell, column)
        elif holds_values:
            evidence.words_over_values += 1
        elif cell in column:
            evidence.repeated_words += 1
        elif len(set(column)) <= len(column) / 2:
            evidence.new_words += 1
    return evidence


def is_header(evidence: HeaderClues) -> bool | None:
    """Say whether a row is a header, or return None if it is as much like names as like data."""
    if not evidence.like_data or evidence.numbered_names:
        return True
    if not evidence.words_over_values:
        return not evidence.values and evidence.new_words > evidence.repeated_words
    if evidence.words_over_values + evidence.new_words > evidence.like_data:
        return True
    return None


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return float("nan")


def _out_of_range(cell: str, column: Sequence[str]) -> bool:
    number = _number(cell)
    numbers = [other for other in map(_number, column) if other == other]
    if number != number:
        return len(numbers) > len(column) / 2
    if len(numbers) < 2:
        return False
    spread = max(numbers) - min(numbers)
    return not min(numbers) - spread <= number <= max(numbers) + spread
