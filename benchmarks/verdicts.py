"""How often `compare` names a winner when there is none, and when there is one.

python benchmarks/verdicts.py shuffled ../shared/data/paper/haberman.csv
python benchmarks/verdicts.py planted
python benchmarks/verdicts.py looks
"""

import argparse
from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy.optimize import brentq
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from steelyard import compare
from steelyard._evaluation.validation.design import Design, default_repeats, make_design
from steelyard._features.preparing import prepare
from steelyard._features.schema_learning import ColumnOptions
from steelyard._training.recipes.methods import DEFAULT_METHODS
from steelyard._training.studies.results import Result, with_differences
from steelyard._training.studies.second_look import further_design, look_twice
from steelyard.io import read_table

RUNS = 40
GAIN = 0.10
N_EQUALS = 12
# How far the rare rows lie out in a column that only the planted method sees.
PLANTED_SHIFTS = {"small gain": 0.75, "large gain": 1.0}
METRIC = "average_precision"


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


def precisions_by_fold(X: np.ndarray, y: np.ndarray, design: Design) -> np.ndarray:
    """Return average precision by (method, fold), for linear discriminants on different columns.

    Each of the first `N_EQUALS` omits one of as many equally useful columns, so none truly gains.
    Each later one is the first with a further column.
    """
    columns = [np.delete(np.arange(N_EQUALS), j) for j in range(N_EQUALS)]
    columns += [np.append(columns[0], j) for j in range(N_EQUALS, X.shape[1])]
    found = []
    for split in design.outer_splits:
        rows, rare = X[split.train], y[split.train]
        covariance, gap = np.cov(rows.T), rows[rare].mean(axis=0) - rows[~rare].mean(axis=0)
        slopes = np.zeros((len(columns), X.shape[1]))
        for slope, own in zip(slopes, columns, strict=True):
            slope[own] = np.linalg.solve(covariance[np.ix_(own, own)], gap[own])
        hits = y[split.test][np.argsort(-slopes @ X[split.test].T, axis=1)]
        precision = hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)
        found.append((hits * precision).sum(axis=1) / hits.sum(axis=1))
    return np.transpose(found)


def replayed(
    first: dict[str, np.ndarray], further: dict[str, np.ndarray], design: Design
) -> Iterator[tuple[str, list[Result], int]]:
    """Yield each rule's name, its results on these folds, and the number of fits that it needs."""

    def results(n_folds: int) -> list[Result]:
        by_fold = {
            name: {METRIC: np.append(first[name], further[name])[:n_folds]} for name in first
        }
        return [
            Result(name, name, "", None, {}, None, None, by_fold=own, _baseline="none")
            for name, own in by_fold.items()
        ]

    for repeats in (design.n_repeats, 3):
        n_folds = repeats * design.n_folds
        found = with_differences(results(n_folds), METRIC, design.overlap)
        yield f"{repeats} fixed", found, n_folds * len(first)
    shared = results(len(design.folds))
    found = look_twice(shared, METRIC, design, lambda names: {n: further[n] for n in names})
    drawn = [r.further_folds for r in found if r.further_folds is not None]
    yield "two looks", found, len(design.folds) * len(first) + sum(map(len, drawn))


def looks(n_rows: int, runs: int, first_seed: int) -> None:
    """Replay fixed numbers of draws and the default's two looks on the same fold metrics."""
    equals = ["none", *map(str, range(1, N_EQUALS))]
    names, shifts = [*equals, *PLANTED_SHIFTS], [0.5] * N_EQUALS + [*PLANTED_SHIFTS.values()]
    cases = {"no gain": equals} | {name: [*equals, name] for name in PLANTED_SHIFTS}
    named, fits, gains = Counter(), Counter(), []
    y = np.arange(n_rows) < n_rows // 20
    problem = prepare(np.random.default_rng(0).normal(size=(n_rows, 1)), y, ColumnOptions()).problem
    for seed in range(first_seed, first_seed + runs):
        X = np.random.default_rng(seed).normal(size=(n_rows, len(shifts))) + np.outer(y, shifts)
        design = make_design(problem, 5, default_repeats(n_rows), seed, tune=False)
        if (more := further_design(problem, design, tune=False)) is None:
            raise SystemExit("A table of this size is drawn often enough for one look.")
        first, further = (
            dict(zip(names, precisions_by_fold(X, y, d), strict=True)) for d in (design, more)
        )
        gains.append([np.mean(first[name] - first["none"]) for name in PLANTED_SHIFTS])
        for case, methods in cases.items():
            for rule, results, n_fits in replayed({m: first[m] for m in methods}, further, design):
                better = {r.name for r in results[1:] if r.difference.finding == "better"}
                named[case, rule] += case in better if case in PLANTED_SHIFTS else bool(better)
                fits[case, rule] += n_fits
    print(f"{runs} runs on {n_rows:,} rows. The gains are {np.mean(gains, axis=0).round(3)}.")
    for (case, rule), count in named.items():
        print(f"{case:11} {rule:10} named in {count:4}; {fits[case, rule] / runs:.0f} fits a run")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["shuffled", "planted", "looks"])
    parser.add_argument("file", nargs="?")
    parser.add_argument("--target", default="label")
    parser.add_argument("--rows", type=int, default=6000)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.case == "shuffled":
        shuffled(args.file, args.target, args.jobs)
    elif args.case == "looks":
        looks(args.rows, args.runs, args.seed)
    else:
        planted(args.rows, args.jobs)
