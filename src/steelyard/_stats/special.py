"""`scipy.special`, imported on first use: that takes longer than scoring a small table.

The functions that scoring needs are here, and give SciPy's results to the last digit.
"""

import math
from importlib import import_module
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats

_FEW_VALUES = 50_000
_MAX_EXPONENT = math.log(np.finfo(float).max)


def expit(values: Floats) -> Floats:
    if values.size > _FEW_VALUES:
        return __getattr__("expit")(values)
    # NumPy's vectorised exponential rounds otherwise than the C library's.
    cells = values.ravel().tolist()
    shares = [0.0 if -x > _MAX_EXPONENT else 1 / (1 + math.exp(-x)) for x in cells]
    return np.array(shares).reshape(values.shape)


def log_expit(values: Floats) -> Floats:
    return -np.logaddexp(0, -values)


def softmax(logits: Floats) -> Floats:
    """Of each row."""
    odds = np.exp(logits - over_classes(np.maximum, logits))
    return odds / over_classes(np.add, odds)


def over_classes(combine: np.ufunc, values: Floats) -> Floats:
    """Each row reduced, as a column. NumPy takes many times longer to reduce rows of two."""
    if values.shape[1] == 2:
        return combine(values[:, :1], values[:, 1:])
    return combine.reduce(values, axis=1, keepdims=True)


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(import_module("scipy.special"), name)
