"""Fits a scorecard: logistic regression on bands, after which bands that differ little merge."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag, qr
from scipy.special import ndtri
from sklearn.isotonic import isotonic_regression

from steelyard._core.arrays import Array, Floats, Indices, Mask
from steelyard._evaluation.stats.logistic import LogisticFit
from steelyard._features.bands import BandEncoder, Measure
from steelyard._features.table_encoding import Feature
from steelyard._model.arrays import Additive, probabilities_of
from steelyard._training.learners.linear import fit_logistic
from steelyard._training.learners.training_rows import TrainingRows

Layout = Sequence[Feature]  # The encoders of the features, in their order.

_MAX_COVARIED = 2500  # Of more coefficients, a covariance takes too long and too much space.
_ORDERED: tuple[Measure, ...] = ("number", "date", "duration", "hour", "weekday")
# Prior standard deviations of a category's log-odds. The evidence chooses one.
_SPREADS: tuple[float, ...] = (0.1, 0.25, 0.6, 1.5, 4.0)
_TREND_SIZE, _STEPS_SIZE = 0.7, 2.0  # The priors of a trend and of steps, relative to the spread.
_SPECIAL_SIZE = 3.0  # A special code is expected to differ from the ordinary values.
_POOLING_ROUNDS = 3
_MAX_MERGED_CHI2 = 0.5
_MIN_DIFFERENCE = 0.1  # In log-odds. Less is not worth a line, however many rows confirm it.
_MIN_INFORMATION = 0.02  # A floor on a row's Fisher information, relative to the mean.


def fit_additive(rows: TrainingRows, layout: Layout, *, kept: bool) -> Additive:
    """Fit a scorecard. Only one that is `kept` gets a covariance."""
    encoders = [feature for feature in layout if isinstance(feature, BandEncoder)]
    bands, counts, free = band_contrasts(rows, encoders, trends=_ORDERED)
    starts = np.cumsum([0, *map(len, counts)], dtype=np.int32)

    def design_of(contrasts: list[Floats]) -> Floats:
        return np.hstack([table[own] for table, own in zip(contrasts, bands, strict=True)])

    # Neighbours that break a monotonic direction are pooled, and the rest is fitted around them.
    contrasts, spreads = [table.copy() for table in free], _SPREADS
    for _ in range(_POOLING_ROUNDS):
        slopes, intercepts, spread = fit_logistic(design_of(contrasts), rows, spreads)
        pieces = np.split(slopes, np.cumsum([table.shape[1] for table in contrasts])[:-1])
        tables = [table @ piece for table, piece in zip(contrasts, pieces, strict=True)]
        information = _information(Additive(starts, np.vstack(tables), intercepts), rows)
        known: list[Array] = [
            np.column_stack([np.bincount(own, each, len(seen)) for each in information.T])
            for own, seen in zip(bands, counts, strict=True)
        ]
        if not sum(map(_pool, tables, known, contrasts, encoders)):
            break
        spreads = (spread,)
    doubts = []
    for table, own, seen, encoder in zip(tables, known, counts, encoders, strict=True):
        _merge(table, own, _neighbours(encoder), seen > 0)
        fill_unseen(table, seen, encoder)
        doubts.append(np.where(seen, _banding_error(table[:, 0], encoder), spread))
    part = Additive(starts, np.vstack(tables), intercepts)
    if not kept:
        return part
    # Pooling and merging are choices that the rows leave in doubt, so intervals do not assume them.
    return with_covariance(part, design_of(free), free, spread, np.concatenate(doubts), rows)


def band_contrasts(
    rows: TrainingRows, encoders: Sequence[BandEncoder], trends: Collection[Measure]
) -> tuple[Indices, list[Indices], list[Floats]]:
    """Return for each feature the rows' bands, each band's count, and each band's design row.

    The bands of the measures in `trends` follow their neighbours.
    """
    sizes = np.array([encoder.n_bands for encoder in encoders])
    bands = np.rint(rows.X[:, : len(sizes)]).astype(np.intp).clip(0, sizes - 1).T
    counts: list[Indices] = [
        np.bincount(own, minlength=n) for own, n in zip(bands, sizes, strict=True)
    ]
    contrasts: list[Floats] = [
        _trend_contrasts(own, len(encoder.edges))
        if encoder.measure in trends
        else np.eye(len(own), dtype=np.float32)[:, own > 0]
        for own, encoder in zip(counts, encoders, strict=True)
    ]
    return bands, counts, contrasts


def _trend_contrasts(counts: Indices, n_edges: int) -> Floats:
    """Return the design matrix of ordered bands, with a row for each band.

    They share a slope on their normal scores, plus a step at each edge, so the L2 penalty is a
    random walk about a trend: a band with few rows follows its neighbours. Special codes and
    missing values each depart from the mean.
    """
    shares = (counts[: n_edges + 1] + 0.5) / (counts[: n_edges + 1] + 0.5).sum()
    steps = np.tri(n_edges + 1, n_edges, -1) * _STEPS_SIZE / np.sqrt(max(n_edges, 4))
    present = np.column_stack([_TREND_SIZE * ndtri(np.cumsum(shares) - shares / 2), steps])
    table = np.vstack([present, *[shares @ present] * (len(counts) - len(present))])
    sizes = np.append(np.full(len(counts) - 1, _SPECIAL_SIZE), 1)
    apart = np.diag(sizes)[:, (counts > 0) & (np.arange(len(counts)) > n_edges)]
    return np.hstack([table, apart]).astype(np.float32)


def _information(part: Additive, rows: TrainingRows) -> Floats:
    """Return each row's Fisher information about each class's log-odds."""
    shares = probabilities_of(part, rows.X)
    information = (shares * (1 - shares))[:, -len(part.intercepts) :]
    # Otherwise bands in which the model is sure would merge, however much they differ.
    information += _MIN_INFORMATION * information.mean(axis=0) + 1e-12
    if rows.unit_weights is not None:
        information *= rows.unit_weights[:, None] + 1e-12
    return information


def _pool(table: Floats, information: Floats, contrasts: Floats, encoder: BandEncoder) -> bool:
    """Make a column monotonic in place, by isotonic regression. Return whether it was not.

    The bands that it pools get one row of `contrasts`, so that a later fit keeps them equal.
    """
    n_ordered = len(encoder.edges) + 1
    fitted, weights = table[:n_ordered, 0], information[:n_ordered, 0] + 1e-9
    if (encoder.direction * np.diff(fitted) >= 0).all():
        return False
    fitted[:] = isotonic_regression(fitted, sample_weight=weights, increasing=encoder.direction > 0)
    for value in np.unique(fitted):
        pooled = np.flatnonzero(fitted == value)
        contrasts[pooled] = np.average(contrasts[pooled], axis=0, weights=weights[pooled])
    return True


def _neighbours(encoder: BandEncoder) -> Mask:
    """Return which pairs of bands may merge. A special code joins none."""
    places = np.arange(encoder.n_bands)
    allowed = (np.abs(places - places[:, None]) == 1) | (encoder.measure == "category")
    allowed[-1] = allowed[:, -1] = not encoder.direction  # It could move a band past the next.
    apart = (places > len(encoder.edges)) & (places < places[-1]) | encoder.keeps_edges
    return allowed & ~apart & ~apart[:, None]


def _merge(table: Floats, information: Array, allowed: Mask, seen: Mask) -> None:
    """Merge similar bands in place by Ward's clustering, weighted by Fisher information."""
    group, alive = np.arange(len(table)), seen.copy()
    while alive.sum() > 1:
        gaps = table[:, None] - table
        pooled = information[:, None] * information / (information[:, None] + information + 1e-300)
        chi2 = (pooled * gaps**2).sum(axis=2)
        alike = (chi2 < _MAX_MERGED_CHI2) | (np.abs(gaps).max(axis=2) < _MIN_DIFFERENCE)
        candidates = np.triu(alike & allowed & alive & alive[:, None], 1)
        if not candidates.any():
            break
        kept, gone = np.unravel_index(np.where(candidates, chi2, np.inf).argmin(), chi2.shape)
        both = information[[kept, gone]]
        table[kept] = (both * table[[kept, gone]]).sum(axis=0) / both.sum(axis=0)
        information[kept], alive[gone], group[group == gone] = both.sum(axis=0), False, kept
        if gone < len(table) - 1:  # Merging with missing values must not link distant bands.
            allowed[kept] = allowed[:, kept] = allowed[kept] | allowed[gone]
    table[:] = table[group]


