"""Vector steps of the neighbour search, written as LLVM instructions.

Each works on `LANES` float32 values at once, laid out feature by feature. LLVM splits that width
into whatever registers the processor has; left to itself, it would not keep the sums in them.
The first `n_numbers` features add their squared gap, and the rest add `mismatch` if they differ.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from steelyard._kernels.tree import LANES


def _has_wide_registers() -> bool:
    try:
        return bool(binding.get_host_cpu_features().get("avx512f"))
    except RuntimeError:
        return False


# Queries that share one pass over a leaf: as many as have registers for their sums.
TILE = 4 if _has_wide_registers() else 1

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ZERO = ir.Constant(_VECTOR, [0.0] * LANES)
_WORD = ir.IntType(64)


class _Emitter:
    """Shorthand for the few instructions that the steps are made of."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self.builder = builder
        self.args = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.int64)
            if isinstance(kind, types.Integer)
            else value
            for kind, value in zip(signature.args, args, strict=True)
        ]

    def at(self, data: Any, *offsets: Any) -> Any:
        for offset in offsets:
            data = self.builder.gep(data, [_WORD(offset) if isinstance(offset, int) else offset])
        return data

    def row(self, data: Any, index: Any) -> Any:
        return self.at(data, self.builder.mul(index, _WORD(LANES)))

    def load(self, data: Any) -> Any:
        return self.builder.load(
            self.builder.bitcast(data, _VECTOR.as_pointer()), align=4, typ=_VECTOR
        )

    def store(self, vector: Any, data: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(data, _VECTOR.as_pointer()), align=4)

    def splat(self, scalar: Any) -> Any:
        first = self.builder.insert_element(_ZERO, scalar, _WORD(0))
        lane_zero = ir.Constant(ir.VectorType(ir.IntType(32), LANES), [0] * LANES)
        return self.builder.shuffle_vector(first, _ZERO, lane_zero)

    def larger(self, a: Any, b: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(">", a, b), a, b)

    def extreme(self, values: Any, sense: str) -> Any:
        """The least lane if `sense` is "<", and the greatest if it is ">"."""
        builder = self.builder
        while (half := values.type.count // 2) > 0:
            picks = (ir.VectorType(ir.IntType(32), half)([*range(i, i + half)]) for i in (0, half))
            a, b = (builder.shuffle_vector(values, values, pick) for pick in picks)
            values = builder.select(builder.fcmp_ordered(sense, a, b), a, b)
        return builder.extract_element(values, _WORD(0))

    def at_most(self, values: Any, limits: Any) -> Any:
        """A bit per lane. NaN, from overflow, passes: the exact distance then decides."""
        return self.builder.bitcast(self.builder.fcmp_unordered("<=", values, limits), _WORD)

    def sum_terms(
        self, gaps: Callable[[Any], list[Any]], count: int, n_numbers: Any, width: Any, penalty: Any
    ) -> list[Any]:
        builder, fuse = self.builder, ("contract",)
        sums = [cgutils.alloca_once(builder, _VECTOR) for _ in range(count)]
        for total in sums:
            builder.store(_ZERO, total)

        def squared(gap: Any) -> Any:
            return builder.fmul(gap, gap, flags=fuse)

        def differs(gap: Any) -> Any:
            return builder.select(builder.fcmp_ordered("!=", gap, _ZERO), penalty, _ZERO)

        for start, stop, term in ((_WORD(0), n_numbers, squared), (n_numbers, width, differs)):
            with cgutils.for_range(builder, stop, start=start) as loop:
                for total, gap in zip(sums, gaps(loop.index), strict=True):
                    builder.store(builder.fadd(builder.load(total), term(gap), flags=fuse), total)
        return [builder.load(total) for total in sums]


def _leaf_screen(count: int) -> Any:
    @intrinsic
    def screen(
        _: Any,
        leaves: Any,
        leaf: Any,
        group: Any,
        members: Any,
        n_numbers: Any,
        width: Any,
        mismatch: Any,
        out: Any,
    ) -> Any:
        """Fill `out[i]` with the distances from `group[:, members[i]]` to `leaves[leaf]`."""

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            emit = _Emitter(context, builder, signature, args)
            leaves, leaf, group, members, n_numbers, width, mismatch, out = emit.args
            block = emit.row(leaves, builder.mul(leaf, width))
            queries = [emit.at(group, builder.load(emit.at(members, i))) for i in range(count)]

            def gaps(feature: Any) -> list[Any]:
                held = emit.load(emit.row(block, feature))
                values = (builder.load(emit.row(query, feature)) for query in queries)
                return [builder.fsub(held, emit.splat(value)) for value in values]

            sums = emit.sum_terms(gaps, count, n_numbers, width, emit.splat(mismatch))
            for i, total in enumerate(sums):
                emit.store(total, emit.at(out, i * LANES))

        arguments = (leaves, leaf, group, members, n_numbers, width, types.float32, out)
        return types.void(*arguments), generate

    return screen


screen_one = _leaf_screen(1)
screen_tile = _leaf_screen(TILE)


@intrinsic
def reaching_box(
    _: Any,
    boxes: Any,
    node: Any,
    group: Any,
    limits: Any,
    n_numbers: Any,
    width: Any,
    mismatch: Any,
) -> Any:
    """A bit for each query of `group` that is within its limit of `boxes[node]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        emit = _Emitter(context, builder, signature, args)
        boxes, node, group, limits, n_numbers, width, mismatch = emit.args
        lows = emit.at(boxes, builder.mul(builder.mul(node, width), _WORD(2)))

        def gaps(feature: Any) -> list[Any]:
            values = emit.load(emit.row(group, feature))
            below = builder.fsub(emit.splat(builder.load(emit.at(lows, feature))), values)
            above = builder.fsub(values, emit.splat(builder.load(emit.at(lows, width, feature))))
            return [emit.larger(emit.larger(below, above), _ZERO)]

        (total,) = emit.sum_terms(gaps, 1, n_numbers, width, emit.splat(mismatch))
        return emit.at_most(total, emit.load(limits))

    return types.int64(boxes, node, group, limits, n_numbers, width, types.float32), generate


@intrinsic
def lanes_within(_: Any, screened: Any, member: Any, sign: Any, limit: Any) -> Any:
    """A bit for each lane where `sign * screened[member]` is at most `limit`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        emit = _Emitter(context, builder, signature, args)
        screened, member, sign, limit = emit.args
        signed = builder.fmul(emit.load(emit.row(screened, member)), emit.splat(sign))
        return emit.at_most(signed, emit.splat(limit))

    return types.int64(screened, member, types.float32, types.float32), generate


@intrinsic
def least_lanes(_: Any, screened: Any, member: Any, sign: Any, lanes: Any) -> Any:
    """The bits of `lanes` at which `sign * screened[member]` is least; never none."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        emit = _Emitter(context, builder, signature, args)
        screened, member, sign, lanes = emit.args
        signed = builder.fmul(emit.load(emit.row(screened, member)), emit.splat(sign))
        wanted = builder.bitcast(lanes, ir.VectorType(ir.IntType(1), LANES))
        least = emit.extreme(builder.select(wanted, signed, _VECTOR([math.inf] * LANES)), "<")
        return builder.and_(lanes, emit.at_most(signed, emit.splat(least)))

    return types.int64(screened, member, types.float32, types.int64), generate


@intrinsic
def lane_range(_: Any, leaves: Any, position: Any) -> Any:
    """The least and the greatest of one run of lanes."""
    pair = types.UniTuple(types.float32, 2)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        emit = _Emitter(context, builder, signature, args)
        values = emit.load(emit.row(*emit.args))
        return context.make_tuple(builder, pair, [emit.extreme(values, sense) for sense in "<>"])

    return pair(leaves, position), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate
