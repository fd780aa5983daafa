"""Informed under-sampling beside a uniform draw and all rows."""

from collections.abc import Iterator
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split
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


def generated(n_rows: int = 1_000_000) -> pd.DataFrame:
    """Twenty normal columns, of which six set the log-odds, and not linearly."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 20))
    log_odds = X[:, 0] * X[:, 1] + 2 * np.abs(X[:, 2]) + 2 * np.sin(2 * X[:, 3]) + X[:, 4] - X[:, 5]
    return pd.DataFrame(X).add_prefix("x").assign(label=rng.random(n_rows) < expit(log_odds - 11))


def large_tables(data: Path) -> str:
    """The common class cut to a fixed number of rows; three draws on one 70/30 split."""
    tables = {
        "covertype": read(data / "bench" / "covertype.parquet"),
        "card_transactions": read(data / "messy" / "card_transactions.parquet"),
        "generated": generated(),
    }
    # Without a penalty LightGBM's first steps diverge on so rare a class.
    model, records = LGBMClassifier(reg_lambda=10, n_jobs=1, verbose=-1), []
    for table, X in tables.items():
        y = X.pop("label").astype(int)
        X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
        print(f"{table}: {len(y):,} training rows, {y.sum():,} of them rare")
        runs = [(len(y) - y.sum(), "all rows", 0)] + [
            (size, method, seed)
            for size in (10_000, 100_000)
            for method in ("random", "informed")
            for seed in range(3)
        ]
        for size, method, seed in runs:
            start = process_time()
            if method == "informed":
                sampler = InformedUnderSampler(sampling_strategy={0: size}, random_state=seed)
                p = make_pipeline(sampler, clone(model)).fit(X, y).predict_proba(X_test)[:, 1]
            else:
                p = uniform(model, {0: size}, seed, X, y, X_test)
            seconds = process_time() - start
            scores = average_precision_score(y_test, p), 1000 * log_loss(y_test, p)
            records.append((table, size, method, *scores, p.mean() / y_test.mean(), seconds))
    keys, values = ["table", "common", "method"], ["AP", "1000 log loss", "mean / rate", "seconds"]
    return shown(pd.DataFrame(records, columns=keys + values).groupby(keys, sort=False).mean())
