"""How closely exports agree with their models on held-out rows of real tables.

    python benchmarks/export_agreement.py [TABLE ...]

Each model is fitted on at most 2,000 rows, and tried on up to 20,000 others. In those, 2% of the
cells are made missing, and 2% of the categories unseen. Times are CPU seconds on one thread.
"""

from __future__ import annotations

import os
import sqlite3
import sys
import tempfile
import warnings
from contextlib import closing
from pathlib import Path
from time import process_time
from typing import Any

import duckdb
import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from steelyard import RareEventClassifier

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
TABLES = {
    "adult": "bench",
    "mammography": "bench",
    "page_blocks_multi": "bench",
    "amazon_access": "messy",
    "restaurant_low_score": "messy",
}
FITTED_ROWS, TRIED_ROWS, ODD_SHARE = 2000, 20_000, 0.02


def with_odd_values(X: pl.DataFrame) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    for name, dtype in X.schema.items():
        draws = pl.Series(rng.random(len(X)))
        values = pl.when(draws > ODD_SHARE).then(pl.col(name))
        if dtype == pl.String:
            values = pl.when(draws > 1 - ODD_SHARE).then(pl.lit("unseen")).otherwise(values)
        X = X.with_columns(values.alias(name))
    return X


def raw_inputs(model: RareEventClassifier, X: pl.DataFrame) -> dict[str, Any]:
    """The table's own cells, so that the export reads them. Python gives only the text's scores."""
    values = model.export_inputs(X)
    for name in values.keys() & set(X.columns):
        is_text = values[name].dtype == object
        column = X[name].cast(pl.String).fill_null("") if is_text else X[name].cast(pl.Float64)
        values[name] = column.to_numpy()
    return values


def agreement(model: RareEventClassifier, X: pl.DataFrame, each: Any, decisions: Any) -> str:
    """`each` has the probabilities of all classes; of two, those of the second alone."""
    expected = model.predict_proba(X)[:, int(len(model.classes_) == 2) :]
    differences = np.abs(np.reshape(each, expected.shape) - expected).max(axis=1)
    changed = np.count_nonzero(model.predict(X) != np.asarray(decisions))
    return f"{np.mean(differences <= 1e-5):.3%} | {differences.max():.1e} | {changed}"


def try_onnx(model: RareEventClassifier, X: pl.DataFrame, path: Path) -> str:
    import onnxruntime

    start = process_time()
    model.to_onnx(path)
    exporting, options = process_time() - start, onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, values = onnxruntime.InferenceSession(path, options), raw_inputs(model, X)
    probability, decisions, *each = session.run(None, values)
    start = process_time()
    for row in range(500):
        session.run(None, {name: column[row : row + 1] for name, column in values.items()})
    one_row = (process_time() - start) / 500
    return (
        f"{agreement(model, X, each[0] if each else probability, decisions)} | "
        f"{path.stat().st_size / 1e6:.2f} MB | {exporting:.1f} s | {1000 * one_row:.2f} ms"
    )


def try_sql(model: RareEventClassifier, X: pl.DataFrame) -> dict[str, str]:
    names = [f"probability_{c}" for c in model.classes_] if len(model.classes_) > 2 else []
    query = f"SELECT decision, {', '.join(names or ['probability'])} FROM ({model.to_sql()})"
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE data ({', '.join(f'[{name}]' for name in X.columns)})")
        database.executemany(f"INSERT INTO data VALUES ({', '.join('?' * X.width)})", X.rows())
        results = {"SQLite": database.execute(query).fetchall()}
    with duckdb.connect(config={"threads": 1}) as duck:
        results["DuckDB"] = duck.register("data", X).execute(query).fetchall()
    return {
        engine: agreement(model, X, [row[1:] for row in rows], [row[0] for row in rows])
        for engine, rows in results.items()
    }


def main(names: list[str]) -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    warnings.simplefilter("ignore")
    print("| Table | Rows | Model | Within 1e-5 | Largest | Changed | File | Export | One row |")
    for name in names or TABLES:
        table = pl.read_parquet(DATA / TABLES[name] / f"{name}.parquet")
        table = table.sample(fraction=1, shuffle=True, seed=0)
        X, y = table.drop("label"), table["label"]
        new = with_odd_values(X.slice(FITTED_ROWS, TRIED_ROWS))
        for kind in ("auto", "scorecard"):
            model = RareEventClassifier(model=kind, n_jobs=1, random_state=0)
            with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
                model.fit(X[:FITTED_ROWS], y[:FITTED_ROWS])
                results = {"ONNX": try_onnx(model, new, Path(folder, "model.onnx"))}
                results |= try_sql(model, new) if kind == "scorecard" else {}
            for runtime, figures in results.items():
                print(f"| {name} | {len(new):,} | {kind}, {runtime} | {figures} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
