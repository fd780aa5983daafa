"""The contract of a column of categories or text: which spellings are one value."""

from __future__ import annotations

import datetime as dt
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steelyard._core.personal import holds_an_address
from steelyard._core.tables import Column
from steelyard._core.tables.objects import object_array
from steelyard._features.contract import MIN_COUNT, CellSource, ReadColumn, first_of, level_counts
from steelyard._io.cells.ids import can_have_case, case_tells_apart
from steelyard._io.cells.parsing import TRUTH_WORDS
from steelyard._io.cells.spellings import AMONG_WORDS, fold, label_key, missing_words
from steelyard.exceptions import Notice

_DIGITS_BEYOND_FLOAT = 8  # In single precision.
_SEPARATOR = b"\xff"  # It occurs in no UTF-8.
_MISSING_KEYS = frozenset(["", "na", *map(fold, AMONG_WORDS)])
_TRUTH_KEYS = {"true": "1", "false": "0"}
# With three digits after it, the mark may be one of thousands.
_NUMERAL = re.compile(r"(-?)\+?([0-9]++)(?:[.,](?![0-9]{3}$)([0-9]*+))?")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}(?:,[0-9]{3})+")


def spelled(value: Any) -> str:
    """Return a value as text, in the same way in a typed column and among cells of other types."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, Decimal):
        value = int(value) if value.as_tuple().exponent == 0 else float(value)
    if isinstance(value, dt.datetime) and value.tzinfo is None:
        value = np.datetime64(value)
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, np.datetime64):
        return str(value.astype("datetime64[us]").item()).removesuffix(" 00:00:00")
    return str(value)


def pack(levels: Sequence[str]) -> NDArray[np.uint8]:
    joined = b"".join(level.encode(errors="surrogatepass") + _SEPARATOR for level in levels)
    return np.frombuffer(joined, np.uint8)


@dataclass(frozen=True, eq=False)
class CategoryContract:
    """Reads categories, ignoring case, spacing and numerals' forms unless training needed them."""

    vocabulary: NDArray[np.uint8]  # The common values, commonest first, each in its usual spelling.
    keeps_case: bool = False  # Training had both "a" and "A".
    keeps_numerals: bool = False  # Training had both "007" and "7".
    unknown_share: float = 1.0  # The share of unknown values that fresh rows would have.
    holds_ids: bool = False  # Then "u8Zt" and "u8ZT" are two values.
    has_long_numbers: bool = (
        False  # Training had whole numbers with more digits than a float may hold.
    )

    @classmethod
    def learn(
        cls, column: Column, source: CellSource, *, is_entity: bool = False, as_given: bool = False
    ) -> CategoryContract:
        """Learn the vocabulary. It takes an e-mail address only if the role is `as_given`."""
        is_exact, column = column.kind != "float", column.as_category()
        counts = level_counts(column)
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        texts = [spelled(level) for level in np.asarray(column.levels)[order]]
        letters = {text for text in texts if len(text) == 1}
        numerals = {text.removesuffix(".0") for text in texts if _NUMERAL.fullmatch(text)}
        contract = cls(
            pack([]),
            keeps_case=len({letter.casefold() for letter in letters}) < len(letters),
            keeps_numerals=len(set(map(_plain_numeral, numerals))) < len(numerals),
            has_long_numbers=is_exact
            and any(len(text) >= _DIGITS_BEYOND_FLOAT and text.isdigit() for text in numerals),
            holds_ids=is_entity or case_tells_apart(texts, str(source.name)),
        )
        absent = _MISSING_KEYS | set(map(contract.key, source.missing))
        if "NA" not in texts or not missing_words(["NA"], [t for t in texts[:200] if t != "NA"]):
            absent -= {"na"} - set(map(fold, source.missing))
        totals, usual = Counter[str](), dict[str, str]()
        for text, count in zip(texts, counts[order].tolist(), strict=True):
            if (key := contract.key(text)) not in absent:
                totals[key] = totals.get(key, 0) + count
                usual.setdefault(key, text)
        common = [usual[key] for key, count in totals.most_common() if count >= MIN_COUNT]
        common = [text for text in common if as_given or not holds_an_address(text)]
        # Leave one out: a row would be unknown if its value were too rare among the other rows.
        unknown = sum(count for count in totals.values() if count <= MIN_COUNT)
        return replace(
            contract, vocabulary=pack(common), unknown_share=unknown / len(column.values)
        )

    def forgetting(self) -> CategoryContract:
        """Return the same contract without its vocabulary, so that it stores no row's value."""
        return replace(self, vocabulary=pack([]), unknown_share=1.0)

    @cached_property
    def levels(self) -> list[str]:
        packed = self.vocabulary.tobytes().split(_SEPARATOR)[:-1]
        return [level.decode(errors="surrogatepass") for level in packed]

    @cached_property
    def codes(self) -> dict[str, int]:
        """The code of each known category, by its usual spelling."""
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def codes_by_key(self) -> dict[str, int]:
        codes = {self.key(level): code for level, code in reversed(self.codes.items())}
        truths = {TRUTH_WORDS.get(key): code for key, code in codes.items()}
        if len(codes) == 2 and truths.keys() == {True, False}:  # Yes and no may become 1 and 0.
            return {word: truths[truth] for word, truth in TRUTH_WORDS.items()} | codes
        return codes

    def keeps_case_of(self, text: str) -> bool:
        """Say whether a value differs from the same in another case."""
        if self.keeps_case and len(text) == 1:
            return True
        if not self.holds_ids or not can_have_case(text):
            return False
        return (lower := text.lower()) not in _MISSING_KEYS and lower not in _TRUTH_KEYS

    @cached_property
    def is_two_valued(self) -> bool:
        """Whether training had the same two values throughout."""
        return len(self.levels) == 2 and not self.unknown_share

    @cached_property
    def is_flag(self) -> bool:
        """Whether those two are words for yes and no."""
        return self.is_two_valued and TRUTH_WORDS.keys() <= self.codes_by_key.keys()

    def key(self, text: str) -> str:
        """Normalise a value, so that all its spellings give the same key."""
        if self.keeps_case_of(text):
            return text
        is_word = text.isascii() and text.isalnum() and text[0].isalpha()  # The usual, quick case.
        key = text.lower() if is_word else label_key(text)
        if is_word or not key[-1:].isdigit():
            return _TRUTH_KEYS.get(key, key)
        if self.keeps_numerals:
            return key.removesuffix(".0") if _NUMERAL.fullmatch(key) else key
        return _plain_numeral(key)

    def missing_keys(self, missing: Sequence[str]) -> frozenset[str]:
        """Return the keys that mean a missing value, including the user's own `missing`."""
        return _MISSING_KEYS.union(map(self.key, missing))

    def read(self, column: Column, source: CellSource) -> ReadColumn:
        """Code known values by their place in the vocabulary, and unknown ones after it."""
        notices: tuple[Notice, ...] = ()
        if self.keeps_numerals and column.kind != "category" and not column.missing.all():
            finding = (
                "had codes that differ only in their zeros, such as 007 and 7, but now holds "
                "numbers, which have lost them."
            )
            notices = (source.notice("lost_zeros", finding, "Keep it as text."),)
        if self.has_long_numbers and column.kind == "float" and _lost_digits(column):
            finding = "had long whole numbers, but now holds floats, which lose the last digits."
            notices += (source.refusal("lost_digits", finding, "Keep it as integers or text."),)
        column = column.as_category()
        absent = self.missing_keys(source.missing)
        known, unknown = len(self.levels), dict[str, int]()
        codes = np.full(len(np.asarray(column.levels)) + 1, -1, np.int32)
        held = np.flatnonzero(level_counts(column))
        texts = np.full(len(codes), None)
        texts[held] = object_array(list(map(spelled, np.asarray(column.levels)[held])))
        for place, text in zip(held.tolist(), texts[held].tolist(), strict=True):
            code = self.codes.get(text)
            if code is None and (code := self.codes_by_key.get(key := self.key(text))) is None:
                code = -1 if key in absent else known + unknown.setdefault(key, len(unknown))
            codes[place] = code
        levels, values = object_array([*self.levels, *unknown]), codes[column.values]
        missing = values < 0
        read = Column("category", np.where(missing, np.int32(len(levels)), values), missing, levels)
        if (levels[codes[codes >= 0]] != texts[codes >= 0]).any():
            read = replace(read, written=texts[column.values])
        violations = {"unknown": int(np.count_nonzero(values >= known))}
        # One new value may be a new category, but two that replace both old ones are new codes.
        recoded = len(unknown) == 2 and violations["unknown"] == np.count_nonzero(~missing)
        if self.is_flag or (self.is_two_valued and recoded):
            violations["other_code"] = violations["unknown"]
            violations["first_code"] = int(np.count_nonzero(values == 0))
            return ReadColumn(read, violations, notices, first_fault=first_of(values >= known))
        return ReadColumn(read, violations, notices)


def _lost_digits(floats: Column) -> bool:
    """Say whether some value is too large for its neighbouring whole numbers to be told apart."""
    return bool((np.spacing(np.abs(floats.values[~floats.missing])) > 1).any())


def _plain_numeral(text: str) -> str:
    if found := _NUMERAL.fullmatch(text):
        whole, fraction = found[2].lstrip("0") or "0", (found[3] or "").rstrip("0")
        return f"{found[1]}{whole}.{fraction}" if fraction else found[1] + whole
    return text.replace(",", "") if _THOUSANDS.fullmatch(text) else text
