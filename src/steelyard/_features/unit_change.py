"""Tells a column in another unit from one whose values are merely unusual.

Another unit multiplies every quantile by the same round factor. A file of large payments has other
quantiles too, but they are closer together, or moved by no such factor. The tail of a power law
does look like the whole times a factor, but it stays within the range of the training rows.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from steelyard._core.arrays import Floats

QUANTILES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
EXTREMES = (0.001, 0.999)
_FACTORS = (10, 60, 100, 1000, 3600, 10**4, 86_400, 10**5, 10**6, 10**9)
_BINS_A_DECADE = 100
_TOLERANCE = np.log10(1.15)  # The stored quantiles are rounded, and values drift a little.
_SLACK = 0.04  # In the share of the rows below a quantile, beyond sampling error.
_MANY_ROWS, _LARGE_FACTOR = 100, 100  # With both, the shape of the rows is evidence enough.


def size_bins(sizes: Floats) -> dict[int, int]:
    """Count positive numbers in narrow bins of their logarithm."""
    bins, counts = np.unique(np.round(np.log10(sizes) * _BINS_A_DECADE), return_counts=True)
    return dict(zip(bins.astype(int).tolist(), counts.tolist(), strict=True))


def unit_factor(
    quantiles: Sequence[float], extremes: Sequence[float], bins: Mapping[int, int]
) -> float | None:
    """Return the round factor by which the training `quantiles` have moved, if there is one."""
    keys, counts = np.array(sorted(bins.items())).T
    logs, n_rows, before = keys / _BINS_A_DECADE, counts.sum(), np.log10(quantiles)
    below = np.append(0, np.cumsum(counts) / n_rows)
    now = logs[np.searchsorted(below[1:], QUANTILES)]
    if np.ptp(now) < np.ptp(before) / 2 - _TOLERANCE:
        return None
    factors = np.array([f**sign for f in _FACTORS for sign in (1, -1)], np.float64)
    factor = float(factors[np.abs(np.log10(factors) - np.median(now - before)).argmin()])
    size = max(factor, 1 / factor)
    is_beyond = 10 ** now[1] < min(extremes, default=0) or 10 ** now[3] > max(extremes, default=0)
    if n_rows < _MANY_ROWS and size < _LARGE_FACTOR:
        return None
    if (n_rows < _MANY_ROWS or size < _LARGE_FACTOR) and not is_beyond:
        return None
    noise = _SLACK + 2.5 * np.sqrt(QUANTILES * (1 - QUANTILES) / n_rows)
    low, high = (
        below[np.searchsorted(logs, before + np.log10(factor) + margin)]
        for margin in (-_TOLERANCE, _TOLERANCE)
    )
    return factor if ((low <= QUANTILES + noise) & (high >= QUANTILES - noise)).all() else None
