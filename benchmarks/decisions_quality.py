"""Average precision, log loss and mean probability of RareEventClassifier and six rivals.

    python benchmarks/decisions_quality.py [--data FOLDER] [--cache FOLDER] [--draws N] [SET ...]

Outer cross-validation, on one thread: 5 stratified folds, or 3 above 20,000 rows. Every figure is
the mean over the folds, and over `--draws` draws of them. With --cache, scores are kept there
and are not computed again. Rows that repeat an earlier one's features are dropped for every system,
unless --keep-copies is given.
"""

from __future__ import annotations

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import steelyard
from steelyard.ensemble import BalancedRandomForestClassifier, SelfPacedEnsembleClassifier
from steelyard.exceptions import SteelyardWarning
from steelyard.over_sampling import SMOTE
from steelyard.pipeline import make_pipeline

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "bench"
OURS = "steelyard"
RIVALS = {
    "logistic": lambda: [LogisticRegression(max_iter=1000)],
    "forest": lambda: [RandomForestClassifier(200, random_state=0)],
    "lightgbm": lambda: [LGBMClassifier(n_jobs=1, verbose=-1, random_state=0)],
    "smote-lightgbm": lambda: [SMOTE(random_state=0), *RIVALS["lightgbm"]()],
    "balanced-forest": lambda: [BalancedRandomForestClassifier(200, random_state=0)],
    "self-paced": lambda: [SelfPacedEnsembleClassifier(random_state=0)],
}


def encoder() -> Any:
    numbers = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        StandardScaler(),
    )
    words = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=words
    )


def make(name: str) -> Any:
    if name == OURS:
        return steelyard.RareEventClassifier(n_jobs=1, random_state=0)
    return make_pipeline(encoder(), *RIVALS[name]())


def measure(name: str, path: Path, draw: int, cache: Path | None, copies: bool) -> dict[str, Any]:
    X = pd.read_parquet(path)
    y = X.pop("label").to_numpy()
    if not copies:
        first = ~X.duplicated().to_numpy()
        X, y = X[first], y[first]
    folds = list(
        StratifiedKFold(5 if len(y) <= 20_000 else 3, shuffle=True, random_state=draw).split(X, y)
    )
    kept = cache and cache / f"{path.stem}.{len(y)}.{name}.{draw}.npy"
    if kept and kept.exists():
        scores = np.load(kept)
    else:
        scores = np.empty(len(y))
        for train, test in folds:
            model = make(name)
            if name == OURS and "Elevation" in X:  # It alone gives the class, and is no leak.
                model.set_params(roles={"Elevation": "number"})
            scores[test] = model.fit(X.iloc[train], y[train]).predict_proba(X.iloc[test])[:, 1]
        if kept:
            np.save(kept, scores)
    return {
        "set": path.stem,
        "model": name,
        "positives": y.sum(),
        "precision": np.mean([average_precision_score(y[t], scores[t]) for _, t in folds]),
        "log_loss": np.mean([log_loss(y[t], scores[t]) for _, t in folds]),
        "rate_ratio": scores.mean() / y.mean(),
    }


def report(results: pd.DataFrame) -> None:
    results = results.groupby(["set", "model"], as_index=False).mean()
    precision = results.pivot(index="set", columns="model", values="precision")
    ours = results[results.model == OURS].set_index("set")
    gap = precision[OURS] - precision[list(RIVALS)].max(axis=1)
    table = precision.assign(gap=gap, positives=ours.positives, rate_ratio=ours.rate_ratio)
    means = results.groupby("model")[["precision", "log_loss"]].mean()
    print(table.round(3).to_string(), means.round(4).to_string(), sep="\n\n")
    lead = means.precision[OURS] - means.precision[list(RIVALS)].max()
    print(f"\nLead over the best single rival: {lead:+.4f}")
    print(f"Worst gap to a set's best rival: {gap.min():+.4f} ({gap.idxmin()})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--draws", type=int, default=1)
    parser.add_argument("--rivals-only", action="store_true", help="Only fill the cache.")
    parser.add_argument("--keep-copies", action="store_true")
    given = parser.parse_args()
    warnings.simplefilter("ignore", SteelyardWarning)  # Of repeated rows and the like.
    if given.cache:
        given.cache.mkdir(parents=True, exist_ok=True)
    # The label of donors is an exact rule, and the others have many classes.
    paths = [given.data / f"{name}.parquet" for name in given.sets] or [
        path
        for path in sorted(given.data.glob("*.parquet"))
        if path.stem != "donors" and not path.stem.endswith("_multi")
    ]
    names = [*RIVALS] if given.rivals_only else [*RIVALS, OURS]
    with threadpool_limits(1):
        results = [
            measure(name, path, draw, given.cache, given.keep_copies)
            for path in paths
            for name in names
            for draw in range(given.draws)
        ]
    if not given.rivals_only:
        report(pd.DataFrame(results))


if __name__ == "__main__":
    main()
