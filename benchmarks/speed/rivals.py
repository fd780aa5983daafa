"""Faster ways to ENN than imbalanced-learn's own. They need the `rivals` dependency group."""

from typing import Any

import numpy as np


def enn_with_intelex(n_jobs: int) -> Any:
    from imblearn.under_sampling import EditedNearestNeighbours
    from sklearnex.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=4, n_jobs=n_jobs)
    return EditedNearestNeighbours(n_neighbors=search, n_jobs=n_jobs)


class EnnWithFaiss:
    """A flat search in float32, and the vote. Class 0 is the one that is edited."""

    def fit_resample(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        import faiss

        points, common = X.astype(np.float32), np.flatnonzero(y == 0)
        neighbours = faiss.knn(points[common], points, 4)[1][:, 1:]
        kept = np.concatenate([common[(y[neighbours] == 0).all(axis=1)], np.flatnonzero(y)])
        return X[kept], y[kept]


ENN_RIVALS = {"intelex": enn_with_intelex, "faiss": lambda n_jobs: EnnWithFaiss()}
