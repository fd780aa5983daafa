"""The one way in which loops are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit

# No fast-math: results must round as NumPy's do. No GIL: `threads` runs loops side by side.
_OPTIONS = {"nogil": True, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, and keep the result on disk wherever Numba can write."""
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
        return njit(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A step of a kernel. Inlining spares the reference counting of its array arguments."""
    return njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(
        function
    )
