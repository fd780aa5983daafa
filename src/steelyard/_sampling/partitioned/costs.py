"""Foresee how long a neighbour search of the whole table will take, and say it first."""

from __future__ import annotations

import math
import time

import numpy as np

from steelyard._core.tables.view import DistanceEncoder
from steelyard._sampling.kernels.search import Request, index_rows
from steelyard._sampling.partitioned.source import Chunk, Source
from steelyard._sampling.partitioned.space import Block

_WORTH_TIMING = 1e9  # Pairs of rows.
_TRIAL_QUERIES = 2048


def editing_pairs(n_common: int, n_rare: int, k: int) -> float:
    """The pairs of rows that ENN compares if the classes overlap entirely.

    A common row that has met t others of its class is still unsettled with a chance of about
    k × n_rare / t. Summing that over t gives the logarithm.
    """
    unsettled = min(n_common, k * n_rare)
    return float(n_common) * (n_rare + unsettled * (1 + math.log(n_common / unsettled)))


def tell_cost(
    method: str, source: Source, encoder: DistanceEncoder, rare: Block, k: int, pairs: float
) -> None:
    """Time a trial search of one part, since the tree spares anything from no pair to most."""
    said = f"{method} compares up to about {pairs:.1e} pairs of rows"
    if pairs < _WORTH_TIMING:
        source.tell_cost(f"{said}, which takes seconds.", 0)
        return
    trial = rare.take(slice(None, None, len(rare) // _TRIAL_QUERIES + 1))
    largest = [int(source.sizes.argmax())]
    (per_pair,) = source.map(_time_search, encoder, trial, k, source.run.n_jobs, parts=largest)
    seconds = pairs * per_pair / source.run.n_slots
    source.tell_cost(
        f"{said}. By a trial on one part, that takes roughly {_spelled(seconds)}, on top of "
        "reading and indexing the parts. The cost grows with the rows times the rare rows.",
        seconds,
    )


def _time_search(
    chunk: Chunk, encoder: DistanceEncoder, trial: Block, k: int, n_jobs: int
) -> float:
    block = Block.of_chunk(encoder, chunk)
    queries = len(block) + np.resize(np.arange(len(trial)), _TRIAL_QUERIES)
    points = Block.join([block, trial]).points()
    index = index_rows(points, np.arange(len(block)), k, len(block), n_jobs)
    index.search(Request.blank(queries[:1], k))  # Loads the compiled code.
    start = time.perf_counter()
    index.search(Request.blank(queries, k))
    return (time.perf_counter() - start) / (len(queries) * len(block))


def _spelled(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(2, seconds):.0f} seconds"
