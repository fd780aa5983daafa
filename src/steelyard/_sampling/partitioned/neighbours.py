"""Nearest neighbours in the whole table, merged from searches of its parts.

Ties go to the lower row number in the whole table, so the result is that of one search in memory.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._core.tables.view import DistanceEncoder
from steelyard._sampling.kernels.neighbours import Neighbours, nearest
from steelyard._sampling.kernels.search import NO_ROW, Request, index_rows
from steelyard._sampling.partitioned.source import Chunk, Source
from steelyard._sampling.partitioned.space import Block

BATCH_CELLS = 2**22
_GROWTH = 4  # Each round searches this many times the parts of all before it.


class Candidates(NamedTuple):
    """Rows of one part that beat a query's last neighbour so far."""

    query: Indices
    distances: Floats
    rows: Indices
    codes: Indices


@dataclass(frozen=True)
class NeighbourLists:
    """Each query's k nearest rows so far. A vacant place has the class -1."""

    queries: Block
    distances: Floats  # Squared.
    rows: Indices
    codes: Indices

    @classmethod
    def of(cls, queries: Block, found: Neighbours, among: Block) -> NeighbourLists:
        vacant = found.rows == NO_ROW
        positions = np.where(vacant, 0, found.rows)
        rows = np.where(vacant, NO_ROW, among.rows[positions])
        codes = np.where(vacant, -1, among.codes[positions]).astype(np.int32)
        return cls(queries, found.squared_distances, rows, codes)

    @classmethod
    def within(cls, block: Block, asking: Indices, k: int, n_jobs: int | None) -> NeighbourLists:
        """For the rows `asking` of a block that is in the table's order, the nearest in it."""
        return cls.of(block.take(asking), nearest(block.points(), k, asking, n_jobs=n_jobs), block)

    @classmethod
    def join(cls, parts: Sequence[NeighbourLists]) -> NeighbourLists:
        lists = zip(*((part.distances, part.rows, part.codes) for part in parts), strict=True)
        return cls(Block.join([part.queries for part in parts]), *map(np.concatenate, lists))

    def __len__(self) -> int:
        return len(self.queries)

    def take(self, chosen: Indices | Mask | slice) -> NeighbourLists:
        lists = (self.distances[chosen], self.rows[chosen], self.codes[chosen])
        return NeighbourLists(self.queries.take(chosen), *lists)

    def accept(self, closer: Candidates) -> None:
        asked, k = np.unique(closer.query), self.rows.shape[1]
        lists = (self.distances, self.rows, self.codes)
        query = np.concatenate([asked.repeat(k), closer.query])
        distances, rows, codes = (
            np.concatenate([old[asked].ravel(), new])
            for old, new in zip(lists, closer[1:], strict=True)
        )
        order = np.lexsort((rows, distances, query))
        # A query's own part may have been searched before.
        again = (np.diff(query[order], prepend=-1) == 0) & (np.diff(rows[order], prepend=-1) == 0)
        order = order[~again | (rows[order] == NO_ROW)]
        best = order[np.searchsorted(query[order], asked)[:, None] + np.arange(k)]
        for old, new in zip(lists, (distances, rows, codes), strict=True):
            old[asked] = new[best]


@dataclass(frozen=True)
class PartitionSearch:
    """The search of every row of the classes `among`: those that are not held in memory."""

    source: Source
    encoder: DistanceEncoder
    among: list[int]

    def complete(self, found: NeighbourLists) -> NeighbourLists:
        """`found`, with the whole table taken into account."""
        size = self._batch_rows()
        batches = [found.take(slice(at, at + size)) for at in range(0, len(found), size)]
        return NeighbourLists.join([found.take(slice(0)), *self.unsettled(batches, None)])

    def unsettled(
        self, pending: Iterable[NeighbourLists], is_settled: Callable[[NeighbourLists], Mask] | None
    ) -> Iterator[NeighbourLists]:
        """Those queries that are not settled by the end, with their final neighbours.

        Rounds of more and more parts follow one another. What a round finds bounds the search in
        the next, and its survivors wait until they fill a batch, so memory stays bounded.
        """
        parts, rounds, start = self.source.parts_with(self.among), [], 0
        while start < len(parts):
            stop = _GROWTH * start or 2
            rounds.append(parts[start:stop])
            start = stop
        for number, own in enumerate(rounds, 1):
            label = f"Finding neighbours, round {number} of {len(rounds)}"
            pending = self._round(pending, own, is_settled, label)
        return iter(pending)

    def _round(
        self,
        pending: Iterable[NeighbourLists],
        parts: list[int],
        is_settled: Callable[[NeighbourLists], Mask] | None,
        label: str,
    ) -> Iterator[NeighbourLists]:
        for batch in _batched(pending, self._batch_rows()):
            bounds = batch.distances[:, -1].copy(), batch.rows[:, -1].copy()
            shared = (self.encoder, self.among, batch.queries, bounds, batch.rows.shape[1])
            for closer in self.source.map(
                _closer_rows, *shared, self.source.run.n_jobs, parts=parts, label=label
            ):
                batch.accept(closer)
            yield batch if is_settled is None else batch.take(~is_settled(batch))

    def _batch_rows(self) -> int:
        return max(1, BATCH_CELLS // (self.source.width + 12))


def _batched(pending: Iterable[NeighbourLists], size: int) -> Iterator[NeighbourLists]:
    waiting: list[NeighbourLists] = []
    held = 0
    for found in filter(len, pending):
        waiting.append(found)
        if (held := held + len(found)) >= size:
            batch, waiting, held = NeighbourLists.join(waiting), [], 0
            yield batch
    if waiting:
        yield NeighbourLists.join(waiting)


def _closer_rows(
    chunk: Chunk,
    encoder: DistanceEncoder,
    among: list[int],
    queries: Block,
    bounds: tuple[Floats, Indices],
    k: int,
    n_jobs: int,
) -> Candidates:
    block = Block.of_chunk(encoder, chunk)
    candidates = np.flatnonzero(np.isin(block.codes, among))
    # A query that lies in this part finds itself too.
    inside = (queries.rows >= block.rows[0]) & (queries.rows <= block.rows[-1])
    depth = k + bool((inside & np.isin(queries.codes, among)).any())
    request = Request.blank(len(block) + np.arange(len(queries)), depth)
    request.best[:] = bounds[0][:, None]
    points = Block.join([block, queries]).points()
    index_rows(points, candidates, depth, len(queries), n_jobs).search(request)

    query, place = np.nonzero(request.found != NO_ROW)
    found, distances = request.found[query, place], request.best[query, place]
    rows = block.rows[found]
    better = (distances < bounds[0][query]) | (rows < bounds[1][query])
    closer = Candidates(query, distances, rows, block.codes[found])
    return Candidates(*(column[better & (rows != queries.rows[query])] for column in closer))
