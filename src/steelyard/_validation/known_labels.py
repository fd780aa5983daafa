"""Newer rows' labels, as the codes of a model's classes."""

from __future__ import annotations

from typing import Any

import numpy as np

from steelyard._cells.spellings import match_label
from steelyard._core.arrays import Array, Indices
from steelyard._validation.row_values import as_column
from steelyard._words import listed
from steelyard.exceptions import DataError

NEW_CLASS = 2**15 - 1  # The code of a label that is none of the model's classes.


def known_codes(y: Any, classes: Array, n_rows: int) -> Indices:
    """The code of each label, or -1 where there is none. 1, 1.0, "1" and True are one class."""
    return match_labels(y, classes, n_rows)[0]


def match_labels(y: Any, classes: Array, n_rows: int) -> tuple[Indices, dict[str, int]]:
    """Also the number of rows of each new class."""
    if y is None:
        return np.full(n_rows, -1), {}
    column = as_column("y", y, n_rows).as_category()
    labels = np.asarray(column.levels).tolist()
    counts = np.bincount(column.values, minlength=len(labels)).tolist()
    codes, new = match_classes(dict(zip(labels, counts, strict=False)), classes)
    return codes[column.values], new


def match_classes(sizes: dict[Any, int], classes: Array) -> tuple[Indices, dict[str, int]]:
    """As `match_labels`, for distinct labels with their numbers of rows. A last code is -1."""
    names, codes, new = list(map(str, classes.tolist())), [], dict[str, int]()
    for label, size in sizes.items():
        name = match_label(str(label), names)
        codes.append(NEW_CLASS if name is None else names.index(name))
        if name is None and size:
            new[str(label)] = size
    new = dict(sorted(new.items(), key=lambda item: -item[1]))
    if 2 * sum(new.values()) > sum(sizes.values()):
        raise DataError(
            f"The labels are mostly {listed(new, 5)}, but the model's classes are "
            f"{classes.tolist()[:20]}. Spell them as in training."
        )
    return np.array([*codes, -1]), new
