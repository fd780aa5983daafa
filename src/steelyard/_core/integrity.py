"""The checks with which each part of a stored model validates itself when it is loaded.

Types, and that numbers are finite, are settled before. A part's `validate` method checks its
shapes and ranges, so that scoring cannot crash, loop or overflow.
"""

from __future__ import annotations

from steelyard._core.arrays import Array

LARGEST = 1e12  # The bound on a coefficient or a logit, so that no product of them overflows.
MISTYPED = "a column is mistyped"


class Invalid(Exception):
    """A stored model is malformed. The message is a clause that says how."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Invalid(fault)


def require_shape(what: str, shape: tuple[int, ...], *arrays: Array, most: float = LARGEST) -> None:
    for array in arrays:
        require(array.shape == shape, f"{what} has the wrong shape")
        within = not array.size or -most <= float(array.min()) <= float(array.max()) <= most
        require(within, f"{what} is out of range")


def rises(values: Array) -> bool:
    """Return whether the array is a vector in strictly increasing order. It may be empty."""
    return values.ndim == 1 and bool((values[1:] > values[:-1]).all())
