"""GUS on a table in parts: fit the mixture on a sample, count the cells, then draw.

The count also shortlists rows at random in each cell of each part, as many as its quota could be.
One systematic draw over all cells and parts settles the quotas, so every row has the same chance
to be in the pool. The pool has room for more rows than are wanted, and the spread draw picks
among them as it does in memory. Where the shortlists fit in memory with all their columns, the
count keeps them, and the table is read only once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices, Order, row_blocks, row_dtype
from steelyard._core.choices import (
    Choice,
    RandomRanks,
    SeedKey,
    by_part,
    new_seed,
    systematic_quotas,
)
from steelyard._core.labels import Labels
from steelyard._core.points import Points
from steelyard._core.strategy import Targets
from steelyard._core.tables import Table, as_table
from steelyard._core.tables.columns import Kind
from steelyard._core.tables.view import DistanceEncoder, is_complete
from steelyard._core.threads import serial_blas
from steelyard._sampling.algorithms.gaussian import FIT_ROWS, MixtureCells, interval_edges
from steelyard._sampling.algorithms.standard_space import commonest, with_one_hot
from steelyard._sampling.algorithms.systematic import draw_from_cells
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.kernels.mixture import CellFinder
from steelyard._sampling.partitioned.protocol import PartitionedPlan
from steelyard._sampling.partitioned.source import Chunk, Source
from steelyard._sampling.partitioned.space import dense_table, hashed, mixed_encoder

# A table this small is gathered, and gives the rows that it does in memory.
SAME_DRAW_CELLS = 2**22
POOL_CELLS = 2**23
_SAMPLED_PARTS = 16
_MOST_ROWS = 0.75  # From this share of a part, placing every row is quicker than taking some.
_HELD_BYTES = 2**27


@dataclass(frozen=True)
class SampleEncoder:
    """GUS's features of any rows, by the medians and common categories of a sample."""

    columns: DistanceEncoder
    medians: Floats
    incomplete: Indices  # The numbers that get a column which marks their missing values.
    levels: list[Array]

    @classmethod
    def learn(cls, sample: Table) -> SampleEncoder:
        read = [sample.column(j) for j in range(sample.n_columns)]
        kinds: list[set[Kind]] = [{"category" if c.missing.all() else c.kind} for c in read]
        columns = mixed_encoder(kinds, [column.extremes() for column in read])
        numbers = columns.numbers(sample)
        is_complete(sample, numbers, columns.number_columns, refuse=False)
        seen = (np.unique(hashed(read[j]), return_counts=True) for j in columns.category_columns)
        incomplete = np.flatnonzero(np.isnan(numbers).any(axis=0))
        levels = [keys[commonest(counts)] for keys, counts in seen]
        levels += [np.array([True])] * len(incomplete)
        return cls(columns, np.nanmedian(numbers, axis=0), incomplete, levels)

    def reader(self, table: Table, order: Order = "C") -> Callable[[Indices | slice], Floats]:
        """A function from rows of `table` to their features."""
        whole = self.columns.numbers(table, order)
        complete = is_complete(table, whole, self.columns.number_columns, refuse=False)
        keys = [hashed(table.column(j)) for j in self.columns.category_columns]

        def features(rows: Indices | slice) -> Floats:
            numbers = whole[rows] if isinstance(rows, slice) else whole.take(rows, axis=0)
            codes = [*(column[rows] for column in keys), *np.isnan(numbers[:, self.incomplete]).T]
            if not complete:
                numbers = np.where(np.isnan(numbers), self.medians, numbers)
            return with_one_hot(numbers, codes, self.levels)

        return features


