"""How often MinRecall and MinPrecision are broken on new data, and how true the reported MCC is.

    python benchmarks/decisions_promises.py [--runs N] [--only PART,...]

The parts are simulations, each with a known truth:

- `rows`: 500 positives and 9,500 negatives from two normal distributions, and a logistic model.
- `dependence`: the same signal, with groups, unequal weights or a drift. The score is the feature.
- `folds`: a promise that `with_goal` sets on out-of-fold scores, for models that refit unstably.
- `mcc`: the MCC in a model's summary, less its MCC on new rows.
"""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from scipy.special import expit
from scipy.stats import norm
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import matthews_corrcoef
from sklearn.neighbors import KNeighborsClassifier

from steelyard import RareEventClassifier
from steelyard.decision import MinPrecision, MinRecall, ThresholdClassifier
from steelyard.exceptions import DataError, SteelyardWarning

POSITIVES, NEGATIVES, GAP = 500, 9_500, 2.0
GRID = np.linspace(-2, 6, 8001)
GOALS = {"recall": MinRecall(0.9), "precision": MinPrecision(0.5)}
QUICK: dict[str, Any] = {"model": "logistic", "treatment": "none", "n_jobs": 1}

Rates = dict[str, float]


class FirstColumn(ClassifierMixin, BaseEstimator):
    """A classifier whose score is the first column, so that only the threshold is at stake."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> FirstColumn:
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X: Any) -> Any:
        return X[:, 0]


def report(name: str, fits: Iterable[Callable[[], Any]], truth: Callable[[Any], Rates]) -> None:
    reached: dict[str, list[float]] = {rate: [] for rate in GOALS}
    n_runs = 0
    for fit in fits:
        n_runs, model = n_runs + 1, fit()
        for rate, goal in GOALS.items():
            try:
                reached[rate].append(truth(model.with_goal(goal))[rate])
            except DataError:  # It refused to promise.
                continue
    for rate, values in reached.items():
        missed = sum(value < getattr(GOALS[rate], rate) for value in values)
        mean = f"; mean {np.mean(values):.3f}" if values else ""
        print(
            f"{name}, {rate}: of {n_runs} runs, {missed} missed ({missed / n_runs:.1%}) and "
            f"{n_runs - len(values)} refused{mean}",
            flush=True,
        )


def rates_of(flagged: Any, y: Any, weights: Any = 1) -> Rates:
    hits = np.sum(weights * flagged * y)
    return {
        "recall": hits / np.sum(weights * y),
        "precision": hits / max(np.sum(weights * flagged), 1e-9),
    }


def rows(runs: int) -> None:
    y = np.repeat([1, 0], [POSITIVES, NEGATIVES])

    def truth(model: Any) -> Rates:
        cut = GRID[model.predict(GRID[:, None]).argmax()]
        hits, alarms = POSITIVES * norm.sf(cut - GAP), NEGATIVES * norm.sf(cut)
        return {"recall": hits / POSITIVES, "precision": hits / (hits + alarms)}

    def fit(make: Any, seed: int) -> Any:
        X = (np.random.default_rng(seed).normal(size=len(y)) + GAP * y)[:, None]
        return make(GOALS["recall"], random_state=seed).fit(X, y)

    for name, make, n_runs in (
        ("ThresholdClassifier", partial(ThresholdClassifier, LogisticRegression()), runs),
        ("RareEventClassifier", partial(RareEventClassifier, **QUICK), runs // 10),
    ):
        report(name, (partial(fit, make, seed) for seed in range(n_runs)), truth)


def grouped(rng: Any, new: bool, *, shared: float, even: bool = True) -> tuple[Any, Any, Any]:
    """Draw 1,000 groups, a fifth of them positive. `shared` is the group's part of the variance."""
    n = 50_000 if new else 1000
    who = np.repeat(np.arange(n), 10 if even else np.ceil(rng.lognormal(1.5, 0.9, n)).astype(int))
    y = (rng.random(n) < 0.2)[who]
    noise = shared**0.5 * rng.normal(size=n)[who] + (1 - shared) ** 0.5 * rng.normal(size=len(who))
    return noise + GAP * y, y, {"groups": who}


