import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

from steelyard._sampling.partitioned import gaussian as _gaussian
from steelyard._sampling.partitioned import oversampling as _oversampling
from steelyard._sampling.partitioned import random as _random


def numbers(n_rows=400, shares=(0.8, 0.13, 0.07), seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n_rows, p=shares)
    return rng.normal(size=(n_rows, 3)) + y[:, None], y


def mixed(n_rows=400, seed=0):
    """Every kind of column, with missing values, repeated rows and tied distances."""
    rng = np.random.default_rng(seed)
    y = rng.choice(["common", "other", "rare"], n_rows, p=[0.75, 0.15, 0.1])
    X = pd.DataFrame(
        {
            "amount": np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(9, size=n_rows) / 3),
            "count": rng.integers(4, size=n_rows) + np.arange(n_rows) // 200,
            "huge": 2**60 + rng.integers(3, size=n_rows),
            "shop": pd.Categorical(rng.choice(["a", "b", "c", None], n_rows)),
            "word": np.where(np.arange(n_rows) < 90, "early", rng.choice(["x", "y"], n_rows)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(3, size=n_rows), "D"),
            "flag": rng.random(n_rows) < 0.3,
        },
        index=np.arange(n_rows)[::-1] * 2,
    )
    X.iloc[300:340] = X.iloc[20:60].set_axis(X.index[300:340])
    return X, pd.Series(y, X.index, name="label")


def cut(values, edges):
    """A Dask collection with these partitions, of unknown divisions and differing categories."""
    runs = list(zip([0, *edges], [*edges, len(values)], strict=True))
    if isinstance(values, np.ndarray):
        return da.from_array(values, (tuple(b - a for a, b in runs), *(2,) * (values.ndim - 1)))
    parts = [values.iloc[a:b] for a, b in runs]
    if "shop" in getattr(values, "columns", ()):
        parts = [part.assign(shop=part["shop"].cat.remove_unused_categories()) for part in parts]
    with dask.config.set({"dataframe.convert-string": False}):
        positions = range(len(parts))
        return dd.from_map(lambda n: parts[n], positions, meta=parts[0][:0], enforce_metadata=False)


def as_if_large(monkeypatch):
    """Take the paths that tables of many millions of rows take."""
    monkeypatch.setattr(_random, "SAME_DRAW_ROWS", 0)
    monkeypatch.setattr(_oversampling, "SAME_DRAW_ROWS", 0)
    monkeypatch.setattr(_oversampling, "BATCH_CELLS", 500)
    monkeypatch.setattr(_gaussian, "SAME_DRAW_CELLS", 0)
