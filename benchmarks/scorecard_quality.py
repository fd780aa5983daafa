"""The scorecard's average precision beside that of logistic regression, on the same five folds.

Usage: python benchmarks/scorecard_quality.py FOLDER [NAME ...]

FOLDER holds Parquet tables whose last column, `label`, is the class. Of a large table, 30,000
random rows are used. "plain" is scikit-learn's LogisticRegression on standardised, imputed and
one-hot columns; "logistic" is steelyard's. Among many classes, the figure is their mean.
"""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from steelyard._features.preparing import prepare
from steelyard._features.schema_learning import ColumnOptions
from steelyard._training.recipes.recipe import EncodedTraining
from steelyard._training.recipes.resolving import untreated

MAX_ROWS = 30_000


def plain(X: pd.DataFrame, y: np.ndarray, tested: pd.DataFrame) -> np.ndarray:
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    model = make_pipeline(columns, LogisticRegression(max_iter=1000))
    return model.fit(X, y).predict_proba(tested)


def named(name: str) -> Callable[..., np.ndarray]:
    """As `fit` makes it, without the inner folds, which only calibrate it."""

    def scores(X: pd.DataFrame, y: np.ndarray, tested: pd.DataFrame) -> np.ndarray:
        prepared = prepare(X, y, ColumnOptions(), screens=False)
        recipe = untreated(name, prepared.problem)
        training = EncodedTraining.learn(prepared.problem, 0, recipe.spec.encoder)
        return recipe.scorer(training)(prepared.schema.read(tested).table)

    return scores


def average_precision(y: np.ndarray, scores: np.ndarray) -> float:
    classes = list(enumerate(np.unique(y)))
    judged = classes[1:] if len(classes) == 2 else classes
    return np.mean([average_precision_score(y == label, scores[:, c]) for c, label in judged])


def main(folder: str, *names: str) -> None:
    models = {"plain": plain, "logistic": named("logistic"), "scorecard": named("scorecard")}
    results, seconds = {}, dict.fromkeys(models, 0.0)
    for path in sorted(Path(folder).glob("*.parquet")):
        if names and path.stem not in names:
            continue
        table = pd.read_parquet(path)
        table = table.sample(min(len(table), MAX_ROWS), random_state=0)
        X, y = table.drop(columns="label"), table["label"].to_numpy()
        folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
        results[path.stem] = {}
        for name, model in models.items():
            start = process_time()
            results[path.stem][name] = np.mean(
                [average_precision(y[b], model(X.iloc[a], y[a], X.iloc[b])) for a, b in folds]
            )
            seconds[name] += process_time() - start
    frame = pd.DataFrame(results).T
    frame.loc["mean"], frame.loc["processor seconds"] = frame.mean(), seconds
    print(frame.round(3).to_string())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
