import numpy as np


def labelled(n_rows=160, seed=0):
    """Numbers without ties, and six labels from common to rare that depend on them."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    scores = X @ rng.normal(size=(3, 6)) + rng.normal(size=(n_rows, 6))
    ranks = scores.argsort(axis=0).argsort(axis=0) / n_rows
    return X, (ranks < [0.7, 0.45, 0.3, 0.12, 0.06, 0.04]).astype(np.int8)


def ratios(Y):
    return Y.sum(axis=0).max() / Y.sum(axis=0)


def neighbours_of(X, row, among, k):
    others = [other for other in among if other != row]
    return sorted(others, key=lambda other: (np.sum((X[other] - X[row]) ** 2), other))[:k]
