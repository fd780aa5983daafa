"""Training on a fiftieth of a large table, with the probabilities corrected afterwards."""

import time
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from steelyard.calibration import adjust_prevalence

from .datasets import Dataset
from .inference import mean_interval
from .jobs import Job, Results
from .markdown import interval, section, table
from .methods import make_sampler
from .scenarios import large_tables
from .settings import Settings

ALL_ROWS = "all rows"
SAMPLERS = (ALL_ROWS, "random", "GUS-spread", "GUS-guided")
MODELS = ("logistic", "LightGBM")
SHARE = 1 / 50


def jobs(settings: Settings) -> list[Job]:
    draws = 4 * settings.effort.draws
    return [
        Job((t.name, sampler), train_on_part, (t, sampler, 1 if sampler == ALL_ROWS else draws))
        for t in large_tables(settings)
        for sampler in SAMPLERS
    ]


def train_on_part(dataset: Dataset, sampler: str, draws: int) -> dict[str, list[dict[str, float]]]:
    """By model, the measures of each draw. The sample is half rare rows, if there are enough."""
    X, y = dataset.load()
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.25, stratify=y, random_state=0)
    scaler = StandardScaler().fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    total = round(len(y) * SHARE)
    rare = min(int(y.sum()), total // 2)
    measured: dict[str, list[dict[str, float]]] = {model: [] for model in MODELS}
    for seed in range(draws):
        start, X_part, y_part = time.process_time(), X, y
        if sampler != ALL_ROWS:
            X_part, y_part = make_sampler(sampler, seed, {0: total - rare, 1: rare}).fit_resample(
                X, y
            )
        drawing = time.process_time() - start
        for name in MODELS:
            start = time.process_time()
            model = _model(name).fit(X_part, y_part)
            seconds = drawing + time.process_time() - start
            p = adjust_prevalence(model.predict_proba(X_test)[:, 1], y_part.mean(), y.mean())
            measured[name].append(
                {
                    "log loss": log_loss(y_test, p),
                    "average precision": average_precision_score(y_test, p),
                    "rate": float(p.mean() / y_test.mean()),
                    "seconds": seconds,
                }
            )
    return measured


def _model(name: str) -> Any:
    if name == "logistic":
        return LogisticRegression(max_iter=1000)
    return LGBMClassifier(n_jobs=1, verbose=-1, random_state=0)


def report(results: Results, settings: Settings) -> str:
    parts = []
    for model in MODELS:
        rows = []
        for (name, sampler), measured in results.items():
            of = {key: [draw[key] for draw in measured[model]] for key in measured[model][0]}
            rate = f"{np.mean(of['rate']):.2f}"
            rate += f" ± {np.std(of['rate'], ddof=1):.2f}" if sampler != ALL_ROWS else ""
            loss = interval(*mean_interval(of["log loss"]), digits=4)
            seconds = f"{np.median(of['seconds']):.2f}"
            rows.append([name, sampler, loss, np.mean(of["average precision"]), rate, seconds])
        header = [
            "Table",
            "Rows",
            "Log loss",
            "Average precision",
            "Predicted / real rate",
            "Seconds",
        ]
        parts += [section(f"A fiftieth of the training rows: {model}"), table(header, rows)]
    return "\n\n".join(parts) if results else "No held-out table is large enough."
