"""Processor time and memory of `inspect` and `score` on CSV files, as whole processes. Linux only.

    python benchmarks/reading.py FOLDER                 # the files stay there for the next run
    python benchmarks/reading.py FOLDER --rows 500000 --cases inspect

Each case runs in turns with its peer, and each figure is the median of `--repeats` runs.
"""

import argparse
import sys
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl
from large.measuring import measure

from steelyard.datasets import make_fraud

STEELYARD = [sys.executable, "-m", "steelyard"]
READ = "import sys, polars; polars.read_csv(sys.argv[1], try_parse_dates=True)"
IMPORT = "import pandas, sklearn.ensemble"
LOGISTIC = ["--model", "logistic", "--method", "none"]
CASES = ["small", "inspect", "wide"]
CASES += ["score-small", "score-small-blend", "score", "score-blend", "score-wide"]


def wide_table(n_rows: int = 1000, n_columns: int = 5000) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(n_rows, n_columns)).round(4))
    return frame.with_columns(fraud=pl.Series(rng.random(n_rows) < 0.1).cast(int))


def csv_of(folder: Path, n_rows: int | None) -> str:
    path = folder / f"{n_rows or 'wide'}.csv"
    if not path.exists():
        (wide_table() if n_rows is None else make_fraud(n_rows)).write_csv(path)
    return str(path)


def model_of(folder: Path, kind: str, steelyard: list[str]) -> str:
    """A logistic regression or a default blend of payments, or the former of the wide table."""
    path = folder / f"{kind}.steelyard"
    if not path.exists():
        file = csv_of(folder, {"logistic": 2000, "blend": 20_000, "wide": None}[kind])
        options = [*LOGISTIC] if kind != "blend" else []
        options += ["--drop", "customer"] if kind != "wide" else []
        measure([*steelyard, "fit", file, "--target", "fraud", *options, "-o", str(path), "-q"])
    return str(path)


def commands(case: str, folder: Path, n_rows: int, release: str | None) -> tuple[list[str], ...]:
    """Ours and the peer's."""
    size = next((own for word, own in (("small", 2000), ("wide", None)) if word in case), n_rows)
    file = csv_of(folder, size)
    peer = [sys.executable, "-c", *([IMPORT] if "small" in case else [READ, file])]
    if "score" not in case:
        return [*STEELYARD, "inspect", file, "--target", "fraud", "--quiet"], peer
    kind = next((word for word in ("blend", "wide") if word in case), "logistic")
    earlier = ["env", f"PYTHONPATH={release}", *STEELYARD] if release and kind == "wide" else None
    model = model_of(folder, kind, earlier or STEELYARD)
    score = ["score", model, file, "-o", str(folder / "scored.csv"), "--quiet"]
    return [*STEELYARD, *score], [*earlier, *score] if earlier else peer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--release", help="An earlier release's src, as the peer of score-wide.")
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    print("| Case | Processor seconds | Peer's | Ratio | Peak MB | Peer's |\n" + "|---" * 6 + "|")
    for case in arguments.cases:
        pair = commands(case, arguments.folder, arguments.rows, arguments.release)
        runs = list(zip(*(map(measure, pair) for _ in range(arguments.repeats)), strict=True))
        ours, peer = (median(run.processor_seconds for run in own) for own in runs)
        peaks = " | ".join(f"{max(run.peak_mb for run in own):,.0f}" for own in runs)
        print(f"| {case} | {ours:.2f} | {peer:.2f} | {ours / peer:.2f} | {peaks} |", flush=True)


if __name__ == "__main__":
    main()
