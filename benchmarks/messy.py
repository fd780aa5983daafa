"""Tables of codes, text and history, beside CatBoost and skrub, in processor time on one thread.

    python benchmarks/messy.py tables [--keep-copies] [TABLE ...]
    python benchmarks/messy.py handbook | flights | history-speed | million | promise

`tables` needs the `rivals` dependency group. It tests on a stratified 30%, or on the latest 30%
of a table in time order. It first drops every row that repeats an earlier one's features, since a
copy across the split rewards memorising.
"""

from __future__ import annotations

import argparse
import datetime as dt
import warnings
from collections.abc import Callable
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import StratifiedShuffleSplit
from threadpoolctl import threadpool_limits

from steelyard import RareEventClassifier
from steelyard.decision import MinRecall
from steelyard.features import HistoryFeatures

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "messy"
TABLES = (
    *("amazon_access", "sms_spam", "restaurant_low_score"),
    *("movies_documentary", "tate_recent", "flights_late"),
)
TIMES = {"flights_late": "scheduled"}


def ours(**settings: Any) -> RareEventClassifier:
    return RareEventClassifier(n_jobs=1, random_state=0, **settings)


def skrub(X: pd.DataFrame) -> tuple[Any, pd.DataFrame]:
    from skrub import tabular_pipeline

    return tabular_pipeline("classifier"), X


def catboost(X: pd.DataFrame) -> tuple[Any, pd.DataFrame]:
    """Its strings are categories, and its dates numbers."""
    from catboost import CatBoostClassifier

    words = list(X.select_dtypes(["object", "string"]))
    X = X.fillna(dict.fromkeys(words, "missing"))
    X = X.astype(dict.fromkeys(X.select_dtypes("datetime"), "int64"))
    quiet = {"verbose": False, "allow_writing_files": False}
    return CatBoostClassifier(cat_features=words, thread_count=1, random_seed=0, **quiet), X


SYSTEMS = {"steelyard": lambda X: (ours(), X), "skrub": skrub, "catboost": catboost}


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = process_time()
    return work(), process_time() - start


def measure(name: str, system: str, keep_copies: bool) -> dict[str, Any]:
    X = pd.read_parquet(DATA / f"{name}.parquet")
    y = X.pop("label").to_numpy()
    if not keep_copies:
        first = ~X.duplicated().to_numpy()
        X, y = X[first], y[first]
    train, test = next(StratifiedShuffleSplit(1, test_size=0.3, random_state=0).split(X, y))
    if name in TIMES:
        train, test = np.split(np.argsort(X[TIMES[name]].to_numpy(), kind="stable"), [len(train)])
    model, X = SYSTEMS[system](X)
    seconds = timed(lambda: model.fit(X.iloc[train], y[train]))[1]
    scores = model.predict_proba(X.iloc[test])[:, 1]
    found = {"table": name, "system": system, "rows": len(y), "seconds": seconds}
    found["precision"] = average_precision_score(y[test], scores)
    found["rate_ratio"] = scores.mean() / y[test].mean()
    print(found, flush=True)
    return found


def tables(given: argparse.Namespace) -> None:
    ours().fit(np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 9 == 0)  # Compiles.
    rows = [measure(n, s, given.keep_copies) for n in given.tables or TABLES for s in SYSTEMS]
    for figure, total in (("precision", "mean"), ("rate_ratio", "mean"), ("seconds", "sum")):
        table = pd.DataFrame(rows).pivot(index="table", columns="system", values=figure)
        table.loc[total] = table.agg(total)
        print(f"\n{figure}\n{table.round(3).to_string()}")


