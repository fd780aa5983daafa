"""Fits a scorecard: logistic regression on bands, after which bands that differ little merge."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from steelyard._core.arrays import Array, Floats, Indices, Mask
from steelyard._model.arrays import Additive, probabilities_of
from steelyard._training.learners.linear import fit_logistic
from steelyard._training.learners.training_rows import TrainingRows

# For each feature: how many bands it has, the last for missing values, and if they have an order.
Layout = Sequence[tuple[int, bool]]

# Prior standard deviations of a category's log-odds. The evidence chooses one.
_SPREADS = (0.1, 0.25, 0.6, 1.5, 4.0)
_TREND_SIZE, _STEPS_SIZE = 0.7, 2.0  # The priors of a trend and of steps, relative to the spread.
_MAX_MERGED_CHI2 = 0.5
_MIN_DIFFERENCE = 0.1  # In log-odds. Less is not worth a line, however many rows confirm it.
_MIN_INFORMATION = 0.02  # A floor on a row's Fisher information, relative to the mean.


def fit_additive(rows: TrainingRows, layout: Layout) -> Additive:
    sizes = np.array([n_bands for n_bands, _ in layout])
    bands = np.rint(rows.X).astype(np.intp).clip(0, sizes - 1).T
    counts = [np.bincount(own, minlength=n) for own, n in zip(bands, sizes, strict=True)]
    contrasts = [_contrasts(own, ordered) for own, (_, ordered) in zip(counts, layout, strict=True)]
    design = np.hstack([table[own] for table, own in zip(contrasts, bands, strict=True)])
    slopes, intercepts = fit_logistic(design, rows, _SPREADS)
    pieces = np.split(slopes, np.cumsum([table.shape[1] for table in contrasts])[:-1])
    tables = [table @ piece for table, piece in zip(contrasts, pieces, strict=True)]
    starts = np.cumsum([0, *sizes], dtype=np.int32)

    shares = probabilities_of(Additive(starts, np.vstack(tables), intercepts), rows.X)
    information = (shares * (1 - shares))[:, -len(intercepts) :]
    # Otherwise bands in which the model is sure would merge, however much they differ.
    information += _MIN_INFORMATION * information.mean(axis=0) + 1e-12
    if rows.unit_weights is not None:
        information *= rows.unit_weights[:, None] + 1e-12
    for table, own, seen, (size, ordered) in zip(tables, bands, counts, layout, strict=True):
        known = np.column_stack([np.bincount(own, each, size) for each in information.T])
        _merge(table, known, _neighbours(size, ordered), seen > 0)
        _fill_unseen(table, seen, ordered)
    return Additive(starts, np.vstack(tables), intercepts)


def _contrasts(counts: Indices, ordered: bool) -> Floats:
    """Return one column's design matrix, with a row for each band.

    Ordered bands share a slope on their normal scores, plus a step at each edge, so the L2 penalty
    is a random walk about a trend: a band with few rows follows its neighbours.
    """
    if not ordered:
        return np.eye(len(counts), dtype=np.float32)[:, counts > 0]
    shares = (counts[:-1] + 0.5) / (counts[:-1] + 0.5).sum()
    n_edges = len(shares) - 1
    steps = np.tri(n_edges + 1, n_edges, -1) * _STEPS_SIZE / np.sqrt(max(n_edges, 4))
    present = np.column_stack([_TREND_SIZE * ndtri(np.cumsum(shares) - shares / 2), steps])
    table = np.vstack([present, shares @ present])
    if counts[-1]:
        table = np.column_stack([table, np.arange(len(counts)) == len(counts) - 1])
    return table.astype(np.float32)


def _neighbours(n_bands: int, ordered: bool) -> Mask:
    """Return which pairs of bands may merge. The band of missing values may join any."""
    places = np.arange(n_bands)
    allowed = (np.abs(places - places[:, None]) == 1) | (not ordered)
    allowed[-1] = allowed[:, -1] = True
    return allowed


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


def _fill_unseen(table: Floats, counts: Indices, ordered: bool) -> None:
    """Give an empty band the nearest band's log-odds, or else the column's mean effect."""
    seen = np.flatnonzero(counts)
    first = table[seen[0]]
    table[counts == 0] = first + counts @ (table - first) / counts.sum()
    if ordered and (present := seen[seen < len(counts) - 1]).size:
        nearest = np.abs(np.arange(len(counts) - 1)[:, None] - present).argmin(axis=1)
        table[:-1] = table[present[nearest]]
