"""`resample` on a table that is read in parts: a large file, a folder or a glob."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from steelyard._core.arrays import Array, Indices
from steelyard._core.labels import Labels
from steelyard._features.leakage_checks import find_suspects
from steelyard._features.raw import read_features
from steelyard._io.options import ReadOptions
from steelyard._io.part_labels import TableLabels
from steelyard._partitioned.protocol import (
    alternative_to,
    require_supported,
    resample_source,
    runs_over_partitions,
)
from steelyard._partitioned.source import CountedLabels
from steelyard._recipes.registry import METHODS, find_method
from steelyard._validation.problem import against_the_rest, refuse_quantity
from steelyard._workflows.loading import InputTable
from steelyard._workflows.options import (
    TableOptions,
)
from steelyard._workflows.rebalancing import Totals
from steelyard._workflows.resample_parts import Roles, file_source, write_outcome
from steelyard._workflows.sampling import count_classes, open_dataset
from steelyard.exceptions import DataError, InvalidParameterError

if TYPE_CHECKING:
    from collections.abc import Callable

    from steelyard._io.parts import PartedTable
    from steelyard._runner import Runner


def require_streamable(method: str, sampler: Any) -> None:
    if runs_over_partitions(sampler):
        require_supported(sampler)
        return
    samplers = {m.name: m.build() for m in METHODS.values() if m.resamples}
    working = {name: type(s).__name__ for name, s in samplers.items() if runs_over_partitions(s)}
    like = next(name for name, kind in working.items() if kind == alternative_to(sampler))
    raise InvalidParameterError(
        f"{find_method(method).name} needs the whole table in memory, but this one is read in "
        f"parts. Use --method {like}, or shrink the table first with --method rus --ratio 0.01. "
        f"These work in parts: {', '.join(working)}. "
        "To load one file whole, give - as FILE and pipe it in."
    )


def resample_in_parts(
    source: TableOptions,
    reading: ReadOptions,
    sampler: Any,
    output: str,
    run: Runner,
    remark: Callable[[list[str]], None],
) -> Totals:
    """`remark` gets the warnings about the table before the long work starts."""
    if source.example is not None:
        raise DataError("Give either a FILE and --target COL, or --example fraud or digits.")
    table, data = open_dataset(source, reading, run)
    labels = count_classes(table, data, run)
    remark([*table.warnings, *labels.warnings])
    labels.require_complete(table)
    classes, merged = _classes(labels, source.positive)
    written = [name for name in table.columns if name not in data.dropped]
    roles = Roles(data.features(data.time).columns, written, labels.codes, merged)
    if hasattr(sampler, "metric"):
        remark(_ids_in(table, data))

    parted = file_source(table, labels, roles, classes, run)
    done = write_outcome(output, table, parted, resample_source(sampler, parted))
    after = dict(zip(labels.classes, done.counts.tolist(), strict=True))
    return Totals(labels.sizes(), after, done.synthetic, done.dropped)


def _classes(labels: TableLabels, positive: str | None) -> tuple[Array, Indices]:
    """The classes that the sampler sees, and which of them each class of the table is."""
    each = Labels.encode(np.array(labels.classes, dtype=object))
    if positive is None:
        refuse_quantity(CountedLabels.of(each.classes, labels.counts.sum(axis=0)))
    else:
        code = labels.classes.index(labels.find(positive))
        each = against_the_rest(each, code)[0] if each.n_classes > 2 else each
    return each.classes, each.codes


def _ids_in(table: PartedTable, data: InputTable) -> list[str]:
    largest = max(table.parts, key=lambda part: part.n_rows)
    features = read_features(largest.read(data.features(data.time).columns).frame)
    return [s.message for s in find_suspects(features, None, grouped=True) if s.kind == "id"]
