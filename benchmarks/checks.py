"""How often `check` finds a problem when there is none, and when one was planted.

python benchmarks/checks.py fresh
python benchmarks/checks.py public ../shared/data/bench
python benchmarks/checks.py planted
python benchmarks/checks.py alerts
python benchmarks/checks.py against
python benchmarks/checks.py slices
python benchmarks/checks.py periods
"""

import argparse
import re
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from scipy.special import expit

from steelyard import RareEventClassifier
from steelyard.classifier import Check
from steelyard.decision import Budget, Costs, MinPrecision, MinRecall
from steelyard.exceptions import DataError

Columns = tuple[dict[str, Any], Any]

GOALS = {
    "mcc": "mcc",
    "f1": "f1",
    "prior": "prior",
    "costs": Costs(false_alarm=1, miss=10),
    "recall": MinRecall(0.7),
    "precision": MinPrecision(0.25),
    "budget": Budget(0.05),
}
MODELS, TRAINING_ROWS, CHECKED_ROWS = ("logistic", "lightgbm"), (1000, 4000), (40, 400, 4000)
START = pd.Timestamp("2024-01-01")
WORLD = np.random.default_rng(0)  # What training and later rows have in common.
EFFECTS = WORLD.normal(size=2000)
WORDS = np.array(["".join(WORLD.choice(list("etaoinsrldcum"), 3 + n % 5)) for n in range(2000)])


def zipf(rng: Generator, n_values: int, size: Any) -> np.ndarray:
    chances = 1 / np.arange(1, n_values + 1)
    return rng.choice(n_values, size, p=chances / chances.sum())


# Each kind gives its columns, and what they add to the log-odds. `month` counts from training.


def numbers(rng: Generator, n: int, month: int) -> Columns:
    return {f"x{j}": rng.lognormal(size=n).round(2) for j in range(30)}, 0


def awkward(rng: Generator, n: int, month: int) -> Columns:
    refund = rng.lognormal(3, 1, n).round(2) * (rng.random(n) < 0.05)
    ratio = np.where(rng.random(n) < 0.01, 999_999_999, rng.normal(size=n))
    lab = np.where(rng.random(n) < 0.9, np.nan, rng.normal(size=n))
    columns = {"refund": refund, "ratio": ratio, "lab": lab, "visits": rng.poisson(0.5, n)}
    return columns | {"flag": rng.random(n) < 0.01}, refund > 0


def categories(rng: Generator, n: int, month: int) -> Columns:
    shop, city, code = zipf(rng, 2000, n), rng.integers(300, size=n), rng.integers(40, size=n)
    columns = {"shop": WORDS[shop], "city": WORDS[city], "code": 1000 + 7 * code}
    channel = rng.choice(["web", "shop", "phone"], n, p=[0.9, 0.08, 0.02])
    return columns | {"channel": channel}, 0.7 * EFFECTS[shop] + 1.5 * EFFECTS[code]


def text(rng: Generator, n: int, month: int) -> Columns:
    urgent = rng.random(n) < 0.05
    notes = [" ".join(WORDS[row[: 5 + row[0] % 7]]) for row in zipf(rng, 2000, (n, 12))]
    return {"note": np.char.add(notes, np.where(urgent, " urgent", ""))}, 2 * urgent


def times(rng: Generator, n: int, month: int) -> Columns:
    """Later rows span anything from a day to two months."""
    days = rng.integers(rng.integers(1, 60) if month else 90, size=n) + 100 * month
    hours = rng.normal(14, 4, n) % 24
    born = START - pd.to_timedelta(rng.integers(7000, 30000, n), "D")
    paid = START + pd.to_timedelta(24 * days + hours, "h").round("s")
    return {"paid": paid, "born": born}, 1.5 * (hours < 7)


def snapshots(rng: Generator, n: int, month: int) -> Columns:
    months = rng.integers(3, size=n) + 24 + month if month else rng.integers(24, size=n)
    return {"as_of": (np.datetime64("2022-01") + months).astype("datetime64[s]")}, 0


