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


def session_of(model, folder, batch=False):
    model.to_onnx(folder / "model.onnx", batch=batch)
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


_SQL_TYPES = {pl.String: "TEXT", pl.Boolean: "BOOLEAN", pl.Float32: "REAL", pl.Int64: "BIGINT"}


class Database:
    """An empty SQLite, DuckDB or PostgreSQL. Nothing is committed."""

    def __init__(self, dialect, url=None):
        self.dialect = dialect
        if dialect == "postgresql":
            self.connection = pytest.importorskip("psycopg").connect(url)
        elif dialect == "duckdb":
            self.connection = pytest.importorskip("duckdb").connect(config={"threads": 1})
        else:
            self.connection = sqlite3.connect(":memory:")

    def close(self):
        self.connection.close()

    def fill(self, X, table="data", types=None):
        """Make the table anew, with the SQL `types` for some columns. Its name comes quoted."""
        X, execute = plain(X), self.connection.execute
        usual = {c.name: _SQL_TYPES.get(type(c.dtype), "DOUBLE PRECISION") for c in X}
        columns = ", ".join(f"{quoted(c)} {kind}" for c, kind in (usual | (types or {})).items())
        execute(f"DROP TABLE IF EXISTS {table}")
        execute(f"CREATE TABLE {table} ({columns})")
        if self.dialect == "postgresql":
            with self.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in X.rows():
                    copy.write_row(row)
        elif self.dialect == "duckdb":
            self.connection.register("source", X.to_arrow())
            # By way of text, a DECIMAL gets the digits that were meant.
            cells = (f"CAST({quoted(c)} AS TEXT)" for c in X.columns)
            execute(f"INSERT INTO {table} SELECT {', '.join(cells)} FROM source")
        else:
            marks = ",".join("?" * X.width)
            self.connection.executemany(f"INSERT INTO {table} VALUES ({marks})", X.rows())
        return self

    def run(self, query):
        """Return the result's columns, by name."""
        result = self.connection.execute(query)
        names, columns = [d[0] for d in result.description], zip(*result.fetchall(), strict=True)
        return dict(reversed([*zip(names, map(list, columns), strict=True)]))


def run_sql(engine, query, X, table="data"):
    with closing(Database(engine)) as made:
        return made.fill(X, quoted(table)).run(query)


def sql_answers(model, result, names=("probability", "decision")):
    each = [result[name] for c in model.classes_ if (name := f"probability_{c}") in result]
    return *(result[name] for name in names), np.transpose(each) if each else None


def assert_same_answers(model, X, probability, decision, probabilities=None, **options):
    expected, decided = model.predict_proba(X, **options), model.predict(X, **options)
    assert list(decision) == decided.tolist()
    shown = decided if model.pos_label_ is None else np.full(len(X), model.pos_label_)
    own = expected[np.arange(len(X)), np.searchsorted(model.classes_, shown)]
    np.testing.assert_allclose(probability, own, rtol=0, atol=1e-9)
    assert (probabilities is None) == (len(model.classes_) == 2)
    if probabilities is not None:
        np.testing.assert_allclose(probabilities, expected, rtol=0, atol=1e-9)
