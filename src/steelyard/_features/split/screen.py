"""One small model on a sample, which shows whether a split is harder than shuffled rows are."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices, Mask
from steelyard._core.tables import Column
from steelyard._evaluation.stats.discrimination import ClassScores
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.splits import forward_split
from steelyard._features.encoders import as_floats
from steelyard._features.supervision import log_odds

FEWEST_CASES = 20  # With fewer, no difference between two splits is beyond noise.
_MOST_CASES, _MOST_OTHERS, _MOST_COLUMNS = 2500, 7500, 40
_FOLDS, _RATE_FOLDS, _SMOOTHING = 3, 5, 5.0
# Forward folds start at these shares of the cases, so they learn from about as many as the others.
_STARTS = (0.45, 0.65, 0.82)
# Errors over rows leave out the luck of the fits, which adds a quarter: hence so large a `_Z`.
_Z, _LEAST_AUC, _LEAST_LOSS = 3.5, 0.01, 0.02  # The last is relative.
_ROUNDS = 30
_BOOSTING = {
    "objective": "binary",
    "learning_rate": 0.15,
    "lambda_l2": 5.0,
    "min_data_in_leaf": 10,
    "max_bin": 127,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbosity": -1,
}


class Screen:
    """Scores the same rows under several splits. It has its own seed, so that a fit's draws stay.

    `coded` are the inputs whose whole numbers are categories.
    """

    def __init__(self, problem: Problem, truth: Mask, coded: Sequence[int]) -> None:
        self._problem, self._truth, self._coded = problem, truth, coded
        self._rng = np.random.RandomState(0)
        self._units = np.arange(problem.n_rows) if problem.units is None else problem.units
        self._drawn = np.zeros(problem.n_rows, dtype=bool)
        for own, most in ((truth, _MOST_CASES), (~truth, _MOST_OTHERS)):
            self._drawn[self._rng.permutation(np.flatnonzero(own))[:most]] = True

    def later_rows_are_harder(self, time: Floats) -> bool:
        """Say whether later rows are harder to predict than shuffled ones, beyond noise."""
        problem, rows = replace(self._problem, time=time), np.arange(len(time))
        starts = np.unique(np.quantile(time[self._truth], _STARTS, method="lower"))
        period = np.searchsorted(starts, time, side="right")
        splits = (
            forward_split(problem, rows[period < p], rows[period == p], self._rng)
            for p in range(1, len(starts) + 1)
        )
        return self._are_worse(self._scores(splits, trends=False))

    def new_values_are_harder(self, codes: Indices) -> bool:
        """Say whether a unit's new values are harder to predict than known ones, beyond noise."""
        return self._are_worse(self._dealt(codes))

    @cached_property
    def _shuffled(self) -> Floats:
        return self._dealt(self._units)

    def _dealt(self, units: Indices) -> Floats:
        fold = self._folds(units, _FOLDS)
        return self._scores(
            (np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in range(_FOLDS)
        )

    def _folds(self, units: Indices, n_folds: int) -> Indices:
        """Deal the units to the folds in turn, in order of their number of cases."""
        cases = np.bincount(units, self._truth)
        return (np.argsort(np.argsort(cases + self._rng.uniform(size=len(cases)))) % n_folds)[units]

    def _are_worse(self, scores: Floats) -> bool:
        """Compare log-odds with those of shuffled folds, row by row, in ROC AUC and in log loss."""
        rows = np.flatnonzero(~np.isnan(scores + self._shuffled))
        truth, pair = self._truth[rows], (self._shuffled[rows], scores[rows])
        if min(truth.sum(), (~truth).sum()) < FEWEST_CASES / 4:
            return False
        auc = ClassScores(truth, pair[0]).roc_auc - ClassScores(truth, pair[1]).roc_auc
        usual, loss = (np.logaddexp(0, own) - truth * own for own in pair)
        rise = (loss - usual) / usual.sum()
        differences = (
            (auc.value, auc.errors, _LEAST_AUC),
            (rise.sum(), rise - rise.mean(), _LEAST_LOSS),
        )
        return any(
            value > max(least, _Z * np.linalg.norm(np.bincount(self._units[rows], errors)))
            for value, errors, least in differences
        )

    def _scores(self, splits: Iterable[tuple[Indices, Indices]], *, trends: bool = True) -> Floats:
        """Return the log-odds of the drawn test rows, and NaN for all others."""
        import lightgbm

        scores = np.full(len(self._truth), np.nan)
        for known, test in splits:
            train, test = known[self._drawn[known]], test[self._drawn[test]]
            truth = self._truth[train]
            if not len(test) or truth.all() or not truth.any():
                continue
            X = self._matrix(known, train, test, trends)
            options = _BOOSTING | {"num_leaves": int(np.clip(np.sqrt(truth.sum()), 4, 24))}
            model = lightgbm.train(options, lightgbm.Dataset(X[: len(train)], truth), _ROUNDS)
            scores[test] = model.predict(X[len(train) :], raw_score=True, num_threads=1)
        return scores

    def _matrix(self, known: Indices, train: Indices, test: Indices, trends: bool) -> Floats:
        """Encode `train` and then `test`. A category is its cross-fitted rate in `known` rows."""
        rows, (numbers, dates, categories) = np.concatenate([train, test]), self._columns
        # Later rows lie beyond a date's trend, so going forward it would only fit noise.
        numbers = numbers + dates if trends else numbers
        columns, prior = [values[rows] for values in numbers], self._truth[known].mean()
        inner = self._inner
        for codes in categories:
            cells, size = codes[known] * _RATE_FOLDS + inner[known], (codes.max() + 1) * _RATE_FOLDS
            sums = []
            for weights in (self._truth[known], None):
                by_fold = np.bincount(cells, weights, size).reshape(-1, _RATE_FOLDS)
                sums.append(by_fold.sum(axis=1)[codes[rows]])
                sums[-1][: len(train)] -= by_fold[codes[train], inner[train]]
            columns.append(log_odds((sums[0] + _SMOOTHING * prior) / (sums[1] + _SMOOTHING)))
        return np.column_stack(columns)

    @cached_property
    def _inner(self) -> Indices:
        return self._folds(self._units, _RATE_FOLDS)

    @cached_property
    def _columns(self) -> tuple[list[Floats], list[Floats], list[Array]]:
        """The inputs as numbers, dates and codes. Of a wide table's numbers, the most telling."""
        table = self._problem.table
        places = list(range(table.n_columns))
        if len(places) > _MOST_COLUMNS:
            places.sort(key=lambda j: -np.inf if j in self._coded else -self._gap(table.column(j)))
        numbers, dates, categories = [], [], []
        for j in places[:_MOST_COLUMNS]:
            column = table.column(j)
            if column.kind == "category" or j in self._coded:
                categories.append(column.as_category().values.astype(np.intp))
            elif self._problem.fields[j].kind == "date":
                dates.append(days := as_floats(column))
                numbers += [days % 1, days % 7]
            else:
                numbers.append(as_floats(column))
        return numbers, dates, categories

    def _gap(self, column: Column) -> float:
        """Return the distance between the classes' means, in standard deviations."""
        if column.kind in ("category", "time"):
            return np.inf
        values = np.nan_to_num(as_floats(column)[self._drawn]).clip(-1e100, 1e100)
        truth = self._truth[self._drawn]
        return float(abs(values[truth].mean() - values[~truth].mean()) / (values.std() or 1))
