"""What is to be predicted: here, one class for each row."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from steelyard._core.arrays import Array, Indices
from steelyard._core.labels import USE_CLASSES, Labels
from steelyard._core.params import did_you_mean
from steelyard._core.tables import Target
from steelyard.exceptions import DataError, Remedy

_POSITIVE_WORDS = {"1", "+1", "1.0", "true", "yes", "y", "positive", "pos"}
_MANY_CLASSES = 20


@dataclass(frozen=True)
class ClassTarget:
    """A target of one class for each row. Splits use only its `strata` and `take`."""

    labels: Labels
    positive: int | None  # None among many classes, which are then judged one against the rest.

    @classmethod
    def read(cls, y: Any, positive: Any = None, *, ask: bool = False) -> ClassTarget:
        labels = read_labels(y)
        labels.require_several()
        return cls(labels, positive_code(labels, positive, ask=ask))

    @property
    def kind(self) -> Literal["binary", "multiclass"]:
        return "binary" if self.labels.n_classes == 2 else "multiclass"

    @property
    def strata(self) -> Labels:
        """The labels by which splits are stratified."""
        return self.labels

    @property
    def positive_label(self) -> Any:
        return None if self.positive is None else self.labels.label(self.positive)

    def take(self, rows: Indices) -> ClassTarget:
        return replace(self, labels=self.labels.take(rows))

    def one_vs_rest(self) -> ClassTarget:
        """Merge all classes but the named one, which leaves two."""
        if self.positive is None or self.kind == "binary":
            return self
        return ClassTarget(*one_vs_rest(self.labels, self.positive))


def one_vs_rest(labels: Labels, code: int) -> tuple[Labels, int]:
    name = str(labels.label(code))
    binary = Labels.encode(np.where(labels.codes == code, name, f"not {name}"))
    return binary, binary.classes.tolist().index(name)


def refuse_quantity(labels: Labels) -> None:
    """Refuse whole numbers or ids as a target, if many of them occur only once or twice."""
    if labels.n_classes > _MANY_CLASSES and (labels.counts <= 2).mean() > 0.05:
        raise DataError(
            f"The target has {labels.n_classes:,} distinct values in {len(labels):,} rows, so it "
            "looks continuous or like an id, not like classes.",
            code="numeric_target",
            remedy=USE_CLASSES,
        )


def read_labels(y: Any) -> Labels:
    if y is None:
        raise DataError("A classifier requires y to be passed, but the target y is None.")
    if not hasattr(y, "__len__") and not hasattr(y, "shape"):
        y = np.asarray(y)
    if getattr(y, "shape", ())[1:] == (1,):
        from sklearn.utils.validation import column_or_1d

        y = column_or_1d(y, warn=True)
    labels = Target(y).labels
    return replace(labels, classes=_unboxed(labels.classes))


def _unboxed(classes: Array) -> Array:
    """Convert numbers held as objects, as in nullable columns, which scikit-learn refuses."""
    if classes.dtype == object and all(isinstance(label, int | float) for label in classes):
        return np.array(classes.tolist())
    return classes


def spelled_positive(classes: Iterable[Any]) -> int | None:
    """Return the class that is spelled like a positive one, such as 1, True or "yes"."""
    spellings = enumerate(map(str, classes))
    return next((code for code, text in spellings if text.lower() in _POSITIVE_WORDS), None)


def positive_code(labels: Labels, positive: Any, *, ask: bool = False) -> int | None:
    """Return the positive class: the one named, or the rarer of two. Among many it is None.

    Of two equally common classes it is the one that is spelled like a positive. Failing that,
    `ask` raises an error, and otherwise the second is taken, as in scikit-learn.
    """
    known = labels.classes.tolist()
    if positive is not None:
        if positive not in known:
            raise DataError(
                f"The target has no class {positive!r}.{did_you_mean(positive, known)} "
                f"Its classes are {known[:20]}."
            )
        return int(known.index(positive))
    if labels.n_classes != 2:
        return None
    if labels.counts[0] != labels.counts[1]:
        return int(labels.counts.argmin())
    if (code := spelled_positive(known)) is not None:
        return code
    if ask:
        raise DataError(
            f"The classes {known[0]!r} and {known[1]!r} are equally common, so neither is the rare "
            "one.",
            code="no_positive_class",
            remedy=Remedy(
                "Name the one that matters with positive.",
                "Name the one that matters with --positive.",
            ),
        )
    return 1
