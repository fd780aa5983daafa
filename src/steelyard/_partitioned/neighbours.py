"""Nearest neighbours in the whole table, merged from searches of its parts.

Ties go to the lower row number in the whole table, so the result is that of one search in memory.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._kernels.neighbours import Neighbours, nearest
from steelyard._kernels.search import NO_ROW, Request, index_rows
from steelyard._partitioned.source import Chunk, Source
from steelyard._partitioned.space import Block, Space

BATCH_CELLS = 2**22
_GROWTH = 4  # Each round searches this many times the parts of all before it.


class Offers(NamedTuple):
    """Rows of one part that beat a query's last neighbour so far."""

    query: Indices
    distances: Floats
    rows: Indices
    codes: Indices


@dataclass(frozen=True)
class Found:
    """Each query's k nearest rows so far. A vacant place has the class -1."""

    queries: Block
    distances: Floats  # Squared.
    rows: Indices
    codes: Indices

    @classmethod
    def of(cls, queries: Block, found: Neighbours, among: Block) -> Found:
        vacant = found.rows == NO_ROW
        positions = np.where(vacant, 0, found.rows)
        rows = np.where(vacant, NO_ROW, among.rows[positions])
        codes = np.where(vacant, -1, among.codes[positions]).astype(np.int32)
        return cls(queries, found.squared_distances, rows, codes)

    @classmethod
    def within(cls, block: Block, asking: Indices, k: int, n_jobs: int | None) -> Found:
        """For the rows `asking` of a block that is in the table's order, the nearest in it."""
        return cls.of(block.take(asking), nearest(block.points(), k, asking, n_jobs=n_jobs), block)

    @classmethod
    def join(cls, parts: Sequence[Found]) -> Found:
        lists = zip(*((part.distances, part.rows, part.codes) for part in parts), strict=True)
        return cls(Block.join([part.queries for part in parts]), *map(np.concatenate, lists))

    def __len__(self) -> int:
        return len(self.queries)

    def take(self, chosen: Indices | Mask | slice) -> Found:
        lists = (self.distances[chosen], self.rows[chosen], self.codes[chosen])
        return Found(self.queries.take(chosen), *lists)

    def accept(self, offers: Offers) -> None:
        asked, k = np.unique(offers.query), self.rows.shape[1]
        lists = (self.distances, self.rows, self.codes)
        query = np.concatenate([asked.repeat(k), offers.query])
        distances, rows, codes = (
            np.concatenate([old[asked].ravel(), new])
            for old, new in zip(lists, offers[1:], strict=True)
        )
        order = np.lexsort((rows, distances, query))
        # A query's own part may have been searched before.
        again = (np.diff(query[order], prepend=-1) == 0) & (np.diff(rows[order], prepend=-1) == 0)
        order = order[~again | (rows[order] == NO_ROW)]
        best = order[np.searchsorted(query[order], asked)[:, None] + np.arange(k)]
        for old, new in zip(lists, (distances, rows, codes), strict=True):
            old[asked] = new[best]


@dataclass(frozen=True)
class Scan:
    """The search of every row of the classes `among`: those that are not held in memory."""

    source: Source
    space: Space
    among: list[int]

    def complete(self, found: Found) -> Found:
        """`found`, with the whole table taken into account."""
        size = self._batch_rows()
        batches = [found.take(slice(at, at + size)) for at in range(0, len(found), size)]
        return Found.join([found.take(slice(0)), *self.unsettled(batches, None)])

    def unsettled(
        self, pending: Iterable[Found], is_settled: Callable[[Found], Mask] | None
    ) -> Iterator[Found]:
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
        pending: Iterable[Found],
        parts: list[int],
        is_settled: Callable[[Found], Mask] | None,
        label: str,
    ) -> Iterator[Found]:
        for batch in _batched(pending, self._batch_rows()):
            bounds = batch.distances[:, -1].copy(), batch.rows[:, -1].copy()
            shared = (self.space, self.among, batch.queries, bounds, batch.rows.shape[1])
            for offers in self.source.map(
                _offer, *shared, self.source.run.n_jobs, parts=parts, label=label
            ):
                batch.accept(offers)
            yield batch if is_settled is None else batch.take(~is_settled(batch))

    def _batch_rows(self) -> int:
        return max(1, BATCH_CELLS // (self.source.width + 12))


def _batched(pending: Iterable[Found], size: int) -> Iterator[Found]:
    waiting: list[Found] = []
    held = 0
    for found in filter(len, pending):
        waiting.append(found)
        if (held := held + len(found)) >= size:
            batch, waiting, held = Found.join(waiting), [], 0
            yield batch
    if waiting:
        yield Found.join(waiting)


def _offer(
    chunk: Chunk,
    space: Space,
    among: list[int],
    queries: Block,
    bounds: tuple[Floats, Indices],
    k: int,
    n_jobs: int,
) -> Offers:
    block = space.of_chunk(chunk)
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
    offers = Offers(query, distances, rows, block.codes[found])
    return Offers(*(column[better & (rows != queries.rows[query])] for column in offers))
