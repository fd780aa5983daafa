"""Small generated tables, and the samplers to try on them."""

import importlib

import numpy as np
from sklearn.neighbors import NearestNeighbors

from steelyard import combine, over_sampling, under_sampling

MODULE_OF = {
    name: module.__name__.split(".")[1]
    for module in (over_sampling, under_sampling, combine)
    for name in module.__all__
}
SAMPLERS = sorted(MODULE_OF)
SYNTHESISERS = [
    name for name in SAMPLERS if "SMOTE" in name or name in ("ADASYN", "ClusterCentroids")
]
SELECTORS = [name for name in SAMPLERS if name not in SYNTHESISERS]
CATEGORY = 3


def blobs(sizes=(110, 40), seed=7, gap=1.3):
    """Shuffled, overlapping classes: three columns without ties, and one of three values."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = gap * np.array([[0, 0, 0], [1, 1, 0.7], [-1, 1, -0.7], [0, -1.4, 1]])
    numbers = centres[y] + rng.normal(size=(len(y), 3))
    return np.column_stack([numbers, rng.integers(0, 3, len(y))]), y


def sampler_class(name, library="steelyard"):
    return getattr(importlib.import_module(f"{library}.{MODULE_OF[name]}"), name)


def make(name, **params):
    """A seeded sampler that is quick and applies to `blobs`."""
    from sklearn.linear_model import LogisticRegression

    defaults = {
        "SMOTENC": {"categorical_features": [CATEGORY]},
        "KMeansSMOTE": {"cluster_balance_threshold": 0.1, "kmeans_estimator": 3},
        "InstanceHardnessThreshold": {"estimator": LogisticRegression()},
        "GaussianUnderSampler": {"max_components": 3},
    }.get(name, {})
    sampler = sampler_class(name)(**{**defaults, **params})
    if "random_state" in sampler.get_params() and "random_state" not in params:
        sampler.set_params(random_state=0)
    return sampler


def counts(y):
    labels, sizes = np.unique(np.asarray(y), return_counts=True)
    return dict(zip(labels.tolist(), sizes.tolist(), strict=True))


def others_by_distance(X, metric="euclidean"):
    return NearestNeighbors(metric=metric).fit(X).kneighbors(n_neighbors=9, return_distance=False)
