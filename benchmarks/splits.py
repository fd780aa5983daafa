"""Do the figures and promises of a fit hold in use, when nothing is said about the split?

    python benchmarks/splits.py honesty [--model NAME] [--rows N] [--seeds N]
    python benchmarks/splits.py ordinary [--tables N] | cost [TABLE ...]

`honesty` fits tables with a time or a recurring unit, and tests on later rows or new units. It also
fits them shuffled, for comparison. `ordinary` counts how often the screen acts on tables with no
such trouble, and `cost` gives its processor time as a share of a default fit.
"""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.metrics import recall_score, roc_auc_score
from threadpoolctl import threadpool_limits

from steelyard import RareEventClassifier
from steelyard._features.preparing import Training, prepare
from steelyard._features.schema_learning import ColumnOptions
from steelyard.datasets import make_fraud
from steelyard.decision import MinRecall
from steelyard.exceptions import SteelyardError

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
RECALL = 0.8
Tables = tuple[pl.DataFrame, pl.DataFrame]  # To fit on, and to use the model on.


def read(path: Path) -> pl.DataFrame:
    if path.suffix == ".csv":
        return pl.read_csv(path, infer_schema_length=None)
    return pl.read_parquet(path)


def draw(rng: np.random.Generator, log_odds: Any) -> Any:
    return (rng.random(len(log_odds)) < expit(log_odds)).astype(int)


def dates(days: Any) -> Any:
    return np.datetime64("2025-01-01", "ms") + (days * 86_400_000).astype("m8[ms]")


def later(name: str, time: str, rng: np.random.Generator, most: int) -> Tables:
    table = read(DATA / "messy" / f"{name}.parquet").sort(time, maintain_order=True)
    if "terminal" in table.columns:  # Whole terminals, so that they recur as often as they did.
        some = rng.random(table["terminal"].max() + 1) < most / len(table)
        table = table.filter(some[table["terminal"].to_numpy()])
    elif len(table) > most:
        table = table.filter(rng.random(len(table)) < most / len(table))
    return table[: int(0.7 * len(table))], table[int(0.7 * len(table)) :]


def new_units(name: str, unit: str, rng: np.random.Generator, most: int) -> Tables:
    table = read(DATA / "messy" / f"{name}.parquet")
    codes = table[unit].fill_null(strategy="min").rank("dense").to_numpy()
    place = rng.random(codes.max() + 1)[codes]
    cut = 0.7 * min(1, most / len(table))
    return table.filter(place < cut), table.filter(place >= cut)


def clinic(rng: np.random.Generator, most: int) -> Tables:
    """Each patient has one outcome, and measurements that give the patient away."""
    who, own = np.repeat(np.arange(3000), 5), rng.normal(size=(3, 3000))
    table = pl.DataFrame(
        {
            "patient": [f"P{number:05d}" for number in who],
            "height": (170 + 9 * own[0]).round(1)[who],
            "weight": (75 + 12 * own[1]).round(1)[who],
            "marker": own[2][who] + 0.7 * rng.normal(size=len(who)),
            "label": draw(rng, 1.2 * own[2] - 2)[who],
        }
    )
    return table[:6000], table[6000:]


def customers(rng: np.random.Generator, most: int) -> Tables:
    """Each customer has a risk of their own, and a whole number for an id."""
    who, x = np.repeat(np.arange(1500), 16), rng.normal(size=24_000)
    risk = x + 1.8 * rng.normal(size=1500)[who] - 3.5
    table = pl.DataFrame({"customer_id": who, "x": x, "label": draw(rng, risk)})
    return table[:12_000], table[12_000:]


def outages(rng: np.random.Generator, most: int) -> Tables:
    """One day in six is bad."""
    day, x = np.sort(rng.uniform(0, 360, 18_000)), rng.normal(size=18_000)
    risk = x + 3 * (rng.random(360) < 1 / 6)[day.astype(int)] - 4
    table = pl.DataFrame({"date": dates(day), "x": x, "label": draw(rng, risk)})
    return table[:12_000], table[12_000:]


TABLES: dict[str, Callable[[np.random.Generator, int], Tables]] = {
    "flights, later": partial(later, "flights_late", "scheduled"),
    "card payments, later": partial(later, "card_transactions", "time"),
    "restaurants, new names": partial(new_units, "restaurant_low_score", "business_name"),
    "Tate, new artists": partial(new_units, "tate_recent", "artist"),
    "Amazon, new managers": partial(new_units, "amazon_access", "MGR_ID"),
    "clinic, new patients": clinic,
    "customers, new ones": customers,
    "outages, later": outages,
}


