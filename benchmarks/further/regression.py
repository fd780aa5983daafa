"""SERA and plain error of LightGBM, with each method inside the folds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import RepeatedKFold

from benchmarks.further.tables import read, shown
from steelyard.pipeline import make_pipeline
from steelyard.regression import SMOGN, SMOTER, WERCS, DenseWeight, Relevance, sera

TABLES = ("accel", "cpusm", "fuelcons", "heat", "maxtorque")
WEIGHT_FLOOR = 0.1


def fitted_models(X: Any, y: Any, relevance: Relevance, seed: int) -> Iterator[tuple[str, Any]]:
    model = LGBMRegressor(n_jobs=1, verbose=-1)
    yield "none", clone(model).fit(X, y)
    yield "relevance weights", clone(model).fit(X, y, sample_weight=relevance(y) + WEIGHT_FLOOR)
    for step in (
        DenseWeight(),
        WERCS(random_state=seed),
        SMOTER(metric="mixed", random_state=seed),
        SMOGN(metric="mixed", random_state=seed),
    ):
        yield type(step).__name__, make_pipeline(step, clone(model)).fit(X, y)


def samplers(data: Path) -> str:
    """Twice five folds. The relevance is fitted to the training rows of each."""
    records = []
    for table in TABLES:
        X = read(data / "regression" / f"{table}.parquet")
        y = X.pop("target")
        for seed, (train, test) in enumerate(RepeatedKFold(n_repeats=2, random_state=0).split(X)):
            relevance, truth = Relevance().fit(y.iloc[train]), y.iloc[test]
            for method, model in fitted_models(X.iloc[train], y.iloc[train], relevance, seed):
                predicted = model.predict(X.iloc[test])
                errors = sera(truth, predicted, relevance), mean_squared_error(truth, predicted)
                records.append((method, table, *errors))
    results = pd.DataFrame(records, columns=["method", "table", "SERA", "MSE"])
    means = results.pivot_table(["SERA", "MSE"], "method", "table", sort=False)
    return f"{shown(means.loc[['none']])}\nRelative to that:\n{shown(means / means.loc['none'])}"
