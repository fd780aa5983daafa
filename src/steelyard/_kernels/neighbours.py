"""The neighbour searches that all samplers share.

They are exact. A row is never its own neighbour, and among equal distances the lower row number
comes first, so no result depends on the number of threads.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from steelyard._core.arrays import Floats, Indices, row_dtype
from steelyard._core.labels import Labels
from steelyard._core.points import Points
from steelyard._kernels.search import NO_LIMIT, Request, TreeIndex, index_rows, searchable

# Most rows are settled within a few leaves. Regrouping the rest keeps the vector lanes full.
_LEAF_BUDGETS = (8, 64, NO_LIMIT)
# Past this many classes, a tree for each costs more than the full search that it avoids.
_MANY_CLASSES = 16
_BLOCK_QUERIES = 2**17  # Bounds the memory of the intermediate results.


class Neighbours(NamedTuple):
    rows: Indices
    squared_distances: Floats


def nearest(
    points: Points,
    k: int,
    queries: Indices,
    among: Indices | None = None,
    *,
    farthest: bool = False,
    include_self: bool = False,
    n_jobs: int | None = None,
) -> Neighbours:
    """For each of the rows `queries`, its k nearest in `among`, which ascends (default: all)."""
    key = None
    if points.searches is not None:
        key = (k, queries.tobytes(), among is None or among.tobytes(), farthest, include_self)
        if key in points.searches:
            return Neighbours(*map(np.copy, points.searches[key]))
    request = Request.blank(queries, k)
    request = request._replace(sign=-1.0 if farthest else 1.0, skip_self=not include_self)
    if len(queries):
        among = np.arange(len(points)) if among is None else among
        index_rows(searchable(points), among, k, len(queries), n_jobs).search(request)
    found = Neighbours(request.found, np.abs(request.best, out=request.best))
    if points.searches is not None:
        points.searches[key] = tuple(map(np.copy, found))
    return found


def tomek_links(points: Points, labels: Labels, n_jobs: int | None = None) -> Indices:
    """The rows that are their nearest neighbour's nearest neighbour, across two classes."""
    # Every link has an end outside the largest class, so that class need not be searched from.
    ends = np.flatnonzero(labels.codes != labels.counts.argmax())
    index = index_rows(searchable(points), np.arange(len(points)), 1, 2 * len(ends), n_jobs)

    def nearest_to(rows: Indices) -> Indices:
        request = Request.blank(rows, 1)
        index.search(request)
        return request.found[:, 0]

    partners = nearest_to(ends)
    across = labels.codes[partners] != labels.codes[ends]
    ends, partners = ends[across], partners[across]
    mutual = nearest_to(partners) == ends
    return np.union1d(ends[mutual], partners[mutual])


def leading_own_class(found: Indices, labels: Labels, queries: Indices) -> Indices:
    """Witnesses read off a full search: `found`, with -1 from the first row of another class."""
    agree = labels.codes[found] == labels.codes[queries, None]
    return np.where(np.logical_and.accumulate(agree, axis=1), found, -1)


def own_class_witnesses(
    points: Points,
    labels: Labels,
    k: int,
    queries: Indices,
    among: Indices | None = None,
    n_jobs: int | None = None,
) -> Indices:
    """For each query, up to k rows of its class that are closer than any row of another class.

    Missing witnesses are -1, so a query's j nearest neighbours all share its class exactly when
    column j - 1 is a row. Any such rows will do, which is far cheaper than finding the nearest.
    """
    points = searchable(points)
    own_class = labels.codes[queries]
    if points.is_sparse or labels.n_classes > _MANY_CLASSES:
        found = nearest(points, k, queries, among, n_jobs=n_jobs).rows
        return leading_own_class(found, labels, queries)

    members = labels if among is None else labels.take(among)
    trees = {
        code: TreeIndex(points, rows if among is None else among[rows], k, len(queries), n_jobs)
        for code in range(labels.n_classes)
        if len(rows := members.rows(code))
    }
    witnesses = np.empty((len(queries), k), row_dtype(len(points)))
    for code, tree in trees.items():
        asking = np.flatnonzero(own_class == code)
        if len(asking) > _BLOCK_QUERIES:
            asking = asking[tree.locate(queries[asking])[1]]
        others = [other for other in trees.values() if other is not tree]
        for start in range(0, len(asking), _BLOCK_QUERIES):
            block = asking[start : start + _BLOCK_QUERIES]
            witnesses[block] = _witnesses_of_class(queries[block], k, tree, others)
    return witnesses


def _witnesses_of_class(
    queries: Indices, k: int, own: TreeIndex, others: list[TreeIndex]
) -> Indices:
    close = Request.blank(queries, k)._replace(first_will_do=True, max_leaves=0)
    own.search(close)
    # A row of another class matters only if it beats the k just found in the query's own leaf.
    rival = Request(close.queries, close.best[:, -1:].copy(), close.found[:, -1:].copy())
    for tree in others:
        tree.search(rival)
    witnesses = close.found
    unsettled = np.flatnonzero(rival.found[:, 0] != close.found[:, -1])
    for budget in _LEAF_BUDGETS:
        if not len(unsettled):
            break
        best, bound = rival.best[unsettled], rival.found[unsettled]
        closer = Request(close.queries[unsettled], best.repeat(k, axis=1), bound.repeat(k, axis=1))
        own.search(closer._replace(first_will_do=True, max_leaves=budget))
        witnesses[unsettled] = np.where(closer.found == bound, -1, closer.found)
        unsettled = unsettled[closer.found[:, -1] == bound[:, 0]]
    return witnesses
