"""Turn typed columns back into text, as the input file wrote them."""

from __future__ import annotations

import json
from dataclasses import replace

import polars as pl

from steelyard._io.cells.column_format import ColumnFormat
from steelyard._io.cells.dates import spell_dates
from steelyard._io.cells.numbers import spell_numbers
from steelyard._io.formulas import guard
from steelyard._io.table import LoadedTable


def decimal_mark(like: LoadedTable | None) -> str:
    formats = like.formats.values() if like else ()
    return "," if any(form.decimal == "," for form in formats) else "."


def restore_type(values: pl.Series, original: pl.Series, changed: pl.Series) -> pl.Series:
    """Undo what blending did to a column's type: a synthetic count is a whole number again."""
    if values.dtype == original.dtype or not (
        values.dtype.is_float() and original.dtype.is_numeric()
    ):
        return values
    values = values.fill_nan(None)
    if not (changed | _equal(values, original)).all():
        return values  # The caller has put something else under this name.
    blended = values.round() if original.dtype.is_integer() else values
    restored = blended.cast(original.dtype, strict=False)
    if restored.null_count() > values.null_count():
        return values
    # Taken from the input, since integers beyond 2**53 do not survive being floats.
    return original.zip_with(_equal(values, original), restored)


def as_written(
    values: pl.Series, like: LoadedTable, source: pl.Series | None, decimal: str
) -> pl.Series:
    """Turn values into text. Unchanged cells keep their spelling, and others follow its style."""
    name = values.name
    form = like.formats.get(name, ColumnFormat())
    written = like.written.get(name)
    if written is None:
        return spell(values, form, decimal)
    original = like.frame[name]
    if like.intact:
        return guard(written, already_guarded=True) if original.dtype == pl.String else written
    if source is None:
        return _spell_like(values, original, written, form, decimal)
    in_order = source.equals(pl.int_range(len(original), eager=True))  # As `score` writes them.
    kept = _equal(values, original if in_order else original.gather(source))
    if values.dtype == pl.String and not kept.all():
        kept |= values.eq_missing(like.labels(name)[0].gather(source))
    text = written if in_order else written.gather(source)
    if original.dtype == pl.String:
        text = guard(text, already_guarded=True)
    if kept.all():
        return text
    return text.zip_with(kept, _spell_like(values, original, written, form, decimal))


def spell(values: pl.Series, form: ColumnFormat, decimal: str) -> pl.Series:
    dtype = values.dtype
    if dtype.is_numeric():
        if form.decimal != "," and not (form.prefix or form.suffix):
            form = replace(form, decimal=decimal)
        text = spell_numbers(values.fill_nan(None) if dtype.is_float() else values, form)
    elif dtype in (pl.Date, pl.Datetime):
        text = spell_dates(values, form)
    else:
        text = guard(plain_text(values))
    return text.alias(values.name)


def plain_text(values: pl.Series) -> pl.Series:
    """Turn any column into text, including the types that only Parquet has."""
    if values.dtype == pl.Duration:
        return values.dt.to_string("iso")
    if values.dtype == pl.Binary:
        return values.bin.encode("hex")
    if values.dtype.is_nested() or values.dtype == pl.Object:
        texts = [
            None if value is None else json.dumps(value, ensure_ascii=False, default=str)
            for value in values.to_list()
        ]
        return pl.Series(values.name, texts, pl.String)
    return values.cast(pl.String)


def _spell_like(
    values: pl.Series, original: pl.Series, written: pl.Series, form: ColumnFormat, decimal: str
) -> pl.Series:
    if values.dtype == original.dtype == pl.Boolean:
        pairs = (
            pl.DataFrame({"value": original, "text": written})
            .drop_nulls()
            .unique("value", keep="first")
        )
        words = {True: "true", False: "false"} | dict(pairs.rows())
        return values.replace_strict(words, return_dtype=pl.String)
    if original.dtype.is_float() and form.decimal:
        decimal = form.decimal  # A file may mix decimal marks between columns, but a column not.
    return spell(values, form, decimal)


def _equal(values: pl.Series, original: pl.Series) -> pl.Series:
    if values.dtype != original.dtype:
        if values.dtype.is_numeric() and original.dtype.is_numeric():
            original = original.cast(values.dtype if values.dtype.is_float() else pl.Float64)
            values = values.cast(original.dtype)
        else:
            values, original = plain_text(values), plain_text(original)
    if values.dtype.is_float():
        values = values.fill_nan(None)
    return values.eq_missing(original)
