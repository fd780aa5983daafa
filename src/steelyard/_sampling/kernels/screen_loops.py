"""Vector steps that screen a group of queries against a leaf or a box; `frame` bounds their error.

Leaves and groups are blocks of (cell, lane). A mask has one bit for each lane.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from steelyard._sampling.kernels.frame import LANES, RUN_HEADER
from steelyard._sampling.kernels.simd_loops import (
    FLOAT,
    FLOATS,
    INT,
    INTS,
    WORD,
    ZEROS,
    Emitter,
    vector_step,
)

FAR, _NEAR = 1e38, 1e-37  # Within float32's normal range.


def _sum_gaps(
    emit: Emitter,
    gaps: Callable[[Any], list[Any]],
    count: int,
    spans: Any,
    penalty: Any,
    zeros: Any = ZEROS,
) -> list[Any]:
    """Over the first span of features, squared gaps; over the second, `penalty` for each gap."""
    builder, penalty = emit.builder, emit.floats(penalty, zeros.type.count)
    sums = [emit.variable(zeros) for _ in range(count)]
    with emit.loop(*spans[0]) as feature:
        for total, gap in zip(sums, gaps(feature), strict=True):
            emit.update(total, emit.add_product, gap, gap)
    with emit.loop(*spans[1]) as feature:
        for total, gap in zip(sums, gaps(feature), strict=True):
            differs = builder.fcmp_ordered("!=", gap, zeros)
            emit.update(total, builder.fadd, builder.select(differs, penalty, zeros))
    return [builder.load(total) for total in sums]


def _screen_members(
    emit: Emitter,
    distances: Callable[[list[Any]], list[Any]],
    sizes: tuple[int, ...],
    members: Any,
    screened: Any,
    limits: Any,
) -> Any:
    """Store `distances` for each of `members`; return those with some lane within their limit.

    Members go in tiles of these `sizes`, which share each load from the leaf.
    """
    builder = emit.builder
    waiting, passed = emit.variable(members), emit.variable(WORD(0))
    for size in sizes:
        with emit.loop(0, builder.udiv(builder.ctpop(builder.load(waiting)), WORD(size))):
            tile = []
            for _ in range(size):
                bits = builder.load(waiting)
                tile.append(builder.cttz(bits, ir.IntType(1)(1)))
                builder.store(builder.and_(bits, builder.sub(bits, WORD(1))), waiting)
            for member, total in zip(tile, distances(tile), strict=True):
                emit.store(total, emit.row(screened, member))
                lanes = emit.at_most(total, emit.splat(builder.load(emit.at(limits, member))))
                passes = builder.zext(builder.icmp_unsigned("!=", lanes, WORD(0)), WORD)
                emit.update(passed, builder.or_, builder.shl(passes, member))
    return builder.load(passed)


@vector_step(types.int64)
def screen_gaps(
    emit: Emitter,
    leaves: Any,
    leaf_start: Any,
    cells: Any,
    first: Any,
    first_code: Any,
    n_cells: Any,
    penalty: Any,
    members: Any,
    screened: Any,
    limits: Any,
) -> Any:
    """Set `screened[member]` to the distances over the float32 cells, which begin at `first`."""
    builder, spans = emit.builder, ((first, first_code), (first_code, n_cells))

    def sums(tile: list[Any], lane: int, n_lanes: int) -> list[Any]:
        zeros = ir.VectorType(FLOAT, n_lanes)(None)

        def gaps(cell: Any) -> list[Any]:
            held = emit.load(emit.at(emit.row(leaves, leaf_start, cell), lane), zeros.type)
            values = (builder.load(emit.at(emit.row(cells, cell), member)) for member in tile)
            return [builder.fsub(held, emit.splat(value, n_lanes)) for value in values]

        return _sum_gaps(emit, gaps, len(tile), spans, penalty, zeros)

    def distances(tile: list[Any]) -> list[Any]:
        # As many lanes at a time as keep the tile's sums in half the registers.
        step = min(LANES, emit.register_lanes * emit.n_registers // 2 // len(tile))
        parts = [sums(tile, lane, step) for lane in range(0, LANES, step)]
        return [emit.joined(list(own)) for own in zip(*parts, strict=True)]

    return _screen_members(emit, distances, (4, 1), members, screened, limits)


@vector_step(types.int64)
def screen_run(
    emit: Emitter,
    leaves: Any,
    leaf_start: Any,
    cells: Any,
    first: Any,
    n_pairs: Any,
    is_first: Any,
    members: Any,
    screened: Any,
    limits: Any,
) -> Any:
    """Add to `screened[member]` the distances over the packed run that begins at cell `first`.

    If `is_first`, they are added to `screened[LANES]` instead, which holds zeros.
    """
    builder, held, asked = emit.builder, emit.row(leaves, leaf_start, first), emit.row(cells, first)
    register = ir.VectorType(INT, emit.register_lanes)
    starts = range(0, LANES, register.count)

    def dot_products(tile: list[Any]) -> list[Any]:
        sums = [[emit.variable(register(None)) for _ in starts] for _ in tile]
        with emit.loop(0, n_pairs) as pair:
            pairs = [
                emit.load(emit.at(emit.row(held, RUN_HEADER, pair), i), register) for i in starts
            ]
            for member, totals in zip(tile, sums, strict=True):
                own = emit.load(emit.at(emit.row(asked, RUN_HEADER, pair), member), INT)
                for total, part in zip(totals, pairs, strict=True):
                    emit.update(
                        total, emit.add_pair_products, part, emit.splat(own, register.count)
                    )
        return [emit.joined([builder.load(total) for total in totals]) for totals in sums]

    def distance(member: Any, dots: Any) -> Any:
        square, unit = (builder.load(emit.at(asked, member, i * LANES)) for i in range(RUN_HEADER))
        before = builder.select(builder.trunc(is_first, ir.IntType(1)), WORD(LANES), member)
        squares = builder.fadd(emit.load(held), emit.splat(square))
        products = builder.fmul(builder.sitofp(dots, FLOATS), emit.load(emit.row(held, 1)))
        added = emit.add_product(squares, products, emit.splat(builder.fmul(unit, unit.type(-2))))
        return builder.fadd(emit.load(emit.row(screened, before)), added)

    def distances(tile: list[Any]) -> list[Any]:
        return list(map(distance, tile, dot_products(tile)))

    sizes = (4, 1) if emit.has("avx512f") else (1,)  # As many as have registers for their sums.
    return _screen_members(emit, distances, sizes, members, screened, limits)


@vector_step(types.UniTuple(types.int64, 2))
def reaching_box(
    emit: Emitter,
    boxes: Any,
    node: Any,
    values: Any,
    n_used: Any,
    first_code: Any,
    width: Any,
    penalty: Any,
    limits: Any,
    share: Any,
) -> Any:
    """The members within their limit of `boxes[node]`, and those within `share` of it.

    Only the first `n_used` numbers count, and the codes.
    """
    builder = emit.builder
    lows = emit.at(boxes, builder.mul(builder.mul(node, width), WORD(2)))

    def gaps(feature: Any) -> list[Any]:
        own = emit.load(emit.row(values, feature))
        low, high = (emit.splat(builder.load(emit.at(lows, i, feature))) for i in (0, width))
        return [builder.fsub(own, emit.choose(emit.choose(own, ">", low), "<", high))]

    (total,) = _sum_gaps(emit, gaps, 1, ((0, n_used), (first_code, width)), penalty)
    whole = emit.load(limits)
    masks = [
        emit.at_most(total, limit) for limit in (whole, builder.fmul(whole, emit.floats(share)))
    ]
    return emit.context.make_tuple(builder, types.UniTuple(types.int64, 2), masks)


@vector_step(types.int64)
def lanes_within(emit: Emitter, screened: Any, member: Any, sign: Any, limit: Any) -> Any:
    """The lanes where `sign * screened[member]` is at most `limit`."""
    signed = emit.builder.fmul(emit.load(emit.row(screened, member)), emit.floats(sign))
    return emit.at_most(signed, emit.floats(limit))


@vector_step(types.int64)
def lanes_equal(emit: Emitter, words: Any, word: Any) -> Any:
    held = emit.load(words, ir.VectorType(WORD, LANES))
    return emit.builder.bitcast(emit.builder.icmp_signed("==", held, emit.splat(word)), WORD)


@vector_step(types.int64)
def least_lanes(emit: Emitter, screened: Any, member: Any, sign: Any, lanes: Any) -> Any:
    """Those of `lanes` at which `sign * screened[member]` is least; never none."""
    builder = emit.builder
    signed = builder.fmul(emit.load(emit.row(screened, member)), emit.floats(sign))
    wanted = builder.bitcast(lanes, ir.VectorType(ir.IntType(1), LANES))
    least = emit.extreme(builder.select(wanted, signed, FLOATS([math.inf] * LANES)), "<")
    return builder.and_(lanes, emit.at_most(signed, emit.splat(least)))


@vector_step(types.void)
def keep_least(emit: Emitter, screened: Any, lane: Any, least: Any, count: Any) -> None:
    """Merge `screened[lane]` into `count` vectors that hold each lane's least values, in order.

    A value carries `lane` in its low bits. NaN, and the lane's own value, count as `FAR`.
    """
    builder, tag = emit.builder, emit.splat(emit.builder.trunc(lane, INT))
    values = emit.choose(emit.load(emit.row(screened, lane)), "<", emit.floats(FAR))
    is_own = builder.icmp_signed("==", INTS(list(range(LANES))), tag)
    values = builder.select(is_own, emit.floats(FAR), emit.choose(values, ">", emit.floats(_NEAR)))
    bits = builder.or_(builder.and_(builder.bitcast(values, INTS), emit.splat(INT(-LANES))), tag)
    carried = emit.variable(builder.bitcast(bits, FLOATS))
    with emit.loop(0, count) as rank:
        held, new = emit.load(emit.row(least, rank)), builder.load(carried)
        emit.store(emit.choose(new, "<", held), emit.row(least, rank))
        builder.store(emit.choose(new, ">", held), carried)
