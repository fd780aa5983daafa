from __future__ import annotations

import warnings
from typing import Any

from sklearn.utils import Tags

from steelyard._core.tables.other_targets import LabelMatrix
from steelyard._sampling.algorithms.label_measures import is_minority
from steelyard._sampling.other_targets import ClasslessSampler
from steelyard.exceptions import SteelyardWarning


def read_labels(Y: Any) -> LabelMatrix:
    labels = LabelMatrix(Y)
    labels.check_occurrence()
    return labels


class MultilabelSampler(ClasslessSampler[LabelMatrix]):
    def _fit_target(self, y: Any) -> LabelMatrix:
        return read_labels(y)

    def _warn(self, message: str) -> None:
        warnings.warn(f"{type(self).__name__} {message}", SteelyardWarning, stacklevel=4)

    def _warn_if_balanced(self, labels: LabelMatrix) -> None:
        if not is_minority(labels.matrix).any():
            self._warn("changes nothing, because all labels are equally common.")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        return tags
