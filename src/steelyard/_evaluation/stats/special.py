"""`scipy.special`, imported on first use: that takes longer than scoring a small table.

The functions that scoring needs are here, and give SciPy's results to the last digit.
"""

from importlib import import_module
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats

_MAX_EXPONENT = 706.0


def expit(values: Floats) -> Floats:
    """Return the logistic function of `values`, which is never below 2e-307."""
    # Only for complex numbers does NumPy take the C library's exponential on every processor.
    return 1 / (1 + np.exp(np.minimum(-values, _MAX_EXPONENT), dtype=np.complex128).real)


def log_expit(values: Floats) -> Floats:
    return -np.logaddexp(0, -values)


def softmax(logits: Floats) -> Floats:
    """Return the softmax of each row."""
    odds = np.exp(logits - over_classes(np.maximum, logits))
    return odds / over_classes(np.add, odds)


def over_classes(combine: np.ufunc, values: Floats) -> Floats:
    """Reduce each row, and return a column. NumPy's own reduction is slow on rows of two."""
    if values.shape[1] == 2:
        return combine(values[:, :1], values[:, 1:])
    return combine.reduce(values, axis=1, keepdims=True)


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(import_module("scipy.special"), name)
