"""Exports of models with random columns, on values that lie on their boundaries."""

from functools import cache

import numpy as np
import polars as pl
import pytest

from tests.classifier.tables import quick
from tests.model.export.helpers import assert_same_answers, run_onnx, session_of, sql_answers

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
N_ROWS = 600
ZONES = [None, "America/New_York", None, "Asia/Kathmandu", "Australia/Lord_Howe"]
SEEDS = [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 15))]


def times(unit, low, high):
    return lambda rng: rng.integers(low, high, N_ROWS).astype(f"M8[{unit}]").astype("M8[us]")


# Values on a coarse grid recur, so new rows meet the splits that training put beside them.
KINDS = {
    "hours": times("h", 480_000, 481_000),
    "old hours": times("6h", -3000, 3000),
    "days": times("D", 19_000, 20_000),
    "wait": lambda rng: (rng.integers(12, size=N_ROWS) * 900).astype("m8[s]").astype("m8[us]"),
    "tenths": lambda rng: rng.integers(-10, 10, N_ROWS) / 10,
    "cents": lambda rng: rng.lognormal(0, 1, N_ROWS).round(2),
    "single": lambda rng: (rng.integers(30, size=N_ROWS) / 100).astype(np.float32),
    "count": lambda rng: rng.poisson(2, N_ROWS),
    "sentinel": lambda rng: rng.choice([*range(20), 99999999], N_ROWS),
    "key": lambda rng: rng.choice(["7Kp4xQa", "7Kp4xQA", "7kP4xqa", "u8Zt", "u8ZT"], N_ROWS),
    "long code": lambda rng: 2**62 + rng.integers(5, size=N_ROWS),
    "flag": lambda rng: rng.random(N_ROWS) < 0.3,
    "word": lambda rng: rng.choice(["a", "A", "Web", "O'Neil", "Ärger", "7", "0.10"], N_ROWS),
    "shop": lambda rng: np.char.add("shop ", rng.integers(70, size=N_ROWS).astype(str)),
}


@cache
def case(seed, member):
    """Return a model of a random table, and new rows that mix its values and its bands' edges."""
    rng = np.random.default_rng(seed)
    names = rng.choice(list(KINDS), rng.integers(2, 6), replace=False).tolist()
    columns = {name: KINDS[name](rng) for name in dict.fromkeys([*names, "hours"])}
    hour = columns["hours"].astype("M8[h]").astype(int) % 24
    risk = 2.0 * ((hour >= 1) & (hour <= 12)) + 1.5 * rng.normal(size=N_ROWS)
    for values in columns.values():
        distinct, ranks = np.unique(values, return_inverse=True)
        risk += 2 * (ranks > rng.uniform(0.2, 0.8) * (len(distinct) - 1))
    y = np.digitize(risk, np.quantile(risk, [0.6, 0.85] if seed % 3 == 2 else [0.8]))
    X = pl.DataFrame(columns)
    gaps = (pl.Series(rng.random(N_ROWS) < rng.choice([0, 0.04])) for _ in X.columns)
    X = X.with_columns(pl.when(~gap).then(c).alias(c.name) for c, gap in zip(X, gaps, strict=True))
    if zone := ZONES[seed % len(ZONES)]:
        X = X.with_columns(pl.selectors.datetime().dt.convert_time_zone(zone))
    model = quick(model=member).fit(X, y, time=False)
    pools = {c.name: c.unique(maintain_order=True) for c in X}
    for term in model.formula().terms if model._model.is_readable else ():
        if X[term.column].dtype == pl.Float64 and term.measure == "number":
            edges = np.array([band.high for band in term.bands[:-1]])
            near = [edges, np.nextafter(edges, -np.inf), edges.astype(np.float32)]
            pools[term.column] = pl.concat([pools[term.column][:30], pl.Series(np.hstack(near))])
    new = {name: pool[rng.integers(len(pool), size=150)] for name, pool in pools.items()}
    return model, pl.DataFrame(new)


def in_batches(rows, size, run):
    answers = [run(part) for part in rows.iter_slices(size)]
    return [None if own[0] is None else np.concatenate(own) for own in zip(*answers, strict=True)]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("member", ["lightgbm", "tree", "logistic", "scorecard", "equation"])
@pytest.mark.slow
def test_onnx(member, seed, tmp_path):
    pytest.importorskip("onnx")
    model, rows = case(seed, member)
    session = session_of(model, tmp_path)
    for size in (1, 2, 7, 16, len(rows)):
        answers = in_batches(rows, size, lambda part: run_onnx(session, part))
        assert_same_answers(model, rows, *answers)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_scorecard_gives_a_decimal_the_same_band_as_a_float32(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.random(N_ROWS).round(digits) for digits in (1, 2, 3, 9)])
    y = rng.random(N_ROWS) < X.mean(axis=1) ** 3
    model = quick(model="scorecard").fit(X.astype([np.float64, np.float32][seed % 2]), y)
    new = np.tile(np.arange(10_001)[:, None] / 10_000, 4)
    assert (model.predict_proba(new) == model.predict_proba(new.astype(np.float32))).all()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_sql(seed, database):
    same_in_sql(*case(seed, "scorecard"), database)


@pytest.mark.parametrize("seed", [0, 2, *SEEDS[3:6]])
def test_an_equation_in_sql(seed, database):
    same_in_sql(*case(seed, "equation"), database)


def same_in_sql(model, rows, database):
    query = model.to_sql(dialect=database.dialect)
    for size in (1, 7, len(rows)):
        some = rows[: 3 * size]
        answers = in_batches(some, size, lambda X: sql_answers(model, database.fill(X).run(query)))
        assert_same_answers(model, some, *answers)
