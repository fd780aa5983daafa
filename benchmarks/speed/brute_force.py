"""Where distances tie, the peer's rows are arbitrary, so ours are checked against brute force.

python benchmarks/speed/brute_force.py [FOLDER]
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from cases import CASES, DATA, LARGE, SMALL
from measuring import table
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator

from steelyard._core.points import Points
from steelyard._sampling.kernels.neighbours import nearest
from steelyard.exceptions import DataError, NotApplicableError
from steelyard.under_sampling import EditedNearestNeighbours, TomekLinks

_SAMPLE_ROWS, _SPOT_CHECKS = 3000, 100


def ranked(queries: np.ndarray, X: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and rows of the k nearest, with ties going to the lower row."""
    distances, rows = [], []
    for query in queries:
        squared = cdist(query[None], X, "sqeuclidean")[0]
        close = np.flatnonzero(squared <= np.partition(squared, k - 1)[k - 1])
        rows.append(close[np.argsort(squared[close], kind="stable")[:k]])
        distances.append(np.sqrt(squared[rows[-1]]))
    return np.array(distances), np.array(rows)


def others(X: np.ndarray, rows: np.ndarray, k: int) -> np.ndarray:
    found = ranked(X[rows], X, k + 1)[1]
    return np.array([near[near != row][:k] for row, near in zip(rows, found, strict=True)])


class BruteForce(BaseEstimator):
    def __init__(self, n_neighbors: int) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: np.ndarray) -> "BruteForce":
        self.X_ = X
        return self

    def kneighbors(self, X: np.ndarray, n_neighbors: int | None = None, **_: Any) -> Any:
        return ranked(X, self.X_, n_neighbors or self.n_neighbors)

    kneighbors_graph = kneighbors


_SEARCHES = {
    **dict.fromkeys(("enn", "ncr", "repeated-enn", "all-knn"), ("n_neighbors", 4)),
    **dict.fromkeys(("near-miss", "near-miss-3"), ("n_neighbors", 3)),
    **dict.fromkeys(("smote", "smote-enn", "smote-tomek"), ("k_neighbors", 6)),
    "borderline-smote": ("m_neighbors", 11),
    "adasyn": ("n_neighbors", 6),
}


def agrees(name: str, shape: str, folder: Path) -> bool | None:
    """On a sample, the whole method; for ENN and Tomek links, also spot checks on all rows."""
    warnings.simplefilter("ignore")
    X, y = table(shape, folder)
    if name in ("enn", "tomek"):
        spots = np.r_[np.flatnonzero(y == 0)[:_SPOT_CHECKS], np.flatnonzero(y)[:_SPOT_CHECKS]]
        want = others(X, spots, 3)
        if name == "enn":
            sampler, dropped = (
                EditedNearestNeighbours(sampling_strategy="all"),
                (y[want] != y[spots, None]).any(axis=1),
            )
        else:
            mutual = others(X, want[:, 0], 1)[:, 0] == spots
            sampler, dropped = (
                TomekLinks(sampling_strategy="all"),
                mutual & (y[want[:, 0]] != y[spots]),
            )
        sampler.fit_resample(X, y)
        same_rows = (nearest(Points.plain(X), 3, spots).rows == want).all()
        if not same_rows or (np.isin(spots, sampler.plan_.dropped) != dropped).any():
            return False
    if name not in _SEARCHES:
        return True if name == "tomek" else None
    parameter, count = _SEARCHES[name]
    ours, brute = (
        CASES[name]
        .build("steelyard", X.shape[1], **params)
        .fit_resample(X[:_SAMPLE_ROWS], y[:_SAMPLE_ROWS])[0]
        for params in ({}, {parameter: BruteForce(count)})
    )
    return np.array_equal(ours, brute)


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else DATA
    for shape in (*LARGE, *SMALL):
        for name in (name for name, case in CASES.items() if case.target):
            try:
                verdict = {True: "agrees", False: "DIFFERS", None: "no check"}[
                    agrees(name, shape, folder)
                ]
            except (DataError, NotApplicableError):
                verdict = "refused"
            print(f"| `{name}` | {shape} | {verdict} |", flush=True)
