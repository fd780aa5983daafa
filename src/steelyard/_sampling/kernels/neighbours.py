"""The neighbour searches that all samplers share.

They are exact. A row is never its own neighbour, and among equal distances the lower row number
comes first, so no result depends on the number of threads.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask, row_blocks, row_dtype
from steelyard._core.labels import Labels
from steelyard._core.passes import gather
from steelyard._core.points import Points
from steelyard._core.threads import run_in_chunks
from steelyard._sampling.kernels.search import (
    NO_HOME,
    NO_LIMIT,
    NO_ROW,
    Index,
    Request,
    TreeIndex,
    index_rows,
    searchable,
)

# Most rows are settled within a few leaves. Regrouping the rest keeps the vector lanes full.
_LEAF_BUDGETS = (8, 64, NO_LIMIT)
# Past this many classes, a tree for each costs more than the full search that it avoids.
_MANY_CLASSES = 16
_BLOCK_QUERIES = 2**17  # Bounds the memory of the intermediate results.

ClassTrees: TypeAlias = dict[int, TreeIndex]  # By class code.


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
    among = np.arange(len(points)) if among is None else among
    if len(queries):
        index = index_rows(points, among, k, len(queries), n_jobs)
        found = nearest_in(index, k, queries, farthest=farthest, include_self=include_self)
    else:
        found = Neighbours(np.empty((0, k), np.intp), np.empty((0, k)))
    if points.searches is not None:
        points.searches[key] = tuple(map(np.copy, found))
    return found


def nearest_in(
    index: Index, k: int, queries: Indices, *, farthest: bool = False, include_self: bool = False
) -> Neighbours:
    """As `nearest`, among rows that are indexed already."""
    request = Request.blank(queries, k)
    index.search(request._replace(sign=-1.0 if farthest else 1.0, skip_self=not include_self))
    return Neighbours(request.found, np.abs(request.best, out=request.best))


def any_nearer(
    index: Index, queries: Indices, than: Neighbours, *, include_self: bool = True
) -> Mask:
    """Whether some indexed row is nearer to each query than its row in `than`."""
    request = Request(np.array(queries, np.intp), than.squared_distances.copy(), than.rows.copy())
    index.search(request._replace(skip_self=not include_self, first_will_do=True))
    return request.found[:, 0] != than.rows[:, 0]


def any_within(index: Index, queries: Indices, squared: float) -> Mask:
    """Whether some indexed row is at no more than this squared distance from each query."""
    shape = (len(queries), 1)
    edge = Neighbours(np.broadcast_to(NO_ROW, shape), np.broadcast_to(squared, shape))
    return any_nearer(index, queries, edge)


def tomek_links(points: Points, labels: Labels, n_jobs: int | None = None) -> Indices:
    """The rows that are their nearest neighbour's nearest neighbour, across two classes."""
    # Every link has an end outside the largest class, so that class need not be searched from.
    is_end = labels.codes != labels.counts.argmax()
    all_ends: Indices = np.flatnonzero(is_end)
    rows = np.arange(len(points), dtype=row_dtype(len(points)))
    index = index_rows(points, rows, 1, 2 * len(all_ends), n_jobs)
    if len(all_ends) > _BLOCK_QUERIES:  # A block of close rows is searched sooner.
        listed = index.rows[is_end[index.rows]]
        is_end[listed] = False
        all_ends = np.concatenate([listed, np.flatnonzero(is_end)])
    linked = np.zeros(len(points), dtype=bool)
    for block in row_blocks(len(all_ends), 1, _BLOCK_QUERIES):
        ends = all_ends[block]
        found = nearest_in(index, 1, ends)
        across = labels.codes[found.rows[:, 0]] != labels.codes[ends]
        ends, partners = ends[across], found.rows[across, 0]
        # One row that is nearer to the partner breaks a link, so the search can stop at it.
        back = Neighbours(ends[:, None], found.squared_distances[across])
        mutual = ~any_nearer(index, partners, back, include_self=False)
        linked[ends[mutual]] = linked[partners[mutual]] = True
    return np.flatnonzero(linked)


def leading_own_class(found: Indices, labels: Labels, queries: Indices) -> Indices:
    """Witnesses read off a full search: `found`, with -1 from the first row of another class."""
    agree = labels.codes[found] == labels.codes[queries, None]
    return np.where(np.logical_and.accumulate(agree, axis=1), found, -1)


