"""Whether an informed draw should replace the random one where `compare` and `fit` thin a table."""

from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import train_test_split

from benchmarks.further.tables import read, shown
from steelyard._core.tables import Table
from steelyard._evaluation.validation.problem import Problem, draw_each
from steelyard._features.preparing import prepare
from steelyard._features.schema_learning import ColumnOptions
from steelyard._training.recipes.recipe import EncodedTraining
from steelyard._training.recipes.resolving import configured, untreated
from steelyard.under_sampling import InformedUnderSampler

# The fewest common rows that each model is ever thinned to, where a better draw would show most.
SIZES = {"logistic": 15_000, "forest": 60_000, "lightgbm": 100_000}


def generated(n_rows: int = 1_000_000) -> pd.DataFrame:
    """Ten normal columns, of which six set the log-odds, and not linearly."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 10))
    log_odds = X[:, 0] * X[:, 1] + 2 * np.abs(X[:, 2]) + 2 * np.sin(2 * X[:, 3]) + X[:, 4] - X[:, 5]
    return pd.DataFrame(X).add_prefix("x").assign(label=rng.random(n_rows) < expit(log_odds - 11))


def scores(problem: Problem, model: str, draw: str, seed: int, inputs: Table) -> np.ndarray:
    recipe, size = untreated(model, problem), SIZES[model]
    if draw == "informed":
        recipe = configured(recipe, InformedUnderSampler(sampling_strategy={0: size}), problem)
    else:
        rng = np.random.RandomState(seed)
        problem = problem.sample(draw_each(problem.labels.codes, size, rng))
    return recipe.scorer(EncodedTraining.learn(problem, seed))(inputs)[:, 1]


def large_tables(data: Path) -> str:
    """Two draws on one split, which holds out a quarter of the rows: the latest, if dated."""
    tables = {
        "covertype": read(data / "bench" / "covertype.parquet"),
        "card_transactions": read(data / "messy" / "card_transactions.parquet").sort_values("time"),
        "generated": generated(),
    }
    records = []
    for table, X in tables.items():
        y = X.pop("label").astype(int)
        order = {"shuffle": False} if "time" in X else {"stratify": y, "random_state": 0}
        X, X_test, y, y_test = train_test_split(X, y, **order)
        print(f"{table}: {len(y):,} training rows, {y.sum():,} of them rare")
        prepared = prepare(
            X, y, ColumnOptions(), time="time" if "time" in X else None, screens=False
        )
        problem, inputs = prepared.problem, prepared.schema.read(X_test).table
        for model in SIZES:
            for draw in ("random", "informed"):
                for seed in range(2):
                    start = process_time()
                    p = scores(problem, model, draw, seed, inputs)
                    figures = average_precision_score(y_test, p), 1000 * log_loss(y_test, p)
                    records.append((table, model, draw, *figures, process_time() - start))
    keys, values = ["table", "model", "draw"], ["AP", "1000 log loss", "seconds"]
    results = pd.DataFrame(records, columns=keys + values).groupby(keys, sort=False)
    return shown(results.mean().assign(**{"AP range": results["AP"].agg(np.ptp)}))
