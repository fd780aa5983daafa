import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest

onnxruntime = pytest.importorskip("onnxruntime")


def mixed_rows(n_rows, seed=0, *, n_classes=2, new=False):
    """Every kind of column, with missing values. `new` rows hold unseen and extreme ones too."""
    rng = np.random.default_rng(seed)
    shop, kind = rng.integers(70 + 10 * new, size=n_rows), rng.integers(3 + new, size=n_rows)
    amount, hour = rng.lognormal(3, 1 + new, n_rows).round(1), rng.integers(24, size=n_rows)
    days = rng.integers(-500 - 300 * new, 500 + 300 * new, n_rows)
    code, flag = rng.integers(30 + 5 * new, size=n_rows) * 7, rng.random(n_rows) < 0.4
    risk = 3 * (shop % 5 == 0) + np.log(amount + 1) + 2 * (hour < 6) + 3 * (code % 4 == 0) + flag
    risk = risk + (kind == 1) + (days % 7 == 0) + rng.logistic(size=n_rows) / 2
    y = np.digitize(risk, np.quantile(risk, [0.8] if n_classes == 2 else [0.6, 0.85]))
    sentinels = rng.choice([0, 99999999, -99999], n_rows, p=[0.9, 0.05, 0.05])
    X = pl.DataFrame(
        {
            "amount": amount,
            "age": np.where(sentinels, sentinels, rng.integers(18, 90, n_rows)),
            "shop": [f"shop {s}" for s in shop],
            "kind": np.array(["Web", "O'Neil & Söhne", "phone", "post"])[kind],
            "code": code,
            "flag": flag,
            "paid at": (days * 24 + hour).astype("M8[h]").astype("M8[us]"),
            "wait": rng.integers(9000, size=n_rows).astype("m8[s]").astype("m8[us]"),
            "clock": [
                f"{h}:{m:02}" for h, m in zip(hour, rng.integers(60, size=n_rows), strict=True)
            ],
        }
    )
    gaps = (pl.Series(rng.random(n_rows) < 0.04) for _ in X.columns)
    X = X.with_columns(pl.when(~gap).then(c).alias(c.name) for c, gap in zip(X, gaps, strict=True))
    return X.with_columns(fee=rng.lognormal(1, 1, n_rows)), y


def plain(X):
    """As a service would hold them: times as seconds, and nothing else of the model's reading."""
    seconds = [
        pl.selectors.datetime().dt.epoch("s"),
        pl.selectors.duration().dt.total_seconds(),
    ]
    if "clock" in X.columns:
        clock = pl.col("clock").str.to_time("%H:%M")
        seconds.append((pl.date(1970, 1, 1).dt.combine(clock)).dt.epoch("s").alias("clock"))
    return X.with_columns(seconds)


def session_of(model, folder):
    model.to_onnx(folder / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(folder / "model.onnx", options)


def run_onnx(session, X):
    X, feed = plain(X), {}
    for each in session.get_inputs():
        column = X[each.name]
        is_text = each.type == "tensor(string)"
        column = column.cast(pl.String).fill_null("") if is_text else column.cast(pl.Float64)
        feed[each.name] = column.to_numpy()
    return session.run(None, feed)


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def run_sql(engine, query, X, table="data"):
    """The result's columns, by name."""
    X = plain(X)
    if engine == "duckdb":
        database = pytest.importorskip("duckdb").connect(config={"threads": 1})
        database.register(table, X.to_arrow())
    else:
        database = sqlite3.connect(":memory:")
        database.execute(f"CREATE TABLE {quoted(table)} ({','.join(map(quoted, X.columns))})")
        marks = ",".join("?" * X.width)
        database.executemany(f"INSERT INTO {quoted(table)} VALUES ({marks})", X.rows())
    with closing(database):
        result = database.execute(query)
        names, columns = [d[0] for d in result.description], zip(*result.fetchall(), strict=True)
    return dict(reversed([*zip(names, map(list, columns), strict=True)]))


def assert_same_answers(model, X, probability, decision, probabilities=None, **options):
    expected, decided = model.predict_proba(X, **options), model.predict(X, **options)
    assert list(decision) == decided.tolist()
    shown = decided if model.pos_label_ is None else np.full(len(X), model.pos_label_)
    own = expected[np.arange(len(X)), np.searchsorted(model.classes_, shown)]
    np.testing.assert_allclose(probability, own, rtol=0, atol=1e-9)
    assert (probabilities is None) == (len(model.classes_) == 2)
    if probabilities is not None:
        np.testing.assert_allclose(probabilities, expected, rtol=0, atol=1e-9)
