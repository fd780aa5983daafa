"""`fit_resample` on a Dask data frame or array.

The passes that decide run at once, on whichever scheduler is in use. The result is lazy.
"""

from __future__ import annotations

import logging
import warnings
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import dask
import numpy as np

from steelyard._core.arrays import Array, Indices
from steelyard._core.choices import Choice
from steelyard._core.labels import Labels
from steelyard._core.plan import Plan
from steelyard._core.runner import Result, Results, Runner, free_memory
from steelyard._core.tables import Target, as_table, length_of, take_rows
from steelyard._core.tables.dispatch import is_a
from steelyard._core.tables.vectors import require_length
from steelyard._core.threads import serial_blas
from steelyard._sampling.dask.cluster import cluster_memory, large_graphs_allowed
from steelyard._sampling.dask.partitions import (
    Opaque,
    Partitions,
    as_node,
    collections_of,
    fingerprint,
    is_pandas,
    stacked,
)
from steelyard._sampling.partitioned.oversampling import PendingBatch
from steelyard._sampling.partitioned.protocol import (
    PartitionedPlan,
    require_supported,
    resample_source,
)
from steelyard._sampling.partitioned.source import Source
from steelyard.exceptions import DataError, SteelyardWarning

_LONG_SECONDS = 60
_WINDOW = 64  # Partitions in one call of `dask.compute`, whose results all arrive together.


def fit_collection(sampler: Any, X: Any, y: Any, carried: dict[str, Any]) -> None:
    sampler._resolve_strategy(_open(sampler, X, y, carried)[0].labels)


def resample_collection(
    sampler: Any, X: Any, y: Any, carried: dict[str, Any], params: dict[str, Any]
) -> tuple[Any, ...]:
    if params:
        require_supported(sampler)
        raise TypeError(f"{type(sampler).__name__} takes no parameter {next(iter(params))!r}.")
    source, empties = _open(sampler, X, y, carried)
    *outputs, indices = _assemble(sampler, source, resample_source(sampler, source), empties)
    if sampler._selects_rows:
        sampler.sample_indices_ = indices
    return tuple(outputs)


class _CollectionRunner(Runner):
    """Its items are those of `Source.map`, whose handles are delayed."""

    def __init__(self, n_jobs: int | None) -> None:
        super().__init__(n_jobs)
        client: Any = getattr(dask.base.get_scheduler(), "__self__", None)
        self._client = client if is_a(client, "distributed", "Client") else None
        if self._client is not None:
            self.n_slots, self.n_jobs = max(1, sum(client.nthreads().values())), 1

    def memory(self) -> int:
        return free_memory() if self._client is None else cluster_memory(self._client)

    def _results(
        self, function: Callable[..., Result], items: Iterable[Any], shared: tuple[Any, ...]
    ) -> Results[Result]:
        common, items = as_node((function, shared)), iter(items)
        while jobs := list(islice(items, max(_WINDOW, 4 * self.n_slots))):
            calls = [dask.delayed(_call)(handle, as_node(own), common) for handle, own in jobs]
            yield from (result.value for result in compute(*calls))


def _call(handle: Any, own: Opaque, common: Opaque) -> Opaque:
    function, shared = common.value
    return Opaque(function((handle, own.value), *shared))


def compute(*delayed: Any) -> Any:
    with large_graphs_allowed(), serial_blas:
        return dask.compute(*delayed)


@dataclass(frozen=True)
class _MemberRows:
    """X, y, whatever else follows the rows, and last their numbers in the whole table."""

    members: tuple[Any, ...]

    @property
    def features(self) -> Any:
        return self.members[0]


def _stack(parts: list[_MemberRows]) -> _MemberRows:
    return _MemberRows(tuple(map(stacked, zip(*(part.members for part in parts), strict=True))))


@dataclass(frozen=True)
class _LabelSummary:
    """What the first pass found in a partition."""

    classes: Array
    counts: Indices
    n_rows: int
    checksum: int


def _labels_of(y: Any, start: int) -> Labels:
    try:
        return Target(y).labels
    except DataError as error:
        raise error.within(f"In the partition of y that starts at row {start:,}") from None


def _checksum(labels: Labels, index_hash: int) -> int:
    return zlib.crc32(np.ascontiguousarray(labels.codes).tobytes(), index_hash)


def _summarise_labels(y: Any, start: int, index_hash: int) -> Opaque:
    labels = _labels_of(y, start)
    return Opaque(
        _LabelSummary(labels.classes, labels.counts, len(labels), _checksum(labels, index_hash))
    )


class _DaskChunk:
    def __init__(self, summary: Opaque, *members: Any) -> None:
        self.start, self._seen, self._code_of = summary.value
        self._members = members

    def __sizeof__(self) -> int:
        return Opaque(self._members).__sizeof__()

    def open(self) -> _DaskChunk:
        (X, y, *_), seen = self._members, self._seen
        labels = _labels_of(y, self.start)
        if length_of(X) != seen.n_rows or _checksum(labels, fingerprint(X)) != seen.checksum:
            raise DataError(
                "X or y gave other rows, or another order, when it was computed again, as after a "
                "shuffle or a random sample. Persist the frame, or save it, before taking X and y."
            )
        self.codes = self._code_of[labels.codes]
        return self

    def features(self) -> Any:
        return self._members[0]

    def take(self, rows: Indices) -> _MemberRows:
        return _MemberRows(
            (*(take_rows(member, rows) for member in self._members), self.start + rows)
        )


