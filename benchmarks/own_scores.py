"""Models of XGBoost's scores: does a promise hold, and does recalibration mend a risen rate?

    python benchmarks/own_scores.py FOLDER [--tables adult,bank_marketing,nass_cds] [--draws 100]

XGBoost is fitted on a third of a table, and scores the rest, which stands for the population. Each
draw takes rows from it with replacement, so the true recall and rate of every model are known.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier

from steelyard import RareEventClassifier
from steelyard.decision import MinRecall

GOAL = MinRecall(0.9, confidence=0.95)
CASES_TO_FIT, CASES_TO_RECALIBRATE, RISE = 400, 200, 3


def scored_population(path: Path) -> tuple[pd.DataFrame, np.ndarray, XGBClassifier]:
    """Return rows that XGBoost has not seen, their labels, and that model, which is rebalanced."""
    X = pd.read_parquet(path)
    labels = X.pop("label")
    y = (labels == labels.value_counts().idxmin()).to_numpy().astype(int)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))
    old, X, y_old, y = train_test_split(X, y, train_size=1 / 3, stratify=y, random_state=0)
    weight = (1 - y.mean()) / y.mean()
    mine = XGBClassifier(max_depth=4, scale_pos_weight=weight, enable_categorical=True, n_jobs=1)
    return X, y, mine.fit(old, y_old)


def draw(y: np.ndarray, rate: float, n_cases: int, rng: np.random.Generator) -> np.ndarray:
    """Draw rows in which `n_cases` cases are expected, at a share of `rate`."""
    chances = np.where(y, rate / y.sum(), (1 - rate) / (1 - y).sum())
    return rng.choice(len(y), round(n_cases / rate), p=chances)


def measure(path: Path, n_draws: int) -> dict[str, float]:
    X, y, mine = scored_population(path)
    scores = pd.DataFrame({"risk": mine.predict_proba(X)[:, 1]})
    rate, rng, found = y.mean(), np.random.default_rng(0), []
    risen = min(RISE * rate, 0.75)
    in_risen = np.where(y, risen / rate, (1 - risen) / (1 - rate))
    for seed in range(n_draws):
        rows, recent = draw(y, rate, CASES_TO_FIT, rng), draw(y, risen, CASES_TO_RECALIBRATE, rng)
        model = RareEventClassifier(GOAL, score_column="risk", pos_label=1, random_state=seed)
        before = model.fit(scores.iloc[rows], y[rows]).predict_proba(scores)[:, 1]
        newer = model.recalibrate(scores.iloc[recent], y[recent])
        after = newer.predict_proba(scores)[:, 1]
        found.append(
            (
                model.predict(scores)[y == 1].mean(),
                before.mean() / rate,
                np.average(before, weights=in_risen) / risen,
                np.average(after, weights=in_risen) / risen,
                newer.predict(scores)[y == 1].mean(),
                np.array_equal(*(np.argsort(p, kind="stable") for p in (before, after))),
            )
        )
    recall, mean, stale, mended, recall_after, same_order = np.array(found).T
    frozen = RareEventClassifier(GOAL, model=FrozenEstimator(mine), random_state=0).fit(X, y)
    return {
        "rate": rate,
        "XGBoost's ROC AUC": roc_auc_score(y, scores["risk"]),
        "XGBoost's own mean / rate": scores["risk"].mean() / rate,
        "promise kept": np.mean(recall >= GOAL.recall),
        "mean recall": recall.mean(),
        "mean probability / rate": mean.mean(),
        "  within 10%": np.mean(abs(mean - 1) <= 0.1),
        "  of a FrozenEstimator, on all rows": frozen.predict_proba(X)[:, 1].mean() / rate,
        "risen rate": risen,
        "mean probability / risen rate": stale.mean(),
        "  recalibrated": mended.mean(),
        "  within 15%": np.mean(abs(mended - 1) <= 0.15),
        "  promise kept": np.mean(recall_after >= GOAL.recall),
        "  same ranking": same_order.mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", default="adult,bank_marketing,nass_cds")
    parser.add_argument("--draws", type=int, default=100)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    names = given.tables.split(",")
    found = {name: measure(given.folder / f"{name}.parquet", given.draws) for name in names}
    print(pd.DataFrame(found).round(3).to_string())


if __name__ == "__main__":
    main()
