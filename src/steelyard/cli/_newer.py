"""Reads a newer file for a saved model: its columns by name, each with the type that it had."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from steelyard._features.encoding import Category
from steelyard.classifier._columns import Field, missing_columns
from steelyard.classifier._model import Model
from steelyard.cli._loading import read_options
from steelyard.cli._options import Reading
from steelyard.exceptions import DataError
from steelyard.io import LoadedTable
from steelyard.io._batches import read_batches
from steelyard.io._cells import Cells
from steelyard.io._labels import label_key
from steelyard.io._names import find_column

_TYPES = {"number": "numeric", "boolean": "boolean", "date": "dated", "text": "text"}


@dataclass(frozen=True)
class Batch:
    table: LoadedTable
    features: pl.DataFrame  # Under the model's names, with any columns of costs.


def read_for(
    model: Model, file: str, reading: Reading, *, typed: Sequence[str | None] | None
) -> Iterator[Batch]:
    """Other columns stay text, except those in `typed`; with None, a small file is all typed."""
    options = read_options(reading)
    options = replace(options, missing=(*options.missing, *model.origin.missing))
    wanted = {str(field.name): field for field in model.schema.used}
    if model.schema.fields[0].name is None:
        wanted = {f"column_{j + 1}": field for j, field in enumerate(model.schema.fields)}
    costs = {name: Field(name, "number", None) for name in getattr(model.goal, "_columns", ())}
    wanted, found = costs | wanted, dict[str, str]()

    def declare(cells: Cells, whole: bool) -> dict[str, str]:
        names = cells.frame.columns
        found.update(found or _matched(list(wanted), names, model))
        free = {look_for(name, names) for name in typed or ()}
        others = [] if typed is None and whole else [name for name in names if name not in free]
        kinds = {found[name]: _TYPES.get(field.kind, "text") for name, field in wanted.items()}
        return dict.fromkeys(others, "text") | kinds

    usual = model.origin.conventions
    for table in read_batches(file, options, declare, names=list(wanted), usual=usual):
        columns = (_column(table, found[name], field).alias(name) for name, field in wanted.items())
        yield Batch(table, pl.DataFrame(list(columns)))


def look_for(name: str | None, columns: Sequence[str]) -> str | None:
    try:
        return None if name is None else find_column(name, columns)
    except DataError:
        return None


def _matched(wanted: list[str], columns: list[str], model: Model) -> dict[str, str]:
    if model.schema.fields[0].name is None:
        if len(columns) != len(wanted):
            raise DataError(
                f"The model was fitted on {len(wanted)} columns without names, but the table has "
                f"{len(columns)}. Give exactly those columns, in the same order."
            )
        return dict(zip(wanted, columns, strict=True))
    # A column that has one of the model's names exactly stands for no other.
    known = {field.name for field in model.schema.fields} | {model.origin.target}
    spare = [name for name in columns if name not in known]
    found = {name: name if name in columns else look_for(name, spare) for name in wanted}
    if absent := [name for name, match in found.items() if match is None]:
        raise missing_columns(absent, spare)
    return {name: str(match) for name, match in found.items()}


def _column(table: LoadedTable, name: str, field: Field) -> pl.Series:
    """Categories in the model's spelling. NA is one if it was in training, and else is missing."""
    values, written = table.frame[name], table._origin.written.get(name)
    if not isinstance(field.feature, Category) or written is None or values.dtype != pl.String:
        return values
    levels = [v for v in (*field.feature.levels, *field.feature.implied) if v is not None]
    written = written.str.strip_chars()
    keys = Counter(map(label_key, levels))
    known = {label_key(level): level for level in levels if keys[label_key(level)] == 1}
    spellings = values.drop_nulls().unique()
    values = values.replace({v: known[key] for v in spellings if (key := label_key(v)) in known})
    unknown_na = (values == "NA").fill_null(False) & ("NA" not in levels)
    return written.zip_with(written.is_in(levels).fill_null(False), values.set(unknown_na, None))
