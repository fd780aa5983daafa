"""Lets a kernel's innermost steps be written as LLVM's vector instructions.

LLVM splits a vector of any width into whatever registers the processor has.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

WORD, INT = ir.IntType(64), ir.IntType(32)


class BaseEmitter:
    """Shorthand for variables, loops and addresses."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    @classmethod
    def step(cls, returns: Any) -> Callable[[Callable[..., Any]], Any]:
        """Make `write(emit, *arguments)`, which emits instructions, a function for kernels to call.

        An array arrives as a pointer to its data, and an integer or a truth value as 64 bits.
        """

        def decorate(write: Callable[..., Any]) -> Any:
            def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                arguments = [
                    context.make_array(kind)(context, builder, value).data
                    if isinstance(kind, types.Array)
                    else value
                    for kind, value in zip(signature.args, values, strict=True)
                ]
                return write(cls(context, builder), *arguments)

            def declare(_: Any, *kinds: Any) -> Any:
                return returns(*map(_passed_as, kinds)), generate

            declare.__signature__ = inspect.signature(write)  # type: ignore[attr-defined]
            declare.__name__, declare.__doc__ = write.__name__, write.__doc__
            return intrinsic(declare)

        return decorate

    def variable(self, value: Any) -> Any:
        slot = cgutils.alloca_once(self.builder, value.type)
        self.builder.store(value, slot)
        return slot

    def update(self, variable: Any, operation: Callable[..., Any], *operands: Any) -> None:
        self.builder.store(operation(self.builder.load(variable), *operands), variable)

    @contextmanager
    def loop(self, start: Any, stop: Any) -> Iterator[Any]:
        with cgutils.for_range(self.builder, as_word(stop), start=as_word(start)) as loop:
            yield loop.index

    def at(self, data: Any, *offsets: Any) -> Any:
        for offset in offsets:
            data = self.builder.gep(data, [as_word(offset)])
        return data


def _passed_as(kind: Any) -> Any:
    return kind if isinstance(kind, types.Array | types.Float) else types.int64


def as_word(value: Any) -> Any:
    return WORD(value) if isinstance(value, int) else value
