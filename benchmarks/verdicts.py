"""How often `compare` names a winner when there is none, and when there is one.

python benchmarks/verdicts.py shuffled ../shared/data/paper/pima.csv
python benchmarks/verdicts.py planted --rows 10000
"""

import argparse
from collections import Counter

import numpy as np
from sklearn.metrics import average_precision_score

from steelyard import compare
from steelyard.ensemble import EasyEnsembleClassifier
from steelyard.ensemble._plain_forest import Forest
from steelyard.io import read_table

RUNS = 40
# `cascade` is left out as a near twin of `easy`, so that exactly one method gains.
RIVALS = ["threshold", "weights", "rus", "gus", "ros", "smote", "adasyn", "enn", "smote-enn"]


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


def additive_table(n_rows: int, strength: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """5% rare rows, shifted a little in each of 16 columns: easier for stumps than for trees."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) < n_rows // 20).astype(int)
    return rng.normal(size=(n_rows, 16)) + strength * y[:, None], y


def true_gain(n_rows: int, strength: float) -> float:
    """What `easy` gains over the forest on fresh rows, when trained on a fold's worth."""
    fresh, truth = additive_table(100_000, strength, 10**6)
    gains = []
    for seed in range(8):
        X, y = additive_table(n_rows * 4 // 5, strength, 10**5 + seed)
        models = (EasyEnsembleClassifier(random_state=seed), Forest(random_state=seed))
        easy, none = (
            average_precision_score(truth, model.fit(X, y).predict_proba(fresh)[:, 1])
            for model in models
        )
        gains.append(easy - none)
    return float(np.mean(gains))


def planted(n_rows: int, strength: float, runs: int, jobs: int) -> None:
    print(f"True gain of easy in average precision: {true_gain(n_rows, strength):.3f}", flush=True)
    winners: Counter[str | None] = Counter()
    for seed in range(runs):
        X, y = additive_table(n_rows, strength, seed)
        study = compare(X, y, methods=[*RIVALS, "easy"], tune=False, random_state=seed, n_jobs=jobs)
        winners[study.winner] += 1
    print(f"Winners in {runs} runs on {n_rows:,} rows: {dict(winners)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["shuffled", "planted"])
    parser.add_argument("file", nargs="?")
    parser.add_argument("--target", default="label")
    parser.add_argument("--rows", type=int, default=4000)
    parser.add_argument("--strength", type=float, default=0.5)
    parser.add_argument("--runs", type=int, default=RUNS)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    if args.case == "shuffled":
        shuffled(args.file, args.target, args.jobs)
    else:
        planted(args.rows, args.strength, args.runs, args.jobs)
