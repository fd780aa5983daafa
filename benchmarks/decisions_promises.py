"""How often MinRecall and MinPrecision are broken on new data, in simulation.

    python benchmarks/decisions_promises.py [--runs N]

Each run draws 500 positives and 9,500 negatives from two normal distributions, and fits
ThresholdClassifier and RareEventClassifier with a logistic model. Its rule flags the rows above
some value of the one feature, so its true recall and precision follow exactly.
"""

from __future__ import annotations

import argparse
from typing import Any

import numpy as np
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from steelyard import RareEventClassifier
from steelyard.decision import MinPrecision, MinRecall, ThresholdClassifier
from steelyard.exceptions import DataError

POSITIVES, NEGATIVES, GAP = 500, 9_500, 2.0
GRID = np.linspace(-2, 6, 8001)


def truth_about(model: Any) -> dict[str, float]:
    cut = GRID[model.predict(GRID[:, None]).argmax()]
    hits, alarms = POSITIVES * norm.sf(cut - GAP), NEGATIVES * norm.sf(cut)
    return {"recall": hits / POSITIVES, "precision": hits / (hits + alarms)}


def make(kind: str, goal: Any, seed: int) -> Any:
    if kind == "ThresholdClassifier":
        return ThresholdClassifier(LogisticRegression(), goal, random_state=seed)
    return RareEventClassifier(
        goal, model="logistic", treatment="none", n_jobs=1, random_state=seed
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    runs, y = parser.parse_args().runs, np.repeat([1, 0], [POSITIVES, NEGATIVES])
    goals = {"recall": MinRecall(0.9), "precision": MinPrecision(0.5)}
    for kind, n_runs in (("ThresholdClassifier", runs), ("RareEventClassifier", runs // 10)):
        reached: dict[str, list[float]] = {name: [] for name in goals}
        for seed in range(n_runs):
            X = (np.random.default_rng(seed).normal(size=len(y)) + GAP * y)[:, None]
            model = make(kind, goals["recall"], seed).fit(X, y)
            for name, goal in goals.items():
                try:
                    reached[name].append(truth_about(model.with_goal(goal))[name])
                except DataError:  # It refused to promise.
                    continue
        for name, goal in goals.items():
            values = np.array(reached[name])
            missed, error = (
                np.mean(values < getattr(goal, name)),
                np.sqrt(0.05 * 0.95 / len(values)),
            )
            print(
                f"{kind}, {goal}: missed in {missed:.1%} of {len(values)} runs (standard error "
                f"{error:.1%}), refused in {n_runs - len(values)}; mean {name} {values.mean():.3f}"
            )


if __name__ == "__main__":
    main()
