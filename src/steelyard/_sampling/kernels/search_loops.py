"""Compiled loops that find neighbours.

A query's result is `best[query]` and `found[query]`: k squared distances and their rows, ordered
by distance and then by row. A search starts from what they hold and only improves on it. Cheap
arithmetic screens the candidates, with a margin that covers its rounding; every row that passes
is measured in float64, feature by feature in order. So the result is that of brute force.
"""

import math

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.kernels.jit import heapless_kernel, inlined, lowest_bit
from steelyard._sampling.kernels.block_loops import load_block, square_lengths
from steelyard._sampling.kernels.frame import LANES, RUN_HEADER, Frame
from steelyard._sampling.kernels.screen_loops import (
    FAR,
    keep_least,
    lanes_equal,
    lanes_within,
    least_lanes,
    reaching_box,
    screen_gaps,
    screen_run,
)
from steelyard._sampling.kernels.search import NO_HOME, Group, Request, Rows
from steelyard._sampling.kernels.simd_loops import count_bits, take_ticket
from steelyard._sampling.kernels.tree import Tree

# Squares this small may have vanished, in float32 and in float64.
_UNDERFLOW_32, _UNDERFLOW_64 = 1e-30, 1e-300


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
def _slack_and_blur(square: float, frame: Frame) -> tuple[float, float]:
    """The margins that `frame` derives, for a query of this squared length."""
    return 2 * frame.rounding * math.sqrt(square), 4 * frame.cancellation * square + _UNDERFLOW_32


@inlined
def screen_limit(worst: float, sign: float, square: float, frame: Frame) -> float:
    """The most that `sign` times the screened value can be, for a row as good as `worst`."""
    if worst == math.inf:
        return math.inf
    slack, blur = _slack_and_blur(square, frame)
    distance = math.sqrt(max(0.0, abs(worst) + sign * _UNDERFLOW_64)) * frame.scale
    reach = max(0.0, distance + sign * slack)
    return sign * reach * reach * (1 + sign * frame.stretch) + blur


@inlined
def distance_ceiling(screened: float, square: float, frame: Frame) -> float:
    """The most that the squared distance can be, for a row with this screened value."""
    slack, blur = _slack_and_blur(square, frame)
    distance = (math.sqrt((screened + blur) / (1 - frame.stretch)) + slack) / frame.scale
    return distance * distance + _UNDERFLOW_64


@inlined
def _enrol(table: Rows, frame: Frame, request: Request, group: Group) -> None:
    """Ready the group for the screen, once it has its queries."""
    for member in range(LANES):
        group.rows[member] = request.queries[group.queries[member]]
    load_block(table.numbers, table.codes, group.rows, frame, group.values, group.cells, 0)
    square_lengths(group.values, frame.n_numbers, group.squares)
    for member in range(LANES):
        query, square = group.queries[member], group.squares[member]
        group.limits[member] = screen_limit(request.best[query, -1], request.sign, square, frame)
        group.bounds[member] = request.found[query, -1]


@inlined
def _near_node(tree: Tree, node: int, group: Group, members: int) -> int:
    """Those of `members` that are within reach of a node's box."""
    frame = tree.frame
    n_used = 2 * frame.run_pairs if frame.n_runs else frame.n_numbers
    while True:
        near, well_within = reaching_box(
            tree.boxes,
            node,
            group.values,
            n_used,
            frame.n_numbers,
            frame.width,
            frame.penalty,
            group.limits,
            1 / max(1, frame.n_runs),
        )
        members &= near
        # The other runs are worth their cost only if the first suggests that most members go.
        if n_used == frame.n_numbers or 2 * count_bits(members & well_within) >= count_bits(
            members
        ):
            return members
        n_used = frame.n_numbers


@inlined
def _screen_leaf(
    tree: Tree, leaf: int, cells: Floats, members: int, limits: Floats, screened: Floats
) -> int:
    """Fill `screened`, and return those of `members` that some row of the leaf may help.

    A sum only grows, so a member drops out once all are past its limit.
    """
    frame, leaves = tree.frame, tree.leaves
    start, n_pairs = leaf * frame.n_cells, frame.run_pairs
    n_packed = frame.n_runs * (RUN_HEADER + n_pairs)
    has_floats = n_packed < frame.n_cells
    if has_floats:
        first_code = frame.n_cells - (frame.width - frame.n_numbers)
        members = screen_gaps(
            leaves,
            start,
            cells,
            n_packed,
            first_code,
            frame.n_cells,
            frame.penalty,
            members,
            screened,
            limits,
        )
    for run in range(frame.n_runs):
        cell, is_first = run * (RUN_HEADER + n_pairs), run == 0 and not has_floats
        members = screen_run(
            leaves, start, cells, cell, n_pairs, is_first, members, screened, limits
        )
    return members


