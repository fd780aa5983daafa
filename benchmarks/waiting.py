"""What a user waits for in `compare` and `fit`, beside a release, in processor time on one thread.

    python benchmarks/waiting.py [--release COMMIT] [compare] [fit] [offsets]

The release's source is taken from git. Each side runs in a process of its own, and compiles first.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from time import process_time
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data" / "bench"


def seconds_of(work: Callable[[], Any]) -> float:
    start = process_time()
    work()
    return process_time() - start


def compare() -> dict[str, float]:
    """As `steelyard compare --example fraud` calls it today."""
    from steelyard import compare
    from steelyard.datasets import make_fraud

    payments = make_fraud()
    X, y = payments.drop("fraud", "customer"), payments["fraud"]
    given = {"groups": payments["customer"], "n_jobs": 1, "random_state": 0}
    compare(X, y, repeats=1, tune=False, **given)
    return {"fraud": seconds_of(lambda: compare(X, y, **given))}


def default_blend(table: Any) -> Any:
    from steelyard import RareEventClassifier

    # Covertype's elevation alone gives its class, and is no leak.
    roles = {"Elevation": "number"} if "Elevation" in table.columns else None
    model = RareEventClassifier(roles=roles, n_jobs=1, random_state=0)
    return model.fit(table.drop("label"), table["label"])


def fit() -> dict[str, float]:
    import polars as pl

    def fitted(table: pl.DataFrame) -> float:
        return seconds_of(lambda: default_blend(table))

    fitted(pl.read_parquet(DATA / "yeast_me2.parquet"))
    return {path.stem: fitted(pl.read_parquet(path)) for path in sorted(DATA.glob("*.parquet"))}


def offsets() -> dict[str, float]:
    """The search for a rule among 100 classes, around a model that costs next to nothing."""
    import numpy as np
    from sklearn.frozen import FrozenEstimator
    from sklearn.neighbors import NearestCentroid

    from steelyard.decision import ThresholdClassifier

    rng = np.random.default_rng(0)
    y = rng.choice(100, 10_000, p=(shares := 1 / np.arange(5, 105)) / shares.sum())
    X = rng.normal(size=(100, 10))[y] + rng.normal(size=(len(y), 10))
    rule = ThresholdClassifier(FrozenEstimator(NearestCentroid().fit(X, y)), goal="mcc")
    return {"100 classes": seconds_of(lambda: rule.fit(X, y))}


PARTS = {part.__name__: part for part in (compare, fit, offsets)}


def measured(part: str, source: Path) -> dict[str, float]:
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
    command = [sys.executable, __file__, "--here", part]
    settings = os.environ | threads | {"PYTHONPATH": str(source)}
    return json.loads(
        subprocess.run(command, env=settings, stdout=subprocess.PIPE, check=True).stdout
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--release", default="35a40b6")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    if given.here:
        print(json.dumps(PARTS[given.parts[0]]()))
        return
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(
            ["git", "archive", given.release, "src"], cwd=ROOT, capture_output=True, check=True
        )
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        for part in given.parts:
            then, now = measured(part, Path(folder, "src")), measured(part, ROOT / "src")
            rows = [(name, then[name], now[name]) for name in now]
            for name, old, new in [*rows, ("in all", sum(then.values()), sum(now.values()))]:
                print(
                    f"{part:8} {name:20} {old:6.1f} s then {new:6.1f} s now {new / old:5.2f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
