"""What the contracts coped with in new rows, but a model may have scored badly."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from steelyard._features.categories import CategoryContract
from steelyard._features.fields import Field
from steelyard._features.numbers import ROWS_TO_JUDGE, NumberContract

_NOTABLE_RISE = 0.5  # In the share of a column that is missing.
_MOST_ROWS = 0.6
_MAX_WARNINGS = 20


@dataclass(frozen=True)
class Surprises:
    """Those of the parts of a table add up to those of the whole."""

    rows: int = 0
    counts: Counter[tuple[int, str]] = field(default_factory=Counter)  # By field and kind.
    certain: tuple[str, ...] = ()  # Warnings that rest on no count.

    def __add__(self, other: Surprises) -> Surprises:
        certain = tuple(dict.fromkeys(self.certain + other.certain))
        return Surprises(self.rows + other.rows, self.counts + other.counts, certain)

    def warnings(self, fields: Sequence[Field]) -> list[str]:
        found = list(self.certain)
        for position in sorted({position for position, _ in self.counts}):
            subject = subject_of(fields[position].name, position)
            found += [f"{subject} {text}" for text in self._of_field(fields[position], position)]
        if len(found) > _MAX_WARNINGS:
            found[_MAX_WARNINGS:] = [
                f"There are {len(found) - _MAX_WARNINGS:,} more such warnings."
            ]
        return found

    def _of_field(self, field: Field, position: int) -> Iterator[str]:
        missing, unknown, words, sized, small, large = (
            self.counts[position, kind]
            for kind in ("missing", "unknown", "words", "sized", "small", "large")
        )
        contract, rows = field.contract, self.rows
        if isinstance(contract, CategoryContract) and self._exceeds(
            unknown, contract.unknown_share
        ):
            yield (
                f"has a category that the model does not know in {unknown:,} of {rows:,} rows, "
                "which were scored without it."
            )
        if isinstance(contract, NumberContract) and self._exceeds(words, contract.word_share):
            yield f"has words for numbers in {words:,} of {rows:,} rows, which count as missing."
        # A few rows may all lack what training rows often lacked.
        elif missing / rows > field.missing_share + _NOTABLE_RISE and self._exceeds(
            missing, field.missing_share
        ):
            yield (
                f"is missing in {missing / rows:.0%} of the rows, against "
                f"{field.missing_share:.0%} in training."
            )
        if isinstance(contract, NumberContract) and contract.is_flag and small + large:
            yield (
                f"was a flag in training, but has other sizes than 0 and 1 in {small + large:,} of "
                f"{rows:,} rows. Check that it is coded in the same way."
            )
        elif sized >= ROWS_TO_JUDGE and max(small, large) > _MOST_ROWS * sized:
            yield (
                f"is far {'larger' if large > small else 'smaller'} than in training in "
                f"{max(small, large):,} of {rows:,} rows. Check that its unit is the same."
            )

    def _exceeds(self, count: int, usual_share: float) -> bool:
        """By more than chance, and by twice the usual count or half of all other rows."""
        usual = usual_share * self.rows
        noise = 3 * math.sqrt(usual * (1 - usual_share))
        return count > usual + max(noise, min(usual, (self.rows - usual) / 2))


def subject_of(name: str | None, position: int) -> str:
    return f"Column {position if name is None else name!r}"
