"""Networks with one hidden layer, trained side by side with Adam (Kingma and Ba, 2015)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from steelyard._core.arrays import Floats, Indices
from steelyard._model.arrays import RELU, Linear
from steelyard._training.learners.scaling import (
    for_all_columns,
    informative_columns,
    learn_scaling,
    sample_of,
    scaled_columns,
)
from steelyard._training.learners.training_rows import TrainingRows

# Weight decays, as precisions of a normal prior, from strict to loose.
DECAYS = (3.0, 0.7, 0.1)
_UNITS, _BATCH, _MAX_INPUTS = 64, 256, 256
_RATE, _BETA_1, _BETA_2 = 0.02, 0.9, 0.99


class Networks(NamedTuple):
    """The weights of several networks, stacked along each array's first axis."""

    hidden_weights: Floats  # (network, input, unit)
    biases: Floats  # (network, 1, unit)
    output_weights: Floats  # (network, unit, class); of two classes, the second alone.
    intercepts: Floats  # (network, 1, class)


def fit_networks(
    rows: TrainingRows, decays: tuple[float, ...], rng: np.random.RandomState
) -> Linear:
    """Train a network for each weight decay, and average their logits as one wider network."""
    basis, width = learn_scaling(sample_of(rows)), rows.X.shape[1]
    columns = informative_columns(basis, rows, _MAX_INPUTS, rng)
    nets = _train(scaled_columns(basis, rows.X, columns), rows, np.array(decays), rng)
    directions = np.hstack(list(nets.hidden_weights))
    output_weights = np.vstack(list(nets.output_weights)) / len(decays)
    alive = output_weights.any(axis=1)
    hidden = replace(
        basis,
        shape=RELU,
        directions=for_all_columns(directions[:, alive], columns, width),
        phases=nets.biases.ravel()[alive],
    )
    coefficients = np.vstack([np.zeros((width, output_weights.shape[1])), output_weights[alive]])
    return Linear(hidden, coefficients, nets.intercepts.mean(axis=(0, 1), dtype=float))


def _train(
    plain: Floats, rows: TrainingRows, decays: Floats, rng: np.random.RandomState
) -> Networks:
    totals = np.bincount(rows.codes, rows.unit_weights, rows.n_classes)
    judged = np.arange(rows.n_classes)[int(rows.n_classes == 2) :]
    nets = _start(plain, len(decays), np.log((totals[judged] + 0.5) / (totals[0] + 0.5)), rng)
    # Batches draw a class by the cube root of its share, and weights undo that.
    shares = totals / totals.sum()
    places = np.ceil(min(_BATCH, len(plain)) * np.cbrt(shares) / np.cbrt(shares).sum()).astype(int)
    codes = np.repeat(np.arange(rows.n_classes), places)
    truth = (codes[:, None] == judged).astype(np.float32)
    weights = (shares[codes] / places[codes]).astype(np.float32)[:, None]
    decay = (decays / len(plain)).astype(np.float32)[:, None, None]
    n_steps = int(min(np.clip(30 * np.sqrt(rows.n_rare), 400, 1500), 50 + len(plain)))
    means, squares = ([np.zeros_like(array) for array in nets] for _ in range(2))
    for step, batch in enumerate(_batches(rows, places, n_steps, rng), 1):
        slopes = gradients(nets, plain[batch], truth, weights, decay)
        unbiased = (1 - _BETA_2**step) ** 0.5 / (1 - _BETA_1**step)
        rate = _RATE * unbiased * min(1, 2 * (1 - step / n_steps) + 0.02)
        for array, slope, mean, square in zip(nets, slopes, means, squares, strict=True):
            mean += (1 - _BETA_1) * (slope - mean)
            square += (1 - _BETA_2) * (slope * slope + 1e-20 - square)
            array -= rate * mean / (np.sqrt(square) + 1e-8)
        if step % 25 == 0 or step == n_steps:
            for array in (*nets, *means):  # Idle units decay to subnormal numbers, which are slow.
                array[np.abs(array) < 1e-10] = 0
    return nets


def _start(plain: Floats, count: int, intercepts: Floats, rng: np.random.RandomState) -> Networks:
    reach = float(plain.var(axis=0).sum()) ** 0.5 or 1.0
    arrays = (
        rng.normal(0, 1 / reach, (count, plain.shape[1], _UNITS)),
        rng.normal(0, 0.5, (count, 1, _UNITS)),
        rng.normal(0, 0.3 / _UNITS**0.5, (count, _UNITS, len(intercepts))),
        np.tile(intercepts, (count, 1, 1)),
    )
    return Networks(*(array.astype(np.float32) for array in arrays))


def _batches(
    rows: TrainingRows, places: Indices, count: int, rng: np.random.RandomState
) -> Iterator[Indices]:
    drawn = []
    for code in np.flatnonzero(places):
        pool = np.flatnonzero(rows.codes == code)
        chances = None if rows.weights is None else rows.weights[pool] / rows.weights[pool].sum()
        drawn.append(rng.choice(pool, (count, places[code]), p=chances))
    return iter(np.hstack(drawn))


def gradients(nets: Networks, X: Floats, truth: Floats, weights: Floats, decay: Floats) -> Networks:
    """Return the gradients of the weighted log loss + decay / 2 × (weights² + biases² / 10)."""
    hidden = X @ nets.hidden_weights
    hidden += nets.biases
    np.maximum(hidden, 0, out=hidden)
    logits = hidden @ nets.output_weights + nets.intercepts
    chances = expit(logits) if truth.shape[1] == 1 else softmax(logits, axis=2)
    error = ((chances - truth) * weights).round(12)
    output_weights = nets.output_weights.transpose(0, 2, 1)
    hidden_gradient = error * output_weights if truth.shape[1] == 1 else error @ output_weights
    hidden_gradient *= hidden > 0
    return Networks(
        X.T @ hidden_gradient + decay * nets.hidden_weights,
        np.ones((1, len(X)), X.dtype) @ hidden_gradient + decay / 10 * nets.biases,
        hidden.transpose(0, 2, 1) @ error + decay * nets.output_weights,
        error.sum(axis=1, keepdims=True),
    )