def weighted(rng: Any, new: bool) -> tuple[Any, Any, Any]:
    """Draw rows whose weights vary widely. The heavy positives are the hard ones."""
    n = 500_000 if new else 5000
    y, size = rng.random(n) < 0.2, rng.normal(size=n)
    return rng.normal(size=n) + (GAP - 0.3 * size) * y, y, {"sample_weight": np.exp(0.7 * size)}


def drifting(rng: Any, new: bool, *, fall: float) -> tuple[Any, Any, Any]:
    """Draw rows whose signal falls by `fall` across the last 30%, and goes on falling after it."""
    time = rng.uniform(1, 1.3, 500_000) if new else rng.uniform(0, 1, 15_000)
    y = rng.random(len(time)) < 0.15
    return rng.normal(size=len(y)) + (GAP + fall * (1 - time) / 0.3) * y, y, {"time": time}


def dependence(runs: int) -> None:
    def fit(draw: Any, seed: int) -> Any:
        x, y, about = draw(np.random.default_rng(seed), False)
        model = ThresholdClassifier(FirstColumn(), "mcc", holdout=0.3, random_state=seed)
        return model.fit(x[:, None], y.astype(int), **about)

    def truth(x: Any, y: Any, about: Any, model: Any) -> Rates:
        return rates_of(x > model.threshold_, y, about.get("sample_weight", 1))

    for name, draw in {
        "groups of near copies": partial(grouped, shared=0.99),
        "groups, half alike": partial(grouped, shared=0.5),
        "groups of unequal sizes": partial(grouped, shared=0.8, even=False),
        "unequal weights": weighted,
        "no drift": partial(drifting, fall=0),
        "faint drift": partial(drifting, fall=0.3),
        "clear drift": partial(drifting, fall=0.7),
    }.items():
        new = draw(np.random.default_rng(runs), True)
        report(name, (partial(fit, draw, seed) for seed in range(runs)), partial(truth, *new))


def table(seed: int, n: int, slope: float, intercept: float) -> tuple[Any, Any]:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 6))
    return X, (rng.random(n) < expit(slope * X[:, 0] + intercept)).astype(int)


def folds(runs: int) -> None:
    X, y = table(runs, 8000, 2.5, -3)

    def fit(make: Any, seed: int) -> Any:
        return make("mcc", random_state=seed).fit(*table(seed, 1200, 2.5, -3))

    boosting = LGBMClassifier(n_estimators=40, n_jobs=1, verbose=-1)
    for name, make in {
        "LightGBM": partial(ThresholdClassifier, boosting),
        "30 neighbours": partial(ThresholdClassifier, KNeighborsClassifier(30, algorithm="brute")),
        "RareEventClassifier": partial(RareEventClassifier, **QUICK | {"model": "lightgbm"}),
    }.items():
        fits = (partial(fit, make, seed) for seed in range(runs // 10))
        report(f"{name} on folds", fits, lambda model: rates_of(model.predict(X), y))


def mcc(runs: int) -> None:
    X, y = table(runs, 40_000, 0.8, -3.4)
    for n in (600, 3000):
        figures = []
        for seed in range(runs // 10):
            model = RareEventClassifier(**QUICK, random_state=seed).fit(*table(seed, n, 0.8, -3.4))
            held = model.held_out_proba_[:, 1] > model.threshold_
            chosen = matthews_corrcoef(table(seed, n, 0.8, -3.4)[1][model.held_out_rows_], held)
            said = model.summary_.goal.measures["mcc"].value
            figures.append((said, chosen, matthews_corrcoef(y, model.predict(X))))
        said, chosen, true = np.transpose(figures)
        print(
            f"MCC, {n} rows, {len(true)} runs: true {true.mean():.3f}, reported {said.mean():.3f} "
            f"(standard error {np.std(said - true) / len(true) ** 0.5:.3f}), and "
            f"{chosen.mean():.3f} on the rows that chose the threshold"
        )


def main() -> None:
    parts = {part.__name__: part for part in (rows, dependence, folds, mcc)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--only", default=",".join(parts))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", SteelyardWarning)
    for name in arguments.only.split(","):
        parts[name](arguments.runs)


if __name__ == "__main__":
    main()
