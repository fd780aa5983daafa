"""Growth with the rows, memory, small tables, cold starts and the hot loops, on one thread.

python benchmarks/speed/limits.py growth | memory | small | cold | loops
"""

import os
import subprocess
import sys
import tempfile
import warnings

from cases import CASES, generate
from loops import loops
from machine import describe, set_conditions
from measuring import best_time, own_process, runner, timed_with_peak

LINEAR = ("smote", "ros", "rus", "gus")
NEIGHBOURS = ("enn", "tomek", "repeated-enn", "adasyn", "near-miss", "smote-enn")
SIZES = (10_000, 100_000, 1_000_000)
FIRST_USE = """
import numpy as np
from {library}.{module} import {estimator}
X = np.random.default_rng(0).normal(size=(1000, 10))
{estimator}().fit_resample(X, np.arange(1000) < 50)
"""


def growth() -> None:
    print("| Method | Columns |", *(f"{n:,} rows |" for n in SIZES), "Last step | 1:100,000 |")
    for width in (8, 30):
        tables = [generate(n_rows, width) for n_rows in SIZES]
        extreme = generate(SIZES[-1], width, share=1e-5)
        # In 30 columns a tree prunes little, and SMOTE-ENN on two million rows takes minutes.
        for name in (*LINEAR, *(NEIGHBOURS if width == 8 else NEIGHBOURS[:2])):
            runs = [runner(CASES[name], "steelyard", *data) for data in (*tables, extreme)]
            runs[0]()
            *times, rarest = (best_time(run, 0.2) for run in runs)
            figures = [
                *(f"{t:.2g} s" for t in times),
                f"{times[-1] / times[-2]:.1f}×",
                f"{rarest:.2g} s",
            ]
            print("|", " | ".join([name, str(width), *figures]), "|", flush=True)


def memory() -> None:
    X, y = generate(SIZES[-1], 8)
    print(f"| Method | MB above input and output (the input is {X.nbytes / 2**20:.0f}) |")
    for name in (*LINEAR, *NEIGHBOURS, "ncr", "oss", "cnn", "smotenc", "smote-tomek"):
        prepared = CASES[name].prepare(X)
        runner(CASES[name], "steelyard", prepared[:20_000], y[:20_000])()
        output, _, peak = timed_with_peak(runner(CASES[name], "steelyard", prepared, y))
        print(f"| {name} | {peak - sum(part.nbytes for part in output) / 2**20:.0f} |", flush=True)
        del output


def small_times(library: str) -> dict[str, float]:
    warnings.simplefilter("ignore")
    X, y = generate(1000, 10, share=0.05)
    times = {}
    for name, case in CASES.items():
        if not case.is_classifier:
            run = runner(case, library, case.prepare(X), y)
            run()
            times[name] = best_time(run, 0.1)
    return times


def small() -> None:
    found = []
    for library in ("imblearn", "steelyard"):
        with own_process() as pool:
            found.append(pool.submit(small_times, library).result())
    print("| Method | Peer ms | Ours ms | Ratio |")
    for name, peer in found[0].items():
        print(
            f"| {name} | {peer * 1e3:.2f} | {found[1][name] * 1e3:.2f} | "
            f"{peer / found[1][name]:.1f} |"
        )


def cold() -> None:
    def process(library: str, name: str, cache: str) -> float:
        code, start = FIRST_USE.format(library=library, **vars(CASES[name])), sum(os.times()[2:4])
        subprocess.run(
            [sys.executable, "-c", code], check=True, env={**os.environ, "NUMBA_CACHE_DIR": cache}
        )
        return sum(os.times()[2:4]) - start  # The processor time of ended children.

    print("| Method | Peer s | Ours s | Ours over peer | Extra s to compile |")
    for name in ("smote", "enn"):
        with tempfile.TemporaryDirectory() as cache:
            first = process("steelyard", name, cache)
            peer, ours = (
                min(process(lib, name, cache) for _ in range(3))
                for lib in ("imblearn", "steelyard")
            )
        print(f"| {name} | {peer:.2f} | {ours:.2f} | {ours / peer:.2f} | {first - ours:.1f} |")


def report(name: str) -> None:
    warnings.simplefilter("ignore")
    print(describe())
    {"growth": growth, "memory": memory, "small": small, "cold": cold, "loops": loops}[name]()
    sys.stdout.flush()


if __name__ == "__main__":
    set_conditions(all_cores=False)
    with own_process() as pool:
        pool.submit(report, sys.argv[1]).result()
