"""Tables on which a rounded distance goes wrong, and their neighbours by brute force."""

import numpy as np

STYLES = {
    "smooth": lambda rng, shape: rng.normal(size=shape),
    "float32": lambda rng, shape: rng.normal(size=shape).astype(np.float32),
    "grid": lambda rng, shape: rng.integers(0, 3, shape) * 0.1,
    "offset": lambda rng, shape: rng.normal(size=shape) + 1e12,
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-140,
    "outliers": lambda rng, shape: (
        rng.normal(size=shape) * np.where(rng.random(shape) < 0.02, 1e45, 1)
    ),
    "far clumps": lambda rng, shape: (
        rng.normal(size=shape) * 1e-4 + 1e6 * rng.integers(0, 2, (shape[0], 1))
    ),
    "copies": lambda rng, shape: rng.normal(size=shape)[rng.integers(0, shape[0] // 3, shape[0])],
    "binary": lambda rng, shape: (rng.random(shape) < 0.1) * 1.0,
    "mixed scales": lambda rng, shape: rng.normal(size=shape) * 10 ** rng.uniform(-6, 6, shape[1]),
    "row scales": lambda rng, shape: (
        rng.normal(size=shape) * 10 ** rng.uniform(-25, 0, (shape[0], 1))
    ),
    "one huge row": lambda rng, shape: (
        rng.normal(size=shape) * np.where(np.arange(shape[0]) == 1, 1e22, 1)[:, None]
    ),
    "segments": lambda rng, shape: (
        rng.random((shape[0], 1)) * rng.normal(size=(5, shape[1]))[rng.integers(0, 5, shape[0])]
    ),
    "near ties": lambda rng, shape: rng.integers(0, 2, shape) + rng.normal(size=shape) * 1e-11,
}


def squared_distances(points):
    numbers = points.numbers.toarray() if points.is_sparse else points.numbers
    total = np.zeros((len(points), len(points)))
    for column in numbers.T.astype(np.float64):
        total += (column[:, None] - column) ** 2
    return total + points.mismatch * (points.codes[:, None] != points.codes).sum(axis=2)


def ranking(points, among, sign=1):
    keys = sign * squared_distances(points)
    np.fill_diagonal(keys, np.inf)
    return among[np.argsort(keys[:, among], axis=1, kind="stable")]
