"""Finds a model's columns in a file, and has each read as the type that it had."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from steelyard._core.runner import Runner
from steelyard._features.fields import Field
from steelyard._features.numbers import NumberContract
from steelyard._features.schema import Formats, Schema, look_for
from steelyard._features.times import DateContract
from steelyard._io.cells.column_format import ColumnFormat
from steelyard._io.cells.spellings import name_key
from steelyard._io.dataset import Dataset, Partition
from steelyard._io.opening import Expected, open_dataset
from steelyard._io.options import ReadOptions
from steelyard._io.table import LoadedTable
from steelyard._io.types.doubtful import require_evidence
from steelyard.exceptions import DataError


@dataclass(frozen=True)
class ModelColumns:
    schema: Schema
    found: dict[str, str]  # The file's name for each of the model's, and for any columns of costs.

    @classmethod
    def among(
        cls,
        columns: list[str],
        schema: Schema,
        positions: Sequence[int],
        costs: Sequence[str] = (),
        target: str | None = None,
    ) -> ModelColumns:
        if schema.is_named:
            absent = set(schema.watched) - set(schema.watching(columns).features)
            positions = [j for j in positions if j not in absent]
            wanted = list(dict.fromkeys([*map(schema.name_of, positions), *costs]))
            return cls(
                schema, dict(zip(wanted, schema.locate(columns, wanted, [target]), strict=True))
            )
        if len(columns) != len(schema.fields):
            raise DataError(
                f"The model was fitted on {len(schema.fields)} columns without names, but the "
                f"table has {len(columns)}. Give exactly those columns, in the same order."
            )
        return cls(schema, {str(j): name for j, name in enumerate(columns)})

    @property
    def in_file(self) -> list[str]:
        return list(dict.fromkeys(self.found.values()))

    def types(self, columns: list[str], typed: Sequence[str | None] | None) -> dict[str, str]:
        """Return the types to read. Other columns stay text, unless `typed` is None or has them."""
        free = {look_for(name, columns) for name in typed or ()}
        others = [] if typed is None else [name for name in columns if name not in free]
        fields = {field.name or str(j): field for j, field in enumerate(self.schema.fields)}
        own = {found: _type_of(fields.get(name)) for name, found in self.found.items()}
        return dict.fromkeys(others, "text") | own

    def of(self, table: LoadedTable) -> pl.DataFrame:
        """Return the model's columns of a table, under the model's names."""
        columns = {series.name: series for series in table.frame.iter_columns()}
        return pl.DataFrame([columns[found].alias(name) for name, found in self.found.items()])

    def formats(self, part: Partition) -> Formats:
        """Return how each column was parsed. One left as text carries the user's conventions."""
        parsed, given = part.schema.formats, part.schema.options
        as_text = ColumnFormat(decimal=given.decimal or "", date_order=given.date_order or "")
        forms = {name: parsed.get(found) for name, found in self.found.items()}
        return {
            name: form if form and form.type != "text" else as_text
            for name, form in forms.items()
            if form or given.decimal or given.date_order
        }


def _type_of(field: Field | None) -> str:
    """Return the type that the file's reader is asked for. Text is left to the contract."""
    if field is None or (field.contract is None and field.kind == "number" and field.name):
        return "numeric"  # It holds costs.
    contract = field.contract
    if isinstance(contract, NumberContract):
        return "text" if contract.word_share or contract.has_bounds else "numeric"
    return "dated" if isinstance(contract, DateContract) and not contract.is_unix else "text"


def open_with(
    file: str,
    schema: Schema,
    positions: Sequence[int],
    reading: ReadOptions,
    conventions: Sequence[str],
    runner: Runner,
    *,
    typed: Sequence[str | None] | None,
    costs: Sequence[str] = (),
    target: str | None = None,
    cut: bool = True,
) -> Dataset:
    def types(columns: list[str]) -> dict[str, str]:
        return ModelColumns.among(columns, schema, positions, costs, target).types(columns, typed)

    names = [*map(schema.name_of, positions), *costs]
    if not schema.is_named:
        names = [f"column_{j + 1}" for j in range(len(schema.fields))]
    learned = {_convention_of(schema.fields[j]) for j in positions} - {"", "."}
    options = replace(reading, missing=(*reading.missing, *schema.missing))
    last_years = {
        name_key(field.name): field.contract.last_year
        for field in schema.fields
        if field.name and isinstance(field.contract, DateContract)
    }
    expected = Expected(names, types, sorted({*conventions, *learned}), last_years)
    table = open_dataset(file, options, runner, cut=cut, expected=expected)
    _require_evidence(
        table, ModelColumns.among(table.columns, schema, positions, costs, target), conventions
    )
    return table


def _convention_of(field: Field) -> str:
    """Return the decimal mark or the date order that a column's cells showed in training."""
    if isinstance(field.contract, NumberContract):
        return field.contract.decimal
    return field.contract.date_order if isinstance(field.contract, DateContract) else ""


def _require_evidence(table: Dataset, columns: ModelColumns, usual: Sequence[str]) -> None:
    """Refuse a file if only a stray cell or two say that it departs from training's convention."""
    given = (table.schema.options.decimal, table.schema.options.date_order)
    changes = defaultdict[tuple[str, str], list[str]](list)
    for j, field in enumerate(columns.schema.fields):
        name = columns.found.get(field.name or str(j), "")
        form = table.schema.formats.get(name, ColumnFormat())
        now, before = form.decimal or form.date_order, _convention_of(field)
        if form.decimal and not before and now not in usual:
            before = "."
        if before and now not in ("", before, *given) and "serial" not in (before, now):
            changes[before, now].append(name)
    for (before, now), names in changes.items():
        require_evidence(table, names, before, now)
