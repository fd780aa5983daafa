"""The quality of the equation and the scorecard: average precision, and coverage of intervals.

Usage: python benchmarks/scorecard_quality.py precision FOLDER [NAME ...] [--rows N]
       python benchmarks/scorecard_quality.py monotonic FOLDER [NAME ...] --optbinning PYTHON
       python benchmarks/scorecard_quality.py coverage [--repeats N] [--models A,B]

FOLDER holds Parquet tables whose last column, `label`, is the class. Of a large table, `--rows`
random rows are used. All models get the same folds.

precision: "plain" is scikit-learn's LogisticRegression on standardised, imputed and one-hot
columns, and the others are steelyard's. Among many classes, the figure is their mean.

monotonic: on the tables of two classes, both scorecards must follow the sign of each number's rank
correlation with the class in the training fold. PYTHON is an interpreter that has optbinning.

coverage: the share of new rows whose 95% interval holds the true probability, in simulations.
"""

import argparse
import json
import subprocess
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from steelyard import RareEventClassifier
from steelyard._features.banding import with_bandings
from steelyard._features.preparing import prepare
from steelyard._features.schema_learning import ColumnOptions
from steelyard._training.recipes.recipe import EncodedTraining
from steelyard._training.recipes.resolving import untreated


def plain(X: pd.DataFrame, y: np.ndarray, tested: pd.DataFrame) -> np.ndarray:
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    model = make_pipeline(columns, LogisticRegression(max_iter=1000))
    return model.fit(X, y).predict_proba(tested)


def named(name: str, **banding: dict) -> Callable[..., np.ndarray]:
    """As `fit` makes it, without the inner folds, which only calibrate it."""

    def scores(X: pd.DataFrame, y: np.ndarray, tested: pd.DataFrame) -> np.ndarray:
        prepared = prepare(X, y, ColumnOptions(), screens=False)
        problem = with_bandings(prepared.problem, prepared.schema, name, **banding)
        recipe = untreated(name, problem)
        training = EncodedTraining.learn(problem, 0, recipe.spec.encoder)
        return recipe.scorer(training)(prepared.schema.read(tested).table)

    return scores


def average_precision(y: np.ndarray, scores: np.ndarray) -> float:
    classes = list(enumerate(np.unique(y)))
    judged = classes[1:] if len(classes) == 2 else classes
    return np.mean([average_precision_score(y == label, scores[:, c]) for c, label in judged])


def tables(args: argparse.Namespace) -> Iterator[tuple[str, pd.DataFrame, np.ndarray, list]]:
    for path in sorted(Path(args.folder).glob("*.parquet")):
        if not args.names or path.stem in args.names:
            table = pd.read_parquet(path)
            table = table.sample(min(len(table), args.rows), random_state=0)
            X, y = table.drop(columns="label"), table["label"].to_numpy()
            splitter = StratifiedKFold(args.folds, shuffle=True, random_state=0)
            yield path.stem, X, y, list(splitter.split(X, y))


def show(results: dict[str, dict[str, float]], seconds: dict[str, float]) -> None:
    frame = pd.DataFrame(results).T
    frame.loc["mean"], frame.loc["processor seconds"] = frame.mean(), seconds
    print(frame.round(3).to_string())


def precision(args: argparse.Namespace) -> None:
    models = {"plain": plain} | {name: named(name) for name in args.models.split(",")}
    results, seconds = {}, dict.fromkeys(models, 0.0)
    for table, X, y, folds in tables(args):
        results[table] = {}
        for name, model in models.items():
            start = process_time()
            results[table][name] = np.mean(
                [average_precision(y[b], model(X.iloc[a], y[a], X.iloc[b])) for a, b in folds]
            )
            seconds[name] += process_time() - start
    show(results, seconds)


def directions_in(X: pd.DataFrame, y: np.ndarray) -> dict[str, int]:
    fields = prepare(X, y, ColumnOptions(), screens=False).schema.inputs
    ranks = X[[field.name for field in fields if field.kind == "number"]].rank()
    signs = ranks.corrwith(pd.Series(y, index=X.index))
    return {name: 1 if sign > 0 else -1 for name, sign in signs.items()}


