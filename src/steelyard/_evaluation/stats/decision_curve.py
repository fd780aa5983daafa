"""The decision curve (Vickers and Elkin, 2006): net benefit by threshold, with a 95% band."""

from __future__ import annotations

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._evaluation.stats.discrimination import ClassScores, Linearised, net_benefit_of_all

_EVEN_STEPS = 25
_CASES_BELOW, _HIGHEST = 0.9, 0.95
_ROUND = np.outer(10.0 ** np.arange(-7, 0), [1, 2, 5]).ravel()


def useful_thresholds(own: ClassScores) -> Floats:
    """Choose round thresholds, from where flagging all rows is as good to where few cases lie."""
    top = min(max(float(np.quantile(own.scores[own.truth], _CASES_BELOW)), 2 * own.rate), _HIGHEST)
    top = max(top, _ROUND[0] * _EVEN_STEPS)
    step = _ROUND[np.searchsorted(_ROUND, top / _EVEN_STEPS)]
    low = _ROUND[(own.rate / 10 <= _ROUND) & (step > _ROUND)]
    return np.append(low, step * np.arange(1, top // step + 1)).round(12)


def decision_curve(own: ClassScores, groups: Indices | None = None) -> tuple[dict[str, float], ...]:
    """Return at each threshold the net benefit, its bounds, and that of flagging every row."""
    shares, found = own.row_weights / own.row_weights.sum(), []
    thresholds = useful_thresholds(own)
    for threshold, of_all in zip(thresholds, net_benefit_of_all(own.rate, thresholds), strict=True):
        gains = (own.scores > threshold) * np.where(own.truth, 1, threshold / (threshold - 1))
        benefit = Linearised.of_mean(gains, shares).allowing_for(groups).estimate
        found.append(
            {
                "threshold": float(threshold),
                "net_benefit": benefit.value,
                "low": benefit.low,
                "high": benefit.high,
                "flag_all": float(of_all),
            }
        )
    return tuple(found)