@inlined
def _settle(
    table: Rows, tree: Tree, request: Request, group: Group, leaf: int, member: int
) -> bool:
    """Offer a member the rows of a leaf that pass its screen; say whether it needs no more.

    The most promising go first, so that the limit soon rules out the rest.
    """
    numbers, codes, mismatch = table
    _, best, found, sign, skip_self, first_will_do, _ = request
    query, own_row, square = group.queries[member], group.rows[member], group.squares[member]
    lanes = lanes_within(group.screened, member, sign, group.limits[member])
    lanes &= tree.present[leaf]
    while lanes:
        lane = lowest_bit(least_lanes(group.screened, member, sign, lanes))
        lanes &= ~(1 << lane)
        row = tree.splits.rows[leaf * LANES + lane]
        if skip_self and row == own_row:
            continue
        distance = math.inf
        if first_will_do:
            distance = distance_ceiling(group.screened[member, lane], square, tree.frame)
        if not distance < best[query, -1]:
            distance = sign * squared_distance(numbers, codes, mismatch, own_row, row)
        if not offer(best, found, query, distance, row):
            continue
        if not first_will_do:
            group.limits[member] = screen_limit(best[query, -1], sign, square, tree.frame)
            lanes &= lanes_within(group.screened, member, sign, group.limits[member])
        elif found[query, -1] != group.bounds[member]:
            return True
    return False


@heapless_kernel
def search_tree(
    table: Rows,
    tree: Tree,
    request: Request,
    order: Indices,
    homes: Indices,
    group_size: int,
    tickets: Indices,
    group: Group,
) -> None:
    """Search for the queries at `order`, in groups that share one walk of the tree.

    Each query tries its own leaf first. After that a node is entered only by the members, one
    bit each, that are within reach of its box. Threads share out the groups by `tickets`.
    """
    stack, boxes, splits, sign = group.stack, tree.boxes, tree.splits, request.sign
    limits = group.limits if sign > 0 else group.no_limits
    while True:
        start = take_ticket(tickets) * group_size
        size = min(group_size, len(order) - start)
        if size <= 0:
            return
        waiting = -1 if size == LANES else (1 << size) - 1
        stack[0, 0], stack[0, 1], stack[0, 2], depth = 0, waiting, 0, 1
        for member in range(LANES):  # Spare lanes repeat the last query, and never wait.
            group.queries[member] = query = order[start + min(member, size - 1)]
            group.homes[member] = home = homes[query]
            if home == NO_HOME:
                continue
            if depth == 1 or home != stack[depth - 1, 0]:
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = home, 0, 1
                depth += 1
            stack[depth - 1, 1] |= 1 << member
        _enrol(table, tree.frame, request, group)
        leaves_left = request.max_leaves

        while depth and waiting:
            depth -= 1
            node, members, is_home = stack[depth, 0], stack[depth, 1] & waiting, stack[depth, 2]
            if not is_home:
                if leaves_left == 0:
                    break
                members &= ~lanes_equal(group.homes, node)
                if members and sign > 0:
                    members = _near_node(tree, node, group, members)
            if not members:
                continue
            if splits.n_leaves[node] > 1:
                near, far = splits.children[node, 0], splits.children[node, 1]
                j = tree.frame.place[splits.column[node]]
                if group.values[j, size // 2] > boxes[far, 0, j]:
                    near, far = far, near
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = far, members, 0
                stack[depth + 1, 0], stack[depth + 1, 1], stack[depth + 1, 2] = near, members, 0
                depth += 2
                continue

            leaf, leaves_left = splits.first_leaf[node], leaves_left - 1 + is_home
            members = _screen_leaf(tree, leaf, group.cells, members, limits, group.screened)
            while members:
                member = lowest_bit(members)
                members &= members - 1
                if _settle(table, tree, request, group, leaf, member):
                    waiting &= ~(1 << member)


@heapless_kernel
def find_leaf_mates(
    tree: Tree, places: Indices, group: Group, least: Floats, found: Indices, ceilings: Floats
) -> None:
    """Screen each leaf against itself, as `TreeIndex.leaf_mates` describes."""
    leaf, screened = -1, group.screened
    for i, place in enumerate(places):
        if place // LANES != leaf:
            leaf = place // LANES
            lanes = tree.present[leaf]
            _screen_leaf(tree, leaf, tree.leaves[leaf], lanes, group.no_limits, screened)
            for rank in range(len(least)):
                for member in range(LANES):
                    least[rank, member] = math.inf
            # Distance is symmetric, so `screened[lane]` also holds one candidate for every row.
            while lanes:
                lane = lowest_bit(lanes)
                lanes &= lanes - 1
                keep_least(screened, lane, least, len(least))
        member, ceilings[i] = place % LANES, math.inf
        # The lane's number has replaced the last digits.
        last = least[-1, member] * (1 + 2.0**-16)
        if last < FAR:
            ceilings[i] = distance_ceiling(last, tree.squares[leaf, member], tree.frame)
            for rank in range(len(least)):
                lane = np.float32(least[rank, member]).view(np.int32) % LANES
                found[i, rank] = tree.splits.rows[leaf * LANES + lane]


@heapless_kernel
def offer_row(table: Rows, row: int, request: Request, start: int, stop: int) -> None:
    for query in range(start, stop):
        own_row = request.queries[query]
        if not (request.skip_self and row == own_row):
            distance = squared_distance(table.numbers, table.codes, table.mismatch, own_row, row)
            offer(request.best, request.found, query, request.sign * distance, row)
