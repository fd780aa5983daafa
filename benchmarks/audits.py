"""How often an audit's intervals cover the truth, and how many labels it saves.

python benchmarks/audits.py ../shared/data/bench
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from steelyard import RareEventClassifier
from steelyard._evaluation.evaluate import evaluate
from steelyard._model.audit import as_audit, audit_levels, draw_audit

TABLES = ("mammography", "nass_cds", "bank_marketing", "covertype", "adult")
MOST_FITTED, MOST_AUDITED, WHOLE_CHECKS = 8000, 50_000, 20


def uniform_labels(error: float, caught: int, missed: int, unflagged: int) -> int:
    """Return the size of a uniform sample of the unflagged rows whose recall has this RMS error."""
    rng, recall = np.random.default_rng(0), caught / (caught + missed)
    low, high = 1, unflagged
    while high - low > max(1, low // 100):
        n = (low + high) // 2
        seen = rng.hypergeometric(missed, unflagged - missed, n, 20_000)
        errors = caught / (caught + seen * unflagged / n) - recall
        low, high = (n, high) if np.sqrt(np.mean(errors**2)) > error else (low, n)
    return high


def measure(path: Path, n: int, repeats: int) -> dict[str, float]:
    table = pl.read_parquet(path).sample(fraction=1, shuffle=True, seed=0)
    cut = min(table.height // 3, MOST_FITTED)
    X, y = table.drop("label"), table["label"].to_numpy()
    classifier = RareEventClassifier(model="logistic", treatment="none", n_jobs=1, random_state=0)
    if "Elevation" in X.columns:  # In covertype it nearly gives the class, but is no leak.
        classifier.set_params(roles={"Elevation": "number"})
    model = classifier.fit(X[:cut], y[:cut], time=False)._model
    X, y = X[cut : cut + MOST_AUDITED], y[cut : cut + MOST_AUDITED]
    scored = classifier._scorer().score(X, labels=y)
    flagged, levels = scored.decisions == 1, audit_levels(model, scored)
    caught, missed = int(y[flagged].sum()), int(y[~flagged].sum())
    truths = caught / (caught + missed), missed, roc_auc_score(y, scored.probabilities[:, 1])
    covered, errors, alarms = [], [], []
    for seed in range(repeats):
        sample = next(draw_audit([levels], n, np.random.RandomState(seed)))
        rows = scored.take(sample.rows)
        rows = as_audit(model, replace(rows, weights=sample.weights), None)
        found = evaluate(rows, None, 1)
        figures = found.totals.confusion.recall(1), found.missed_cases, found.ranking["roc_auc"]
        covered.append([f.low <= true <= f.high for f, true in zip(figures, truths, strict=True)])
        errors.append(figures[0].value - truths[0])
        if seed < WHOLE_CHECKS:
            alarms.append(not classifier.check(X[sample.rows], y[sample.rows], sample.weights).ok)
    error = float(np.sqrt(np.mean(np.square(errors))))
    uniform = uniform_labels(error, caught, missed, int((~flagged).sum()))
    coverage = dict(zip(("covers recall", "missed", "AUC"), np.mean(covered, axis=0), strict=True))
    return {
        "recall": truths[0],
        "error": error,
        **coverage,
        "labels": n / uniform,
        "alarms": sum(alarms),
        "alarm on all rows": not classifier.check(X, y).ok,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--repeats", type=int, default=200)
    given, shares = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for name in TABLES:
        figures = measure(given.folder / f"{name}.parquet", given.rows, given.repeats)
        print(name, *(f"{key} {value:.3g};" for key, value in figures.items()), flush=True)
        shares.append(figures["labels"])
    print(f"Share of the labels, as a geometric mean: {np.exp(np.log(shares).mean()):.2f}")
