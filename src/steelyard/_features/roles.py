"""Decides, without the labels, what each column is: a number, a category, text, a time or an id."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import polars as pl

from steelyard._core.params import did_you_mean
from steelyard._core.personal import personal_kind
from steelyard._core.tables import Column
from steelyard._core.tables.columns import base_for
from steelyard._features.categories import CategoryContract, spelled
from steelyard._features.contract import MIN_COUNT, CellSource, ValueType, kind_of, level_counts
from steelyard._features.fields import Contract, Field, Role
from steelyard._features.numbers import DurationContract, NumberContract, ParsedLevels
from steelyard._features.times import DateContract, TimeOfDayContract, present_cells
from steelyard._io.cells.dates import could_be_dates
from steelyard._io.cells.ids import is_named_like_an_id
from steelyard._io.cells.numbers import could_be_numbers, is_code
from steelyard._io.cells.spellings import is_unicode, seconds_of
from steelyard.exceptions import DataError, InvalidParameterError

FEW_LEVELS = 50  # Up to this many, each category gets a one-hot column.
EMPTY, CONSTANT, LIKE_AN_ID, NOTHING_RECURS = "empty", "constant", "like_an_id", "nothing_recurs"
PERSONAL = "personal"
_MIN_ROWS = 20  # With fewer, any column may look like an id.
_NEARLY_UNIQUE, _NEARLY_ALL, _STRAY_SHARE = 0.98, 0.8, 0.02
_MAX_STRAY_WORDS, _SURVEYED_LEVELS = 10, 500
_MAX_SENTINELS = 3
_YEARS = 1500, 2200
# A run of letters; or one character of a script that leaves no spaces.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|(?<![^\W_])[^\W\d_]{2,}(?![^\W_])")
_CODE_IN_LIST = re.compile(r"[^\s,;|\[\](){}'\"]+")
_SURVEYED_LISTS = 5000
_ROLE_OF: dict[ValueType, Role] = {"text": "category", "date": "time", "time of day": "time"}


def checked_role(role: Any, column: Any) -> Role:
    roles, word = get_args(Role), str(role).strip().lower()
    if word not in roles:
        raise InvalidParameterError(
            f"Column {column!r} cannot have the role {role!r}.{did_you_mean(word, roles)} "
            f"The roles are {', '.join(roles)}.",
            code="unknown_role",
            column=str(column),
        )
    return word  # type: ignore[return-value]


def unused_field(name: str | None, column: Column, reason: str, role: Role | None = None) -> Field:
    kind = kind_of(column)
    return Field(name, kind, role or _ROLE_OF.get(kind, "number"), unused=reason)


def learn_field(
    name: str | None, column: Column, source: CellSource, role: Role | None, *, needed: bool = False
) -> tuple[Field, Column]:
    """Return a column's field and values. `role` is the user's; `needed` keeps it in use."""
    if role == "id":
        return unused_field(name, column, "given_as_id", "id"), column
    if role not in ("category", "time") and not needed and (held := personal_kind(name, column)):
        if role is None:
            return unused_field(name, column, PERSONAL, "id"), column
        remedy = "To learn from them all the same, give it the role of a category."
        raise source.error("personal_values", f"holds {held}, which a model would store.", remedy)
    role = "number" if role == "amount" else role
    kind, contract = _contract_for(column, source, role)
    read = contract.read(column, source)
    if read.violations.get("lost_zone"):  # Scoring would refuse the same rows.
        finding = "has times with a zone and times without one, which share no clock."
        raise source.error("mixed_zones", finding, "Give all of them their zone, or none.")
    column = read.column
    field = Field(
        name,
        kind,
        role or _ROLE_OF.get(kind, "number"),
        contract,
        is_feature=True,
        missing_share=float(column.missing.mean()),
    )
    present = column.values[~column.missing]
    if not needed and (
        not len(present) or (len(present) == len(column.values) and (present == present[0]).all())
    ):
        return unused_field(name, column, CONSTANT if len(present) else EMPTY), column
    if isinstance(contract, CategoryContract):
        return _with_role_of_words(field, contract, column, role, needed), column
    if kind == "number" and len(present) and (present % 1 == 0).all():
        # A few rows may have 0 or 9999 for a year that is not known.
        is_year = (present >= _YEARS[0]) & (present <= _YEARS[1])
        field = replace(field, holds_years=bool(is_year.mean() > _NEARLY_ALL))
        if role is None and not needed:
            field = _with_role_of_integers(field, column)
    return field, column


def learn_entity(
    name: str | None, column: Column, source: CellSource, *, stored: bool
) -> tuple[Field, Column]:
    """Return an entity's field and values. If `stored`, it is also a category with a vocabulary."""
    contract = CategoryContract.learn(column, source, is_entity=True, as_given=True)
    contract = contract if stored else contract.forgetting()
    column = contract.read(column, source).column
    share = float(column.missing.mean())
    is_feature = bool(contract.levels)
    return Field(name, "text", "category", contract, is_feature, missing_share=share), column


