"""The scale on which all models but plain trees see the features."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask, row_blocks
from steelyard._evaluation.validation.problem import draw_each
from steelyard._model.arrays import CLIP, Basis
from steelyard._training.learners.training_rows import TrainingRows

_SURVEYED_ROWS = 5000


def sample_of(rows: TrainingRows) -> Floats:
    return rows.X[:: max(1, len(rows.X) // _SURVEYED_ROWS)].astype(np.float64)


def two_valued(X: Floats) -> Mask:
    return ((X.min(axis=0) == X) | (X.max(axis=0) == X)).all(axis=0)


def learn_scaling(X: Floats) -> Basis:
    """Learn a basis that only centres each column and compresses its tails by an arcsinh."""
    # arcsinh is straight over the bulk of a column, and logarithmic in its tails.
    bulk = np.quantile(np.abs(X), 0.7, axis=0)
    squeeze = 1 / (2 * np.where(bulk > 1e-6, bulk, 1))
    drawn_in = np.arcsinh(X * squeeze)
    # A rare category keeps its small variance, so that the penalty shrinks it more.
    spread = np.where(two_valued(X), np.ptp(drawn_in, axis=0), drawn_in.std(axis=0))
    scale = np.where(np.ptp(X, axis=0) > 0, 1 / np.maximum(spread, 1e-9), 0)
    nothing = np.zeros((X.shape[1], 0), np.float32)
    return Basis(squeeze, scale, drawn_in.mean(axis=0) * scale, CLIP, nothing, nothing[0])


def informative_columns(
    basis: Basis, rows: TrainingRows, most: int, rng: np.random.RandomState
) -> Indices:
    """Choose the columns whose class means differ most, or all of a narrow table's."""
    if rows.X.shape[1] <= most:
        return np.arange(rows.X.shape[1])
    some = rows.take(draw_each(rows.codes, _SURVEYED_ROWS // rows.n_classes, rng))
    plain = basis.plain(some.X)
    plain -= plain.mean(axis=0)
    sums = (some.codes == np.arange(rows.n_classes)[:, None]) @ plain
    between = (sums**2 / np.maximum(some.counts, 1)[:, None]).sum(axis=0)
    return np.sort(np.argsort(-between / (plain.var(axis=0) + 1e-9), kind="stable")[:most])


def scaled_columns(basis: Basis, X: Floats, columns: Indices) -> Floats:
    narrow = replace(
        basis,
        squeeze=basis.squeeze[columns],
        scale=basis.scale[columns],
        centre=basis.centre[columns],
    )
    plain = np.empty((len(X), len(columns)), np.float32)
    for block in row_blocks(len(X), len(columns)):
        plain[block] = narrow.plain(X[block][:, columns])
    return plain


def for_all_columns(directions: Floats, columns: Indices, width: int) -> Floats:
    spread_out = np.zeros((width, directions.shape[1]), np.float32)
    spread_out[columns] = directions
    return spread_out
