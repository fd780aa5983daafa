"""Newer rows' labels, as the codes of a model's classes."""

from __future__ import annotations

from typing import Any

import numpy as np

from steelyard._core.arrays import Array, Indices
from steelyard._core.labels import is_missing
from steelyard._tables import vector_values
from steelyard._validation.row_values import require_length
from steelyard.exceptions import DataError

MAX_CLASSES = 200


def known_codes(y: Any, classes: Array, n_rows: int) -> Indices:
    """The code of each label, or -1 where there is none. 1 and "1" are the same class."""
    if y is None:
        return np.full(n_rows, -1)
    require_length("y", y, n_rows)
    code_of = {label: code for code, label in enumerate(classes.tolist())}
    code_of = {str(label): code for label, code in code_of.items()} | code_of
    labels = vector_values(y).ravel().tolist()
    codes = [-1 if is_missing(v) else code_of.get(v, code_of.get(str(v))) for v in labels]
    if None in codes:
        raise DataError(
            f"The labels include {labels[codes.index(None)]!r}, but the model's classes are "
            f"{classes.tolist()[:20]}. Spell them as in training."
        )
    return np.array(codes)
