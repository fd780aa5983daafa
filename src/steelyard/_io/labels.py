"""Merge the spellings of each class in a target column."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

import polars as pl

from steelyard._cells.spellings import label_key
from steelyard._words import listed, shown

_MAX_WARNINGS = 5


def merge_labels(
    values: pl.Series, written: pl.Series, *, exact: bool, repeats: pl.Series | None = None
) -> tuple[pl.Series, list[str]]:
    """Give each class its commonest spelling. With `exact`, text is compared as it stands.

    `repeats` says how many rows each entry stands for, where they have been counted already.
    """
    pairs = pl.DataFrame({"value": values, "written": written})
    pairs = pairs.with_columns(len=pl.lit(1, pl.Int64) if repeats is None else repeats)
    groups = pairs.drop_nulls("value").group_by("written", maintain_order=True)
    counts = groups.agg(pl.first("value"), pl.sum("len"))
    classes: defaultdict[Hashable, list[tuple[str, str]]] = defaultdict(list)
    for spelling, value, _ in counts.sort("len", descending=True, maintain_order=True).rows():
        if isinstance(value, str):
            classes[value if exact else label_key(value)].append((spelling, value))
        else:
            classes[value].append((spelling, spelling.strip()))
    names: dict[str, str] = {}
    warnings: list[str] = []
    for members in classes.values():
        name = members[0][1]
        names |= {spelling: name for spelling, _ in members}
        if len(members) > 1 and len(warnings) < _MAX_WARNINGS:
            warnings.append(
                f"In column {shown(values.name)}, {listed(spelling for spelling, _ in members)} "
                f"were taken as one class, {shown(name)}."
            )
    labels = written.replace_strict(names, default=None, return_dtype=pl.String)
    return labels.cast(pl.String).alias(values.name), warnings
