"""The targets of `resample` that are not classes: many labels, or a number."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import polars as pl

from steelyard._app.workflows.loading import InputTable, open_input
from steelyard._app.workflows.options import TableOptions, split_commas
from steelyard._app.workflows.reporting import named_columns
from steelyard._core.arrays import Indices
from steelyard._core.runner import Runner
from steelyard._io.cells.parsing import TRUTH_WORDS
from steelyard._io.options import ReadOptions
from steelyard._io.sample import bytes_per_row, require_room
from steelyard._training.recipes.methods import TARGET_WORDS, Method
from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.regression import Relevance

_RARE_FROM = 0.5  # A relevance.


def load_whole(
    source: TableOptions, method: Method, reading: ReadOptions, runner: Runner, *, cut: bool
) -> tuple[InputTable, pl.DataFrame]:
    """Load every row of the table, and return it with its target columns."""
    many = method.target == "labels"
    data = open_input(replace(source, target=None) if many else source, reading, runner, cut=cut)
    if many:
        data, names = replace(data, target=None), _label_columns(source.target or [], data)
    else:
        names = [] if data.target is None else [data.target]
    if len(names) < 1 + many:
        how = "Give --target for each of two or more" if many else "Name it with --target"
        raise DataError(f"{method.name} is for {TARGET_WORDS[method.target]}. {how}.")
    try:
        require_room(data.n_rows, bytes_per_row(data.dataset))
    except DataError:
        raise DataError(
            f"{method.name} needs the whole table in memory, and its {data.n_rows:,} rows do not "
            "fit. Resample a part of it."
        ) from None
    data = data.with_rows(None, 0, runner)
    columns = [data.frame[name] for name in names]
    return data, pl.DataFrame(list(map(_as_numbers, columns)) if many else columns)


def _label_columns(entries: list[str], data: InputTable) -> list[str]:
    columns, expanded = data.frame.columns, []
    for entry in entries:
        matches = [] if entry in columns else [n for n in columns if fnmatchcase(n, entry)]
        expanded += matches or [entry]
    names = named_columns(expanded, columns)
    for name in (data.group, data.time, *data.dropped):
        if name in names:
            raise DataError(f"{name!r} is a label, so it cannot also be --group, --time or --drop.")
    return names


def _as_numbers(label: pl.Series) -> pl.Series:
    """Convert a label to numbers if it is text, such as yes and no, or ARFF's {0, 1}."""
    if label.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return label
    words = label.cast(pl.String).str.strip_chars().str.to_lowercase()
    numbers = words.replace_strict(TRUTH_WORDS, default=None, return_dtype=pl.Boolean).cast(pl.Int8)
    return numbers if numbers.null_count() == label.null_count() else label


def as_in_file(made: pl.DataFrame, frame: pl.DataFrame, source: Indices) -> Iterator[pl.Series]:
    """Spell the resampled target's labels as `frame` does, where they are text there."""
    for column in made.iter_columns():
        if column.dtype != (cells := frame[column.name]).dtype:
            numbers = _as_numbers(cells).to_numpy()
            first = np.array([numbers.argmin(), numbers.argmax()])
            values = column.to_numpy()
            column = cells.gather(np.where(values == numbers[source], source, first[values]))
        yield column


def target_counts(target: pl.DataFrame, sampler: Any) -> dict[str, int]:
    """Count the rows of each label, or of rare and usual values if there is a relevance."""
    if target.width > 1:
        return {label.name: int(label.sum()) for label in target.iter_columns()}
    if not hasattr(sampler, "relevance_"):
        return {}
    rare = int((sampler.relevance_(target) >= _RARE_FROM).sum())
    return {"rare": rare, "usual": target.height - rare}


def relevance_notes(sampler: Any) -> list[str]:
    if not hasattr(sampler, "relevance_"):
        return []
    points = ",".join(f"{value:g}={height:g}" for value, height, _ in sampler.relevance_.points_)
    return [f"A value is rare from a relevance of {_RARE_FROM}, by --relevance={points}."]


def parse_relevance(text: str) -> Relevance:
    try:
        pairs = (entry.split("=") for entry in split_commas(text))
        return Relevance([(float(value), float(height)) for value, height in pairs]).fit(None)
    except ValueError:
        raise InvalidParameterError(
            "--relevance takes two or more distinct values, each with a relevance from 0 to 1 and "
            f"not all with the same, as in 50=0,90=1, but got {text!r}."
        ) from None
