"""95% intervals of an equation or a scorecard, from the curvature of its penalised likelihood."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np

from steelyard._core.arrays import Floats, row_blocks
from steelyard._core.tables import Table, as_table
from steelyard._evaluation.stats.intervals import TAIL
from steelyard._model.arrays import Additive
from steelyard._model.model import Model
from steelyard.exceptions import InvalidParameterError, Remedy


def _part(model: Model) -> Additive | None:
    leaf = model.blend.leaves[0] if model.is_readable else None
    return leaf if isinstance(leaf, Additive) else None


def interval_reach(model: Model) -> Floats:
    """Return the matrix that takes a sum of terms to a vector as long as half of its interval.

    It has no column if the model has no intervals.
    """
    part = _part(model)
    assert part is not None
    if part.covariance_root is None:
        return np.zeros((len(part.coefficients), 0))
    # A calibration that shrinks the log-odds makes them no more certain.
    slope = max(float(model.blend.weights[0]), 1)
    return -NormalDist().inv_cdf(TAIL) * slope * part.covariance_root.astype(np.float64)


def require_intervals(model: Model) -> None:
    """Refuse a model that has no intervals, and say which have."""
    part, advice = _part(model), "Fit it with {}."
    if part is not None and part.covariance_root is not None:
        return
    if part is None:
        reason = "this model is neither"
    elif len(model.classes) > 2:
        reason = f"only of two classes, where this model has {len(model.classes)}"
        advice = "Fit one class against the rest, with {}."
    else:
        reason = "this one holds none: it is rebalanced, very wide, or from an earlier release"
        advice = "Fit it again, untreated, with {}."
    raise InvalidParameterError(
        f"Only an equation or a scorecard has intervals for its probabilities, and {reason}.",
        code="no_interval",
        remedy=Remedy(
            advice.format("model='equation' or model='scorecard'"),
            advice.format("--model equation or --model scorecard"),
        ),
    )


def probability_intervals(model: Model, inputs: Table) -> Floats:
    """Return the low and the high end for each row's probability of the positive class."""
    require_intervals(model)
    part, reach, ends = _part(model), interval_reach(model), np.empty((inputs.n_rows, 2))
    assert part is not None
    for rows in row_blocks(inputs.n_rows, len(reach)):
        X = model.encoder.encode(as_table(inputs.take(np.arange(rows.start, rows.stop))))
        margins = model.blend.margins_of_encoded(X, 1)
        half = np.linalg.norm(part.terms(X) @ reach, axis=1)[:, None]
        for at, sign in enumerate((-1, 1)):
            ends[rows, at] = model.calibrated(margins + sign * half * [-1, 1])[:, model.positive]
    return np.sort(ends, axis=1)
