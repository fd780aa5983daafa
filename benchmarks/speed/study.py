"""`compare` beside the same study written with imbalanced-learn and `cross_validate`.

    python benchmarks/speed/study.py ../shared/data/bench/mammography.parquet

Both run the nine default methods that the peer has, with 100-tree forests, on five folds and all
cores. The peer tunes no thresholds, so `compare` is timed without and with them.
"""

import sys
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl
from machine import set_conditions
from measuring import own_process
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.preprocessing import StandardScaler

METHODS = ["none", "weights", "rus", "ros", "smote", "adasyn", "enn", "smote-enn", "easy"]
SCORES = ["average_precision", "roc_auc", "f1", "matthews_corrcoef", "recall", "neg_brier_score"]


def peer(X: np.ndarray, y: np.ndarray) -> float:
    from imblearn import combine, ensemble, over_sampling, pipeline, under_sampling

    forest = RandomForestClassifier()
    steps = [
        [forest],
        [RandomForestClassifier(class_weight="balanced")],
        [under_sampling.RandomUnderSampler(), forest],
        [over_sampling.RandomOverSampler(), forest],
        [over_sampling.SMOTE(), forest],
        [over_sampling.ADASYN(), forest],
        [under_sampling.EditedNearestNeighbours(), forest],
        [combine.SMOTEENN(), forest],
        [ensemble.EasyEnsembleClassifier()],
    ]
    folds, start = StratifiedKFold(5, shuffle=True, random_state=0), perf_counter()
    for tail in steps:
        model = pipeline.make_pipeline(StandardScaler(), *tail)
        cross_validate(model, X, y, cv=folds, scoring=SCORES, n_jobs=-1)
    return perf_counter() - start


def ours(X: np.ndarray, y: np.ndarray, settings: dict[str, Any]) -> float:
    from steelyard import compare

    start = perf_counter()
    compare(X, y, methods=METHODS, repeats=1, random_state=0, **settings)
    return perf_counter() - start


if __name__ == "__main__":
    set_conditions(all_cores=True)
    frame = pl.read_parquet(sys.argv[1])
    data = frame.drop("label").to_numpy(), frame["label"].to_numpy()
    runs = {
        "imbalanced-learn": (peer, *data),
        "compare, no tuning": (ours, *data, {"tune": False}),
        "compare": (ours, *data, {}),
    }
    for name, job in runs.items():
        with own_process() as pool:
            print(f"| {name} | {pool.submit(*job).result():.1f} s |", flush=True)
