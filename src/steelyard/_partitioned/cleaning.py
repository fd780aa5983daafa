"""ENN and Tomek links, exact over the whole table. Every class but the largest is held."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from steelyard._algorithms.editing import Agreement, agrees, witnesses_needed
from steelyard._core.arrays import Indices, Mask
from steelyard._core.labels import Labels
from steelyard._core.strategy import Targets
from steelyard._kernels.neighbours import nearest, own_class_witnesses
from steelyard._partitioned.choices import Choice, by_part
from steelyard._partitioned.costs import editing_pairs, tell_cost
from steelyard._partitioned.neighbours import Found, Scan
from steelyard._partitioned.source import Chunk, Source
from steelyard._partitioned.space import Block, Space, find_space
from steelyard._sampling.neighbours import search_for


def edit(sampler: Any, source: Source, targets: Targets) -> list[Choice]:
    search, rule = search_for(sampler, "n_neighbors"), sampler.kind_sel
    search.require_rows(source.task(sampler, targets))
    scan, rare = _prepare(sampler, source, search.k)
    (common,), k = scan.among, search.k
    asking, n_common = np.flatnonzero(np.isin(rare.codes, list(targets))), source.n_rows - len(rare)
    pairs = len(asking) * source.n_rows + (common in targets) * editing_pairs(
        n_common, len(rare), k
    )
    tell_cost(sampler, source, scan.space, rare, k, pairs)

    found = scan.complete(Found.within(rare, asking, k, sampler.n_jobs))
    removed = [found.queries.rows[~_is_kept(found, rule)]]
    if common in targets:
        # A common row has met every rare row at the start. From then on it can only gain votes.
        shared = (scan.space, rare, common, k, rule, source.run.n_jobs)
        parts = source.parts_with([common])
        doubtful = source.map(_doubtful, *shared, parts=parts, label="Judging the rows")
        outvoted = scan.unsettled(doubtful, partial(_is_kept, rule=rule))
        removed += [found.queries.rows for found in outvoted]
    return _without(np.concatenate(removed), source)


def unlink(sampler: Any, source: Source, targets: Targets) -> list[Choice]:
    scan, rare = _prepare(sampler, source, 1)
    tell_cost(sampler, source, scan.space, rare, 1, 2.0 * len(rare) * source.n_rows)
    # Every link has an end outside the largest class.
    ends = scan.complete(Found.within(rare, np.arange(len(rare)), 1, sampler.n_jobs))
    known, partners = [ends], np.unique(ends.rows[ends.codes == scan.among[0]])
    if len(partners):
        every = list(range(len(source.classes)))
        choices = [Choice.only(rows, every) for rows in by_part(partners, source.sizes)]
        both = _in_order(scan.space.of_gathered(source.gather(choices, "Gathering partners")), rare)
        asking = np.flatnonzero(both.codes == scan.among[0])
        pending = Found.within(both, asking, 1, sampler.n_jobs)
        is_unlinked = partial(_is_kept, rule="all")
        known += scan.unsettled([pending.take(~is_unlinked(pending))], is_unlinked)
    found = Found.join(known)
    found = found.take(np.argsort(found.queries.rows))
    rows, own, nearest_row = found.queries.rows, found.queries.codes, found.rows[:, 0]
    partner = np.minimum(np.searchsorted(rows, nearest_row), len(rows) - 1)
    mutual = (rows[partner] == nearest_row) & (nearest_row[partner] == rows)
    linked = mutual & (own[partner] != own)
    return _without(rows[linked & np.isin(own, list(targets))], source)


def _prepare(sampler: Any, source: Source, k: int) -> tuple[Scan, Block]:
    common = int(source.labels.counts.argmax())
    held = [code for code in range(len(source.classes)) if code != common]
    source.require_room(sampler, held, k)
    space = find_space(source, sampler.metric)
    sampler.metric_ = space.metric
    return Scan(source, space, [common]), space.of_gathered(source.gather_classes(held))


def _in_order(*blocks: Block) -> Block:
    joined = Block.join(blocks)
    return joined.take(np.argsort(joined.rows, kind="stable"))


def _is_kept(found: Found, rule: Agreement) -> Mask:
    return (found.codes[:, -1] >= 0) & agrees(found.codes, found.queries.codes, rule)


def _doubtful(
    chunk: Chunk, space: Space, rare: Block, common: int, k: int, rule: Agreement, n_jobs: int
) -> Found:
    """The part's common rows that its own rows do not save from the rare ones."""
    own = space.of_chunk(chunk)
    block = _in_order(own.take(own.codes == common), rare)
    points, sides = block.points(), Labels.encode(block.codes == common)
    rows = sides.rows(1)
    witnesses = own_class_witnesses(points, sides, witnesses_needed(k, rule), rows, None, n_jobs)
    rows = rows[witnesses[:, -1] < 0]
    found = Found.of(block.take(rows), nearest(points, k, rows, n_jobs=n_jobs), block)
    return found.take(~_is_kept(found, rule))


def _without(rows: Indices, source: Source) -> list[Choice]:
    return [Choice(removed=own) for own in by_part(rows, source.sizes)]
