"""Intervals and tests. All intervals are at 95%."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from .datasets import Array


def mean_interval(values: Any, overlap: float = 0.0) -> tuple[float, float, float]:
    """The mean, and the ends of Student's interval, which are NaN for a single value.

    Folds share their training rows. For them, `overlap` is test rows over training rows, which
    widens the interval as Nadeau and Bengio (2003) do.
    """
    mean, count = float(np.mean(values)), len(values)
    if count < 2:
        return mean, math.nan, math.nan
    error = math.sqrt((1 / count + overlap) * np.var(values, ddof=1))
    half = float(stats.t.ppf(0.975, count - 1)) * error
    return mean, mean - half, mean + half


@dataclass(frozen=True)
class ClassScores:
    mean_ranks: Array  # 1 is the best.
    p_value: float  # Friedman's, that all methods rank alike.
    critical_difference: float  # Nemenyi's: two mean ranks further apart differ at 5%.


def rank(scores: Array) -> ClassScores:
    """`scores` has a row for each table and a column for each method."""
    n_tables, n_methods = scores.shape
    all_tied = not np.ptp(scores, axis=1).any()
    p_value = 1.0 if all_tied else float(stats.friedmanchisquare(*scores.T).pvalue)
    spread = math.sqrt(n_methods * (n_methods + 1) / (12 * n_tables))
    critical = float(stats.studentized_range.ppf(0.95, n_methods, np.inf)) * spread
    return ClassScores(stats.rankdata(-scores, axis=1).mean(axis=0), p_value, critical)
