"""A folder's tables, as numbers. Each has a column `label`, which is 1 in the rare class."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.model_selection import train_test_split

from steelyard.io import read_table

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Dataset:
    """Its `repr`, which names a job's result, follows the file's contents and not its place."""

    name: str
    digest: str
    path: Path = field(repr=False)

    def load(self, most_rows: int | None = None) -> tuple[Array, Array]:
        """Features and labels; of a larger table, `most_rows` rows in the classes' proportions."""
        X, y = _load(self)
        if most_rows is not None and len(y) > most_rows + 1:
            X, _, y, _ = train_test_split(X, y, train_size=most_rows, stratify=y, random_state=0)
        return X, y


def datasets_in(folder: Path) -> list[Dataset]:
    """Tables of many classes, whose names end in `_multi`, are left out."""
    paths = sorted(p for p in folder.iterdir() if p.suffix in (".csv", ".parquet"))
    return [
        Dataset(path.stem, hashlib.sha256(path.read_bytes()).hexdigest(), path)
        for path in paths
        if not path.stem.endswith("_multi")
    ]


@lru_cache(maxsize=1)
def _load(dataset: Dataset) -> tuple[Array, Array]:
    """Categories become indicators, and a gap its column's median. Neither looks at the label."""
    frame = read_table(dataset.path).frame
    if "label" not in frame.columns or set(frame["label"].cast(pl.String)) != {"0", "1"}:
        raise SystemExit(
            f"{dataset.path} needs a column 'label' of 0 and 1, with 1 the rare class."
        )
    X = frame.drop("label")
    if text := [name for name, kind in X.schema.items() if kind in (pl.String, pl.Categorical)]:
        X = X.to_dummies(text)
    X = X.cast(pl.Float64).fill_nan(None)
    X = X.select(pl.all().fill_null(pl.all().median())).fill_null(0)
    return np.ascontiguousarray(X.to_numpy()), frame["label"].cast(pl.Int64).to_numpy()
