"""Class labels, encoded once as 0, 1, ... in sorted order."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import index
from typing import Any, SupportsIndex

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices, Mask
from steelyard.exceptions import DataError, Remedy

_SMALL_RANGE = 1024
_USE_CLASSES = "Choose a column of class labels, or cut this one into classes first."
USE_CLASSES = Remedy(
    f"{_USE_CLASSES} To resample a numeric target, use steelyard.regression.",
    f"{_USE_CLASSES} To resample a numeric target, use `steelyard resample` with a method such as "
    "smogn.",
)


@dataclass(frozen=True)
class Labels:
    """Class labels as integer codes. `classes[codes]` are the labels, `counts` the class sizes."""

    classes: Array
    codes: Indices
    counts: Indices
    _rows: dict[int, Indices] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def encode(cls, values: Array) -> Labels:
        """Encode a vector of labels, refusing missing and continuous ones."""
        if values.dtype.kind in "iub" and len(values):
            low, high = int(values.min()), int(values.max())
            if high - low < _SMALL_RANGE and high < 2**63:
                return cls._of_small_integers(values, low, high)
        _refuse_missing(values)
        classes, codes = _sorted_codes(values)
        _refuse_continuous(classes)
        return cls(classes, codes, np.bincount(codes, minlength=len(classes)))

    @classmethod
    def _of_small_integers(cls, values: Array, low: int, high: int) -> Labels:
        offsets = np.subtract(values, low, dtype=np.intp, casting="unsafe")
        if high - low == 1:  # Counting is several times quicker than binning.
            ones = np.count_nonzero(offsets)
            counts = np.array([len(offsets) - ones, ones])
        else:
            counts = np.bincount(offsets)
        present = np.flatnonzero(counts)
        codes = offsets if len(present) == len(counts) else (np.cumsum(counts > 0) - 1)[offsets]
        return cls((present + low).astype(values.dtype), codes, counts[present])

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def values(self) -> Array:
        return self.classes[self.codes]

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def minority(self) -> int:
        """The code of the smallest class; ties go to the one that appears first."""
        smallest = np.flatnonzero(self.counts == self.counts[self.counts > 0].min())
        return int(min(smallest, key=lambda code: self.rows(code)[0]))

    def rows(self, code: SupportsIndex) -> Indices:
        code = index(code)
        if code not in self._rows:
            self._rows[code] = np.flatnonzero(self.codes == code)
        return self._rows[code]

    def among(self, codes: Iterable[int]) -> Mask:
        """Whether each row belongs to one of these classes."""
        chosen = np.zeros(self.n_classes, dtype=bool)
        chosen[list(codes)] = True
        return chosen.take(self.codes)

    def grouped(self, keep: Mask) -> Indices:
        """The rows to keep, class by class and in input order within each."""
        rows = (self.rows(code) for code in range(self.n_classes))
        return np.concatenate([of_class[keep.take(of_class)] for of_class in rows])

    def take(self, rows: Indices) -> Labels:
        """The labels of `rows`, under the same codes; a class may end up empty."""
        codes = self.codes[rows]
        return Labels(self.classes, codes, np.bincount(codes, minlength=self.n_classes))

    def sizes(self) -> dict[Any, int]:
        return dict(zip(self.classes.tolist(), self.counts.tolist(), strict=True))

    def label(self, code: int) -> Any:
        return plain(self.classes[code])

    def require_several(self) -> None:
        if self.n_classes < 2:
            found = f"1 class ({self.label(0)!r})" if self.n_classes else "no rows"
            raise DataError(
                f"The target has {found}, but at least 2 classes are needed. "
                "Check that it is the right column, and that no filter removed the rare class."
            )


def checked_weights(weights: Floats) -> Floats:
    if not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise DataError(
            "Weights must be numbers of 0 or more, but some are negative, missing or not numbers. "
            "Use 0 to leave a row out."
        )
    if not weights.any():
        raise DataError("Every weight is zero. Give at least one row a positive weight.")
    return weights


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value, which prints as the user wrote it."""
    return value.item() if isinstance(value, np.generic) else value


def is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA has no truth value.
        return True


def _refuse_missing(values: Array) -> None:
    kind = values.dtype.kind
    if kind == "O" and any(map(is_missing, set(values.tolist()))):
        missing = np.array([is_missing(value) for value in values])
    elif kind in "fmM":
        missing = np.isnan(values)
    else:
        return
    if missing.any():
        raise DataError(
            f"The target has missing labels in {missing.sum():,} of {len(values):,} rows, "
            f"first at position {missing.argmax()}. Label those rows or remove them."
        )


def _sorted_codes(values: Array) -> tuple[Array, Indices]:
    if values.dtype.kind != "O":
        return np.unique(values, return_inverse=True)
    cells = values.tolist()
    try:
        classes = sorted(set(cells))
    except TypeError:
        kinds = " and ".join(sorted({type(cell).__name__ for cell in cells}))
        raise DataError(f"The labels mix {kinds}. Convert them to one type.") from None
    code_of = {label: code for code, label in enumerate(classes)}
    codes = np.fromiter(map(code_of.__getitem__, cells), np.intp, len(cells))
    return np.fromiter(classes, object, len(classes)), codes


def _refuse_continuous(classes: Array) -> None:
    if classes.dtype.kind not in "fO":
        return
    for label in classes.tolist():
        if not isinstance(label, str) and hasattr(label, "as_integer_ratio") and label % 1 != 0:
            raise DataError(
                f"The target is continuous: it has {len(classes):,} distinct values, such as "
                f"{label}.",
                code="numeric_target",
                remedy=USE_CLASSES,
            )