@dataclass(frozen=True)
class _ClassMixture:
    """One class that shrinks."""

    encoder: SampleEncoder
    cells: MixtureCells  # Of the sample.
    n_intervals: int
    n_rows: int
    pool_size: int
    spread: bool

    @property
    def n_cells(self) -> int:
        return len(self.cells.mixture.weights) * self.n_intervals

    def cells_of(self, table: Table, rows: Indices) -> Indices:
        """The cell of each of these rows, which ascend."""
        if len(rows) < _MOST_ROWS * table.n_rows:  # With many classes, each converts its own.
            table, rows = as_table(table.take(rows)), np.arange(len(rows))
        projection = self.cells.projection
        edges = interval_edges(projection.axes.shape[1], self.n_intervals)
        finder = CellFinder(self.cells.mixture, edges)
        cell = np.empty(table.n_rows, np.min_scalar_type(self.n_cells))
        for block, features in self._blocks(table):
            cell[block] = finder.cells(projection.transform_columns(features))
        return cell[rows]

    def place(self, table: Table, rows: Indices) -> Floats:
        """These rows in the mixture's space."""
        projection = self.cells.projection
        Z = np.empty((len(rows), projection.axes.shape[1]), np.float32)
        for block, features in self._blocks(as_table(table.take(rows))) if len(rows) else ():
            Z[block] = projection.transform_columns(features).T
        return Z

    def _blocks(self, table: Table) -> Iterator[tuple[slice, Floats]]:
        """A run at a time, and within it a block, so that the numbers stay in the cache."""
        for run in row_blocks(table.n_rows, table.n_columns):
            features = self.encoder.reader(as_table(table.native[run]), "F")
            for block in row_blocks(run.stop - run.start, 4 * len(self.cells.projection.centre)):
                yield slice(run.start + block.start, run.start + block.stop), features(block)

    def most_for_pool(self, sizes: Indices) -> Indices:
        return -(-sizes * self.pool_size // self.n_rows)

    def lined_up(self) -> Indices:
        """The cells, in the order in which a systematic draw goes through them."""
        component, interval = np.divmod(np.arange(self.n_cells), self.n_intervals)
        return np.argsort(replace(self.cells, component=component, interval=interval).in_line())


@dataclass(frozen=True)
class _Shortlist:
    sizes: Indices  # The part's rows in each cell.
    rows: Indices  # Positions in the part: cell by cell, and in random order within each.
    Z: Floats | None


@dataclass(frozen=True)
class _Candidates:
    """The rows of a part that may be kept."""

    held: Any
    rows: Indices  # Positions in the part, in order.
    codes: Indices

    def chosen(self, choice: Choice) -> Any:
        named = np.searchsorted(self.rows, choice.named)
        return self.held.take(replace(choice, named=named).rows(self.codes))


def gus(sampler: Any, source: Source, task: Task) -> PartitionedPlan:
    """`sampler` fits the mixtures, and keeps them as it does in memory."""
    counts, targets = task.labels.counts, task.targets
    shrinking = [code for code, count in targets.items() if count < counts[code]]
    if is_small(source):
        return PartitionedPlan(draw_in_memory(sampler, source, task)[0])

    rng = sampler._draws()()
    seed = new_seed(rng)
    models = _fit(sampler, source, {code: targets[code] for code in shrinking}, seed, rng)
    sampler._describe({source.labels.label(code): model.cells for code, model in models.items()})
    del sampler.cells_  # It would have an entry for every row.
    parts = source.parts_with(models)
    holds = source.writes_held_rows and _most_held(source, models) * source.row_bytes <= _HELD_BYTES
    counted = source.map(_count, models, seed, holds, parts=parts, label="Counting the cells")
    lists, held = [], {}
    for part, (found, rows_held) in zip(parts, counted, strict=True):
        lists.append(found)
        if rows_held is not None:
            held[part] = rows_held
    named: list[list[Indices]] = [[np.empty(0, np.int32)] for _ in source.handles]
    for code, model in models.items():
        own = [found.pop(code) for found in lists]
        _cut_to_quotas(model, own, np.random.default_rng((*seed, 1, code)))
        drawn = _spread(model, own, targets[code], rng) if model.spread else [o.rows for o in own]
        for part, rows in zip(parts, drawn, strict=True):
            named[part].append(rows)
    choices = [Choice.only(np.concatenate(rows), shrinking) for rows in named]
    return PartitionedPlan(choices, held={p: held.pop(p).chosen(choices[p]) for p in list(held)})


def _most_held(source: Source, models: dict[int, _ClassMixture]) -> int:
    """The shortlists, each of whose cells is rounded up, and the classes that stay whole."""
    listed = sum(m.pool_size + m.n_cells * len(source.handles) for m in models.values())
    return source.n_rows - sum(model.n_rows for model in models.values()) + listed


def is_small(source: Source) -> bool:
    return source.n_rows * source.width <= SAME_DRAW_CELLS


def draw_in_memory(sampler: Any, source: Source, task: Task) -> tuple[list[Choice], Indices]:
    """Gather a small table for an under-sampler. Also returns its rows, in the sampler's order."""
    counts = task.labels.counts
    shrinking = [code for code, count in task.targets.items() if count < counts[code]]
    whole = source.gather([Choice()] * len(source.handles), "Reading")
    labels = Labels(source.classes, whole.codes, counts)
    kept = sampler._plan(as_table(whole.held.features), labels, task.targets).source
    drawn = by_part(kept[labels.among(shrinking)[kept]], source.sizes)
    return [Choice.only(own, shrinking) for own in drawn], kept


def _fit(
    sampler: Any, source: Source, targets: Targets, seed: SeedKey, rng: np.random.RandomState
) -> dict[int, _ClassMixture]:
    if not targets:
        return {}
    sample = source.gather(_sample(source, list(targets), seed), "Sampling")
    table = dense_table(sample.held.features)
    models = {}
    for code, count in targets.items():
        own = as_table(table.take(np.flatnonzero(sample.codes == code)))
        encoder, rows = SampleEncoder.learn(own), np.arange(own.n_rows)
        points = Points.plain(encoder.reader(own)(rows))
        cells, Z = sampler._find_cells(points, rows, rng)
        n_rows = int(source.labels.counts[code])
        room = min(n_rows, POOL_CELLS // (len(targets) * (Z.shape[1] + 8)))
        spread = sampler.draw == "spread" and room > count > 0
        pool_size = room if spread else count
        models[code] = _ClassMixture(encoder, cells, sampler.n_intervals, n_rows, pool_size, spread)
    return models


def _sample(source: Source, classes: list[int], seed: SeedKey) -> list[Choice]:
    """Rows of evenly spaced parts, each chosen in proportion to what it holds of the class."""
    ranks: list[dict[int, RandomRanks]] = [{} for _ in source.handles]
    for code, sizes in enumerate(source.counts.T):
        quotas = np.zeros_like(sizes)
        if code in classes:
            rng = np.random.default_rng((*seed, 2, code))
            # Parts too small to give their share are cheap to read, so more of them are.
            share = max(1, min(FIT_ROWS // _SAMPLED_PARTS, int(np.median(sizes[sizes > 0]))))
            quotas = systematic_quotas(sizes, -(-FIT_ROWS // share), rng) * share
        for part, quota in enumerate(np.minimum(quotas, sizes).tolist()):
            ranks[part][code] = RandomRanks(quota, (*seed, 3, code, part))
    return list(map(Choice, ranks))


def _count(
    chunk: Any, models: dict[int, _ClassMixture], seed: SeedKey, holds: bool
) -> tuple[dict[int, _Shortlist], _Candidates | None]:
    """If it `holds` every row that could be written, the part need not be read again."""
    if not holds:
        return _shortlist(chunk, models, seed), None
    chunk.read_whole()
    lists = _shortlist(chunk, models, seed)
    listed = np.concatenate([own.rows for own in lists.values()])
    rows = Choice.only(listed, list(models)).rows(chunk.codes)
    return lists, _Candidates(chunk.take(rows), rows, chunk.codes[rows])


def _shortlist(
    chunk: Chunk, models: dict[int, _ClassMixture], seed: SeedKey
) -> dict[int, _Shortlist]:
    table, lists = dense_table(chunk.features()), {}
    for code, model in models.items():
        rows = np.flatnonzero(chunk.codes == code)
        with serial_blas:
            cell = model.cells_of(table, rows) if len(rows) else rows
        sizes = np.bincount(cell, minlength=model.n_cells)
        rng = np.random.default_rng((*seed, 4, code, chunk.start))
        runs = np.split(np.argsort(cell, kind="stable"), np.cumsum(sizes)[:-1])
        counts = model.most_for_pool(sizes)
        picked = np.concatenate(
            [rng.choice(run, n, replace=False) for run, n in zip(runs, counts, strict=True)]
        )
        positions = rows[picked].astype(row_dtype(len(chunk.codes)))
        with serial_blas:
            Z = model.place(table, positions) if model.spread else None
        lists[code] = _Shortlist(sizes, positions, Z)
    return lists


def _cut_to_quotas(model: _ClassMixture, lists: list[_Shortlist], rng: np.random.Generator) -> None:
    """Shorten each part's list to its share of the pool, whose `sizes` it then has."""
    order, sizes = model.lined_up(), np.array([own.sizes for own in lists])
    quotas = np.empty_like(sizes)
    in_line = systematic_quotas(sizes.T[order].ravel(), model.pool_size, rng)
    quotas[:, order] = in_line.reshape(model.n_cells, -1).T
    for at, (own, quota) in enumerate(zip(lists, quotas, strict=True)):
        listed = model.most_for_pool(own.sizes)
        taken = np.arange(listed.sum()) < np.repeat(np.cumsum(listed) - listed + quota, listed)
        lists[at] = _Shortlist(quota, own.rows[taken], None if own.Z is None else own.Z[taken])


def _spread(
    model: _ClassMixture, pool: list[_Shortlist], count: int, rng: np.random.RandomState
) -> list[Indices]:
    """For each part, the positions of its rows among the `count` that are drawn from the pool."""
    place = np.argsort(model.lined_up())
    cell = np.concatenate([np.repeat(place, own.sizes) for own in pool])
    Z = np.concatenate([own.Z for own in pool if own.Z is not None])
    drawn = by_part(draw_from_cells(cell, count, rng, Z), np.array([len(own.rows) for own in pool]))
    return [own.rows[positions] for own, positions in zip(pool, drawn, strict=True)]
