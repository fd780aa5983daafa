"""ENN and Tomek links, exact over the whole table. Every class but the largest is held."""

from __future__ import annotations

from functools import partial

import numpy as np

from steelyard._core.arrays import Indices, Mask
from steelyard._core.choices import Choice, by_part
from steelyard._core.labels import Labels
from steelyard._core.tables import Metric
from steelyard._core.tables.view import DistanceEncoder
from steelyard._sampling.algorithms.editing import Agreement, agrees, witnesses_needed
from steelyard._sampling.algorithms.search import Search
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.kernels.neighbours import nearest, own_class_witnesses
from steelyard._sampling.partitioned.costs import editing_pairs, tell_cost
from steelyard._sampling.partitioned.neighbours import NeighbourLists, PartitionSearch
from steelyard._sampling.partitioned.protocol import PartitionedPlan
from steelyard._sampling.partitioned.source import Chunk, Source
from steelyard._sampling.partitioned.space import Block, learn_encoder


def enn(
    source: Source, task: Task, search: Search, rule: Agreement, metric: Metric
) -> PartitionedPlan:
    search.require_rows(task)
    scan, rare = _prepare(source, task, search.k, metric)
    (common,), k, targets = scan.among, search.k, task.targets
    asking, n_common = np.flatnonzero(np.isin(rare.codes, list(targets))), source.n_rows - len(rare)
    pairs = float(len(asking)) * source.n_rows
    if common in targets:
        pairs += editing_pairs(n_common, len(rare), k)
    tell_cost(task.method, source, scan.encoder, rare, k, pairs)

    found = scan.complete(NeighbourLists.within(rare, asking, k, search.n_jobs))
    removed = [found.queries.rows[~_is_kept(found, rule)]]
    if common in targets:
        # A common row has met every rare row at the start. From then on it can only gain votes.
        shared = (scan.encoder, rare, common, k, rule, source.run.n_jobs)
        parts = source.parts_with([common])
        unsettled = source.map(
            _unsettled_rows, *shared, parts=parts, label="Finding own-class neighbours"
        )
        outvoted = scan.unsettled(unsettled, partial(_is_kept, rule=rule))
        removed += [found.queries.rows for found in outvoted]
    return _without(np.concatenate(removed), scan)


def tomek_links(source: Source, task: Task, metric: Metric, n_jobs: int | None) -> PartitionedPlan:
    scan, rare = _prepare(source, task, 1, metric)
    tell_cost(task.method, source, scan.encoder, rare, 1, 2.0 * len(rare) * source.n_rows)
    # Every link has an end outside the largest class.
    ends = scan.complete(NeighbourLists.within(rare, np.arange(len(rare)), 1, n_jobs))
    known, partners = [ends], np.unique(ends.rows[ends.codes == scan.among[0]])
    if len(partners):
        every = list(range(len(source.classes)))
        choices = [Choice.only(rows, every) for rows in by_part(partners, source.sizes)]
        both = _in_order(
            Block.of_gathered(scan.encoder, source.gather(choices, "Gathering partners")), rare
        )
        asking = np.flatnonzero(both.codes == scan.among[0])
        pending = NeighbourLists.within(both, asking, 1, n_jobs)
        is_unlinked = partial(_is_kept, rule="all")
        known += scan.unsettled([pending.take(~is_unlinked(pending))], is_unlinked)
    found = NeighbourLists.join(known)
    found = found.take(np.argsort(found.queries.rows))
    rows, own, nearest_row = found.queries.rows, found.queries.codes, found.rows[:, 0]
    partner = np.minimum(np.searchsorted(rows, nearest_row), len(rows) - 1)
    mutual = (rows[partner] == nearest_row) & (nearest_row[partner] == rows)
    linked = mutual & (own[partner] != own)
    return _without(rows[linked & np.isin(own, list(task.targets))], scan)


def _prepare(source: Source, task: Task, k: int, metric: Metric) -> tuple[PartitionSearch, Block]:
    common = int(source.labels.counts.argmax())
    held = [code for code in range(len(source.classes)) if code != common]
    source.require_room(task.method, held, k)
    encoder = learn_encoder(source, metric)
    return PartitionSearch(source, encoder, [common]), Block.of_gathered(
        encoder, source.gather_classes(held)
    )


def _in_order(*blocks: Block) -> Block:
    joined = Block.join(blocks)
    return joined.take(np.argsort(joined.rows, kind="stable"))


def _is_kept(found: NeighbourLists, rule: Agreement) -> Mask:
    return (found.codes[:, -1] >= 0) & agrees(found.codes, found.queries.codes, rule)


def _unsettled_rows(
    chunk: Chunk,
    encoder: DistanceEncoder,
    rare: Block,
    common: int,
    k: int,
    rule: Agreement,
    n_jobs: int,
) -> NeighbourLists:
    """The part's common rows that its own rows do not save from the rare ones."""
    own = Block.of_chunk(encoder, chunk)
    block = _in_order(own.take(own.codes == common), rare)
    points, sides = block.points(), Labels.encode(block.codes == common)
    is_common = sides.codes == 1
    blocks = own_class_witnesses(points, sides, witnesses_needed(k, rule), is_common, None, n_jobs)
    is_short = np.zeros(len(block), dtype=bool)
    for asked, witnesses in blocks:
        is_short[asked] = witnesses[:, -1] < 0
    rows = np.flatnonzero(is_short)
    found = NeighbourLists.of(block.take(rows), nearest(points, k, rows, n_jobs=n_jobs), block)
    return found.take(~_is_kept(found, rule))


def _without(rows: Indices, scan: PartitionSearch) -> PartitionedPlan:
    choices = [Choice(removed=own) for own in by_part(rows, scan.source.sizes)]
    return PartitionedPlan(choices, scan.encoder.metric)
