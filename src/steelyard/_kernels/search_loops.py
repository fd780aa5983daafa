"""Compiled loops that find neighbours.

A query's result is `best[query]` and `found[query]`: k squared distances and their rows, ordered
by distance and then by row. A search starts from what they hold and only improves on it. Cheap
arithmetic screens the candidates, with a margin that covers its rounding; every row that passes
is measured in float64, feature by feature in order. So the result is that of brute force.
"""

import math

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._kernels.jit import inlined, kernel
from steelyard._kernels.search import Group, Request, Rows
from steelyard._kernels.simd_loops import (
    TILE,
    lanes_within,
    least_lanes,
    lowest_bit,
    reaching_box,
    screen_one,
    screen_tile,
)
from steelyard._kernels.tree import LANES, Tree

_ROUNDING = 2.0**-23  # Twice float32's relative error.
_UNDERFLOW = 1e-30


@inlined
def offer(best: Floats, found: Indices, query: int, distance: float, row: int) -> bool:
    """Put `row` in its place among a query's results, if it has one."""
    place = best.shape[1]
    while place > 0 and (
        distance < best[query, place - 1]
        or (distance == best[query, place - 1] and row < found[query, place - 1])
    ):
        if place < best.shape[1]:
            best[query, place], found[query, place] = (
                best[query, place - 1],
                found[query, place - 1],
            )
        place -= 1
    if place == best.shape[1]:
        return False
    best[query, place], found[query, place] = distance, row
    return True


@inlined
def count_mismatches(codes: Array, a: int, b: int) -> int:
    count = 0
    for j in range(codes.shape[1]):
        count += codes[a, j] != codes[b, j]
    return count


@inlined
def squared_distance(numbers: Array, codes: Array, mismatch: float, a: int, b: int) -> float:
    total = 0.0
    for j in range(numbers.shape[1]):
        gap = np.float64(numbers[a, j]) - np.float64(numbers[b, j])
        total += gap * gap
    return total + mismatch * count_mismatches(codes, a, b)


@inlined
def _screen_limit(worst: float, sign: float, slack: float, tree: Tree) -> float:
    """The largest screened value that a row as good as `worst` can have."""
    if worst == math.inf:
        return math.inf
    # Squares below about 1e-308 vanish in float64, so such rows tie however the screen sees them.
    reach = max(0.0, math.sqrt(abs(worst) + (sign > 0) * 1e-300) * tree.scale + sign * slack)
    return sign * reach * reach * (1 + sign * (tree.leaves.shape[1] + 8) * _ROUNDING) + _UNDERFLOW


@inlined
def _enrol(
    table: Rows, tree: Tree, request: Request, query: int, member: int, group: Group
) -> None:
    """Make `query` a member of the group, in the tree's float32 terms."""
    numbers, codes, _ = table
    row, n_numbers, norm = request.queries[query], numbers.shape[1], 0.0
    for j in range(n_numbers):
        value = (numbers[row, j] - tree.centre[j]) * tree.scale
        group.values[j, member] = value
        norm += value * value
    for j in range(codes.shape[1]):
        group.values[n_numbers + j, member] = codes[row, j]
    slack = 2 * _ROUNDING * math.sqrt(norm)
    group.queries[member], group.slack[member] = query, slack
    group.limits[member] = _screen_limit(request.best[query, -1], request.sign, slack, tree)
    group.bounds[member] = request.found[query, -1]


@inlined
def _measure_lanes(
    table: Rows, tree: Tree, request: Request, group: Group, leaf: int, slot: int, lanes: int
) -> bool:
    """Offer a member the rows that passed its screen; say whether it needs no more.

    The most promising go first, so that the limit soon rules out the rest.
    """
    numbers, codes, mismatch = table
    queries, best, found, sign, skip_self, first_will_do, _ = request
    member = group.tile[slot]
    query = group.queries[member]
    while lanes:
        lane = lowest_bit(least_lanes(group.screened, slot, sign, lanes))
        lanes &= ~(1 << lane)
        row = tree.rows[leaf * LANES + lane]
        if skip_self and row == queries[query]:
            continue
        distance = squared_distance(numbers, codes, mismatch, queries[query], row)
        if offer(best, found, query, sign * distance, row):
            if first_will_do and found[query, -1] != group.bounds[member]:
                return True
            group.limits[member] = _screen_limit(best[query, -1], sign, group.slack[member], tree)
            lanes &= lanes_within(group.screened, slot, sign, group.limits[member])
    return False


@kernel
def search_tree(
    table: Rows, tree: Tree, request: Request, order: Indices, homes: Indices, group: Group
) -> None:
    """Search for the queries at `order`, which share one walk of the tree in groups of LANES.

    Each query tries its own leaf first. After that a node is entered only by the members, one
    bit each, that are within reach of its box.
    """
    values, limits, screened, tile, stack = (
        group.values,
        group.limits,
        group.screened,
        group.tile,
        group.stack,
    )
    leaves, boxes, n_leaves, sign = tree.leaves, tree.boxes, tree.n_leaves, request.sign
    n_numbers, width = table.numbers.shape[1], leaves.shape[1]
    penalty = np.float32(table.mismatch * tree.scale * tree.scale)

    for start in range(0, len(order), LANES):
        size = min(LANES, len(order) - start)
        waiting = -1 if size == LANES else (1 << size) - 1
        stack[0, 0], stack[0, 1], stack[0, 2], depth = 0, waiting, 0, 1
        for member in range(size):
            query = order[start + member]
            _enrol(table, tree, request, query, member, group)
            if member == 0 or homes[query] != stack[depth - 1, 0]:
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = homes[query], 0, 1
                depth += 1
            stack[depth - 1, 1] |= 1 << member
        guide, leaves_left = homes[order[start + size // 2]], request.max_leaves

        while depth and waiting:
            depth -= 1
            node, active, is_home = stack[depth, 0], stack[depth, 1] & waiting, stack[depth, 2]
            if not is_home and leaves_left == 0:
                break
            if not is_home and active and sign > 0:
                active &= reaching_box(boxes, node, values, limits, n_numbers, width, penalty)
            if not active:
                continue
            if n_leaves[node] > 1:
                near, far, j = node + 1, node + 2 * n_leaves[node + 1], tree.split_feature[node]
                if boxes[guide, 0, j] + boxes[guide, 1, j] > 2 * boxes[far, 0, j]:
                    near, far = far, near
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = far, active, 0
                stack[depth + 1, 0], stack[depth + 1, 1], stack[depth + 1, 2] = near, active, 0
                depth += 2
                continue

            leaf, leaves_left = tree.first_leaf[node], leaves_left - 1 + is_home
            n_held = len(tree.rows) - leaf * LANES
            held = -1 if n_held >= LANES else (1 << n_held) - 1
            while active:
                count = 0
                while active and count < TILE:
                    tile[count] = member = lowest_bit(active)
                    active &= active - 1
                    count += is_home | (homes[group.queries[member]] != node)
                if count == 1:
                    screen_one(leaves, leaf, values, tile, n_numbers, width, penalty, screened)
                elif count:
                    screen_tile(leaves, leaf, values, tile, n_numbers, width, penalty, screened)
                for slot in range(count):
                    lanes = lanes_within(screened, slot, sign, limits[tile[slot]]) & held
                    if lanes and _measure_lanes(table, tree, request, group, leaf, slot, lanes):
                        waiting &= ~(1 << tile[slot])
