"""How imbalanced a matrix of labels is (Charte, Rivera, del Jesus and Herrera, 2015).

Here and in the other multi-label algorithms, `Y` is a CSR matrix that stores only ones.
"""

from __future__ import annotations

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask, Matrix


def irlbl(Y: Matrix) -> Floats:
    """The largest count over each label's count; NaN for a label that never occurs."""
    counts = Y.getnnz(axis=0)
    return counts.max() / np.where(counts > 0, counts, np.nan)


def mean_ir(Y: Matrix) -> float:
    return float(np.nanmean(irlbl(Y)))


def is_minority(Y: Matrix) -> Mask:
    return irlbl(Y) > mean_ir(Y)


def has_minority_label(Y: Matrix) -> Mask:
    return Y @ is_minority(Y) > 0


def rows_by_label(Y: Matrix) -> list[Indices]:
    columns = Y.tocsc()
    return np.split(columns.indices.astype(np.intp), columns.indptr[1:-1])


def row_scumble(Y: Matrix) -> Floats:
    """1 − the geometric over the arithmetic mean of IRLbl among each row's labels."""
    sizes, ratios = Y.getnnz(axis=1), irlbl(Y)
    scores, several = np.zeros(len(sizes)), sizes > 1
    geometric = np.exp((Y @ np.log(ratios))[several] / sizes[several])
    scores[several] = 1 - geometric / ((Y @ ratios)[several] / sizes[several])
    return np.maximum(scores, 0)


def label_distances(A: Matrix, B: Matrix) -> Floats:
    """Row by row, the labels in exactly one over the labels in either; 0 for two empty sets."""
    in_both = np.asarray(A.multiply(B).sum(axis=1)).ravel()
    in_either = A.getnnz(axis=1) + B.getnnz(axis=1) - in_both
    return (in_either - in_both) / np.maximum(in_either, 1)