def _contract_for(
    column: Column, source: CellSource, role: Role | None
) -> tuple[ValueType, Contract]:
    kind = kind_of(column)
    if role in ("category", "text") or (role is None and _are_long_codes(column)):
        kind = "text"
    elif role == "number" and kind in ("text", "date"):
        contract = NumberContract.learn(column, source) if kind == "text" else None
        if contract is None or (contract.word_share > 0.5 and contract.small is None):
            held = "dates" if contract is None else "words"
            finding = f"has the role of a number, but holds mostly {held}."
            raise source.error("unfit_role", finding, "Give it another role, or convert it.")
        return "number", contract
    elif kind == "text":
        kind = _kind_of_text(column, source, wants_time=role == "time")
    elif role == "time" and kind != "duration":
        kind = "date"
    if kind == "text":
        return kind, CategoryContract.learn(column, source, as_given=role == "category")
    if kind == "date":
        return kind, DateContract.learn(column, source)
    if kind in ("duration", "time of day"):
        return kind, DurationContract() if kind == "duration" else TimeOfDayContract()
    return kind, NumberContract.learn(column, source)


def _are_long_codes(column: Column) -> bool:
    """Say whether a column has integers that recur, and that a float would not hold exactly."""
    if column.kind != "integer" or base_for(column.extremes()) is None:
        return False
    values = column.values[~column.missing]
    long, counts = np.unique(values[np.abs(values.astype(float)) >= 2**53], return_counts=True)
    collide = len(np.unique(long.astype(float))) < len(long)
    are_sentinels = len(long) <= _MAX_SENTINELS and counts.sum() < len(values) and not collide
    return not are_sentinels and counts[counts >= MIN_COUNT].sum() > counts.sum() / 10


