"""How often `compare` names a winner when there is none, and when there is one.

python benchmarks/verdicts.py shuffled ../shared/data/paper/haberman.csv
python benchmarks/verdicts.py planted
"""

import argparse
from collections import Counter

import numpy as np
from scipy.optimize import brentq
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from steelyard import compare
from steelyard._training.recipes.methods import DEFAULT_METHODS
from steelyard.io import read_table

RUNS = 40
GAIN = 0.10


def shuffled(path: str, target: str, jobs: int) -> None:
    frame = read_table(path).frame
    X, y = frame.drop(target), frame[target].to_numpy()
    winners, aucs = [], {}
    for seed in range(RUNS):
        labels = np.random.default_rng(seed).permutation(y)
        study = compare(X, labels, tune=False, random_state=seed, n_jobs=jobs)
        winners += [study.winner] if study.winner else []
        for result in study:
            aucs.setdefault(result.name, []).append(result.metrics["roc_auc"].mean)
    for name, values in aucs.items():
        print(f"{name:10} ROC AUC {np.mean(values):.3f} ({min(values):.3f} to {max(values):.3f})")
    print(f"A winner was named in {len(winners)} of {RUNS} shuffles: {winners}")


def curved_table(n_rows: int, spread: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """5% rare rows, shifted, and `spread` times as wide in one column, which no line can use."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) < n_rows // 20).astype(int)
    X = rng.normal(size=(n_rows, 5))
    X[y == 1, 0] *= spread
    X[y == 1, 1:] += 0.9
    return X, y


def true_gain(n_rows: int, spread: float) -> float:
    """What the quadratic model gains on fresh rows, when both are trained on a fold's worth."""
    fresh, truth = curved_table(400_000, spread, 10**6)
    gains = []
    for seed in range(10):
        X, y = curved_table(n_rows * 4 // 5, spread, 10**5 + seed)
        curved, straight = (
            average_precision_score(truth, model.fit(X, y).predict_proba(fresh)[:, 1])
            for model in (QuadraticDiscriminantAnalysis(), LogisticRegression())
        )
        gains.append(curved - straight)
    return float(np.mean(gains))


def planted(n_rows: int, jobs: int) -> None:
    """The default methods on a logistic model, and one more that truly gains `GAIN`."""
    spread = brentq(lambda spread: true_gain(n_rows, spread) - GAIN, 1, 4, xtol=0.005)
    print(f"True gain in average precision: {true_gain(n_rows, spread):.3f}", flush=True)
    methods = [*DEFAULT_METHODS, ("planted", QuadraticDiscriminantAnalysis())]
    settings = {"methods": methods, "model": "logistic", "tune": False, "n_jobs": jobs}
    winners = Counter(
        compare(*curved_table(n_rows, spread, seed), random_state=seed, **settings).winner
        for seed in range(RUNS)
    )
    print(f"Winners in {RUNS} runs on {n_rows:,} rows: {dict(winners)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["shuffled", "planted"])
    parser.add_argument("file", nargs="?")
    parser.add_argument("--target", default="label")
    parser.add_argument("--rows", type=int, default=6000)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    if args.case == "shuffled":
        shuffled(args.file, args.target, args.jobs)
    else:
        planted(args.rows, args.jobs)
