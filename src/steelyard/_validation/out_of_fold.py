"""Scores of rows that the scoring model was not fitted on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.parallel import Parallel, delayed

from steelyard._decisions.rules import Scores
from steelyard._delegation import fit_clone
from steelyard._params import Seed
from steelyard._tables import take_rows
from steelyard._validation.target import WeightedLabels
from steelyard.exceptions import DataError

Rows = NDArray[np.intp]
Split = tuple[Rows, Rows]

WAYS_OUT = "Use goal='prior' or Costs(...), which need no folds"


@dataclass(frozen=True, eq=False)
class Evidence:
    """Held-out scores, one column per class, beside the true classes of their rows."""

    scores: Scores
    target: WeightedLabels
    are_probabilities: bool


def class_scores(estimator: Any, X: Any) -> Scores:
    """Probabilities if the estimator has them, else decision values; one column per class."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X), dtype=np.float64)
    values = np.asarray(estimator.decision_function(X), dtype=np.float64)
    if values.ndim == 1:
        return np.column_stack([-values, values])
    if values.shape[1] != len(estimator.classes_):
        raise DataError(
            f"decision_function gave {values.shape[1]} columns for {len(estimator.classes_)} "
            "classes. Use one score per class, as decision_function_shape='ovr' gives."
        )
    return values


def make_splits(
    cv: Any, X: Any, target: WeightedLabels, groups: Any, seed: Seed, params: Mapping[str, Any]
) -> list[Split]:
    """The folds of `cv`, each with every class in its training rows."""
    if isinstance(cv, Integral):
        splits = _stratified_splits(int(cv), target, groups, seed)
    else:
        given = {} if groups is None else {"groups": groups}
        splits = list(check_cv(cv).split(X, target.labels, **(given | dict(params))))
    rows = np.arange(len(target.codes))
    splits = [(rows[train], rows[test]) for train, test in splits if len(test)]
    if not splits:
        raise DataError("cv gave no folds. Pass a splitter or a list, not a used-up generator.")
    for train, _ in splits:
        _require_every_class(target, train, "The training rows of one fold")
    _require_every_class(target, np.concatenate([test for _, test in splits]), "The held-out rows")
    return splits


def _require_every_class(target: WeightedLabels, rows: Rows, subject: str) -> None:
    if absent := np.delete(target.classes, target.codes[rows]).tolist():
        raise DataError(f"{subject} lack class {absent[0]!r}. {WAYS_OUT}, or another cv.")


def _stratified_splits(most: int, target: WeightedLabels, groups: Any, seed: Seed) -> list[Split]:
    """Shuffled folds, no more of them than the smallest class has rows or groups."""
    codes = target.codes
    units = np.arange(len(codes)) if groups is None else group_codes(groups)
    spread = [len(np.unique(units[codes == code])) for code in range(len(target.classes))]
    if min(spread) < 2:
        label, unit = target.classes.tolist()[spread.index(1)], "row" if groups is None else "group"
        raise DataError(
            f"Searching for a threshold needs each class in at least 2 {unit}s, but class "
            f"{label!r} has only 1 {unit}. {WAYS_OUT}, or collect more of that class."
        )
    folds = min(most, *spread)
    if groups is None:
        return list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(codes, codes))
    # Renaming the groups shuffles them. With `shuffle=True`, older releases of scikit-learn lose
    # the stratification.
    renamed = check_random_state(seed).permutation(units.max() + 1)[units]
    return list(StratifiedGroupKFold(folds).split(codes, codes, renamed))


def group_codes(groups: Any) -> Rows:
    try:
        return np.unique(np.asarray(groups), return_inverse=True)[1].ravel()
    except TypeError:
        raise DataError(
            "groups has missing values or mixes types. Give every row a group, spelled alike."
        ) from None


def out_of_fold(
    estimator: Any,
    X: Any,
    target: WeightedLabels,
    groups: Any,
    params: Mapping[str, Any],
    splits: list[Split],
    n_jobs: int | None,
) -> Evidence:
    """Pool the held-out rows of all folds. A row may occur in several of them, or in none."""
    scores = Parallel(n_jobs=n_jobs)(
        delayed(_score_fold)(estimator, X, target, groups, params, *split) for split in splits
    )
    held_out = target.take(np.concatenate([test for _, test in splits]))
    return Evidence(np.concatenate(scores), held_out, hasattr(estimator, "predict_proba"))


def _score_fold(*arguments: Any) -> Scores:
    return fit_and_score(*arguments)[1]


def fit_and_score(
    estimator: Any,
    X: Any,
    target: WeightedLabels,
    groups: Any,
    params: Mapping[str, Any],
    train: Rows,
    test: Rows,
) -> tuple[Any, Scores]:
    """A clone fitted on the rows `train`, and its scores for the rows `test`."""

    def for_training(value: Any) -> Any:
        # As in scikit-learn's cross-validation, what has one entry per row is split with the rows.
        shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
        per_row = shape[:1] == target.codes.shape
        return take_rows(value, train) if per_row else value

    X_train, X_test = take_rows(X, train), take_rows(X, test)
    if get_tags(estimator).input_tags.pairwise:
        X_train, X_test = (
            (kernel if issparse(kernel) else np.asarray(kernel))[:, train]
            for kernel in (X_train, X_test)
        )
    fold = target.take(train)
    model = fit_clone(
        estimator,
        X_train,
        fold.labels,
        sample_weight=fold.weights,
        groups=None if groups is None else take_rows(groups, train),
        params={name: for_training(value) for name, value in params.items()},
    )
    return model, class_scores(model, X_test)
