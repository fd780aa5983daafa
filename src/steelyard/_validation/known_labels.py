"""Newer rows' labels, as the codes of a model's classes."""

from __future__ import annotations

from typing import Any

import numpy as np

from steelyard._cells.spellings import match_label
from steelyard._core.arrays import Array, Indices
from steelyard._validation.row_values import as_column
from steelyard.exceptions import DataError


def known_codes(y: Any, classes: Array, n_rows: int) -> Indices:
    """The code of each label, or -1 where there is none. 1, 1.0, "1" and True are one class."""
    if y is None:
        return np.full(n_rows, -1)
    column, names = as_column("y", y, n_rows).as_category(), list(map(str, classes.tolist()))
    codes = []
    for label in np.asarray(column.levels).tolist():
        if (name := match_label(str(label), names)) is None:
            raise DataError(
                f"The labels include {label!r}, but the model's classes are "
                f"{classes.tolist()[:20]}. Spell them as in training."
            )
        codes.append(names.index(name))
    return np.array([*codes, -1])[column.values]
