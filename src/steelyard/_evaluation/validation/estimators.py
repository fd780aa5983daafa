"""A user's own estimator as a learner of `cross_fit`. It reads the rows as they were given."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state, get_tags

from steelyard._core.arrays import Floats, Indices
from steelyard._core.delegation import fit_clone, settings_in
from steelyard._core.params import Rule, Seed, integer
from steelyard._core.tables import as_table, take_rows
from steelyard._evaluation.validation.cross_fit import Fold, OutOfFoldScores, cross_fit
from steelyard._evaluation.validation.design import make_design
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.splits import Split, splits_of_cv
from steelyard.exceptions import DataError, InvalidParameterError, Remedy

CV = integer(2) | Rule(
    "a splitter or a list of (train, test) pairs",
    lambda cv: not isinstance(cv, str) and (hasattr(cv, "split") or isinstance(cv, Iterable)),
)


def times_of(X: Any, time: Any, params: Mapping[str, Any]) -> Any:
    """Return the rows' times, given to a wrapper or to a step inside it, as values or a name."""
    if time is None:
        time = next((value for name, value in params.items() if name.endswith("__time")), None)
    if not isinstance(time, str):
        return None if time is False else time
    if time not in (as_table(X).names or ()):
        raise InvalidParameterError(f"X has no column {time!r}. Give time a column, or the times.")
    return X[time]


def folds_for(
    problem: Problem, cv: Any, seed: Seed, params: Mapping[str, Any], way_out: str
) -> list[Split]:
    """Read `cv`. A number of folds goes forward in time, if the rows have times."""
    if problem.time is not None and isinstance(cv, int | np.integer):
        number = check_random_state(seed).randint(2**31 - 1)
        design = make_design(problem, int(cv), 1, number, tune=False)
        cv = [(split.train, split.test) for split in design.splits]
    return splits_of_cv(problem, cv, seed, params, way_out)


@dataclass(frozen=True)
class EstimatorLearner:
    estimator: Any
    groups: Any  # As the user gave them.
    params: Mapping[str, Any]
    time: Any = None  # Likewise.
    name: str = "estimator"

    def fit(self, problem: Problem, rows: Indices | None = None) -> Any:
        """Return a clone that is fitted on `rows`, or on all rows."""

        def for_training(value: Any) -> Any:
            # As in scikit-learn's cross-validation, what has an entry per row is split with them.
            shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
            per_row = rows is not None and shape[:1] == (problem.n_rows,)
            return take_rows(value, rows) if rows is not None and per_row else value

        if rows is not None:
            self._refuse_history()
        train = problem if rows is None else problem.take(rows)
        model = fit_clone(
            self.estimator,
            train.X if rows is None else self._kernel_columns(train.X, rows),
            train.labels.values,
            sample_weight=train.weights,
            groups=for_training(self.groups),
            time=for_training(self.time),
            params={name: for_training(value) for name, value in self.params.items()},
        )
        _check_classes(model, problem)
        return model

    def _refuse_history(self) -> None:
        settings = settings_in(self.estimator)
        if any(
            name in ("entities", "label_delay") and value is not None for name, value in settings
        ):
            raise InvalidParameterError(
                "The estimator has entities or a label delay, and a wrapper's held-out rows would "
                "get neither their history nor the delay's gap.",
                code="wrapped_history",
                remedy=Remedy(
                    "RareEventClassifier calibrates itself and takes any goal: use it unwrapped."
                ),
            )

    def scores(self, fold: Fold) -> Floats:
        train, test = fold.split.train, fold.split.test
        X = self._kernel_columns(take_rows(fold.problem.X, test), train)
        return class_scores(self.fit(fold.problem, train), X)

    def _kernel_columns(self, X: Any, train: Indices) -> Any:
        """Keep only the training rows' columns of `X`, if it is a precomputed kernel."""
        if not get_tags(self.estimator).input_tags.pairwise:
            return X
        return (X if issparse(X) else np.asarray(X))[:, train]

    def fit_and_score(
        self, problem: Problem, splits: list[Split], n_jobs: int | None
    ) -> tuple[Any, OutOfFoldScores | None]:
        """Fit on all rows. Held-out scores come from `splits`, or from a frozen estimator."""
        if splits:
            self._refuse_history()
        model = self.fit(problem)
        if isinstance(self.estimator, FrozenEstimator):
            past = {"history": self.params["history"]} if "history" in self.params else {}
            return model, held_out_by(model, problem, problem.X, np.arange(problem.n_rows), **past)
        if not splits:
            return model, None
        folds = [Fold(problem, split) for split in splits]
        results = cross_fit(folds, [[self]], n_jobs=n_jobs)[self.name]
        return model, OutOfFoldScores.pooled(folds, results, hasattr(model, "predict_proba"))


def held_out_by(
    model: Any, problem: Problem, X: Any, rows: Indices, **params: Any
) -> OutOfFoldScores:
    """Score `X`, which holds `rows`, with a model that was not fitted on them."""
    scores = class_scores(model, X, **params)
    return OutOfFoldScores.of(problem, rows, scores, hasattr(model, "predict_proba"))


def class_scores(estimator: Any, X: Any, **params: Any) -> Floats:
    """Return probabilities, or else decision values, with one column per class."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X, **params), dtype=np.float64)
    values = np.asarray(estimator.decision_function(X, **params), dtype=np.float64)
    if values.ndim == 1:
        return np.column_stack([-values, values])
    if values.shape[1] != len(estimator.classes_):
        raise DataError(
            f"decision_function gave {values.shape[1]} columns for {len(estimator.classes_)} "
            "classes. Use one score per class, as decision_function_shape='ovr' gives."
        )
    return values


def _check_classes(model: Any, problem: Problem) -> None:
    known = np.asarray(getattr(model, "classes_", [])).tolist()
    if known != (given := problem.labels.classes.tolist()):
        raise DataError(
            f"The estimator scores the classes {known}, but y has {given}. "
            "Use a classifier, and if it is frozen, pass rows of exactly the classes that it knows."
        )