def monotonic(args: argparse.Namespace) -> None:
    results, seconds = {}, {"optbinning": 0.0, "scorecard": 0.0}
    for table, X, y, folds in tables(args):
        if len(np.unique(y)) > 2:
            continue
        runs = [(a.tolist(), b.tolist(), directions_in(X.iloc[a], y[a])) for a, b in folds]
        with TemporaryDirectory() as folder:
            X.assign(label=y).to_csv(Path(folder, "table.csv"), index=False)
            Path(folder, "folds.json").write_text(json.dumps(runs))
            rival = Path(__file__).with_name("optbinning_rival.py")
            subprocess.run([args.optbinning, rival, folder], check=True)
            theirs, taken = json.loads(Path(folder, "scores.json").read_text())
        start = process_time()
        ours = [
            named("scorecard", monotonic=ways)(X.iloc[a], y[a], X.iloc[b])[:, 1]
            for a, b, ways in runs
        ]
        seconds["scorecard"] += process_time() - start
        seconds["optbinning"] += taken
        truths = [y[b] for _, b in folds]
        results[table] = {
            name: np.mean(list(map(average_precision_score, truths, scores)))
            for name, scores in (("optbinning", theirs), ("scorecard", ours))
        }
    show(results, seconds)


def simulated(form: str, n_rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Return patients, and their log-odds apart from the intercept."""
    age, marker = rng.normal(60, 12, n_rows).round(), rng.lognormal(1, 0.5, n_rows).round(1)
    smokes, stage = rng.random(n_rows) < 0.3, rng.choice(4, n_rows, p=[0.4, 0.3, 0.2, 0.1])
    X = pd.DataFrame({"age": age, "marker": marker, "smokes": smokes})
    X = X.assign(stage=np.array(list("ABCD"))[stage], noise=rng.normal(size=n_rows))
    log_odds = 0.7 * smokes + np.array([0, 0.3, 0.8, 1.2])[stage]
    if form == "steps":
        return X, log_odds + 0.6 * np.digitize(age, [50, 60, 70]) + 0.8 * (marker >= 4)
    # A restricted cubic spline with knots at 45, 60 and 75, which makes a J.
    cubes = np.maximum(age[:, None] - [45, 60, 75], 0) ** 3 @ [1, -2, 1] / 30**2
    curve = 0.04 * age if form == "straight" else -0.03 * age + 0.08 * cubes
    return X, log_odds + curve + 0.2 * marker


def coverage(args: argparse.Namespace) -> None:
    setups = {
        "equation, straight": ("straight", {"model": "equation"}),
        "equation, bent": ("bent", {"model": "equation"}),
        "scorecard": ("steps", {"model": "scorecard"}),
        "scorecard, monotonic": (
            "steps",
            {"model": "scorecard", "monotonic": {"age": 1, "marker": 1}},
        ),
        "scorecard, own edges": (
            "steps",
            {"model": "scorecard", "bands": {"age": [50, 60, 70], "marker": [4]}},
        ),
    }
    for name, (form, options) in setups.items():
        if options["model"] not in args.models.split(","):
            continue
        rng = np.random.default_rng(0)
        new, log_odds = simulated(form, 5000, rng)
        intercept = -2.7 - log_odds.mean()
        truth = expit(intercept + log_odds)
        for n_cases in (100, 1000):
            shares = []
            for seed in range(args.repeats):
                X, own = simulated(form, round(n_cases / truth.mean()), rng)
                y = rng.random(len(X)) < expit(intercept + own)
                model = RareEventClassifier(**options, n_jobs=1, random_state=seed).fit(X, y)
                low, high = model.predict_interval(new).T
                shares.append(np.mean((low <= truth) & (truth <= high)))
            error = np.std(shares, ddof=1) / np.sqrt(len(shares))
            print(f"{name:22} {n_cases:5} cases  {np.mean(shares):.1%} ± {error:.1%}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    studies = {study.__name__: study for study in (precision, monotonic, coverage)}
    parser = argparse.ArgumentParser(usage=__doc__.replace("%", "%%"))
    parser.add_argument("study", choices=studies)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("names", nargs="*")
    parser.add_argument("--models", default="logistic,scorecard,equation")
    parser.add_argument("--rows", type=int, default=30_000)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=40)
    parser.add_argument("--optbinning")
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
