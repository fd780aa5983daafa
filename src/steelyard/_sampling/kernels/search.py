"""Indexes over some rows of a table, which answer a `Request` for neighbours exactly."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask, Matrix
from steelyard._core.points import Points
from steelyard._core.threads import (
    LARGEST_CHUNK,
    read_only,
    run_in_chunks,
    run_together,
    threads_for,
)
from steelyard._sampling.kernels.frame import LANES, Frame, aligned_floats
from steelyard._sampling.kernels.tree import build_tree, lane_bits, stand_ins_of

NO_ROW = np.iinfo(np.intp).max  # Loses every tie, so any real row replaces it.
NO_LIMIT = NO_HOME = -1
_FEW_LEAVES = 4  # Nearly every query visits them all, so it matters little where it starts.
_WORTH_KEEPING = 0.75  # A tree with a smaller share of its rows left is built anew.

_DENSE_COLUMNS = 256
_DENSE_BYTES = 2**25


class Request(NamedTuple):
    """Queries, and their results so far, which a search improves in place."""

    queries: Indices
    best: Floats  # (query, k): `sign` times the squared distance.
    found: Indices  # (query, k)
    sign: float = 1.0  # -1 seeks the farthest rows.
    skip_self: bool = True
    # Stop at any k rows that beat the results so far. `best` may then overstate their distances.
    first_will_do: bool = False
    max_leaves: int = NO_LIMIT  # Give up after this many leaves besides the query's own.

    @classmethod
    def blank(cls, queries: Indices, k: int) -> Request:
        shape = (len(queries), k)
        return cls(np.array(queries, np.intp), np.full(shape, np.inf), np.full(shape, NO_ROW))


class Rows(NamedTuple):
    """Dense `Points`, in a form that compiled code takes."""

    numbers: Floats
    codes: Indices
    mismatch: float

    @classmethod
    def of(cls, points: Points) -> Rows:
        return cls(read_only(points.numbers), read_only(points.codes), float(points.mismatch))


class Group(NamedTuple):
    """One thread's working memory: the queries, or members, that are walking the tree together."""

    queries: Indices
    rows: Indices
    homes: Indices
    bounds: Indices  # The last of a member's results before this search.
    values: Floats  # (feature, member)
    cells: Floats  # (cell, member)
    squares: Floats  # A member's squared length in the frame.
    limits: Floats  # The screened distance beyond which nothing can help it.
    no_limits: Floats
    screened: Floats  # (member, lane): its distances to the rows of a leaf. Then a row of zeros.
    stack: Indices  # Nodes to visit: (node, members, whether it is their own leaf).

    @classmethod
    def in_frame(cls, frame: Frame) -> Group:
        floats = aligned_floats(frame.width + frame.n_cells + LANES + 4, LANES)
        floats[:] = 0
        blocks, (squares, limits, no_limits) = floats[3:], floats[:3]
        no_limits[:] = np.inf
        queries, rows, homes, bounds = np.zeros((4, LANES), np.intp)
        return cls(
            queries,
            rows,
            homes,
            bounds,
            blocks[: frame.width],
            blocks[frame.width : frame.width + frame.n_cells],
            squares,
            limits,
            no_limits,
            blocks[frame.width + frame.n_cells :],
            np.empty((2 * LANES, 3), np.intp),
        )


class Compressed(NamedTuple):
    """The arrays of a CSR or CSC matrix."""

    values: Floats
    indices: Indices
    starts: Indices

    @classmethod
    def of(cls, matrix: Matrix) -> Compressed:
        return cls(
            read_only(matrix.data.astype(np.float64, copy=False)),
            read_only(matrix.indices),
            read_only(matrix.indptr.astype(np.intp, copy=False)),
        )