def labelled(table: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    return table.drop("label"), table["label"]


def report(name: str, truth: pl.Series, scores: Any) -> None:
    print(
        f"{name}: {len(truth):,} rows, {truth.sum():,} rare; average precision "
        f"{average_precision_score(truth, scores):.3f}, "
        f"ROC AUC {roc_auc_score(truth, scores):.3f}, "
        f"mean probability over the true rate {scores.mean() / truth.mean():.2f}"
    )


def handbook(_: argparse.Namespace) -> None:
    """The test of Le Borgne et al. (2022): a week to train, a week's delay, a week to test."""
    cards = pl.read_parquet(DATA / "card_transactions.parquet")
    cards = cards.with_columns(
        day=(pl.col("time").dt.date() - dt.date(2018, 7, 25)).dt.total_days()
    )

    def days(first: int, stop: int) -> pl.DataFrame:
        return cards.filter(pl.col("day") >= first, pl.col("day") < stop).drop("day")

    model = ours(entities=["customer", "terminal"], label_delay="7d")
    model.fit(*labelled(days(0, 7)), time="time", history=labelled(days(-999, 0)))
    scores = model.predict_proba(days(14, 21).drop("label"), history=labelled(days(-999, 14)))
    tested = cards.filter(pl.col("day").is_between(14, 20)).with_columns(score=scores[:, 1])
    first_fraud = (
        cards.filter(pl.col("day") >= 0, label=1).group_by("customer").agg(known=pl.min("day"))
    )
    tested = tested.join(first_fraud, "customer", how="left")
    tested = tested.filter(pl.col("known").is_null() | (pl.col("known") > pl.col("day") - 8))
    report("card_transactions", tested["label"], tested["score"])


def flights(_: argparse.Namespace) -> None:
    X, y = labelled(
        pl.read_parquet(DATA / "flights_late.parquet").sort("scheduled", maintain_order=True)
    )
    cut, model = (
        int(0.7 * len(y)),
        ours(entities=["origin", "dest", "carrier", "tailnum"], label_delay="4h"),
    )
    model.fit(X[:cut], y[:cut], time="scheduled")
    # Labels of the test period count as they come in, four hours after each flight.
    report("flights_late", y[cut:], model.predict_proba(X[cut:], history=(X, y))[:, 1])


def history_speed(_: argparse.Namespace) -> None:
    rng, n_rows = np.random.default_rng(0), 5_000_000
    moments = np.sort(rng.integers(0, 180 * 86_400_000, n_rows)) + np.datetime64("2025", "ms")
    X = pl.DataFrame(
        {
            "time": moments,
            "customer": rng.integers(0, 50_000, n_rows),
            "terminal": rng.integers(0, 10_000, n_rows),
            "amount": rng.lognormal(3, 1, n_rows).round(2),
        }
    )
    y, history = (
        rng.random(n_rows) < 0.01,
        HistoryFeatures(["customer", "terminal"], "time", label_delay="7d"),
    )
    history.fit_transform(X[:5000], y[:5000])  # Compiles.
    features, seconds = timed(lambda: history.fit_transform(X, y))
    sorts = {
        "polars": lambda: X.sort("customer", "time"),
        "pandas": lambda: frame.sort_values(["customer", "time"]),
    }
    frame = X.to_pandas()
    print(f"{features.shape[1]} features of {n_rows:,} rows in {seconds:.1f} s")
    for name, sort in sorts.items():
        print(f"  {seconds / timed(sort)[1]:.1f} times {name}'s sort by customer and time")


def million(_: argparse.Namespace) -> None:
    rng, n_rows, n_values = np.random.default_rng(0), 3_000_000, 1_100_000
    user = rng.integers(0, n_values, n_rows)
    y = rng.random(n_rows) < np.where(rng.random(n_values) < 0.03, 0.6, 0.005)[user]
    X = pl.DataFrame({"user": user, "x": rng.normal(size=n_rows) + y}).cast({"user": pl.String})
    X, cut = X.with_columns(user="u" + pl.col("user")), n_rows - 200_000
    model, seconds = timed(lambda: ours(model="lightgbm", treatment="none").fit(X[:cut], y[:cut]))
    print(f"{X[:cut]['user'].n_unique():,} distinct values; the fit took {seconds:.0f} s")
    report("million", pl.Series(y[cut:]), model.predict_proba(X[cut:])[:, 1])
    print(f"Without them: {average_precision_score(y[cut:], X[cut:]['x']):.3f}")


def promise(_: argparse.Namespace) -> None:
    """MinRecall(0.9) at 95% confidence, on generated codes and notes, judged on fresh rows."""
    words, recalls, ratios = np.array([f"word{a}{b}" for a in "abcdef" for b in "ghijkl"]), [], []
    for seed in range(100):
        rng, n_rows = np.random.default_rng(seed), 16_000
        shop, said = rng.integers(0, 300, n_rows), rng.integers(0, len(words), (n_rows, 3))
        odds = rng.normal(0, 1.2, 300)[shop] + rng.normal(0, 0.7, len(words))[said].sum(axis=1) - 3
        y = rng.random(n_rows) < 1 / (1 + np.exp(-odds))
        X = pl.DataFrame({"shop": shop, "note": [" ".join(row) for row in words[said]]})
        model = ours(goal=MinRecall(0.9), model="logistic", treatment="none").fit(
            X[:3000], y[:3000]
        )
        scores = model.predict_proba(X[3000:])[:, 1]
        recalls.append((scores > model.threshold_)[y[3000:]].mean())
        ratios.append(scores.mean() / y[3000:].mean())
    print(
        f"Missed in {np.less(recalls, 0.9).sum()} of 100 runs; mean recall {np.mean(recalls):.3f}, "
        f"mean probability over the true rate {np.mean(ratios):.2f}"
    )


def main() -> None:
    parts = {
        f.__name__.replace("_", "-"): f
        for f in (tables, handbook, flights, history_speed, million, promise)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--keep-copies", action="store_true")
    given = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        parts[given.part](given)


if __name__ == "__main__":
    main()
