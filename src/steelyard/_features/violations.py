"""Counts the cells of new rows that break their column's contract, and says what they show.

Evidence of another encoding gives a refusing notice. Rows that are merely unusual give a warning.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from steelyard._core.words import counted, listed, percent
from steelyard._features.categories import CategoryContract
from steelyard._features.contract import CellSource
from steelyard._features.fields import Field
from steelyard._features.numbers import ROWS_TO_JUDGE, NumberContract
from steelyard._features.unit_change import unit_factor
from steelyard.exceptions import Notice

_NOTABLE_RISE = 0.5  # In the share of a column that is missing.
_MOST_ROWS = 0.6
_MAX_NOTICES = 20
_LARGE_BATCH, _EXPECTED_VALUES = 100, 50  # Rows, and the values that training suggests for them.
_STRAY_CODES = 0.02  # Of the rows. A count that was only 0 or 1 in training has a rare 2.
_WHOLE_BATCH = 0.9


@dataclass(frozen=True)
class ContractViolations:
    """The violations in some rows. Those of a table's parts add up to those of the whole."""

    rows: int = 0
    counts: Counter[tuple[int, str]] = field(default_factory=Counter)  # By field and kind.
    certain: tuple[Notice, ...] = ()  # Notices that hold however few rows are at fault.
    size_bins: Counter[tuple[int, int]] = field(default_factory=Counter)  # By field and bin.
    first_faults: dict[int, int] = field(default_factory=dict)  # A row, by field.
    first_far: dict[int, int] = field(default_factory=dict)  # Likewise.

    def __add__(self, other: ContractViolations) -> ContractViolations:
        return ContractViolations(
            self.rows + other.rows,
            self.counts + other.counts,
            tuple(dict.fromkeys(self.certain + other.certain)),
            self.size_bins + other.size_bins,
            other.first_faults | self.first_faults,
            other.first_far | self.first_far,
        )

    def notices(self, fields: Sequence[Field]) -> list[Notice]:
        """Return the refusing notices, then a warning of each violation that has grown commoner."""
        found = list(self.certain)
        for position in sorted({position for position, _ in self.counts}):
            refusal = self._refusal(fields[position], position)
            found += [refusal] if refusal else self._warnings(fields[position], position)
        notes = [notice for notice in found if not notice.refusing]
        if (n_more := len(notes) - _MAX_NOTICES) > 0:
            notes[_MAX_NOTICES:] = [Notice("more", f"There are {n_more:,} more such warnings.")]
        return [notice for notice in found if notice.refusing] + notes

    def _refusal(self, field: Field, position: int) -> Notice | None:
        """Return the evidence, if there is any, that a column is not encoded as in training."""
        missing, other, first, sized, lost, gained = (
            self.counts[position, kind]
            for kind in (
                *("missing", "other_code", "first_code"),
                *("sized", "lost_percent", "gained_percent"),
            )
        )
        contract, rows, source = field.contract, self.rows, CellSource.of(field.name, position)
        row = self.first_faults.get(position)
        where = "" if row is None or rows == 1 else f" The first is row {row} (from 0)."
        expected = rows * (1 - field.missing_share)
        if missing == rows >= _LARGE_BATCH and expected >= _EXPECTED_VALUES:
            finding = f"is empty in all {rows:,} rows, though it had values in training."
            return source.refusal("empty_column", finding, "Fill it in.")
        if zoneless := self.counts[position, "lost_zone"]:
            some = "." if zoneless == rows - missing else f" in {counted(zoneless, 'row')}.{where}"
            finding = f"had a time zone in training, but now has none{some}"
            return source.refusal("lost_zone", finding, "Give its times their zone.", row)
        if other and (not first or other > _STRAY_CODES * (rows - missing)):
            codes = field.levels
            if isinstance(contract, NumberContract):
                codes = [f"{code:g}" for code in contract.codes or (0, 1)]
            finding = (
                f"was a flag of {listed(codes)} in training, but has other codes in {other:,} of "
                f"{counted(rows, 'row')}.{where}"
            )
            return source.refusal("other_coding", finding, "Code it as in training.", row)
        # An older model's limit is a looser one, which some true fractions pass.
        is_strict = isinstance(contract, NumberContract) and contract.fraction_limit is not None
        if lost > sized * (_STRAY_CODES if is_strict else 0.5) or gained > sized / 2:
            finding = (
                "had a percent sign in training, where 32% was read as 0.32, but now has none, and "
                f"far larger values.{where}"
                if lost > gained
                else "had no percent sign in training, but now has one, and since 32% is read as "
                "0.32, far smaller values."
            )
            return source.refusal("percent_sign", finding, "Write them as in training.", row)
        if not isinstance(contract, NumberContract) or sized < ROWS_TO_JUDGE:
            return None
        bins = {size: count for (j, size), count in self.size_bins.items() if j == position}
        is_whole = sum(bins.values()) >= _WHOLE_BATCH * sized
        if is_whole and (factor := unit_factor(contract.quantiles, contract.extremes, bins)):
            finding = (
                f"is {max(factor, 1 / factor):,.0f} times {'larger' if factor > 1 else 'smaller'} "
                "than in training throughout, as if it had another unit."
            )
            return source.refusal("other_unit", finding, "Convert it.")
        return None

    def _warnings(self, field: Field, position: int) -> Iterator[Notice]:
        missing, unknown, words, other, sized, small, large = (
            self.counts[position, kind]
            for kind in ("missing", "unknown", "words", "other_code", "sized", "small", "large")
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
        if isinstance(contract, NumberContract) and other:
            yield source.notice(
                "stray_code",
                f"had only two values in training, but has others in {other:,} of {rows:,} rows.",
            )
        elif sized >= ROWS_TO_JUDGE and max(small, large) > _MOST_ROWS * sized:
            yield source.notice(
                "other_scale",
                f"is far {'larger' if large > small else 'smaller'} than in training in "
                f"{max(small, large):,} of {rows:,} rows.",
                "Check that its unit is the same.",
            )
        elif field.is_feature and (far := self.counts[position, "far"]):
            row = self.first_far.get(position)
            where = (
                f" in {far:,} of {rows:,} rows. The first is row {row} (from 0)."
                if rows > 1
                else "."
            )
            finding = f"is far outside the training range{where}"
            remedy = "See whether that is a slip; the model knows nothing of such values."
            yield replace(source.notice("far_value", finding, remedy), row=row)

    def _exceeds(self, count: int, usual_share: float) -> bool:
        """Say whether a count is above the usual one by more than chance, and by enough to matter.

        That is twice the usual count, or half of all the other rows.
        """
        usual = usual_share * self.rows
        noise = 3 * math.sqrt(usual * (1 - usual_share))
        return count > usual + max(noise, min(usual, (self.rows - usual) / 2))
