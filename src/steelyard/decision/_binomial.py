"""Exact binomial tests and bounds. Counts may be fractional, as those of weighted rows are."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy.special import betainc, betaincinv

from steelyard.metrics._confusion import ratio


def effective(hits: Any, total: Any, squares: Any) -> tuple[Any, Any]:
    """Weighted hits and trials as equal rows (Kish's effective size). Equal weights stay exact."""
    scale = ratio(total, squares)
    return np.round(hits * scale, 6), np.round(total * scale, 6)


def chance_of_at_least(hits: Any, trials: Any, rate: float) -> Any:
    tail = betainc(np.maximum(hits, 1e-9), np.maximum(trials - hits, 0) + 1, rate)
    return np.where(hits > 0, tail, 1.0)


def lower_bound(hits: float, trials: float, risk: float) -> float:
    """Clopper and Pearson's: the true rate is below it with a chance of at most `risk`."""
    return float(betaincinv(hits, max(trials - hits, 0) + 1, risk)) if hits > 0 else 0.0


def fewest_trials(rate: float, risk: float) -> int:
    """How many hits in a row show that the true rate is at least `rate`."""
    return max(1, math.ceil(math.log(risk) / math.log(rate) - 1e-9))
