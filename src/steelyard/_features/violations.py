"""Counts the cells of new rows that break their column's contract, but could still be scored."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from steelyard._core.words import percent
from steelyard._features.categories import CategoryContract
from steelyard._features.contract import CellSource
from steelyard._features.fields import Field
from steelyard._features.numbers import ROWS_TO_JUDGE, NumberContract
from steelyard.exceptions import Notice

_NOTABLE_RISE = 0.5  # In the share of a column that is missing.
_MOST_ROWS = 0.6
_MAX_NOTICES = 20


@dataclass(frozen=True)
class ContractViolations:
    """The violations in some rows. Those of a table's parts add up to those of the whole."""

    rows: int = 0
    counts: Counter[tuple[int, str]] = field(default_factory=Counter)  # By field and kind.
    certain: tuple[Notice, ...] = ()  # Notices that hold however few rows are at fault.

    def __add__(self, other: ContractViolations) -> ContractViolations:
        certain = tuple(dict.fromkeys(self.certain + other.certain))
        return ContractViolations(self.rows + other.rows, self.counts + other.counts, certain)

    def notices(self, fields: Sequence[Field]) -> list[Notice]:
        """Return a notice for each violation that is commoner than it was in training."""
        found = list(self.certain)
        for position in sorted({position for position, _ in self.counts}):
            found += self._of_field(fields[position], position)
        if (n_more := len(found) - _MAX_NOTICES) > 0:
            found[_MAX_NOTICES:] = [Notice("more", f"There are {n_more:,} more such warnings.")]
        return found

    def _of_field(self, field: Field, position: int) -> Iterator[Notice]:
        missing, unknown, words, sized, small, large = (
            self.counts[position, kind]
            for kind in ("missing", "unknown", "words", "sized", "small", "large")
        )
        contract, rows, source = field.contract, self.rows, CellSource.of(field.name, position)
        if isinstance(contract, CategoryContract) and self._exceeds(
            unknown, contract.unknown_share
        ):
            yield source.notice(
                "unknown_category",
                f"has a category that the model does not know in {unknown:,} of {rows:,} rows, "
                "which were scored without it.",
            )
        if isinstance(contract, NumberContract) and self._exceeds(words, contract.word_share):
            yield source.notice(
                "words_for_numbers",
                f"has words for numbers in {words:,} of {rows:,} rows, which count as missing.",
            )
        # A few rows may all lack what training rows often lacked.
        elif missing / rows > field.missing_share + _NOTABLE_RISE and self._exceeds(
            missing, field.missing_share
        ):
            yield source.notice(
                "newly_missing",
                f"is missing in {percent(missing / rows, 0)} of the rows, against "
                f"{percent(field.missing_share, 0)} in training.",
            )
        if isinstance(contract, NumberContract) and contract.is_flag and small + large:
            yield source.notice(
                "other_coding",
                f"was a flag in training, but has other sizes than 0 and 1 in {small + large:,} of "
                f"{rows:,} rows.",
                "Check that it is coded in the same way.",
            )
        elif sized >= ROWS_TO_JUDGE and max(small, large) > _MOST_ROWS * sized:
            yield source.notice(
                "other_scale",
                f"is far {'larger' if large > small else 'smaller'} than in training in "
                f"{max(small, large):,} of {rows:,} rows.",
                "Check that its unit is the same.",
            )

    def _exceeds(self, count: int, usual_share: float) -> bool:
        """Say whether a count is above the usual one by more than chance, and by enough to matter.

        That is twice the usual count, or half of all the other rows.
        """
        usual = usual_share * self.rows
        noise = 3 * math.sqrt(usual * (1 - usual_share))
        return count > usual + max(noise, min(usual, (self.rows - usual) / 2))
