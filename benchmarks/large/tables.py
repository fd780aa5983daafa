"""The benchmark's table: 20 float64 columns in Parquet files of a million rows, 0.1% rare."""

from pathlib import Path

import numpy as np
import polars as pl

FILE_ROWS = 1_000_000
WIDTH = 20
RARE_SHARE = 0.001
_CLUSTERS = 12


def write_file(number: int, path: Path) -> None:
    """Correlated clusters, more than GUS tries by default, so that it does its most work."""
    shape, rng = np.random.default_rng(0), np.random.default_rng([1, number])
    centres = 2 * shape.normal(size=(_CLUSTERS, WIDTH))
    mixing = shape.normal(size=(WIDTH, WIDTH)) / np.sqrt(WIDTH)
    y = np.zeros(FILE_ROWS, np.int64)
    y[rng.choice(FILE_ROWS, round(FILE_ROWS * RARE_SHARE), replace=False)] = 1
    X = rng.normal(size=(FILE_ROWS, WIDTH)) @ mixing
    X += centres[rng.integers(_CLUSTERS, size=FILE_ROWS)]
    X[y == 1] += 0.5
    frame = pl.DataFrame(X, schema=[f"x{j}" for j in range(WIDTH)]).with_columns(label=y)
    frame.write_parquet(unfinished := path.with_suffix(".tmp"))
    unfinished.rename(path)


def table_of(millions: int, root: Path) -> Path:
    """A folder of that many files. Tables of different sizes share theirs by hard links."""
    files, folder = root / "files", root / f"{millions}m"
    for needed in (files, folder):
        needed.mkdir(parents=True, exist_ok=True)
    for number in range(millions):
        name = f"part-{number:03}.parquet"
        if not (files / name).exists():
            write_file(number, files / name)
        if not (folder / name).exists():
            (folder / name).hardlink_to(files / name)
    return folder
