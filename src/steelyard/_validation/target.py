"""The labels given to `fit`, checked and encoded once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from steelyard._stats.inputs import as_labels, as_weights, unknown_pos_label
from steelyard.exceptions import DataError


@dataclass(frozen=True, eq=False)
class WeightedLabels:
    """Row `i` is of class `classes[codes[i]]`, and counts for `weights[i]` if there are weights."""

    classes: NDArray[Any]
    codes: NDArray[Any]
    weights: NDArray[Any] | None

    @classmethod
    def read(cls, y: Any, sample_weight: Any = None) -> WeightedLabels:
        if y is None:
            raise DataError("A classifier requires y to be passed, but the target y is None.")
        column = np.asarray(y)
        if column.ndim == 2 and column.shape[1] == 1:
            column = column_or_1d(column, warn=True)
        labels = as_labels("y", column)
        try:
            classes, codes = np.unique(labels, return_inverse=True)
        except TypeError:
            raise DataError("y mixes text and numbers. Spell all the labels alike.") from None
        return cls(classes, codes, as_weights(sample_weight, len(codes)))

    @property
    def labels(self) -> NDArray[Any]:
        return self.classes[self.codes]

    @property
    def totals(self) -> NDArray[Any]:
        """The number of rows in each class, or their weight."""
        return np.bincount(self.codes, self.weights, minlength=len(self.classes))

    def take(self, rows: NDArray[np.intp]) -> WeightedLabels:
        weights = None if self.weights is None else self.weights[rows]
        return WeightedLabels(self.classes, self.codes[rows], weights)

    def require_two_classes(self) -> None:
        if len(present := self.classes[self.totals > 0].tolist()) < 2:
            counted = "" if self.weights is None else " with any weight"
            raise DataError(
                f"y has only one class{counted}, {present[0]!r}. Pass rows of at least two classes."
            )

    def positive(self, pos_label: Any) -> int | None:
        """The code of the class to be found, or None if none stands out among many."""
        classes = self.classes.tolist()
        if pos_label is not None:
            if pos_label not in classes:
                raise unknown_pos_label(pos_label, classes)
            return classes.index(pos_label)
        if len(classes) != 2:
            return None
        # Rows, not weights: weights that balance the classes must not swap their roles.
        first, second = np.bincount(self.codes)
        return int(second <= first)
