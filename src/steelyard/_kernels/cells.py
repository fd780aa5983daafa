"""Puts a stream of rows in the cells of a Gaussian mixture."""

from __future__ import annotations

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._kernels.frame import LANES, aligned_floats
from steelyard._kernels.mixture import Mixture


class CellFinder:
    """A cell is a row's most responsible component, and then its interval between `edges`.

    The edges are squared Mahalanobis distances. A finder serves one thread.
    """

    def __init__(self, mixture: Mixture, edges: Floats) -> None:
        from steelyard._kernels.cell_loops import STEP

        width = mixture.means.shape[1]
        whiteners = np.pad(mixture.whiteners, [(0, 0), (0, 0), (0, -width % STEP)])
        parameters = mixture.means, whiteners, mixture.log_peaks()
        self._parameters = [np.ascontiguousarray(part, np.float32) for part in parameters]
        self._edges, self._gaps = edges, aligned_floats(whiteners.shape[2], LANES)
        self._gaps[:] = 0

    def cells(self, Z: Floats) -> Indices:
        """`Z` is (feature, row)."""
        from steelyard._kernels.cell_loops import add_intervals, likeliest_components

        width, n_rows = Z.shape
        padded = aligned_floats(width, n_rows + -n_rows % LANES)
        padded[:, :n_rows], padded[:, n_rows:] = Z, 0
        cell, squared = np.empty(padded.shape[1], np.int32), np.empty(padded.shape[1], np.float32)
        likeliest_components(padded, *self._parameters, self._gaps, cell, squared)
        add_intervals(self._edges, cell, squared)
        return cell[:n_rows]
