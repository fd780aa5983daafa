"""A generated stream of payments, and places to store it."""

import datetime as dt
import itertools
import json
import os
from functools import cache

import numpy as np
import polars as pl
import pytest

from steelyard import RareEventClassifier

START = dt.datetime(2025, 1, 1)
_schemas = itertools.count()


def payments(n_rows=900, days=30, customers=40, seed=0):
    """Fraud is common at a few terminals, so that their labels matter."""
    rng = np.random.default_rng(seed)
    seconds = np.sort(rng.choice(days * 86_400, n_rows, replace=False))
    terminals = rng.integers(25, size=n_rows)
    return pl.DataFrame(
        {
            "id": [f"p-{row}" for row in range(n_rows)],
            "time": np.datetime64(START, "ms") + seconds.astype("m8[s]"),
            "customer": [f"customer-{c}" for c in rng.integers(customers, size=n_rows)],
            "terminal": terminals,
            "amount": rng.lognormal(3, 1, n_rows).round(2),
            "shop": rng.choice(["bakery", "travel"], n_rows),
            "label": (rng.random(n_rows) < np.where(terminals < 4, 0.6, 0.05)).astype(int),
        }
    )


TABLE = payments()


def fitted(table, history=None, **options):
    settings = {
        "model": "logistic",
        "entities": ["customer", "terminal"],
        "label_delay": "1d",
    } | options
    model = RareEventClassifier(treatment="none", n_jobs=1, random_state=0, **settings)
    return model.fit(table.drop("id", "label"), table["label"], time="time", history=history)


@cache
def usual_model():
    """Its longest window is 7 days, so it reaches back 8."""
    return fitted(TABLE[:600])


def as_json(table):
    return json.loads(table.drop("label").write_json())


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    """Where no store is yet."""
    if request.param == "sqlite":
        return str(tmp_path / "events.db")
    url, schema = request.getfixturevalue("postgresql_url"), f"s{os.getpid()}_{next(_schemas)}"
    with pytest.importorskip("psycopg").connect(url) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
    return f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{schema}"
