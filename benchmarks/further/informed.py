"""Informed under-sampling beside a uniform draw and all rows."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.further.tables import read, shown
from steelyard.calibration import correct_undersampling
from steelyard.pipeline import make_pipeline
from steelyard.under_sampling import InformedUnderSampler, RandomUnderSampler

REPEATS = {
    "mammography": 6,
    "nass_cds": 2,
    "thyroid_sick": 6,
    "ozone_8hr": 6,
    "wine_quality_white": 6,
    "yeast_me2": 6,
    "covertype": 1,
}


def uniform(model: Any, strategy: Any, seed: int, X: Any, y: Any, X_test: Any) -> Any:
    sampler = RandomUnderSampler(sampling_strategy=strategy, random_state=seed)
    scores = make_pipeline(sampler, clone(model)).fit(X, y).predict_proba(X_test)[:, 1]
    return correct_undersampling(scores, sampler.plan_.inclusion.min())


def logistic() -> Any:
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
    )
    return make_pipeline(encoder, LogisticRegression(max_iter=1000))


def predictions(seed: int, X: Any, y: Any, X_test: Any) -> Iterator[tuple[str, Any]]:
    model = LGBMClassifier(n_jobs=1, verbose=-1)
    yield "all rows", clone(model).fit(X, y).predict_proba(X_test)[:, 1]
    yield "random", uniform(model, 0.5, seed, X, y, X_test)
    sampler = InformedUnderSampler(sampling_strategy=0.5, random_state=seed)
    yield "informed", make_pipeline(sampler, clone(model)).fit(X, y).predict_proba(X_test)[:, 1]
    X, y = X.iloc[sampler.sample_indices_], y.iloc[sampler.sample_indices_]
    model.fit(X, y, sample_weight=sampler.sample_weight_)
    yield "informed, weights", model.predict_proba(X_test)[:, 1]
    linear = logistic().fit(X, y, logisticregression__sample_weight=sampler.sample_weight_)
    yield "logistic, weights", linear.predict_proba(X_test)[:, 1]


def small_samples(data: Path) -> str:
    """Two common rows for each rare one, in repeated 5-fold cross-validation."""
    records = []
    for table, repeats in REPEATS.items():
        X = read(data / "bench" / f"{table}.parquet")
        y = X.pop("label")
        folds = RepeatedStratifiedKFold(n_repeats=repeats, random_state=100).split(X, y)
        for seed, (train, test) in enumerate(folds):
            truth = y.iloc[test]
            for method, scores in predictions(seed, X.iloc[train], y.iloc[train], X.iloc[test]):
                precision = average_precision_score(truth, scores)
                records.append((table, seed, method, precision, scores.mean() / truth.mean()))
    results = pd.DataFrame(records, columns=["table", "fold", "method", "AP", "mean / rate"])
    means = results.pivot_table(["AP", "mean / rate"], "table", "method", sort=False)
    means.loc["mean"] = means.mean()
    by_fold = results.pivot_table("AP", ["table", "fold"], "method")
    lines = [shown(means["AP"]), "Mean probability over the rate:", shown(means["mean / rate"])]
    for method in ("informed", "informed, weights"):
        rng = np.random.default_rng(0)
        draws = (
            by_fold.groupby("table").sample(frac=1, replace=True, random_state=rng)
            for _ in range(200)
        )
        spread = np.std([won_back(draw, method) for draw in draws])
        lines.append(f"{method} wins back {won_back(by_fold, method):.0%} ± {spread:.0%}")
    return "\n".join(lines)


def won_back(by_fold: pd.DataFrame, method: str) -> float:
    mean = by_fold.groupby("table").mean().mean()
    return (mean[method] - mean["random"]) / (mean["all rows"] - mean["random"])
