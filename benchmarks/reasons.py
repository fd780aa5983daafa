"""How right and how quick `explain` is, for the default blend.

Usage: python benchmarks/reasons.py FOLDER [NAME ...]

FOLDER holds Parquet tables whose last column, `label`, is the class. Each gets a column of normal
noise. The blend is fitted on up to 6,000 rows, and explains those that it flags among the others.
Brute force passes every mixture of a row and the reference row to `predict_proba`, for up to 50 of
them. "synthetic" is scikit-learn's `make_classification`, with 19 columns before the noise.
"""

import sys
import warnings
from math import comb
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

from steelyard import RareEventClassifier

TABLES = ("mammography", "yeast_me2", "abalone_19", "wine_quality_white", "adult", "synthetic")
FITTED_ROWS, CHECKED_ROWS, MAX_BRUTE_FORCE = 6_000, 50, 12


def table_of(folder: str, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    if name == "synthetic":
        X, y = make_classification(12_000, 19, n_informative=10, weights=[0.95], random_state=0)
        X = pd.DataFrame(X).add_prefix("x")
    else:
        X = pd.read_parquet(Path(folder, f"{name}.parquet"))
        y = X.pop("label").to_numpy()
    return X.assign(noise=np.random.default_rng(0).normal(size=len(y))), y


def brute_force(model: RareEventClassifier, row: dict[str, Any], usual: dict[str, Any]) -> Any:
    n, subsets = len(usual), np.arange(2 ** len(usual))
    kept = subsets[:, None] >> np.arange(n) & 1
    mixed = {name: np.where(kept[:, j], row[name], usual[name]) for j, name in enumerate(usual)}
    worth = np.diff(np.log(model.predict_proba(pd.DataFrame(mixed))))[:, 0]
    weights = np.array([1 / (n * comb(n - 1, min(size, n - 1))) for size in kept.sum(axis=1)])
    return [weights @ (worth[subsets | 1 << j] - worth) for j in range(n)]


def measure(X: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
    size = min(FITTED_ROWS, len(y) // 2)
    X, new, y, _ = train_test_split(X, y, train_size=size, stratify=y, random_state=0)
    model = RareEventClassifier(n_jobs=1, random_state=0).fit(X, y)
    flagged = new[model.predict(new) == 1]
    model.explain(new[:100])  # Loads the compiled loops.
    start = process_time()
    why = model.explain(flagged)
    found = {"columns": len(why.columns), "flagged": len(flagged)}
    found["rows a second"] = len(flagged) / (process_time() - start)
    top = why.values.argmax(axis=1)
    found["noise on top"] = np.mean(top == why.columns.index("noise"))
    if len(why.columns) <= MAX_BRUTE_FORCE:
        rows = flagged[:CHECKED_ROWS].to_dict("records")
        truth = np.array([brute_force(model, row, why.reference) for row in rows])
        found["same top reason"] = np.mean(truth.argmax(axis=1) == top[:CHECKED_ROWS])
        found["mean error"] = np.abs(truth - why.values[:CHECKED_ROWS]).mean()
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder, *names = sys.argv[1:]
    results = {name: measure(*table_of(folder, name)) for name in names or TABLES}
    print(pd.DataFrame(results).T.round(3).to_string())
