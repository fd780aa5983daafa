"""The multi-label samplers inside folds, and the splitter beside `iterative-stratification`."""

from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import scale

from benchmarks.further.tables import shown
from steelyard import multilabel
from steelyard.multilabel import IterativeStratifiedKFold
from steelyard.pipeline import make_pipeline

TABLES = ("emotions", "yeast", "enron", "medical")
SAMPLERS = ("MLROS", "MLRUS", "MLSMOTE", "MLeNN", "MLSOL")
MIN_ROWS = 5  # A rarer label cannot be in every fold, and is not scored.
LOW_THRESHOLD = 0.25


def read(data: Path, table: str) -> tuple[Any, Any]:
    """Word counts are sparse, and other features are standardised."""
    frame = pd.read_parquet(data / "multilabel" / f"{table}.parquet")
    Y = frame.filter(like="label_")
    X = frame.drop(columns=Y.columns).to_numpy()
    return sparse.csr_matrix(X) if X.dtype.kind == "i" else scale(X.astype(float)), Y.to_numpy()


def logistic(**options: Any) -> Any:
    return OneVsRestClassifier(LogisticRegression(solver="liblinear", random_state=0, **options))


def out_of_fold(model: Any, X: Any, Y: Any) -> Any:
    scores = np.empty(Y.shape)
    for train, test in IterativeStratifiedKFold(shuffle=True, random_state=0).split(X, Y):
        fitted = clone(model).fit(X[train], Y[train])
        scores[test] = getattr(fitted, "predict_proba", fitted.predict)(X[test])
    return scores


def samplers(data: Path) -> str:
    # Regression on 0 and 1 gives the trees and probabilities of a multi-label classifier, faster.
    forest = RandomForestRegressor(50, max_features="sqrt", random_state=0)
    records = []
    for table in TABLES:
        X, Y = read(data, table)
        scored = Y.sum(axis=0) >= MIN_ROWS
        for name, model in {"logistic": logistic(), "forest": forest}.items():
            methods = {"none": model}
            if name == "logistic":
                methods["weights"] = logistic(class_weight="balanced")
            for method in SAMPLERS:
                sampler = getattr(multilabel, method)()
                sampler.set_params(**({} if method == "MLeNN" else {"random_state": 0}))
                methods[method] = make_pipeline(sampler, model)
            for method, estimator in methods.items():
                truth, scores = Y[:, scored], out_of_fold(estimator, X, Y)[:, scored]
                precision = average_precision_score(truth, scores)
                cuts = {method: 0.5} | ({"threshold": LOW_THRESHOLD} if method == "none" else {})
                for label, cut in cuts.items():
                    f1 = f1_score(truth, scores >= cut, average="macro")
                    records.append((name, label, table, precision, f1))
    results = pd.DataFrame(records, columns=["model", "method", "table", "AP", "F1"])
    return shown(results.pivot_table(["AP", "F1"], ["model", "method"], "table", sort=False))


def splitter(data: Path) -> str:
    """Ten folds, 100 seeds. Needs the package iterative-stratification."""
    from iterstrat.ml_stratifiers import MultilabelStratifiedKFold

    kinds = {
        "steelyard": IterativeStratifiedKFold,
        "package": MultilabelStratifiedKFold,
        "KFold": KFold,
    }
    records = []
    for table in TABLES:
        _, Y = read(data, table)
        for seed in range(100):
            for name, kind in kinds.items():
                start = process_time()
                tests = [test for _, test in kind(10, shuffle=True, random_state=seed).split(Y, Y)]
                seconds = process_time() - start
                counts = np.array([Y[test].sum(axis=0) for test in tests])
                off = np.abs(counts - Y.sum(axis=0) / 10).mean()
                rows_off = np.mean([abs(len(test) - len(Y) / 10) for test in tests])
                records.append((table, name, off, (counts == 0).sum(), rows_off, 1000 * seconds))
    values = ["label count off by", "absent from a fold", "size off by", "ms"]
    results = pd.DataFrame(records, columns=["table", "splitter", *values])
    return shown(results.groupby(["table", "splitter"], sort=False).mean())