def _kind_of_text(column: Column, source: CellSource, *, wants_time: bool) -> ValueType:
    """Decide whether a column of text holds numbers, dates, times of day or just text."""
    cells = [cell for cell in present_cells(column, source) if cell is not None]
    if cells and all(seconds_of(cell) is not None for cell in cells):
        return "time of day"
    if wants_time:
        return "date"
    some = cells[:: max(1, len(cells) // _SURVEYED_LEVELS)]
    if not all(map(is_unicode, cells)):  # No parser takes a lone surrogate.
        return "text"
    with_digits = sum(any(map(str.isdigit, cell)) for cell in some)
    if with_digits <= len(some) / 2 or (source.form is not None and source.form.forced):
        return "text"
    # Testing a sample first saves parsing a whole column of ids.
    sample = pl.Series(some, dtype=pl.String)
    numeric = could_be_numbers(sample.str.strip_chars_start("<>≤≥= ")).sum() > len(some) / 2
    with suppress(DataError):
        if numeric and _are_numbers(column, source, cells):
            return "number"
    if could_be_dates(sample).all():
        with suppress(DataError):
            DateContract.learn(column, source)
            return "date"
    return "text"


def _are_numbers(column: Column, source: CellSource, cells: list[str]) -> bool:
    """Say whether text holds quantities. Few, zero-padded or equal-width integers are codes."""
    if any(map(is_code, cells)) or not any(isinstance(v, str) for v in np.asarray(column.levels)):
        return False
    parsed, counts = ParsedLevels.of(column, source, None, bounds=True), level_counts(column)
    numbers, n_words = parsed.values[~np.isnan(parsed.values)], np.count_nonzero(parsed.is_word)
    if n_words > min(_MAX_STRAY_WORDS, len(numbers) / _MAX_STRAY_WORDS):
        return False
    # All words are read alike, as missing. That loses nothing for one word, however common, but
    # too much where several, such as "positive" and "negative", fill most of the column.
    words = np.sort(counts[parsed.is_word])
    if words.sum() > counts.sum() / 2 and words[:-1].sum() > _STRAY_SHARE * counts.sum():
        return False
    if parsed.form.prefix or parsed.form.suffix or (numbers[np.isfinite(numbers)] % 1).any():
        return True
    widths = set(parsed.cells.filter(~np.isnan(parsed.values)).str.len_chars())
    one_width = len(widths) == 1 and min(widths) >= 4
    # Without a word to explain it, someone chose to keep these few integers as text.
    enough = n_words > 0 or len(numbers) > FEW_LEVELS
    return enough and not one_width and np.abs(numbers).max() < 2**53


def _with_role_of_words(
    field: Field, contract: CategoryContract, column: Column, role: Role | None, needed: bool
) -> Field:
    counts = level_counts(column)
    n_present, n_distinct = counts.sum(), np.count_nonzero(counts)
    recurring = counts[counts >= MIN_COUNT].sum() / max(1, n_present)
    some = np.asarray(column.levels)[
        np.flatnonzero(counts)[:: max(1, n_distinct // _SURVEYED_LEVELS)]
    ]
    texts = list(map(spelled, some))
    n_words = np.array([len(_WORD.findall(text)) for text in texts] or [0])
    unique = n_distinct >= _NEARLY_UNIQUE * n_present
    has_words = role == "text"
    if role is None and not (unique and is_named_like_an_id(field.name)):
        digits = sum(sum(map(str.isdigit, text)) for text in texts) / max(1, sum(map(len, texts)))
        wordy = (n_words >= 2).mean() >= 0.3 or (digits < 0.05 and (n_words > 0).mean() > 0.8)
        # "refund 1042" and "order 1043" say something, where "order 1042" and "order 1043" do not.
        spaced = {word for text in texts if " " in text for word in _WORD.findall(text)}
        wordy |= len(spaced) > 1 and (n_words > 0).mean() > 0.8
        wordy = wordy or _are_lists_of_codes(column, counts)
        has_words = bool(n_words.mean() >= 5 or (wordy and (n_distinct > FEW_LEVELS or unique)))
    if has_words and (role == "text" or recurring < 0.5 or n_words.mean() >= 5):
        # Whole notes could identify a row, so they are stored only if most of them recur.
        stored = replace(contract, unknown_share=1.0) if recurring >= 0.5 else contract.forgetting()
        return replace(field, role="text", has_words=True, contract=stored)
    if needed or (contract.levels and (role or not unique)):
        return replace(field, has_words=has_words)
    if unique and n_present >= _MIN_ROWS:
        return unused_field(field.name, column, LIKE_AN_ID, "id")
    return unused_field(field.name, column, NOTHING_RECURS)


def _are_lists_of_codes(column: Column, counts: np.ndarray) -> bool:
    """Say whether cells hold several codes each, such as "E11;I10", and these recur among them."""
    some = np.asarray(column.levels)[np.flatnonzero(counts)[:_SURVEYED_LISTS]]
    texts = [spelled(level)[:1000] for level in some]
    lists = [_CODE_IN_LIST.findall(text) for text in texts]
    if sum(len(codes) > 1 for codes in lists) <= 0.3 * len(lists):
        return False
    # A telephone or card number has groups of digits too, but always as many.
    if len(set(map(len, lists))) == 1 and not re.search(r"[,;|]|[^\W\d]", texts[0]):
        return False
    seen = Counter(code for codes in lists for code in codes)
    return sum(count for count in seen.values() if count > 1) > 0.8 * seen.total()


def _with_role_of_integers(field: Field, column: Column) -> Field:
    values = column.floats()[~column.missing]
    named_id = is_named_like_an_id(field.name)
    counts_rows = float(values.max()) - float(values.min()) < 2 * len(values)
    suspect = len(values) >= _MIN_ROWS and (named_id or counts_rows)
    if suspect and len(np.unique(values)) >= _NEARLY_UNIQUE * len(column.values):
        return unused_field(field.name, column, LIKE_AN_ID, "id")
    return replace(field, may_be_code=True)
