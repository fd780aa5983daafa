"""Warns of, or refuses, columns that were read as written, but probably not as meant."""

from __future__ import annotations

import math
import re
from collections import defaultdict

import polars as pl

from steelyard._core.personal import personal_kind
from steelyard._core.tables import as_table
from steelyard._core.words import listed, shown
from steelyard._io.cells.column_format import first_true
from steelyard._io.cells.dates import SERIALS_OF_RECENT_DATES, date_readings
from steelyard._io.cells.ids import case_tells_apart
from steelyard._io.cells.numbers import number_readings
from steelyard._io.cells.spellings import label_key
from steelyard._io.dataset import Dataset, as_text
from steelyard._io.options import advice
from steelyard._io.raw_table import ReadLog
from steelyard._io.types.inference import ambiguity_error

_DATE_NAME = re.compile(r"(?i)(?<![a-z])(date|day|datum|time|timestamp)(?![a-z])|_(at|on)$|日期")
_MAX_CATEGORIES = 200
_MIN_PROOFS, _MIN_PROOF_SHARE = 3, 0.02


def require_evidence(table: Dataset, names: list[str], before: str, now: str) -> None:
    """Refuse to read cells by the convention `now`, not `before`, on the word of a few others.

    A convention is a decimal mark or a date order. A cell that fits only `now` is a proof of it.
    """
    n_proofs, n_changed, error = 0, 0, None
    for part in table.partitions:
        for column in part.raw(names).frame.iter_columns():
            cells = as_text(column).str.strip_chars()
            readings = (number_readings if now in ".," else date_readings)(cells, "")[0]
            if before not in readings:
                continue
            old, new = readings[before], readings[now]
            n_proofs += int((old.is_null() & new.is_not_null()).sum())
            n_changed += int((old != new).sum())
            if error is None and (at := first_true(old != new)) is not None:
                text = (
                    f"Column {shown(column.name)} holds {shown(cells[at])}, which is {old[at]} as "
                    f"in training, but {new[at]} as a few other cells are written."
                )
                error = ambiguity_error(text, (before, now), column.name, part.start + at)
        if n_proofs >= max(_MIN_PROOFS, _MIN_PROOF_SHARE * n_changed):
            return
    if error is not None:
        raise error


def warn_of_doubts(frame: pl.DataFrame, names: list[str], log: ReadLog) -> None:
    infinite = []
    for name in names:
        column = frame[name]
        if column.dtype == pl.String:
            _warn_of_spellings(column, log)
        elif (
            column.dtype.is_float()
            and not math.isfinite(column.sum())
            and column.is_infinite().any()
        ):
            infinite.append(name)
        elif column.dtype in (pl.Int64, pl.Float64) and _DATE_NAME.search(name):
            _warn_of_serials(column, log)
    if infinite:
        log.warn(
            "infinite_values",
            f"There are infinite values in {listed(infinite)}.",
            advice("To treat them as missing, give their spelling to {}.", "missing"),
        )


def _warn_of_spellings(column: pl.Series, log: ReadLog) -> None:
    distinct = column.drop_nulls().unique(maintain_order=True)
    if len(distinct) > _MAX_CATEGORIES:
        return
    spellings = defaultdict(list)
    for value in distinct:
        spellings[label_key(value)].append(value)
    # Single letters are often codes in which case matters.
    twins = [values for key, values in spellings.items() if len(values) > 1 and len(key) > 1]
    if not twins or case_tells_apart(distinct.to_list(), column.name):
        return
    if not personal_kind(column.name, as_table(distinct.to_frame()).column(0)):  # Reports quote it.
        log.warn(
            "several_spellings",
            f"Column {shown(column.name)} spells one value in several ways: {listed(twins[0])}. "
            "As categories they count as one, but resampling keeps them apart.",
            column=column.name,
        )


def _warn_of_serials(column: pl.Series, log: ReadLog) -> None:
    if column.count() and column.is_between(*SERIALS_OF_RECENT_DATES).all():
        log.warn(
            "serial_dates",
            f"Column {shown(column.name)} was read as numbers, but may hold a spreadsheet's "
            "serial dates.",
            advice("If so, give {}.", ("types", {column.name: "date"})),
            column.name,
        )
