"""The pilot model of informed under-sampling: how much a row looks like another class.

It is cross-fitted. A pilot that had seen a rare row would score it too high, and the row's offset
would then be too small: on small tables that raises the mean probability by a third.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy.special import logit

from steelyard._core.arrays import Floats, Indices, Mask, Matrix, dense
from steelyard._core.kernels.forest import Growth, Nodes, grow_forest, pack_nodes, sum_packed_values
from steelyard._core.threads import lightgbm_obstacle, thread_count
from steelyard.exceptions import InvalidParameterError, SteelyardWarning

PilotName: TypeAlias = Literal["auto", "lightgbm", "forest"]
LogOdds: TypeAlias = Callable[[Matrix], Floats]
PilotLearner: TypeAlias = Callable[[Matrix, Mask, int], LogOdds]  # From X, y and a seed.

_N_FOLDS = 3
_ROWS_PER_RARE_ROW = 10
_ROWS_PER_CLASS = (5_000, 50_000)
_N_TREES = 50
_PROBABILITY_MARGIN = 1e-3  # A forest's votes reach 0 and 1, which have no log-odds.
_LIGHTGBM = {
    "objective": "binary",
    "learning_rate": 0.15,
    "num_leaves": 15,
    "min_data_in_leaf": 10,
    "lambda_l2": 2,
    "max_bin": 63,
    "feature_fraction": 0.7,
    "num_threads": 1,  # The sample is small, and the trees then depend only on the seed.
    "force_col_wise": True,
    "verbose": -1,
}


def pilot_sizes(class_sizes: Indices) -> Indices:
    """How many rows of each class the pilot learns from."""
    rarest = class_sizes[class_sizes > 0].min()
    return np.minimum(class_sizes, np.clip(_ROWS_PER_RARE_ROW * rarest, *_ROWS_PER_CLASS))


@dataclass(frozen=True)
class Pilot:
    """One model for each fold of a sample. No row is scored by a model that learnt from it."""

    models: list[LogOdds]
    sample_rows: Indices  # Numbers in the whole table, ascending.
    sample_folds: Indices
    shift: float  # From the sample's log-odds to the table's.

    @classmethod
    def fit(
        cls,
        X: Matrix,
        is_other: Mask,
        rows: Indices,
        table_odds: float,
        learner: PilotLearner,
        rng: np.random.RandomState,
    ) -> Pilot:
        """`X` holds the table's `rows`, and `table_odds` are those of `is_other` in all of it."""
        order = rng.permutation(len(rows))
        folds = np.empty(len(rows), np.intp)
        folds[order[np.argsort(is_other[order], kind="stable")]] = np.arange(len(rows)) % _N_FOLDS
        models: list[LogOdds] = []
        for fold, seed in enumerate(rng.randint(2**31 - 1, size=_N_FOLDS).tolist()):
            train = np.flatnonzero(folds != fold)
            y = is_other[train]
            models.append(learner(X[train], y, seed) if 0 < y.sum() < len(y) else _even_odds)
        return cls(models, rows, folds, float(np.log(table_odds) - logit(is_other.mean())))

    def log_odds(self, features: Callable[[Indices], Matrix], rows: Indices, start: int) -> Floats:
        """Of `rows` in a part of the table that begins at row `start`."""
        numbers = start + rows.astype(np.int64)
        at = np.searchsorted(self.sample_rows[:-1], numbers)
        folds = np.where(self.sample_rows[at] == numbers, self.sample_folds[at], numbers % _N_FOLDS)
        log_odds = np.empty(len(rows))
        for fold, model in enumerate(self.models):
            if (own := folds == fold).any():
                log_odds[own] = model(features(rows[own]))
        return log_odds + self.shift


def named_learner(name: PilotName = "auto", n_jobs: int | None = None) -> PilotLearner:
    if name != "forest":
        if (problem := lightgbm_obstacle()) is None:
            return partial(_fit_lightgbm, n_jobs=n_jobs)
        if name == "lightgbm":
            raise InvalidParameterError(f"{problem} Or use pilot='forest'.")
        remark = f"{problem} A forest is the pilot instead, which is slower."
        warnings.warn(SteelyardWarning(remark), stacklevel=2)
    return partial(_fit_forest, n_jobs=n_jobs)


def log_odds_of(probabilities: Floats) -> Floats:
    return logit(np.clip(probabilities, _PROBABILITY_MARGIN, 1 - _PROBABILITY_MARGIN))


def _even_odds(X: Matrix) -> Floats:
    return np.zeros(X.shape[0])


def _fit_lightgbm(X: Matrix, y: Mask, seed: int, n_jobs: int | None) -> LogOdds:
    import lightgbm

    options = {**_LIGHTGBM, "seed": seed}
    booster = lightgbm.train(options, lightgbm.Dataset(X, y, params=options), 40)
    return partial(_lightgbm_log_odds, booster, n_jobs)


def _lightgbm_log_odds(booster: Any, n_jobs: int | None, X: Matrix) -> Floats:
    return booster.predict(X, raw_score=True, num_threads=thread_count(n_jobs))


def _fit_forest(X: Matrix, y: Mask, seed: int, n_jobs: int | None) -> LogOdds:
    growth = Growth(n_tried=-(-X.shape[1] // 3), least_leaf=3)
    seeds = np.random.RandomState(seed).randint(2**31 - 1, size=_N_TREES).tolist()
    trees = grow_forest(_as_float32(X), y.astype(np.intp), 2, None, seeds, n_jobs, growth)
    return partial(_forest_log_odds, *pack_nodes(trees), n_jobs)


def _forest_log_odds(nodes: Nodes, roots: Indices, n_jobs: int | None, X: Matrix) -> Floats:
    votes = sum_packed_values(nodes, roots, _as_float32(X), n_jobs)
    return log_odds_of(votes[:, 1] / votes.sum(axis=1))


def _as_float32(X: Matrix) -> Floats:
    largest = np.finfo(np.float32).max
    return dense(X).clip(-largest, largest).astype(np.float32)
