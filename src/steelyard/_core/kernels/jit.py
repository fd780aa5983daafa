"""The one way in which loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit, types
from numba.extending import intrinsic

from steelyard._core.kernels.cache import KernelCache

# No fast-math: results must round as NumPy's do. No GIL: `threads` runs loops side by side.
_OPTIONS = {"nogil": True, "error_model": "numpy"}


def kernel(function: Callable[..., Any], **options: bool) -> Callable[..., Any]:
    """Compile on first call, and keep the result on disk wherever Numba can write."""
    compiled = njit(**_OPTIONS, **options)(function)
    with suppress(RuntimeError, OSError):  # No folder for the cache is writable.
        compiled._cache = KernelCache(function)
    return compiled


def heapless_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that makes no array, and so need not count references, which threads contend for."""
    return kernel(function, _nrt=False)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A step of a kernel. Inlining spares the reference counting of its array arguments."""
    return njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(
        function
    )


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the position of the lowest set bit of a 64-bit word, in one instruction."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), generate
