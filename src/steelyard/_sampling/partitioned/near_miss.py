"""NearMiss 1 and 2: every part is scored against the minority, and the best rows are merged."""

from __future__ import annotations

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.choices import Choice, by_part
from steelyard._core.strategy import Targets
from steelyard._core.tables import Metric
from steelyard._core.tables.view import DistanceEncoder
from steelyard._sampling.algorithms.near_miss import lowest, summed_distances
from steelyard._sampling.algorithms.search import Search
from steelyard._sampling.algorithms.task import Task
from steelyard._sampling.partitioned.costs import tell_cost
from steelyard._sampling.partitioned.protocol import PartitionedPlan
from steelyard._sampling.partitioned.source import Chunk, Source
from steelyard._sampling.partitioned.space import Block, learn_encoder

Ranked = tuple[Floats, Indices]  # Scores and their rows; among equal scores, in the table's order.


def near_miss(
    source: Source, task: Task, search: Search, metric: Metric, *, farthest: bool
) -> PartitionedPlan:
    minority = _minority(source)
    search.require_rows(task, minority, own=0)
    source.require_room(task.method, [minority])
    encoder = learn_encoder(source, metric)
    rare = Block.of_gathered(encoder, source.gather_classes([minority]))
    tell_cost(task.method, source, encoder, rare, search.k, float(len(rare)) * source.n_rows)

    targets = {c: count for c, count in task.targets.items() if count < source.labels.counts[c]}
    shared = (encoder, rare, Search(search.k, "", source.run.n_jobs), farthest, targets)
    best: dict[int, list[Ranked]] = {code: [] for code in targets}
    for part in source.map(_rank, *shared, parts=source.parts_with(targets), label="Scoring"):
        for code, ranked in part.items():
            best[code].append(ranked)
            if sum(len(rows) for _, rows in best[code]) > 2 * targets[code]:
                best[code] = [_best_of(best[code], targets[code])]
    kept = [_best_of(ranked, targets[code])[1] for code, ranked in best.items()]
    rows = np.concatenate([np.empty(0, np.intp), *kept])
    choices = [Choice.only(own, list(targets)) for own in by_part(rows, source.sizes)]
    return PartitionedPlan(choices, encoder.metric)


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
    chunk: Chunk,
    encoder: DistanceEncoder,
    rare: Block,
    search: Search,
    farthest: bool,
    targets: Targets,
) -> dict[int, Ranked]:
    block = Block.of_chunk(encoder, chunk)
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