def own_class_witnesses(
    points: Points,
    labels: Labels,
    k: int,
    asked: Mask,
    among: Indices | None = None,
    n_jobs: int | None = None,
    trees: ClassTrees | None = None,
) -> Iterator[tuple[Indices, Indices]]:
    """Blocks of the `asked` rows, in any order, and their witnesses among the rows `among`.

    A row's witnesses are up to k rows of its class that are closer than any row of another class.
    Missing ones are -1, so its j nearest neighbours all share its class exactly when column j - 1
    is a row. Any such rows will do, which is far cheaper than finding the nearest.

    The `asked` rows must be in `among`. `trees` keeps the indexes for a later call, whose k and
    `among` may only shrink.
    """
    points = searchable(points)
    if points.is_sparse or labels.n_classes > _MANY_CLASSES:
        queries: Indices = np.flatnonzero(asked)
        found = nearest(points, k, queries, among, n_jobs=n_jobs).rows
        yield queries, leading_own_class(found, labels, queries)
        return

    trees, n_queries = {} if trees is None else trees, int(np.count_nonzero(asked))
    is_among = np.full(len(points), among is None)
    if among is not None:
        is_among[among] = True
    for code in range(labels.n_classes):
        members = is_among & (labels.codes == code)
        if code in trees and not trees[code].narrow_to(members):
            del trees[code]
        if code not in trees and members.any():
            trees[code] = TreeIndex(points, np.flatnonzero(members), k, n_queries, n_jobs)
    for tree in trees.values():
        others = [other for other in trees.values() if other is not tree]
        if asked[tree.surplus].any():
            yield _witnesses_with_copies(asked, k, tree, others)
        else:
            yield from _witnesses_of_held_rows(asked, k, tree, others)


def _witnesses_with_copies(
    asked: Mask, k: int, own: TreeIndex, others: list[TreeIndex]
) -> tuple[Indices, Indices]:
    """A surplus copy has the witnesses of its stand-in, which k of its copies also precede."""
    is_asked, wanted = asked[own.surplus], asked.copy()
    copies, stand_ins = own.surplus[is_asked], own.stand_ins[is_asked]
    wanted[stand_ins] = True
    blocks = _witnesses_of_held_rows(wanted, k, own, others)
    held, found = map(np.concatenate, zip(*blocks, strict=True))
    position = np.empty(len(asked), np.intp)
    position[held] = np.arange(len(held))
    position[copies] = position[stand_ins]
    queries = np.concatenate([held[asked[held]], copies])
    return queries, gather(found, position[queries])


def _witnesses_of_held_rows(
    asked: Mask, k: int, own: TreeIndex, others: list[TreeIndex]
) -> Iterator[tuple[Indices, Indices]]:
    places = np.flatnonzero(asked.take(own.rows))
    for block in row_blocks(len(places), 1, _BLOCK_QUERIES):
        queries = own.rows[places[block]].astype(np.intp)
        yield queries, _find_witnesses(queries, places[block], k, own, others)


def _find_witnesses(
    queries: Indices, places: Indices, k: int, own: TreeIndex, others: list[TreeIndex]
) -> Indices:
    """The witnesses of `queries`, which are `own.rows[places]`."""
    witnesses = np.empty((len(queries), k), own.rows.dtype)
    ceilings = own.leaf_mates(places, witnesses)
    # A row of another class matters only if it may beat the k just found in the query's own leaf.
    rival = Request(queries, ceilings[:, None].copy(), np.full((len(queries), 1), NO_ROW))
    for tree in others:
        tree.search(rival, np.full(len(queries), NO_HOME))
    best, bounds = rival.best[:, 0], rival.found[:, 0]
    unsettled = np.flatnonzero((bounds != NO_ROW) | ~(ceilings < np.inf))
    for budget in _LEAF_BUDGETS:
        if not len(unsettled):
            break
        bound = bounds[unsettled].repeat(k).reshape(-1, k)
        closer = Request(queries[unsettled], best[unsettled].repeat(k).reshape(-1, k), bound.copy())
        homes = own.homes_at(places[unsettled])
        own.search(closer._replace(first_will_do=True, max_leaves=budget), homes)
        is_missing = closer.found == bound
        closer.found[is_missing] = -1
        witnesses[unsettled] = closer.found
        unsettled = unsettled[is_missing[:, -1]]
    return witnesses


def nearest_profiles(profiles: Floats, k: int, n_jobs: int | None) -> Indices:
    """Each row's k nearest others, where `profiles[row, feature]` is P(class | value).

    The distance sums, over features, the squared L1 distance between two profiles.
    """
    rows = np.arange(len(profiles))
    if profiles.shape[2] == 2:  # One share fixes the other, so the distance is Euclidean.
        points = Points.plain(np.ascontiguousarray(profiles[:, :, 0]))
        return nearest(points, k, rows, n_jobs=n_jobs).rows

    from steelyard._sampling.kernels.scan_loops import search_profiles

    request = Request.blank(rows, k)

    def scan(start: int, stop: int) -> None:
        search_profiles(profiles, request.best, request.found, start, stop)

    run_in_chunks(scan, len(rows), profiles.size, n_jobs)
    return request.found
