"""NearMiss 1 and 2: every part is scored against the minority, and the best rows are merged."""

from __future__ import annotations

from typing import Any

import numpy as np

from steelyard._algorithms.near_miss import lowest, summed_distances
from steelyard._algorithms.search import Search
from steelyard._core.arrays import Floats, Indices
from steelyard._core.strategy import Targets
from steelyard._partitioned.choices import Choice, by_part
from steelyard._partitioned.costs import tell_cost
from steelyard._partitioned.source import Chunk, Source
from steelyard._partitioned.space import Block, Space, find_space
from steelyard._sampling.neighbours import search_for

Ranked = tuple[Floats, Indices]  # Scores and their rows; among equal scores, in the table's order.


def keep_closest(sampler: Any, source: Source, targets: Targets) -> list[Choice]:
    search, minority = search_for(sampler, "n_neighbors", counts_self=False), _minority(source)
    search.require_rows(source.task(sampler, targets), minority, own=0)
    source.require_room(sampler, [minority])
    space = find_space(source, sampler.metric)
    sampler.metric_ = space.metric
    rare = space.of_gathered(source.gather_classes([minority]))
    tell_cost(sampler, source, space, rare, search.k, float(len(rare)) * source.n_rows)

    targets = {c: count for c, count in targets.items() if count < source.labels.counts[c]}
    shared = (space, rare, Search(search.k, "", source.run.n_jobs), sampler.version == 2, targets)
    best: dict[int, list[Ranked]] = {code: [] for code in targets}
    for part in source.map(_rank, *shared, parts=source.parts_with(targets), label="Scoring"):
        for code, ranked in part.items():
            best[code].append(ranked)
            if sum(len(rows) for _, rows in best[code]) > 2 * targets[code]:
                best[code] = [_best_of(best[code], targets[code])]
    kept = [_best_of(ranked, targets[code])[1] for code, ranked in best.items()]
    rows = np.concatenate([np.empty(0, np.intp), *kept])
    return [Choice.only(own, list(targets)) for own in by_part(rows, source.sizes)]


def _minority(source: Source) -> int:
    """The smallest class; among equals, the one seen first."""
    counts = source.labels.counts
    smallest = np.flatnonzero(counts == counts.min()).tolist()
    if len(smallest) > 1:
        smallest = list(source.map(_first_of, smallest, parts=source.parts_with(smallest)[:1]))
    return int(smallest[0])


def _first_of(chunk: Chunk, classes: list[int]) -> int:
    return int(chunk.codes[np.isin(chunk.codes, classes).argmax()])


def _rank(
    chunk: Chunk, space: Space, rare: Block, search: Search, farthest: bool, targets: Targets
) -> dict[int, Ranked]:
    block = space.of_chunk(chunk)
    points, minority = Block.join([block, rare]).points(), len(block) + np.arange(len(rare))
    asking = np.flatnonzero(np.isin(block.codes, list(targets)))
    scores = summed_distances(points, asking, minority, search, farthest=farthest)
    rows, codes = block.rows[asking], block.codes[asking]
    return {
        code: _best_of([(scores[codes == code], rows[codes == code])], count)
        for code, count in targets.items()
    }


def _best_of(parts: list[Ranked], count: int) -> Ranked:
    scores, rows = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    best = lowest(scores, count)
    return scores[best], rows[best]
