"""Writes the vector steps of the neighbour search as LLVM instructions.

A vector holds one feature of `LANES` rows. LLVM splits that width into whatever registers the
processor has; left to itself, it would not keep the sums in them.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from steelyard._core.kernels.vector_loops import BaseEmitter, as_word
from steelyard._sampling.kernels.frame import LANES

WORD, INT, SHORT, FLOAT = ir.IntType(64), ir.IntType(32), ir.IntType(16), ir.FloatType()
FLOATS, INTS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT, LANES)
ZEROS = FLOATS([0.0] * LANES)
FUSED = ("contract",)  # Lets a product and a sum round once.


class Emitter(BaseEmitter):
    """Shorthand for the few instructions that the steps are made of."""

    def __init__(self, context: Any, builder: Any) -> None:
        super().__init__(context, builder)
        # Of the processor that Numba compiles for, which need not be this one.
        self._features = context.codegen().magic_tuple()[2].split(",")
        self.register_lanes = 16 if self.has("avx512bw") else 8
        self.n_registers = 32 if self.has("avx512bw") else 16

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self._features

    def call(self, name: str, returns: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(returns, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, arguments)

    def row(self, data: Any, *indices: Any) -> Any:
        """The address of the vector that lies the sum of `indices` after `data`."""
        return self.at(data, *(self.builder.mul(as_word(i), WORD(LANES)) for i in indices))

    def load(self, data: Any, kind: Any = FLOATS) -> Any:
        return self.builder.load(self.builder.bitcast(data, kind.as_pointer()), align=1, typ=kind)

    def store(self, vector: Any, data: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(data, vector.type.as_pointer()), align=4)

    def prefetch(self, data: Any) -> None:
        """Start to bring the cache line at `data` in from memory."""
        address = self.builder.bitcast(data, ir.IntType(8).as_pointer())
        self.call("prefetch.p0", ir.VoidType(), address, INT(0), INT(3), INT(1))

    def pick(self, a: Any, b: Any, lanes: Any) -> Any:
        """The given lanes of `a` followed by `b`."""
        return self.builder.shuffle_vector(a, b, ir.VectorType(INT, len(lanes))(list(lanes)))

    def splat(self, scalar: Any, count: int = LANES) -> Any:
        blank = ir.VectorType(scalar.type, count)(ir.Undefined)
        return self.pick(self.builder.insert_element(blank, scalar, WORD(0)), blank, [0] * count)

    def floats(self, number: Any, count: int = LANES) -> Any:
        """A real number, as float32 in every lane."""
        number = FLOAT(number) if isinstance(number, int | float) else number
        return self.splat(self.builder.fptrunc(number, FLOAT), count)

    def add_product(self, total: Any, a: Any, b: Any) -> Any:
        return self.builder.fadd(total, self.builder.fmul(a, b, flags=FUSED), flags=FUSED)

    def choose(self, a: Any, sense: str, b: Any) -> Any:
        """Lane by lane, the lesser if `sense` is "<", and the greater if ">"; `b` on a NaN."""
        return self.builder.select(self.builder.fcmp_ordered(sense, a, b), a, b)

    def extreme(self, values: Any, sense: str) -> Any:
        """The least lane if `sense` is "<", and the greatest if it is ">"."""
        while (half := values.type.count // 2) > 0:
            a, b = (self.pick(values, values, range(i, i + half)) for i in (0, half))
            values = self.choose(a, sense, b)
        return self.builder.extract_element(values, WORD(0))

    def at_most(self, values: Any, limits: Any) -> Any:
        """A bit per lane. NaN, from overflow, passes: the exact distance then decides."""
        return self.builder.bitcast(self.builder.fcmp_unordered("<=", values, limits), WORD)

    def add_pair_products(self, total: Any, a: Any, b: Any) -> Any:
        """`total` plus the dot products of `a` and `b`, whose lanes hold two 16-bit numbers."""
        builder, count = self.builder, total.type.count
        if count > self.register_lanes:
            spans = [
                range(i, i + self.register_lanes) for i in range(0, count, self.register_lanes)
            ]
            parts = ([self.pick(v, v, span) for v in (total, a, b)] for span in spans)
            return self.joined([self.add_pair_products(*part) for part in parts])
        halves = ir.VectorType(SHORT, 2 * count)
        if self.has("avx512vnni"):
            # Nothing saturates, but LLVM would split the plain form into two instructions.
            return self.call("x86.avx512.vpdpwssds.512", total.type, total, a, b)
        a, b = builder.bitcast(a, halves), builder.bitcast(b, halves)
        if self.has("avx512bw"):
            return builder.add(total, self.call("x86.avx512.pmaddw.d.512", total.type, a, b))
        if self.has("avx2"):
            return builder.add(total, self.call("x86.avx2.pmadd.wd", total.type, a, b))
        for half in (range(0, 2 * count, 2), range(1, 2 * count, 2)):
            factors = (builder.sext(self.pick(v, v, half), total.type) for v in (a, b))
            total = builder.add(total, builder.mul(*factors))
        return total

    def joined(self, parts: list[Any]) -> Any:
        while len(parts) > 1:
            lanes = range(2 * parts[0].type.count)
            parts = [self.pick(a, b, lanes) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return parts[0]


vector_step = Emitter.step


@vector_step(types.int64)
def count_bits(emit: Emitter, bits: Any) -> Any:
    return emit.builder.ctpop(bits)


@vector_step(types.int64)
def take_ticket(emit: Emitter, counter: Any) -> Any:
    """Read a counter and add one to it, so that no two threads read the same number."""
    return emit.builder.atomic_rmw("add", counter, counter.type.pointee(1), "monotonic")
