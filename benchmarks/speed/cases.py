"""The tables and the methods that the speed benchmark sets side by side."""

import importlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from machine import on_one_thread
from rivals import ENN_RIVALS
from sklearn.datasets import make_classification

GENERATED = ("80000x6", "40000x20", "30000x50", "16000x150", "12000x512")
LARGE = ("mammography", "jm1", "shuttle_multi", "donors", "covertype")  # Over 10,000 rows.
SMALL = ("oil_spill", "yeast_me2", "ozone_8hr", "wine_quality_white", "page_blocks_multi")
TABLES = {"generated": GENERATED, "large real": LARGE, "small real": SMALL}
DATA = Path("../shared/data/bench")
_MOST_ROWS = {"donors": 20_000}  # Nearly all are copies, on which the peer's time is quadratic.
Data = tuple[np.ndarray, np.ndarray]


def generate(n_rows: int, width: int, share: float = 0.01) -> Data:
    X, y = make_classification(
        n_rows, width, n_informative=width // 2, weights=[1 - share], flip_y=0, random_state=0
    )
    return np.ascontiguousarray(X), y


def load(shape: str, folder: Path) -> Data:
    """The complete rows, in random order, so that the first ones are a fair sample."""
    if shape not in (*LARGE, *SMALL):
        n_rows, width = map(int, shape.split("x"))
        return generate(n_rows, width)
    import polars as pl

    frame = pl.read_parquet(folder / f"{shape}.parquet").drop_nulls()
    order = np.random.default_rng(0).permutation(frame.height)[: _MOST_ROWS.get(shape)]
    X = frame.drop("label").cast(pl.Float64).to_numpy()[order]
    y = np.unique(frame["label"].to_numpy(), return_inverse=True)[1]
    return np.ascontiguousarray(X), y[order]


class MixtureSearch:
    """GUS has no peer, so it stands against choosing its mixture with scikit-learn."""

    def fit_resample(self, X: np.ndarray, y: np.ndarray) -> Data:
        from sklearn.mixture import GaussianMixture
        from sklearn.preprocessing import scale

        Z = scale(X[y == 0])
        min(GaussianMixture(k, random_state=0).fit(Z).aic(Z) for k in range(1, 11))
        return X[:0], y[:0]


@dataclass(frozen=True)
class Case:
    module: str
    estimator: str
    target: float | None = None  # The least ratio to aim for, as a geometric mean over `GENERATED`.
    params: dict[str, Any] = field(default_factory=dict)
    categories: int = 0  # How many of the last columns are cut into categories.
    fits_scikit_learn: bool = False  # Then both sides take about equally long.

    @property
    def is_classifier(self) -> bool:
        return self.module == "ensemble"

    def prepare(self, X: np.ndarray) -> np.ndarray:
        if not self.categories:
            return X
        X = X.copy()
        for j in range(-min(self.categories, X.shape[1]), 0):
            X[:, j] = np.digitize(X[:, j], np.quantile(X[:, j], [0.2, 0.4, 0.6, 0.8]))
        return X

    def build(self, library: str, width: int, **params: Any) -> Any:
        # Steelyard uses every core by default, and the others must be told to.
        n_jobs = 1 if on_one_thread() else None if library == "steelyard" else -1
        if library in ENN_RIVALS:
            return ENN_RIVALS[library](n_jobs)
        if self.estimator == "GaussianUnderSampler" and library != "steelyard":
            return MixtureSearch()
        kind = getattr(importlib.import_module(f"{library}.{self.module}"), self.estimator)
        arguments = [[width - 2, width - 1]] if self.estimator == "SMOTENC" else []
        estimator = kind(*arguments, **{**self.params, **params})
        shared = {"random_state": 0, "n_jobs": n_jobs}
        known = estimator.get_params(deep=False)
        return estimator.set_params(**{name: shared[name] for name in shared if name in known})


OVER, UNDER = "over_sampling", "under_sampling"
CASES = {
    "enn": Case(UNDER, "EditedNearestNeighbours", 75),
    "tomek": Case(UNDER, "TomekLinks", 150),
    "ncr": Case(UNDER, "NeighbourhoodCleaningRule"),
    "repeated-enn": Case(UNDER, "RepeatedEditedNearestNeighbours"),
    "all-knn": Case(UNDER, "AllKNN"),
    "cnn": Case(UNDER, "CondensedNearestNeighbour"),
    "oss": Case(UNDER, "OneSidedSelection", 75),
    "smote-enn": Case("combine", "SMOTEENN", 30),
    "smote-tomek": Case("combine", "SMOTETomek"),
    "adasyn": Case(OVER, "ADASYN", 4.5),
    "borderline-smote": Case(OVER, "BorderlineSMOTE"),
    "near-miss": Case(UNDER, "NearMiss", 7),
    "smotenc": Case(OVER, "SMOTENC", categories=2),
    "smote": Case(OVER, "SMOTE"),
    "ros": Case(OVER, "RandomOverSampler"),
    "rus": Case(UNDER, "RandomUnderSampler"),
    "gus": Case(UNDER, "GaussianUnderSampler"),
    "balanced-forest": Case("ensemble", "BalancedRandomForestClassifier"),
    "easy": Case("ensemble", "EasyEnsembleClassifier"),
    "rusboost": Case("ensemble", "RUSBoostClassifier"),
    "balanced-bagging": Case("ensemble", "BalancedBaggingClassifier"),
    "near-miss-2": Case(UNDER, "NearMiss", params={"version": 2}),
    "near-miss-3": Case(UNDER, "NearMiss", params={"version": 3}),
    "smoten": Case(OVER, "SMOTEN", categories=10**6),
    "kmeans-smote": Case(OVER, "KMeansSMOTE", params={"cluster_balance_threshold": 0.001}),
    "svm-smote": Case(OVER, "SVMSMOTE", fits_scikit_learn=True),
    "centroids": Case(UNDER, "ClusterCentroids", fits_scikit_learn=True),
    "hardness": Case(UNDER, "InstanceHardnessThreshold", fits_scikit_learn=True),
}