def _banding_error(log_odds: Floats, encoder: BandEncoder) -> Floats:
    """Return the standard deviation of the true log-odds within each band.

    An edge that was learned may lie anywhere about the true one, so the steps on either side of a
    band are taken to be spread evenly through it.
    """
    errors = np.zeros(len(log_odds))
    if encoder.measure != "category" and not encoder.keeps_edges and len(encoder.edges) > 1:
        steps = np.abs(np.diff(log_odds[: len(encoder.edges) + 1]))
        errors[: len(steps) + 1] = np.convolve(steps, [1, 1]) / np.sqrt(12)
    return errors


def fill_unseen(table: Floats, counts: Indices, encoder: BandEncoder) -> None:
    """Give an empty band the nearest band's log-odds, or else the column's mean effect."""
    seen, n_ordered = np.flatnonzero(counts), len(encoder.edges) + 1
    first = table[seen[0]]
    table[counts == 0] = first + counts @ (table - first) / counts.sum()
    if encoder.measure != "category" and (present := seen[seen < n_ordered]).size:
        nearest = np.abs(np.arange(n_ordered)[:, None] - present).argmin(axis=1)
        table[:n_ordered] = table[present[nearest]]


def with_covariance(
    part: Additive,
    design: Floats,
    contrasts: list[Floats],
    spread: float,
    doubts: Floats,
    rows: TrainingRows,
) -> Additive:
    """Add the covariance from the curvature of the penalised likelihood, where it is known.

    `contrasts` take the columns of `design`, whose prior has this `spread`, to the coefficients.
    `doubts` are further standard deviations of single bands, such as the prior's for an empty one.
    """
    if rows.units is None or rows.n_classes > 2 or len(part.coefficients) > _MAX_COVARIED:
        return part
    design = np.column_stack([design, np.ones(len(design))])
    weights = np.ones(len(design)) if rows.unit_weights is None else rows.unit_weights
    ridge = np.diag(np.append(np.full(design.shape[1] - 1, spread**-2), 1e-8))
    shares = probabilities_of(part, rows.X)[:, 1].clip(1e-9, 1 - 1e-9)
    covariance = LogisticFit(np.zeros(0), shares, design, weights, ridge).covariance()
    variances, axes = np.linalg.eigh(covariance)
    root = axes * np.sqrt(variances.clip(0))
    root *= np.sqrt(rows.design_effect(design @ root * (weights * (rows.codes - shares))[:, None]))
    root = block_diag(*contrasts, 1) @ root
    root = np.hstack([root, np.eye(len(root), len(doubts)) * doubts])
    # This has the same product with its transpose, and makes a smaller file.
    triangle = qr(root.T, mode="r")[0][: len(root)].T
    return replace(part, covariance_root=np.ascontiguousarray(triangle, np.float32))
