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
from steelyard._kernels.search import Request, Scratch
from steelyard._kernels.simd_loops import (
    TILE,
    lanes_within,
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
            best[query, place], found[query, place] = best[query, place - 1], found[query, place - 1]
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
def _screen_limit(worst: float, sign: float, scale: float, slack: float, margin: float) -> float:
    """The largest screened value that a row as good as `worst` can have."""
    if worst == math.inf:
        return math.inf
    # Squares below about 1e-308 vanish in float64, so such rows tie however the screen sees them.
    reach = max(0.0, math.sqrt(abs(worst) + (sign > 0) * 1e-300) * scale + sign * slack)
    return sign * reach * reach * (1 + sign * margin) + _UNDERFLOW


@kernel
def search_tree(
    numbers: Array,
    codes: Array,
    mismatch: float,
    tree: Tree,
    request: Request,
    order: Indices,
    homes: Indices,
    scratch: Scratch,
) -> None:
    """Search for the queries at `order`, which share one walk of the tree in groups of LANES.

    Each query tries its own leaf first. After that a node is entered only by the queries, one
    bit each, that are within reach of its box.
    """
    queries, best, found, sign, skip_self, first_will_do, max_leaves = request
    group, limits, slack, screened, members, stack, bounds = scratch
    rows, leaves, boxes, first_leaf, n_leaves, _, _, centre, scale = tree
    n_numbers, width, last = numbers.shape[1], leaves.shape[1], best.shape[1] - 1
    penalty, margin = np.float32(mismatch * scale * scale), (width + 8) * _ROUNDING

    for start in range(0, len(order), LANES):
        size = min(LANES, len(order) - start)
        waiting = -1 if size == LANES else (1 << size) - 1
        stack[0, 0], stack[0, 1], stack[0, 2], depth = 0, waiting, 0, 1
        for member in range(size):
            query = order[start + member]
            row, norm = queries[query], 0.0
            for j in range(n_numbers):
                value = (numbers[row, j] - centre[j]) * scale
                group[j, member] = value
                norm += value * value
            for j in range(n_numbers, width):
                group[j, member] = codes[row, j - n_numbers]
            slack[member] = 2 * _ROUNDING * math.sqrt(norm)
            limits[member] = _screen_limit(best[query, last], sign, scale, slack[member], margin)
            bounds[member] = found[query, last]
            if member == 0 or homes[query] != stack[depth - 1, 0]:
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = homes[query], 0, 1
                depth += 1
            stack[depth - 1, 1] |= 1 << member
        guide, leaves_left = homes[order[start + size // 2]], max_leaves

        while depth and waiting:
            depth -= 1
            node, active, is_home = stack[depth, 0], stack[depth, 1] & waiting, stack[depth, 2]
            if not is_home:
                if leaves_left == 0:
                    break
                if active and sign > 0:
                    active &= reaching_box(boxes, node, group, limits, n_numbers, width, penalty)
            if not active:
                continue
            if n_leaves[node] > 1:
                near, far = node + 1, node + 2 * n_leaves[node + 1]
                feature = tree.split_feature[node]
                if boxes[guide, 0, feature] + boxes[guide, 1, feature] > 2 * boxes[far, 0, feature]:
                    near, far = far, near
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = far, active, 0
                stack[depth + 1, 0], stack[depth + 1, 1], stack[depth + 1, 2] = near, active, 0
                depth += 2
                continue

            leaf = first_leaf[node]
            leaves_left -= 1 - is_home
            n_held = len(rows) - leaf * LANES
            held = -1 if n_held >= LANES else (1 << n_held) - 1
            while active:
                count = 0
                while active and count < TILE:
                    member = lowest_bit(active)
                    active &= active - 1
                    members[count] = member
                    count += is_home | (homes[order[start + member]] != node)
                if count == 1:
                    screen_one(leaves, leaf, group, members, n_numbers, width, penalty, screened)
                elif count:
                    screen_tile(leaves, leaf, group, members, n_numbers, width, penalty, screened)
                for i in range(count):
                    member = members[i]
                    lanes = lanes_within(screened, i, sign, limits[member]) & held
                    while lanes:
                        # The most promising first, so that the limit soon rules out the rest.
                        lane, rest = lowest_bit(lanes), lanes
                        least = sign * screened[i, lane]
                        while rest:
                            other = lowest_bit(rest)
                            rest &= rest - 1
                            value = sign * screened[i, other]
                            lane, least = other if value < least else lane, min(least, value)
                        lanes &= ~(1 << lane)
                        query, row = order[start + member], rows[leaf * LANES + lane]
                        if skip_self and row == queries[query]:
                            continue
                        distance = squared_distance(numbers, codes, mismatch, queries[query], row)
                        if not offer(best, found, query, sign * distance, row):
                            continue
                        if first_will_do and found[query, last] != bounds[member]:
                            waiting &= ~(1 << member)
                            break
                        limits[member] = _screen_limit(
                            best[query, last], sign, scale, slack[member], margin
                        )
                        lanes &= lanes_within(screened, i, sign, limits[member])
