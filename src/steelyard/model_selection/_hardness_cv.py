from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator, cross_val_predict

from steelyard._core.arrays import Floats, Indices
from steelyard._core.labels import Labels
from steelyard._core.params import Rules, check_params, has_methods, integer
from steelyard._core.tables import Target
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.splits import splits_of_cv
from steelyard.exceptions import DataError

_RULES: Rules = {"estimator": has_methods("fit", "predict_proba"), "n_splits": integer(2)}


class InstanceHardnessCV(BaseCrossValidator):
    """Folds that share out the hard rows of each of two classes evenly.

    Rows are sorted by class and then by their out-of-fold probability, and dealt to the folds in
    turn. Scores then vary less between folds, which helps to choose between models. For the same
    reason their spread understates how uncertain a score is. With `groups`, whole groups are dealt
    out, by their mean probability.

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

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, estimator: Any, *, n_splits: int = 5, pos_label: Any = None) -> None:
        self.estimator = estimator
        self.n_splits = n_splits
        self.pos_label = pos_label

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[Indices, Indices]]:
        """Yield the training and test positions of each fold. A group stays in one fold."""
        check_params(self, _RULES)
        labels = Target(y).labels
        positive, cv = self._positive_code(labels), self.n_splits
        if groups is not None:
            problem = Problem.read(X, labels.values, groups=groups)
            splits = splits_of_cv(problem, cv, 0, {}, "Leave out the groups")
            if len(splits) < self.n_splits:
                raise DataError(
                    f"{self.n_splits} folds need each class in as many groups, but one lies in "
                    f"only {len(splits)}. Lower n_splits."
                )
            cv, groups = [(split.train, split.test) for split in splits], problem.groups  # type: ignore[assignment]
        scores = cross_val_predict(self.estimator, X, labels.values, cv=cv, method="predict_proba")
        fold = _dealt(labels, scores[:, positive], groups, self.n_splits)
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


def _dealt(labels: Labels, scores: Floats, groups: Indices | None, n_splits: int) -> Indices:
    """Return each row's fold. A group that holds both classes counts as of the rarer one."""
    unit = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    has_rare = np.bincount(unit, labels.codes == labels.minority) > 0
    codes = np.where(has_rare, labels.minority, 1 - labels.minority)
    order = np.lexsort((np.bincount(unit, scores) / np.bincount(unit), codes))
    return (np.argsort(order) % n_splits)[unit]