def grouped(rng: Generator, n: int, month: int) -> Columns:
    """Ten rows of each customer, and later rows of new ones."""
    customer = rng.integers(n // 10, size=n)
    own = rng.normal(size=(3, n))[:, customer]
    columns = {"customer": customer, "age": (45 + 12 * own[0]).round(), "income": np.exp(own[1])}
    return columns | {"region": WORDS[zipf(rng, 60, n)[customer]]}, 0.5 * (own[0] + own[2])


def entities(rng: Generator, n: int, month: int) -> Columns:
    """Cards that pay at a steady pace, so that more rows take longer."""
    card = rng.integers(150, size=n)
    paid = START + pd.to_timedelta(np.sort(rng.random(n)) * n / 40 + 400 * month, "D").round("s")
    return {"card": WORDS[card], "paid": paid, "amount": rng.lognormal(size=n)}, EFFECTS[card]


def outbreaks(rng: Generator, n: int, month: int) -> Columns:
    """Terminals that are compromised for two weeks at a time, and labels that take three days."""
    day, terminal = np.sort(rng.random(n)) * n / 100, rng.integers(100, size=n)
    starts = rng.random((100, int(day[-1]) + 15)) < 0.003
    is_open = sliding_window_view(starts, 14, axis=1).any(axis=2)
    paid = START + pd.to_timedelta(day + 400 * month, "D").round("s")
    columns = {"card": terminal, "paid": paid, "amount": rng.lognormal(size=n)}
    return columns, 5 * is_open[terminal, day.astype(int)]


def dated(rng: Generator, n: int, month: int) -> Columns:
    """Rows in the order of a date that means nothing, 20 a day. The fit is told nothing of it."""
    return {"paid": START + pd.to_timedelta(np.arange(n) // 20 + 400 * month, "D")}, 0


def plain(rng: Generator, n: int, month: int) -> Columns:
    return {}, 0


KINDS = {f.__name__: f for f in (numbers, awkward, categories, text, times, snapshots)}
KINDS |= {"grouped": grouped, "entities": entities, "outbreaks": outbreaks}
KINDS |= {"dated": dated, "dated, forward": dated}
KINDS |= dict.fromkeys(["very rare", "weak", "separable", "many classes", "alerts labelled"], plain)
LABEL_DELAYS = {"entities": 0, "outbreaks": "3d"}
LAST_LABELS = {"outbreaks": "2100-01-01"}  # Later rows may be dated in the future.
SIGNALS = {"weak": (0.6, -2.3), "separable": (12, -15), "very rare": (2, -5.6)}


def table(
    kind: str, n_rows: int, rng: Generator, month: int = 0
) -> tuple[pd.DataFrame, np.ndarray]:
    columns, effect = KINDS.get(kind, plain)(rng, n_rows, month)
    a, b = rng.normal(size=(2, n_rows))
    slope, intercept = SIGNALS.get(kind, (1.8, -4))
    y = (rng.random(n_rows) < expit(intercept + slope * a + effect)).astype(int)
    if kind == "many classes":
        y = np.argmax(np.array([0 * a, 2 * a - 4, 2 * b - 3.5]) + rng.gumbel(size=(3, n_rows)), 0)
    return pd.DataFrame({"a": a, "b": b, **columns}), y


def fitted(
    kind: str, X: Any, y: Any, goal: Any = "mcc", model: str = "logistic", **options: Any
) -> RareEventClassifier:
    about = {}
    if kind == "grouped":
        options["drop"], about["groups"] = ["customer"], X["customer"]
    if kind == "separable":  # Its column is no leak.
        options["roles"] = {"a": "number"}
    if kind in LABEL_DELAYS:
        options |= {"entities": ["card"], "label_delay": LABEL_DELAYS[kind]}
    if kind in (*LABEL_DELAYS, "dated, forward"):
        about["time"] = "paid"
    treatment = "auto" if model == "auto" else "none"
    return RareEventClassifier(
        goal, model=model, treatment=treatment, n_jobs=1, random_state=0, **options
    ).fit(X, y, **about)


def later(kind: str, n_rows: int, n_past: int, rng: Generator) -> tuple[Any, Any, Any]:
    """Fresh rows, their labels, and any history."""
    n_past = n_past if kind in LABEL_DELAYS else 0
    X, y = table(kind, n_past + n_rows, rng, month=1 + rng.integers(12))
    return X[n_past:], y[n_past:], (X[:n_past], y[:n_past]) if n_past else None


class Alarms:
    def __init__(self) -> None:
        self.by, self.causes = defaultdict(list), Counter()

    def add(self, found: Check, *keys: str) -> None:
        for key in ("all", *keys):
            self.by[key].append(not found.ok)
        causes = (re.sub(r"[:(].*|, from.*", "", problem) for problem in found.problems)
        self.causes.update(f"{keys[0]}: {cause}" for cause in causes)

    def show(self) -> None:
        for key, alarms in self.by.items():
            print(f"{key:22} {sum(alarms):4} of {len(alarms):5} {np.mean(alarms):6.1%}")
        for cause, count in self.causes.most_common():
            print(f"{count:4} {cause}")


def fresh(options: argparse.Namespace) -> None:
    alarms, rng = Alarms(), np.random.default_rng(options.seed)
    for number, (kind, name) in enumerate(product(options.kinds or KINDS, GOALS)):
        if kind == "many classes" and name not in ("mcc", "f1", "prior"):
            continue
        for turn, model in enumerate(MODELS):
            n_training = TRAINING_ROWS[(number + turn) % 2]
            try:
                classifier = fitted(kind, *table(kind, n_training, rng), GOALS[name], model)
            except DataError:  # A promise that these rows cannot make.
                continue
            for n_rows in CHECKED_ROWS * options.repeats:
                X, y, history = later(kind, n_rows, n_training, rng)
                if kind == "alerts labelled":
                    y = np.where(classifier.predict(X), y, np.nan)
                found = classifier.check(X, y, history=history, as_of=LAST_LABELS.get(kind))
                alarms.add(found, kind, f"goal {name}", model, f"{n_rows} rows")
    alarms.show()


def public(options: argparse.Namespace) -> None:
    """The default blend on up to 3,000 rows of each table, checked on parts of the rest."""
    alarms, rng = Alarms(), np.random.default_rng(options.seed)
    for path in sorted(Path(options.folder).glob("*.parquet")):
        frame = pd.read_parquet(path)
        frame = frame.iloc[rng.permutation(len(frame))[:15_000]]
        X, y, cut = frame.iloc[:, :-1], frame.iloc[:, -1], min(3000, len(frame) // 2)
        try:
            classifier = fitted("public", X[:cut], y[:cut], model="auto")
        except DataError as error:
            print(f"{path.stem} was skipped. {error}")
            continue
        goals = ["mcc", "prior"] + ([Budget(0.05), GOALS["costs"]] if y.nunique() == 2 else [])
        for goal, rows in product(goals, np.array_split(np.arange(cut, len(frame)), 4)):
            alarms.add(classifier.with_goal(goal).check(X.iloc[rows], y.iloc[rows]), path.stem)
    alarms.show()


def some(X: pd.DataFrame, share: float, rng: Generator) -> np.ndarray:
    return rng.random(len(X)) < share


def to_weekend(paid: pd.Series) -> pd.Series:
    return paid + pd.to_timedelta((5 - paid.dt.day_of_week).clip(0), "D")


# The kind, the column, and its new values.
COLUMN_CHANGES = {
    "a number moves by 0.6 SD": ("numbers", "b", lambda X, rng: X.b + 0.6),
    "a skewed number doubles": ("numbers", "x0", lambda X, rng: X.x0 * 2),
    "10% go missing": ("numbers", "x0", lambda X, rng: X.x0.mask(some(X, 0.1, rng))),
    "5% become -999": ("numbers", "x0", lambda X, rng: X.x0.mask(some(X, 0.05, rng), -999)),
    "the 5% that are not 0 grow tenfold": ("awkward", "refund", lambda X, rng: X.refund * 10),
    "the 10% that are present move by 2 SD": ("awkward", "lab", lambda X, rng: X.lab + 2),
    "a number among sentinels moves by 1 SD": ("awkward", "ratio", lambda X, rng: X.ratio + 1),
    "some of 300 categories are renamed": (
        "categories",
        "city",
        lambda X, rng: X.city.mask(X.city < "e", X.city + "_"),
    ),
    "integer codes move by one": ("categories", "code", lambda X, rng: X.code + 1),
    "a word spreads from 5% to 30% of texts": (
        "text",
        "note",
        lambda X, rng: X.note.mask(some(X, 0.26, rng), X.note + " urgent"),
    ),
    "30% of texts are reversed": (
        "text",
        "note",
        lambda X, rng: X.note.mask(some(X, 0.3, rng), X.note.str[::-1]),
    ),
    "times move by 3 hours": ("times", "paid", lambda X, rng: X.paid + pd.Timedelta("3h")),
    "half of the rows move to a weekend": (
        "times",
        "paid",
        lambda X, rng: X.paid.mask(some(X, 0.5, rng), to_weekend(X.paid)),
    ),
    "entities get a new id in half of the rows": (
        "entities",
        "card",
        lambda X, rng: X.card.mask(some(X, 0.5, rng), X.index.astype(str)),
    ),
}
# The labels' new log-odds, which were 1.8 a - 4.
LABEL_CHANGES = {
    "labels no longer follow the columns": lambda a: -2.8 + 0 * a,
    "the signal halves": lambda a: 0.9 * a - 3.15,
    "the odds triple": lambda a: 1.8 * a - 4 + np.log(3),
}


def planted(options: argparse.Namespace) -> None:
    rng, runs = np.random.default_rng(options.seed), 10 * options.repeats
    kinds = dict.fromkeys(kind for kind, _, _ in COLUMN_CHANGES.values())
    models = {kind: fitted(kind, *table(kind, 4000, rng)) for kind in kinds}
    budget = fitted("numbers", *table("numbers", 4000, rng), Budget(0.05))
    print(f"Found in {runs} runs, on 400 and on 4,000 rows:")
    for name, (kind, column, change) in COLUMN_CHANGES.items():
        hits = Counter()
        for n_rows in (400, 4000) * runs:
            X, _, history = later(kind, n_rows, 4000, rng)
            found = models[kind].check(X.assign(**{column: change(X, rng)}), history=history)
            hits[n_rows] += any(c.drifted for c in found.columns if c.name == column)
        print(f"{name:45} {hits[400]:3} {hits[4000]:3}")
    for name, log_odds in LABEL_CHANGES.items():
        hits, comforted = Counter(), 0
        for n_rows in (400, 4000) * runs:
            X = table("numbers", n_rows, rng)[0]
            found = budget.check(X, (rng.random(n_rows) < expit(log_odds(X.a))).astype(int))
            hits[n_rows] += not found.ok
            comforted += found.advice.startswith("Keep")
        print(f"{name:45} {hits[400]:3} {hits[4000]:3}; told to keep the model {comforted} times")


def alerts(options: argparse.Namespace) -> None:
    """A flag in a small share of the rows raises every alert, and then that share changes."""
    rng, runs = np.random.default_rng(options.seed), 10 * options.repeats

    def rows(n_rows: int, share: float) -> pd.DataFrame:
        return pd.DataFrame({"listed": rng.random(n_rows) < share, "a": rng.normal(size=n_rows)})

    print(f"Found in {runs} runs, on 400 and on 4,000 rows:")
    for before, now in ((0.02, 0.02), (0.02, 0), (0.01, 0.05)):
        hits = Counter()
        for _ in range(runs):
            X = rows(4000, before)
            y = rng.random(4000) < np.where(X["listed"], 0.8, 0.001)
            model = fitted("", X, y, roles={"listed": "number"})
            hits.update(n for n in (400, 4000) if not model.check(rows(n, now)).ok)
        print(f"From {before:.0%} to {now:.0%}: {hits[400]:3} {hits[4000]:3}")


def against(options: argparse.Namespace) -> None:
    """Models of one column each. The two columns tell equally much, or the new one's more."""
    rng, runs = np.random.default_rng(options.seed), 100 * options.repeats

    def rows(n_rows: int, gain: float) -> tuple[pd.DataFrame, np.ndarray]:
        y = (rng.random(n_rows) < 0.05).astype(int)
        shared, (a, b) = rng.normal(size=n_rows), rng.normal(size=(2, n_rows))
        return pd.DataFrame({"a": shared + a + 2 * y, "b": shared + b + (2 + gain) * y}), y

    for gain in (0, 0.5):
        old, new = (fitted("", *rows(20_000, gain), "prior", drop=[name]) for name in "ba")
        truth = new.check(*rows(1_000_000, gain), against=old).against.measures
        verdicts, covered = Counter(), Counter()
        for _ in range(runs):
            found = new.check(*rows(2000, gain), against=old).against
            verdicts[found.verdict] += 1
            for name, measure in found.measures.items():
                span = measure.difference
                covered[name] += span.low <= truth[name].difference.value <= span.high
        print(f"ROC AUC {truth['roc_auc'].old:.3f} to {truth['roc_auc'].new:.3f}: {dict(verdicts)}")
        print(f"  Intervals that hold the true difference, of {runs}: {dict(covered)}")


# What is planted in one site: its rows' column a, and their log-odds.
SITE_CHANGES = {
    "nothing": (lambda a: a, lambda a: 1.8 * a - 4),
    "a riskier, narrower mix": (lambda a: 0.6 * a + 0.6, lambda a: 1.8 * a - 4),
    "the odds triple": (lambda a: a - 0.6, lambda a: 1.8 * a - 4 + np.log(3)),
    **{name: (lambda a: a, odds) for name, odds in LABEL_CHANGES.items() if "triple" not in name},
}


def slices(options: argparse.Namespace) -> None:
    """Twenty sites of about 100 cases each, or of 20, and a new model for every tenth run."""
    rng, runs = np.random.default_rng(options.seed), 100 * options.repeats
    models = [fitted("", *table("plain", 20_000, rng)) for _ in range(runs // 10)]
    print(f"Of {runs} runs: any problem, site 0 named, another site named; and site 0's cases.")
    for name, n_rows in [("nothing", 350), *((name, 1750) for name in SITE_CHANGES)]:
        (column, log_odds), hits, cases = SITE_CHANGES[name], np.zeros(3, int), 0
        for run in range(runs):
            site, (a, b) = np.repeat(np.arange(20), n_rows), rng.normal(size=(2, 20 * n_rows))
            a = np.where(site == 0, column(a), a)
            y = rng.random(len(a)) < expit(np.where(site == 0, log_odds(a), 1.8 * a - 4))
            found = models[run // 10].check(pd.DataFrame({"a": a, "b": b}), y, by=site)
            named = [own.finding == "differs" for own in found.slices]
            hits, cases = (
                hits + np.array([not found.ok, named[0], any(named[1:])]),
                cases + y[:n_rows].sum(),
            )
        print(f"{name:40} {hits[0]:4} {hits[1]:4} {hits[2]:4} {cases / runs:6.0f}")


def periods(options: argparse.Namespace) -> None:
    """The processor time of a check by week over that of a plain one, on three million rows."""
    rng = np.random.default_rng(options.seed)

    def rows(n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
        X, y = table("very rare", n_rows, rng)
        seconds = np.sort(rng.integers(364 * 86_400, size=n_rows))
        return X.assign(paid=START + pd.to_timedelta(seconds, "s")), y

    def seconds_of(work: Any) -> float:
        before = time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        work()
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    model, (X, y) = fitted("dated, forward", *rows(20_000)), rows(3_000_000)
    with tempfile.TemporaryDirectory() as folder:
        model.save(f"{folder}/m")
        X.assign(y=y).to_parquet(f"{folder}/rows.parquet")
        line = [sys.executable, "-m", "steelyard", "check", "m", "rows.parquet", "--target", "y"]

        def command(*more: str) -> None:
            done = subprocess.run(
                [*line, "--jobs=1", *more], cwd=folder, capture_output=True, check=False
            )
            assert done.returncode in (0, 1), done.stderr

        ways = {
            "Python": (lambda: model.check(X, y), lambda: model.check(X, y, period="1w")),
            "command": (command, lambda: command("--period", "1w")),
        }
        for name, pair in ways.items():
            plain, weekly = (min(seconds_of(work) for _ in range(options.repeats)) for work in pair)
            print(f"{name:8} {plain:.1f} s, by week {weekly:.1f} s: {weekly / plain:.2f} times")


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (fresh, public, planted, alerts, against, slices, periods)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument(
        "folder", nargs="?", help="Of Parquet tables whose last column is the class."
    )
    parser.add_argument("--kinds", nargs="*", choices=KINDS)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    parts[arguments.part](arguments)