def measure(tables: Tables, model: str, seed: int) -> dict[str, Any]:
    (X, y), (new, truth) = ((table.drop("label"), table["label"]) for table in tables)
    treatment = "auto" if model == "auto" else "none"
    make = partial(
        RareEventClassifier, model=model, treatment=treatment, n_jobs=1, random_state=seed
    )
    fitted, shuffled = make().fit(X, y), make()._fit(Training(X, y, screens=False))
    found: dict[str, Any] = {"found": ", ".join(fitted.summary_.split.found)}
    for prefix, own in (("", fitted), ("shuffled ", shuffled)):
        said, true = (
            own.summary_.metrics["roc_auc"],
            roc_auc_score(truth, own.predict_proba(new)[:, 1]),
        )
        found |= {} if prefix else {"reported": said, "true": true}
        found[f"{prefix}excess"] = said - true
    try:
        found["recall"] = recall_score(truth, make(MinRecall(RECALL)).fit(X, y).predict(new))
    except SteelyardError:
        found["recall"] = None
    return found | {"recall error": (RECALL * (1 - RECALL) / truth.sum()) ** 0.5}


def honesty(given: argparse.Namespace) -> None:
    results = pl.DataFrame(
        {"table": name} | measure(make(np.random.default_rng(seed), given.rows), given.model, seed)
        for name, make in TABLES.items()
        for seed in range(given.seeds)
    )
    with pl.Config(tbl_rows=-1, tbl_cols=-1, float_precision=3, tbl_width_chars=160):
        print(results)
    for name in ("excess", "shuffled excess"):
        own = results[name]
        print(f"ROC AUC, {name}: mean {own.mean():+.3f}, mean size {own.abs().mean():.3f}")
    missed = (results["recall"] < RECALL - 2 * results["recall error"]).sum()
    refused = results["recall"].null_count()
    print(f"Of {len(results)} promises of recall {RECALL}, {missed} missed and {refused} refused.")


def untroubled(n_tables: int) -> Iterator[pl.DataFrame]:
    """Generate tables whose dates and ids mean nothing, and whose countries are no units."""
    for seed in range(n_tables):
        rng = np.random.default_rng(seed)
        n_rows = int(np.exp(rng.uniform(np.log(400), np.log(8000))))
        if seed % 5 == 0:
            table = make_fraud(n_rows, rate=0.06, random_state=seed).rename({"fraud": "label"})
            yield table.drop("customer", "age", "account_days")  # These do tell customers apart.
            continue
        x, country = rng.normal(size=(rng.integers(2, 9), n_rows)), rng.integers(70, size=n_rows)
        risk = rng.uniform(0, 2) * x[0] + rng.uniform() * x[1] ** 2 / 2 + rng.uniform(-4, -2)
        names = np.array([first + second for first in "ABCDEFG" for second in "KLMNOPQRST"])
        day = rng.uniform(0, rng.choice([30, 365, 1500]), n_rows)
        table = pl.DataFrame({f"x{j}": column for j, column in enumerate(x)})
        yield table.with_columns(
            date=dates(np.sort(day) if seed % 2 else day.round()),
            customer_id=rng.integers(n_rows // rng.integers(2, 8), size=n_rows),
            country=names[country],
            label=draw(rng, risk + 0.5 * rng.normal(size=70)[country]),
        )


def outcome(table: pl.DataFrame) -> str:
    try:
        split = prepare(table.drop("label"), table["label"], ColumnOptions()).split
    except SteelyardError as question:
        return str(question)
    return split.reason if split.found else ""


def ordinary(given: argparse.Namespace) -> None:
    paths = sorted([*DATA.glob("bench/*.parquet"), *DATA.glob("paper/*.csv")])
    for kind, tables in (
        ("public", ((path.stem, read(path)) for path in paths)),
        ("generated", enumerate(untroubled(given.tables))),
    ):
        outcomes = {name: outcome(table) for name, table in tables}
        acted = [f"  {name}: {text}" for name, text in outcomes.items() if text]
        print(f"{len(acted)} of {len(outcomes)} {kind} tables", *acted, sep="\n")


def timed(work: Callable[[], Any]) -> float:
    start = process_time()
    work()
    return process_time() - start


def cost(given: argparse.Namespace) -> None:
    tables = {name: read(next(DATA.glob(f"*/{name}.*"))) for name in given.names}
    tables["make_fraud(3000)"] = make_fraud(3000, rate=0.06).rename({"fraud": "label"})
    RareEventClassifier(n_jobs=1).fit(
        np.random.default_rng(0).normal(size=(99, 2)), np.arange(99) % 3
    )
    for name, table in tables.items():
        X, y = table.drop("label"), table["label"]
        with_screen, without = (
            timed(partial(prepare, X, y, ColumnOptions(), screens=screens))
            for screens in (True, False)
        )
        whole = timed(partial(RareEventClassifier(n_jobs=1, random_state=0).fit, X, y))
        print(f"{name}: {(with_screen - without) / whole:.1%} of {whole:.1f} s")


def main() -> None:
    parts = {part.__name__: part for part in (honesty, ordinary, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--model", default="lightgbm")
    parser.add_argument("--rows", type=int, default=40_000)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--tables", type=int, default=300)
    given = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        parts[given.part](given)


if __name__ == "__main__":
    main()