def _open(sampler: Any, X: Any, y: Any, carried: dict[str, Any]) -> tuple[Source, list[Any]]:
    """The source, and an empty partition of each input."""
    require_supported(sampler)
    if y is None:
        Target(y)  # It says what is wrong.
    if X.ndim < 2:
        raise DataError(
            "X must be 2D, with a row for each sample. For a single feature, use X[:, None] or "
            "X.to_frame()."
        )
    if (isinstance(y, np.ndarray) or is_a(y, "dask.array", "Array")) and y.shape[1:] == (1,):
        y = y[:, 0]
    inputs = {name: Partitions.of(v) for name, v in {"X": X, "y": y, **carried}.items()}
    (measures,) = compute({name: own.measures for name, own in inputs.items()})
    lengths = {name: [length for length, _ in own] for name, own in measures.items()}
    n_rows = sum(lengths["X"])
    for name, own in lengths.items():
        require_length(name, sum(own), n_rows)
    empty = inputs["X"].empty
    width = int(np.prod(empty.shape[1:]))
    if not (n_rows and width):
        as_table(empty if width else np.empty((1, 0)))  # It says what is wrong.

    bounds = np.unique(np.cumsum([0, *lengths["X"]]))
    starts = bounds[:-1].tolist()
    members = list(zip(*(own.cut_at(lengths[n], bounds) for n, own in inputs.items()), strict=True))
    index_hashes = [index_hash for length, index_hash in measures["X"] if length]
    summaries = [
        dask.delayed(_summarise_labels)(own[1], start, index_hash)
        for own, start, index_hash in zip(members, starts, index_hashes, strict=True)
    ]
    seen = [result.value for result in compute(*summaries)]
    kinds = {part.classes.dtype.kind for part in seen}
    dtype = None if len(kinds) == 1 or kinds <= set("iuf") else object
    every = Labels.encode(np.concatenate([part.classes for part in seen], dtype=dtype))
    codes = np.split(every.codes, np.cumsum([len(part.classes) for part in seen])[:-1])
    counts, handles = np.zeros((len(seen), every.n_classes), np.int64), []
    for n, part in enumerate(seen):
        counts[n, codes[n]] = part.counts
        handles.append(dask.delayed(_DaskChunk)(as_node((starts[n], part, codes[n])), *members[n]))

    sampler.n_features_in_ = width
    vars(sampler).pop("feature_names_in_", None)
    if is_pandas(empty) and all(isinstance(name, str) for name in empty.columns):
        sampler.feature_names_in_ = np.array(empty.columns, dtype=object)
    run = _CollectionRunner(getattr(sampler, "n_jobs", None))
    source = Source(run, handles, every.classes, counts, width, 8 * width, _stack, _report_cost)
    return source, [own.empty for own in inputs.values()]


def _report_cost(message: str, seconds: float) -> None:
    logging.getLogger("steelyard").info(message)
    if seconds > _LONG_SECONDS:
        warnings.warn(message, SteelyardWarning, stacklevel=2)


def _assemble(sampler: Any, source: Source, plan: PartitionedPlan, empties: list[Any]) -> list[Any]:
    new_rows, choices = plan.new_rows, plan.choices
    sizes = [choice.size(counts) for choice, counts in zip(choices, source.counts, strict=True)]
    numbers = [n for n, size in enumerate(sizes) if size] or [0]
    sizes = [sizes[n] for n in numbers]
    if new_rows is not None:
        sizes += map(len, new_rows.batches)
    starts = np.cumsum([0, *sizes]).tolist()
    renumber = sampler._sampling_type == "over-sampling"
    floats = plan.adds_noise and not is_pandas(empties[0]) and empties[0].dtype.kind in "fiub"

    parts = [dask.delayed(_kept)(source.handles[n], as_node(choices[n])) for n in numbers]
    if new_rows is not None:
        common = as_node((new_rows.generator, new_rows.gathered.held))
        parts += [dask.delayed(_synthetic)(as_node(batch), common) for batch in new_rows.batches]
    empties, divisions = [*empties, np.empty(0, np.int64)], None
    if renumber:
        parts = [
            dask.delayed(_renumbered)(*pair, floats) for pair in zip(parts, starts, strict=False)
        ]
        empties = _renumbered(Opaque(empties), 0, floats).value
        divisions = (*starts[:-1], starts[-1] - 1)
    return collections_of(parts, sizes, empties, divisions)


def _kept(chunk: _DaskChunk, choice: Opaque) -> Opaque:
    chosen: Choice = choice.value
    return Opaque(chunk.open().take(chosen.rows(chunk.codes)).members)


def _synthetic(batch: Opaque, common: Opaque) -> Opaque:
    order: Plan | PendingBatch = batch.value
    generator, held = common.value
    plan, (X, *others) = generator.plan(order), held.members
    made = generator.sampler._apply(plan, as_table(X), False)
    return Opaque((made, *(take_rows(member, plan.source) for member in others)))


def _renumbered(part: Opaque, start: int, as_floats: bool) -> Opaque:
    """As in memory, over-sampling restarts the index, and noise makes an array float64."""
    X, *others = (
        rows.set_axis(range(start, start + len(rows))) if is_pandas(rows) else rows
        for rows in part.value
    )
    return Opaque([X.astype(np.float64, copy=False) if as_floats else X, *others])
