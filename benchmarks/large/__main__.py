"""Time and memory of `steelyard resample` on a large folder, beside just reading its files.

    python benchmarks/large FOLDER                      # 5 and 50 million rows; writes 8 GB
    python benchmarks/large FOLDER --millions 20 --workers 1 2

The files stay in FOLDER for the next run. Each figure is the median of `--repeats` runs.
"""

import argparse
import shutil
import sys
from pathlib import Path
from statistics import median

import polars as pl
from measuring import Measured, measure
from tables import FILE_ROWS, RARE_SHARE, table_of

READ = """
import pathlib, sys, polars
for file in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    polars.read_parquet(file)
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--millions", type=int, nargs="+", default=[5, 50])
    parser.add_argument("--methods", nargs="+", default=["rus", "gus"])
    parser.add_argument("--workers", type=int, nargs="+", default=[0], help="0 is no cluster.")
    parser.add_argument("--repeats", type=int, default=3)
    return parser.parse_args()


def commands(table: Path, output: Path, arguments: argparse.Namespace) -> dict[str, list[str]]:
    resample = [sys.executable, "-m", "steelyard", "resample", str(table), "--target", "label"]
    found = {"read": [sys.executable, "-c", READ, str(table)]}
    for method in arguments.methods:
        for workers in arguments.workers:
            cluster = ["--workers", str(workers)] if workers else []
            options = ["--method", method, "-o", str(output), "--quiet", *cluster]
            found[" ".join([method, *cluster])] = [*resample, *options]
    return found


def check_counts(output: Path, millions: int) -> None:
    """A fast run counts only if it gave the right class sizes."""
    sizes = pl.scan_parquet(output / "*.parquet").group_by("label").len().collect()["len"]
    if sizes.to_list() != [round(millions * FILE_ROWS * RARE_SHARE)] * 2:
        sys.exit(f"The classes have {sizes.to_list()} rows.")


def main() -> None:
    arguments = parse_arguments()
    output = arguments.folder / "output"
    print(
        "| Million rows | Run | Seconds | Range | × reading | Processor s | × reading | Peak MB |"
    )
    print("|---" * 8 + "|")
    for millions in arguments.millions:
        runs = commands(table_of(millions, arguments.folder), output, arguments)
        measure(runs["read"])  # Every run finds the files in the page cache, if they fit.
        results: dict[str, list[Measured]] = {name: [] for name in runs}
        for _ in range(arguments.repeats):  # In turns, so that a slow spell hits all alike.
            for name, command in runs.items():
                results[name].append(measure(command))
                if name.split()[0] in ("rus", "gus", "near-miss"):
                    check_counts(output, millions)
                shutil.rmtree(output, ignore_errors=True)
        reading = median(result.seconds for result in results["read"])
        reading_work = median(result.processor_seconds for result in results["read"])
        for name, measured in results.items():
            times, peak = [m.seconds for m in measured], max(m.peak_mb for m in measured)
            work = median(m.processor_seconds for m in measured)
            print(
                f"| {millions} | {name} | {median(times):.1f} | {min(times):.1f}–{max(times):.1f} "
                f"| {median(times) / reading:.2f} | {work:.1f} | {work / reading_work:.2f} "
                f"| {peak:,.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
