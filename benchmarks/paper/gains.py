"""Scores of repeated fits on one fold, and what a sampler gains over random under-sampling."""

from typing import Any

import numpy as np

from steelyard.metrics import threshold_curve

from .datasets import Array
from .inference import mean_interval
from .markdown import interval

GAIN_COLUMNS = ("AUC gain", "Average precision gain", "Scatter, as a share")


def summarise(truth: Array, scores: list[Array]) -> list[float]:
    """Mean AUC, mean average precision, and the variance of a row's score from fit to fit."""
    curves = [threshold_curve(truth, each, pos_label=1) for each in scores]
    return [
        float(np.mean([curve.roc_auc for curve in curves])),
        float(np.mean([curve.average_precision for curve in curves])),
        float(np.var(scores, axis=0, ddof=1).mean()) if len(scores) > 1 else 0.0,
    ]


def gain_cells(ours: Any, random: Any) -> list[str]:
    """`GAIN_COLUMNS` from summaries by table and fold. The intervals are over the tables."""
    ours, random = np.mean(ours, axis=1), np.mean(random, axis=1)
    gains = [interval(*mean_interval(gain), signed=True) for gain in (ours - random).T[:2]]
    if not (ours[:, 2].all() and random[:, 2].all()):
        return [*gains, ""]
    log_share = np.log(ours[:, 2] / random[:, 2]) / 2
    return [*gains, interval(*np.exp(mean_interval(log_share)), digits=2)]