class TreeIndex:
    """Dense rows, for about `n_queries` queries of up to `k` neighbours."""

    def __init__(
        self, points: Points, rows: Indices, k: int, n_queries: int, n_jobs: int | None
    ) -> None:
        self._table, self._n_given, self._n_jobs = Rows.of(points), len(rows), n_jobs
        # The surplus copies, which are left out, and the held row that stands for each.
        self.surplus = self.stand_ins = rows[:0]
        if (stand_ins := stand_ins_of(points, rows, k + 1, n_jobs)) is not None:
            surplus, held = np.flatnonzero(stand_ins != rows), np.flatnonzero(stand_ins == rows)
            self.surplus, self.stand_ins = rows[surplus], stand_ins[surplus].astype(rows.dtype)
            rows = rows[held]
        self._tree = build_tree(points, rows, n_queries, n_jobs)
        self.rows = self._tree.splits.rows  # Those that are held, with close ones together.

    def narrow_to(self, wanted: Mask) -> bool:
        """Find only the `wanted` ones of its rows from now on; False if that takes a new index."""
        n_wanted = np.count_nonzero(wanted)
        if n_wanted == self._n_given:
            return True
        # A surplus copy was left out, and might now be needed.
        if len(self.surplus) or n_wanted < _WORTH_KEEPING * self._n_given:
            return False
        self._tree = self._tree._replace(present=lane_bits(wanted[self.rows]))
        return True

    def homes_at(self, places: Indices) -> Indices:
        """The leaf nodes that hold `self.rows[places]`."""
        return np.flatnonzero(self._tree.splits.n_leaves == 1)[places // LANES]

    def leaf_mates(self, places: Indices, found: Indices) -> Floats:
        """Fill `found` with close rows from the own leaf of each of `self.rows[places]`.

        Return a squared distance that none of them exceeds, or infinity if the leaf has too few.
        """
        from steelyard._sampling.kernels.search_loops import find_leaf_mates

        tree, ceilings, k = self._tree, np.empty(len(places)), found.shape[1]

        def screen(start: int, stop: int) -> None:
            run, group, least = (
                slice(start, stop),
                Group.in_frame(tree.frame),
                aligned_floats(k, LANES),
            )
            find_leaf_mates(tree, places[run], group, least, found[run], ceilings[run])

        run_in_chunks(screen, len(places), 200 + 12 * tree.frame.n_cells, self._n_jobs, LANES)
        return ceilings

    def _locate(self, queries: Indices) -> tuple[Indices, Indices]:
        """Each query's own leaf, and the order that puts the queries of one leaf together."""
        from steelyard._sampling.kernels.tree_loops import find_homes

        (numbers, codes, _), tree = self._table, self._tree
        homes, n_leaves = np.zeros(len(queries), np.intp), len(tree.leaves)
        if n_leaves <= _FEW_LEAVES and tree.frame.n_runs:
            return homes + NO_HOME, np.arange(len(queries))

        def descend(start: int, stop: int) -> None:
            find_homes(numbers, codes, tree.splits, queries[start:stop], homes[start:stop])

        run_in_chunks(descend, len(queries), 25 * n_leaves.bit_length(), self._n_jobs)
        # NumPy sorts 16-bit keys in linear time.
        keys = (homes >> (n_leaves >> 15).bit_length()).astype(np.uint16)
        return homes, np.argsort(keys, kind="stable")

    def search(self, request: Request, homes: Indices | None = None) -> None:
        """If close queries are together already, `homes` gives each its own leaf, or `NO_HOME`."""
        n_queries = len(request.queries)
        homes, order = (
            self._locate(request.queries) if homes is None else (homes, np.arange(n_queries))
        )
        n_leaves, width, _ = self._tree.leaves.shape
        visited = n_leaves if request.max_leaves == NO_LIMIT else request.max_leaves + 1
        # A query is loaded, screened against some leaves, and measured against some rows.
        cost = 500 + 4 * visited * width + (200 + 20 * width) * (1 + request.best.shape[1])
        n_threads = threads_for(n_queries * cost, self._n_jobs)
        size = n_threads * max(LANES, int(LARGEST_CHUNK / cost))
        for start in range(0, n_queries, size):
            self._walk(request, order[start : start + size], homes, n_threads)

    def _walk(self, request: Request, order: Indices, homes: Indices, n_threads: int) -> None:
        from steelyard._sampling.kernels.search_loops import search_tree

        # With few groups, smaller ones give every thread as many.
        per_thread = math.ceil(len(order) / (LANES * n_threads))
        size = LANES if per_thread > 8 else math.ceil(len(order) / (per_thread * n_threads))
        tickets = np.zeros(1, np.intp)

        def walk() -> None:
            group = Group.in_frame(self._tree.frame)
            search_tree(self._table, self._tree, request, order, homes, size, tickets, group)

        run_together(walk, n_threads)


class ColumnIndex:
    """Wide sparse rows, listed by the columns that they fill."""

    def __init__(self, points: Points, rows: Indices, n_jobs: int | None) -> None:
        self._points, self.rows, self._n_jobs = points, np.array(rows, np.intp), n_jobs
        numbers = points.numbers.astype(np.float64, copy=False)
        self._by_row = Compressed.of(numbers)
        self._by_column = Compressed.of(numbers[rows].tocsc())
        self._norms = np.asarray(numbers.power(2).sum(axis=1)).ravel()

    def search(self, request: Request) -> None:
        from steelyard._sampling.kernels.scan_loops import search_columns

        matrix = (self._by_row, self._by_column, self._norms)
        categories = (read_only(self._points.codes), float(self._points.mismatch))

        def scan(start: int, stop: int) -> None:
            dots = np.zeros(len(self.rows))
            search_columns(*matrix, *categories, self.rows, request, start, stop, dots)

        run_in_chunks(scan, len(request.queries), 20 * len(self.rows), self._n_jobs)


class OneRow:
    """A single dense row, which is measured sooner than screened."""

    def __init__(self, points: Points, rows: Indices, n_jobs: int | None) -> None:
        self._table, self.rows, self._n_jobs = Rows.of(points), rows, n_jobs

    def search(self, request: Request) -> None:
        from steelyard._sampling.kernels.search_loops import offer_row

        work = partial(offer_row, self._table, int(self.rows[0]), request)
        cost = 30 + 4 * self._table.numbers.shape[1]
        run_in_chunks(work, len(request.queries), cost, self._n_jobs)


Index: TypeAlias = TreeIndex | ColumnIndex | OneRow


def searchable(points: Points) -> Points:
    """`points`, made dense if they are sparse but narrow: a tree is then faster and as small."""
    if not points.is_sparse:
        return points
    n_rows, n_columns = points.numbers.shape
    room = max(_DENSE_BYTES, 12 * points.numbers.nnz)
    if n_columns > _DENSE_COLUMNS or 8 * n_rows * n_columns > room:
        return points
    return Points(points.numbers.toarray(), points.codes, points.mismatch)


def index_rows(points: Points, rows: Indices, k: int, n_queries: int, n_jobs: int | None) -> Index:
    points = searchable(points)
    if points.is_sparse:
        return ColumnIndex(points, rows, n_jobs)
    if len(rows) == 1:
        return OneRow(points, rows, n_jobs)
    return TreeIndex(points, rows, k, n_queries, n_jobs)
