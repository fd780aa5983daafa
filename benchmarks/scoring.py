"""`predict_proba` of a default blend beside a default LightGBM's, in processor time on one thread.

    python benchmarks/scoring.py FOLDER [TABLE ...]    # the models stay there for the next run

Both score the same 100,000 rows, drawn from a table in `../shared/data/bench`. The blend reads and
encodes a polars frame, while LightGBM is given a matrix, with codes for its categories.
"""

from __future__ import annotations

import argparse
import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import polars as pl
import polars.selectors as cs
from lightgbm import LGBMClassifier
from threadpoolctl import threadpool_limits
from waiting import DATA, default_blend, seconds_of

from steelyard import load


def measured(name: str, folder: Path, n_rows: int, repeats: int) -> tuple[float, float]:
    """Return the least seconds of the blend and of LightGBM, which run in turns."""
    table, path = pl.read_parquet(DATA / f"{name}.parquet"), folder / f"{name}.steelyard"
    if not path.exists():
        default_blend(table).save(path)
    blend, X = load(path).set_params(n_jobs=1), table.drop("label")
    matrix = X.with_columns(cs.string().rank("dense")).cast(pl.Float64).to_numpy(order="c")
    categories = [j for j, kind in enumerate(X.dtypes) if kind == pl.String]
    peer = LGBMClassifier(n_jobs=1, verbose=-1)
    peer.fit(matrix, table["label"].to_numpy(), categorical_feature=categories)
    rows = pl.int_range(len(X), eager=True).sample(n_rows, with_replacement=True, seed=0)
    calls = partial(blend.predict_proba, X[rows]), partial(peer.predict_proba, matrix[rows])
    blend.predict_proba(X[rows[: n_rows // 5]])  # Loads the compiled loops.
    ours, theirs = zip(*(map(seconds_of, calls) for _ in range(repeats)), strict=True)
    return min(ours), min(theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", default=sorted(p.stem for p in DATA.glob("*.parquet")))
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=2)
    given, ratios = parser.parse_args(), []
    given.folder.mkdir(exist_ok=True)
    warnings.simplefilter("ignore")
    print("| Table | Blend, seconds | LightGBM | Ratio |\n" + "|---" * 4 + "|")
    with threadpool_limits(1):
        for name in given.tables:
            ours, theirs = measured(name, given.folder, given.rows, given.repeats)
            ratios.append(ours / theirs)
            print(f"| {name} | {ours:.2f} | {theirs:.2f} | {ratios[-1]:.2f} |", flush=True)
    print(f"| Geometric mean | | | {geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
