"""Indexes over some rows of a table, which answer a `Request` for neighbours exactly."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from steelyard._core.arrays import Floats, Indices, Matrix
from steelyard._core.points import Points
from steelyard._kernels.threads import read_only, run_in_chunks
from steelyard._kernels.tree import LANES, aligned_floats, build_tree

NO_ROW = np.iinfo(np.intp).max  # Loses every tie, so any real row replaces it.
NO_LIMIT = -1

_DENSE_COLUMNS = 256
_DENSE_BYTES = 2**25


class Request(NamedTuple):
    """Queries, and their results so far, which a search improves in place."""

    queries: Indices
    best: Floats  # (query, k): `sign` times the squared distance.
    found: Indices  # (query, k)
    sign: float = 1.0  # -1 seeks the farthest rows.
    skip_self: bool = True
    first_will_do: bool = False  # Stop at any k rows that beat the results so far.
    max_leaves: int = NO_LIMIT  # Give up after this many leaves besides the query's own.

    @classmethod
    def blank(cls, queries: Indices, k: int) -> Request:
        shape = (len(queries), k)
        return cls(np.array(queries, np.intp), np.full(shape, np.inf), np.full(shape, NO_ROW))


class Scratch(NamedTuple):
    """One thread's working memory in a tree search."""

    group: Floats
    limits: Floats
    slack: Floats
    screened: Floats
    members: Indices
    stack: Indices
    bounds: Indices

    @classmethod
    def of_width(cls, width: int) -> Scratch:
        floats = aligned_floats(width + 5, LANES)
        floats[:] = 0
        return cls(
            group=floats[:width],
            limits=floats[width],
            slack=np.zeros(LANES),
            screened=floats[width + 1 :],
            members=np.zeros(4, np.intp),
            stack=np.empty((2 * LANES, 3), np.intp),
            bounds=np.empty(LANES, np.intp),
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
    """Dense rows, for requests of up to `k` neighbours."""

    def __init__(self, points: Points, rows: Indices, k: int, n_jobs: int | None) -> None:
        self._numbers, self._codes = read_only(points.numbers), read_only(points.codes)
        self._mismatch, self._n_jobs = float(points.mismatch), n_jobs
        self._tree = build_tree(points, rows, k + 1, n_jobs)

    def search(self, request: Request) -> None:
        from steelyard._kernels.search_loops import search_tree
        from steelyard._kernels.tree_loops import find_homes

        table, tree, queries = (self._numbers, self._codes), self._tree, request.queries
        n_leaves, width, _ = tree.leaves.shape
        homes = np.empty(len(queries), np.intp)

        def locate(start: int, stop: int) -> None:
            find_homes(*table, tree, queries[start:stop], homes[start:stop])

        def walk(start: int, stop: int) -> None:
            scratch = Scratch.of_width(width)
            search_tree(*table, self._mismatch, tree, request, order[start:stop], homes, scratch)

        run_in_chunks(locate, len(queries), 10 * n_leaves.bit_length(), self._n_jobs)
        # Queries from one leaf go to the same places. NumPy sorts 16-bit keys in linear time.
        order = np.argsort((homes >> (n_leaves >> 15).bit_length()).astype(np.uint16), kind="stable")
        visited = n_leaves if request.max_leaves == NO_LIMIT else request.max_leaves + 1
        run_in_chunks(walk, len(queries), 500 + 4 * visited * width, self._n_jobs, LANES)


class ColumnIndex:
    """Wide sparse rows, listed by the columns that they fill."""

    def __init__(self, points: Points, rows: Indices, n_jobs: int | None) -> None:
        self._points, self._rows, self._n_jobs = points, np.array(rows, np.intp), n_jobs
        numbers = points.numbers.astype(np.float64, copy=False)
        self._by_row = Compressed.of(numbers)
        self._by_column = Compressed.of(numbers[rows].tocsc())
        self._norms = np.asarray(numbers.power(2).sum(axis=1)).ravel()

    def search(self, request: Request) -> None:
        from steelyard._kernels.sparse_loops import search_columns

        matrix = (self._by_row, self._by_column, self._norms)
        categories = (read_only(self._points.codes), float(self._points.mismatch))

        def scan(start: int, stop: int) -> None:
            dots = np.zeros(len(self._rows))
            search_columns(*matrix, *categories, self._rows, request, start, stop, dots)

        run_in_chunks(scan, len(request.queries), 20 * len(self._rows), self._n_jobs)


def searchable(points: Points) -> Points:
    """`points`, made dense if they are sparse but narrow: a tree is then faster and as small."""
    if not points.is_sparse:
        return points
    n_rows, n_columns = points.numbers.shape
    room = max(_DENSE_BYTES, 12 * points.numbers.nnz)
    if n_columns > _DENSE_COLUMNS or 8 * n_rows * n_columns > room:
        return points
    return Points(points.numbers.toarray(), points.codes, points.mismatch)


def index_rows(
    points: Points, rows: Indices, k: int, n_jobs: int | None
) -> TreeIndex | ColumnIndex:
    if points.is_sparse:
        return ColumnIndex(points, rows, n_jobs)
    return TreeIndex(points, rows, k, n_jobs)
