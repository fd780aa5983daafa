"""Reads what comes with each row of a table: its label, its weight, its group and its time."""

from __future__ import annotations

from typing import Any

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.labels import checked_weights
from steelyard._core.tables import Column, as_table, length_of, vector_values
from steelyard._core.tables.dispatch import is_a
from steelyard._core.tables.objects import column_of_objects
from steelyard._core.words import listed
from steelyard._io.cells.spellings import match_label, seconds_of
from steelyard.exceptions import DataError

NEW_CLASS = 2**15 - 1  # The code of a label that is none of the model's classes.
_FEW_STRAYS, _STRAY_SHARE = 3, 0.02  # Of the distinct times.
_STRAY_GAP = 4  # In interquartile ranges, of which evenly spread times span two.


def require_length(name: str, values: Any, n_rows: int) -> None:
    if isinstance(values, str):
        raise DataError(f"{name} takes a value for each row, not a name. Pass X[{values!r}].")
    if length_of(values) != n_rows:
        raise DataError(
            f"X has {n_rows:,} rows but {name} has {length_of(values):,}. Give one for each row."
        )


def as_column(name: str, values: Any, n_rows: int) -> Column:
    require_length(name, values, n_rows)
    if is_a(values, "pandas", "Series", "Index") or is_a(values, "polars", "Series"):
        column = as_table(values.to_frame()).column(0)
    else:
        array = vector_values(values).reshape(n_rows, -1)
        column = (
            column_of_objects(array[:, 0]) if array.dtype == object else as_table(array).column(0)
        )
    return column


def read_groups(groups: Any, n_rows: int) -> Indices | None:
    """Read groups as codes. A row whose group is missing is a group of its own."""
    if groups is None:
        return None
    column = as_column("groups", groups, n_rows).as_category()
    return column.values + np.where(column.missing, np.cumsum(column.missing) - 1, 0)


def read_time(time: Any, n_rows: int) -> Floats | None:
    """Read a vector of times: numbers as they are, and dates as seconds since 1970."""
    if time is None:
        return None
    column = as_column("time", time, n_rows)
    require_times(column)
    return in_seconds(_times_of_text(column) if column.kind == "category" else column)


def _times_of_text(column: Column) -> Column:
    """Read a vector of text as a column of the table would be read."""
    import polars as pl  # It is slow to import, and typed times do without it.

    from steelyard._io.cells.readings import read_times
    from steelyard._io.types.inference import infer_date_order

    texts = [str(level).strip() for level in column.distinct()]
    if None not in (seconds := list(map(seconds_of, texts))):
        return Column.of_array(np.array(seconds)[column.values])
    cells = pl.Series(texts, dtype=pl.String)
    moments, _ = read_times(cells, infer_date_order(cells), "time")
    return Column.of_array(moments.to_numpy()[column.values])


def require_times(column: Column) -> None:
    if column.missing.any():
        raise DataError(
            f"The time is missing in {column.missing.sum():,} of {len(column.missing):,} rows, so "
            "they cannot be put in order.",
            code="missing_time",
            row=int(column.missing.argmax()),
            remedy="Fill it in, or remove those rows.",
        )


def start_of(times: Floats) -> float:
    """Return the earliest time, apart from placeholders such as 1970-01-01 long before the rest."""
    distinct = np.unique(times)
    n_times = len(distinct)
    if n_times < 5:
        return float(distinct.min(initial=np.inf))
    most = min(max(_FEW_STRAYS, int(_STRAY_SHARE * n_times)), n_times // 4)
    spread = distinct[3 * n_times // 4] - distinct[n_times // 4]
    wide = np.flatnonzero(np.diff(distinct[: most + 1]) > _STRAY_GAP * spread)
    return float(distinct[wide.max(initial=-1) + 1])


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    if np.prod(getattr(sample_weight, "shape", ())[1:]) > 1:
        raise DataError("sample_weight has several columns. Give one weight for each row.")
    column = as_column("sample_weight", sample_weight, n_rows)
    weights = column.floats() if column.kind not in ("category", "time") else np.array([np.nan])
    return checked_weights(weights)


def in_seconds(column: Column) -> Floats:
    return in_units(column, np.timedelta64(1, "s"))


def in_units(column: Column, unit: np.timedelta64) -> Floats:
    """Return floats: times since 1970 and durations in `unit`, and NaN where missing."""
    values = column.values
    if values.dtype.kind == "M":
        values = values - np.datetime64("1970-01-01")
    if values.dtype.kind == "m":
        values = values / unit
    return np.where(column.missing, np.nan, values.astype(np.float64))


def known_codes(y: Any, classes: Array, n_rows: int) -> Indices:
    """Return each label's code, or -1 if it is missing. 1, 1.0, "1" and True are one class."""
    return match_labels(y, classes, n_rows)[0]


def match_labels(y: Any, classes: Array, n_rows: int) -> tuple[Indices, dict[str, int]]:
    """Return each label's code, and the number of rows of each class that the model lacks."""
    if y is None:
        return np.full(n_rows, -1), {}
    column = as_column("y", y, n_rows).as_category()
    labels = np.asarray(column.levels).tolist()
    counts = np.bincount(column.values, minlength=len(labels)).tolist()
    codes, new = match_classes(dict(zip(labels, counts, strict=False)), classes)
    return codes[column.values], new


def match_classes(sizes: dict[Any, int], classes: Array) -> tuple[Indices, dict[str, int]]:
    """Match distinct labels, given their counts, like `match_labels`. A final -1 is appended."""
    names, codes, new = list(map(str, classes.tolist())), [], dict[str, int]()
    for label, size in sizes.items():
        name = match_label(str(label), names)
        codes.append(NEW_CLASS if name is None else names.index(name))
        if name is None and size:
            new[str(label)] = size
    new = dict(sorted(new.items(), key=lambda item: -item[1]))
    if 2 * sum(new.values()) > sum(sizes.values()):
        raise DataError(
            f"The labels are mostly {listed(new, 5)}, but the model's classes are "
            f"{classes.tolist()[:20]}. Spell them as in training."
        )
    return np.array([*codes, -1]), new
