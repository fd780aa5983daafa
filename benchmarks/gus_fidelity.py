"""How well GUS keeps each column's mean and variance, as a share of random under-sampling's error.

python benchmarks/gus_fidelity.py ../shared/data/paper
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from steelyard.exceptions import ComponentLimitWarning
from steelyard.io import read_table
from steelyard.under_sampling import GaussianUnderSampler, RandomUnderSampler

SEEDS = range(30)


def errors(sampler: Any, X: pl.DataFrame, y: np.ndarray) -> np.ndarray:
    """Root-mean-square errors of the means and of the variances of the standardised majority."""
    numbers = X.to_dummies(pl.selectors.string()).cast(pl.Float64)
    columns = numbers.select(pl.all().fill_null(pl.all().median())).to_numpy()
    columns = columns[:, columns[y == 0].std(axis=0) > 0]
    columns = (columns - columns[y == 0].mean(axis=0)) / columns[y == 0].std(axis=0)
    squares = []
    for seed in SEEDS:
        sampler.set_params(random_state=seed).fit_resample(X, y)
        sample = columns[sampler.sample_indices_[y[sampler.sample_indices_] == 0]]
        squares.append([np.mean(sample.mean(axis=0) ** 2), np.mean((sample.var(axis=0) - 1) ** 2)])
    return np.sqrt(np.mean(squares, axis=0))


def main(folder: Path) -> None:
    warnings.simplefilter("ignore", ComponentLimitWarning)
    print(
        "| Table | `spread`: mean | variance | `random`: mean | variance |\n|---|--:|--:|--:|--:|"
    )
    shares = []
    for path in sorted(folder.glob("*.csv")):
        frame = read_table(path).frame
        X, y = frame.drop("label"), frame["label"].to_numpy()
        X = X.with_columns(pl.selectors.boolean().cast(pl.Int8))
        baseline = errors(RandomUnderSampler(), X, y)
        draws = (GaussianUnderSampler(draw=draw) for draw in ("spread", "random"))
        shares.append(np.concatenate([errors(gus, X, y) / baseline for gus in draws]))
        print(f"| {path.stem} |", *(f"{share:.2f} |" for share in shares[-1]), flush=True)
    print("| **mean** |", *(f"**{share:.2f}** |" for share in np.mean(shares, axis=0)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
