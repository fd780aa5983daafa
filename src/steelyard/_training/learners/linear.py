"""Logistic regression on the features, on a linear spline of each, or on Fourier features."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import Literal

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from steelyard._core.arrays import Array, Floats
from steelyard._model.arrays import CLIP, COSINE, Basis, Linear
from steelyard._training.learners.scaling import learn_scaling, sample_of, two_valued
from steelyard._training.learners.training_rows import TrainingRows

Form = Literal["linear", "splines", "kernel"]

# Prior standard deviations of the coefficients, from strict to loose. The evidence chooses one.
SPREADS: dict[Form, tuple[float, ...]] = {
    "linear": (0.1, 0.3, 1.0, 4.0),
    "splines": (0.2, 0.6),
    "kernel": (1.5, 5.0, 15.0),
}
_SEGMENTS, _MAX_RAMPS, _FOURIER_FEATURES = 8, 800, 400
_MAX_STEPS = 80
_CURVATURE_ROWS = 2000


def fit_linear(
    rows: TrainingRows, form: Form, spreads: tuple[float, ...], rng: np.random.RandomState
) -> Linear:
    basis = _basis(rows, form, rng)
    plain = basis.plain(rows.X).astype(np.float32)
    units = basis.units(plain)
    # Fourier features add up to a kernel of 1, and the features beside them to a third of it.
    beside, each = (0.5, 1.0)
    if form == "kernel":
        beside, each = (3 * plain.shape[1]) ** -0.5, (2 / _FOURIER_FEATURES) ** 0.5
    sizes = np.repeat([1.0 if form == "linear" else beside, each], [plain.shape[1], units.shape[1]])
    design = np.hstack([plain, units]) * sizes.astype(np.float32)
    slopes, intercepts, _ = fit_logistic(design, rows, spreads)
    return Linear(basis, slopes * sizes[:, None], intercepts)


def fit_logistic(
    design: Floats, rows: TrainingRows, spreads: tuple[float, ...]
) -> tuple[Array, Array, float]:
    """Fit slopes and intercepts, with the L2 penalty of most evidence (MacKay, 1992).

    The spread that was chosen is returned too. `design` is overwritten.
    """
    weights = np.ones(len(design)) if rows.weights is None else rows.weights / rows.weights.mean()
    judged = np.arange(rows.n_classes)[rows.n_classes == 2 :]
    truth = rows.codes[:, None] == judged
    means = design.mean(axis=0)
    design -= means
    axes, variances = _principal_axes(design)
    design = design if axes is None else design @ axes
    totals = np.bincount(rows.codes, weights, rows.n_classes) + 0.5
    fitted = np.zeros((design.shape[1] + 1, len(judged)))
    fitted[-1] = np.log(totals[judged] / totals[0])
    best, least, chosen = fitted, np.inf, spreads[0]
    for spread in spreads:  # Each fit starts from the one before.
        fitted, loss = _minimise(design, truth, weights, variances, spread, fitted)
        if len(spreads) > 1:
            loss += _occam_factor(design, weights, spread, fitted)
        if loss >= least:
            break
        best, least, chosen = fitted, loss, spread
    slopes = best[:-1] if axes is None else axes @ best[:-1]
    return slopes, best[-1] - means @ slopes, chosen


def _occam_factor(design: Floats, weights: Floats, spread: float, fitted: Floats) -> float:
    """Return ½ log det(I + spread² × curvature), the Laplace evidence's complexity penalty.

    The curvature comes from rows drawn by their share of it, and classes differ only in its size.
    """
    z = design @ fitted[:-1].astype(np.float32) + fitted[-1]
    p = expit(z) if z.shape[1] == 1 else softmax(z, axis=1)
    variances = weights[:, None] * p * (1 - p) + 1e-12
    passed = np.cumsum(variances.sum(axis=1))
    drawn = np.searchsorted(
        passed, (np.arange(_CURVATURE_ROWS) + 0.5) / _CURVATURE_ROWS * passed[-1]
    )
    rows, repeats = np.unique(drawn, return_counts=True)
    shares = (repeats / _CURVATURE_ROWS).astype(np.float32)
    some = (design[rows] - shares @ design[rows]) * np.sqrt(shares)[:, None]
    gram = some.T @ some if len(some) > some.shape[1] else some @ some.T
    eigenvalues = np.linalg.eigvalsh(gram).clip(0)
    return float(np.log1p(spread**2 * np.outer(variances.sum(axis=0), eigenvalues)).sum() / 2)


def _principal_axes(design: Floats) -> tuple[Floats | None, Floats]:
    """Decorrelate the columns. That keeps the penalty, and saves the solver many steps."""
    if design.shape[1] > 1500:
        return None, design.var(axis=0)
    some = design[:: max(1, len(design) // 4000)]
    variances, axes = np.linalg.eigh((some.T @ some).astype(np.float64) / len(some))
    return axes.astype(np.float32), variances.clip(0)


def _minimise(
    design: Floats, truth: Floats, weights: Floats, variances: Floats, spread: float, start: Floats
) -> tuple[Floats, float]:
    """Minimise the penalised log loss. Return the coefficients, intercepts last, and the loss."""
    shares = weights @ truth / weights.sum()
    information = 0.5 * weights.sum() * shares * (1 - shares) + 0.5
    penalty = np.append(np.full(len(variances), spread**-2), 1e-4)[:, None]
    step = (np.append(variances, 1)[:, None] * information + penalty) ** -0.5

    def loss(scaled: Floats) -> tuple[float, Floats]:
        theta = scaled.reshape(step.shape) * step
        z = design @ theta[:-1].astype(np.float32) + theta[-1]
        if z.shape[1] == 1:
            norm, p = np.logaddexp(0, z[:, 0]), expit(z)
        else:
            z -= z.max(axis=1, keepdims=True)
            total = (p := np.exp(z)).sum(axis=1, keepdims=True)
            norm, p = np.log(total[:, 0]), p / total
        error = weights[:, None] * (p - truth)
        # Errors too small for float32 would be subnormal, which is slow.
        slopes = design.T @ error.round(12).astype(np.float32)
        value = weights @ (norm - (z * truth).sum(axis=1)) + (penalty * theta**2).sum() / 2
        return value, ((np.vstack([slopes, error.sum(axis=0)]) + penalty * theta) * step).ravel()

    options = {"maxiter": _MAX_STEPS, "ftol": 1e-5}
    found = minimize(loss, (start / step).ravel(), jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(step.shape) * step, float(found.fun)


def _basis(rows: TrainingRows, form: Form, rng: np.random.RandomState) -> Basis:
    X = sample_of(rows)
    basis = learn_scaling(X)
    if form == "linear":
        return basis
    plain = basis.plain(X)
    if form == "splines":
        directions, phases = _spline_units(plain, np.flatnonzero(~two_valued(X))[: _MAX_RAMPS // 2])
    else:
        # Random Fourier features (Rahimi and Recht, 2007), over a range of length scales.
        reach = np.exp(rng.uniform(np.log(0.7), np.log(2.5), _FOURIER_FEATURES))
        directions = (
            rng.normal(size=(X.shape[1], _FOURIER_FEATURES))
            * reach
            / np.sqrt(plain.var(0).sum() or 1)
        )
        phases = rng.uniform(0, 2 * np.pi, _FOURIER_FEATURES)
    return replace(
        basis,
        shape=COSINE if form == "kernel" else CLIP,
        directions=directions.astype(np.float32),
        phases=phases.astype(np.float32),
    )


def _spline_units(plain: Floats, columns: np.ndarray) -> tuple[Floats, Floats]:
    """Return units that each rise by 1 over one stretch of a column. The tails get their own."""
    n_segments = int(np.clip(_MAX_RAMPS // max(1, len(columns)), 2, _SEGMENTS))
    shares = (1 - np.cos(np.linspace(0.08, np.pi - 0.08, n_segments + 1))) / 2
    stretches = []
    for j in columns:
        knots = np.unique(np.quantile(plain[:, j], shares).round(2))
        stretches += [(j, low, high) for low, high in pairwise(knots)]
    directions, phases = np.zeros((plain.shape[1], len(stretches))), np.zeros(len(stretches))
    for unit, (j, low, high) in enumerate(stretches):
        directions[j, unit], phases[unit] = 1 / (high - low), -(low + high) / 2 / (high - low)
    return directions, phases
