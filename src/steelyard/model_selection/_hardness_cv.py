from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator, cross_val_predict

from steelyard._core.arrays import Indices
from steelyard._core.labels import Labels
from steelyard._core.params import Rules, check_params, has_methods, integer
from steelyard._core.tables import Target
from steelyard.exceptions import DataError, SteelyardWarning

_RULES: Rules = {"estimator": has_methods("fit", "predict_proba"), "n_splits": integer(2)}


class InstanceHardnessCV(BaseCrossValidator):
    """Folds that share out the hard rows of each of two classes evenly.

    Rows are sorted by class and then by their out-of-fold probability, and dealt to the folds in
    turn. Scores then vary less between folds, which helps to choose between models. For the same
    reason their spread understates how uncertain a score is.

    Parameters
    ----------
    estimator : classifier
        Its `predict_proba` says how hard a row is. It is cloned, and fitted `n_splits` times in
        each call to `split`.
    n_splits : int, default=5
        The number of folds.
    pos_label : label, optional
        The class whose probability orders the rows. By default the greater label.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = np.arange(100.0).reshape(-1, 1), np.repeat([0, 1], [80, 20])
    >>> cv = InstanceHardnessCV(LogisticRegression(), n_splits=4)
    >>> [int(y[test].sum()) for train, test in cv.split(X, y)]
    [5, 5, 5, 5]
    """

    def __init__(self, estimator: Any, *, n_splits: int = 5, pos_label: Any = None) -> None:
        self.estimator = estimator
        self.n_splits = n_splits
        self.pos_label = pos_label

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[Indices, Indices]]:
        """Yield the training and test positions of each fold. `groups` is ignored."""
        check_params(self, _RULES)
        if groups is not None:
            warnings.warn(
                "InstanceHardnessCV ignores groups, so a group can be on both sides of a split. "
                "Use StratifiedGroupKFold to keep groups together.",
                SteelyardWarning,
                stacklevel=2,
            )
        labels = Target(y).labels
        positive = self._positive_code(labels)
        probabilities = cross_val_predict(
            self.estimator, X, labels.values, cv=self.n_splits, method="predict_proba"
        )
        fold = np.empty(len(labels), dtype=np.intp)
        order = np.lexsort((probabilities[:, positive], labels.codes))
        fold[order] = np.arange(len(labels)) % self.n_splits
        for held_out in range(self.n_splits):
            yield np.flatnonzero(fold != held_out), np.flatnonzero(fold == held_out)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits

    def _positive_code(self, labels: Labels) -> int:
        labels.require_several()
        classes = labels.classes.tolist()
        if len(classes) > 2:
            raise DataError(
                f"InstanceHardnessCV only supports binary classification, but the target has "
                f"{len(classes)} classes. Use StratifiedKFold."
            )
        if self.pos_label is None:
            return 1
        if self.pos_label not in classes:
            raise DataError(
                f"pos_label={self.pos_label!r} is not a class of the target. Use one of {classes}."
            )
        return int(classes.index(self.pos_label))
